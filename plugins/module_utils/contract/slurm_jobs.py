"""The jobs of an apply on a Slurm cluster, and what they tell of its nodes."""

from __future__ import annotations

from typing import Literal, TypedDict

from .requests import Module
from .results import Answer, CheckResult


class NodeCard(TypedDict):
    name: str | None
    compute_capability: str | None
    memory_total_mib: int | None
    mig: bool


class NodeRecord(TypedDict):
    """A compute node, as the last job of gpurig's has found it."""

    name: str
    cards: list[NodeCard]
    """One of each kind that the job had."""
    count: int
    """How many cards Slurm lists for it."""
    driver: str | None
    glibc: str | None
    gcc: str | None


class JobStatus(TypedDict, total=False):
    error: dict[str, str] | None
    node: str | None
    """Where it has done its work."""
    differs: list[str]
    """How that node is unlike what was known."""
    lock: str
    checks: list[str]
    results: dict[str, CheckResult]
    """Those that have yet to be collected."""


class SlurmJobRequest(TypedDict, total=False):
    work: Literal["hardware", "due", "all"]
    """The last two are checks."""
    stack: str
    """For the checks of its current generation."""
    prefix: str
    roles: list[str]
    wait: int | None
    """The seconds to wait for the job's end. Without them, it is started unless it is there already."""


class SlurmJobAnswer(Answer):
    is_live: bool
    waits_for: str | None


SLURM_JOB: Module[SlurmJobRequest, SlurmJobAnswer] = Module("slurm_job")
