"""What the controller may ask of each module, and what it gets back. A request's keys are the module's options.

`Session.ask` sends a request and `adapter.serve` receives it, so mypy holds both sides to these types.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypedDict, TypeVar

from ..probe.facts import Disk, Facts
from . import results
from .lock import Lock
from .records import Applier, Claim

Request = TypeVar("Request", bound=Mapping[str, object])
Result = TypeVar("Result", bound=results.Answer)


@dataclass(frozen=True)
class Module(Generic[Request, Result]):
    name: str


class Consent(TypedDict):
    """Who is applying, and what they have allowed."""

    owner: str
    take_over: bool
    repair: bool
    allow_unverified: bool


class DriftRequest(TypedDict):
    stacks: list[str]
    facts: Facts
    deep: bool
    """Whether every file is hashed."""


class StackInfoRequest(DriftRequest):
    known_locks: list[str]


class StackToSurvey(TypedDict):
    lock: Lock
    roles: Sequence[str]
    indexes: Mapping[str, list[str]]


class PreflightRequest(TypedDict):
    stacks: list[StackToSurvey]
    stored: Sequence[Mapping[str, object]]
    """What each wheel in the controller's store was made from."""


class JoinRequest(TypedDict):
    name: str
    claims: dict[str, Claim | None]
    seen: list[str]
    note: str | None
    by: Applier
    jit_folder: str | None


class GenerationRequest(TypedDict):
    state: str
    prefetch: bool
    consent: Consent


class PackagesRequest(TypedDict):
    role: str


class SourcesRequest(TypedDict):
    state: str
    extensions: list[str]


CHECKED_ROLES = ["conda_env", "cuda_toolkit", "torch", "vllm", "sglang", "flash_attn", "packages", "smoke_run"]


class ProveRequest(TypedDict):
    role: list[str]


class VerifyRequest(TypedDict, total=False):
    stack: str
    python: str


class RollbackRequest(TypedDict):
    stack: str
    state: str
    to: str | None
    locks: list[str]
    """The digests that the controller has for the stack now."""
    consent: Consent


class EditRequest(TypedDict):
    stack: str
    packages: list[str]
    disk: Disk


class CleaningRequest(TypedDict):
    state: str
    stacks: list[str] | None
    only: list[str] | None
    surveys: dict[str, results.UsageSurvey]
    assume_ended: float | None
    frees_shared: bool
    ignore_users: list[str]


STACK_INFO: Module[StackInfoRequest, results.InstalledStacks] = Module("stack_info")
PREFLIGHT: Module[PreflightRequest, results.Preflight] = Module("preflight")
SHARED_ROOT: Module[JoinRequest, results.Joined] = Module("shared_root")
GENERATION: Module[GenerationRequest, results.StackAnswer] = Module("generation")
CONDA_PACKAGES: Module[PackagesRequest, results.Answer] = Module("conda_packages")
PYTHON_PACKAGES: Module[PackagesRequest, results.Answer] = Module("python_packages")
SOURCE_TREES: Module[SourcesRequest, results.Answer] = Module("source_trees")
PROVE: Module[ProveRequest, results.StackAnswer] = Module("prove")
VERIFY: Module[VerifyRequest, results.StackAnswer] = Module("verify")
ROLLBACK: Module[RollbackRequest, results.StackAnswer] = Module("rollback")
EDIT: Module[EditRequest, results.StackAnswer] = Module("edit")
CLEAN: Module[CleaningRequest, results.Cleaned] = Module("clean")
