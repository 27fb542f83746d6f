"""What a lock must hold, so that a slip in an edit or a merge is named before a host meets it."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ValidationError

from ..planner.model import Plan

# A Plan has defaults for these, but hosts read the lock as it is written.
_PARTS_OF_PLAN = ("torch", "vllm", "sglang", "flash_attn", "toolchain", "capabilities")


class _Named(BaseModel, strict=True):
    name: str


class _Package(_Named):
    version: str
    size: int


class _Conda(_Package):
    build: str
    subdir: str
    file: str
    sha256: str


class _Python(_Package):
    index: str
    hashes: list[str]


class _Archive(_Package):
    path: str
    sha256: str


class _File(BaseModel, strict=True):
    path: str


class _Download(BaseModel, strict=True):
    repo: str
    revision: str
    files: list[_File]


class _Inputs(BaseModel):
    stack: str
    trees: str


class _Roles(BaseModel):
    conda: dict[str, list[str]]
    python: dict[str, list[str]]


class _Lock(BaseModel):
    digest: str
    stack: str
    variant: str
    inputs: _Inputs
    plan: Plan
    models: list[_Download]
    datasets: list[_Named] = []
    conda: list[_Conda]
    archives: list[_Archive]
    python: list[_Python]
    sources: list[_Named]
    extensions: list[_Named]
    patches: list[dict[str, Any]]
    roles: _Roles
    packages: list[str]
    overrides: list[dict[str, Any]]
    env: dict[str, str]
    checks: list[_Named]
    smoke_run: dict[str, Any] | None


def flaw(lock: dict[str, Any]) -> str | None:
    try:
        _Lock.model_validate(lock)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    missing = (key for key in _PARTS_OF_PLAN if key not in lock["plan"])
    return next((f"plan.{key}: Field required" for key in missing), None)
