"""What a host answers, and what the controller reports about a stack."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict

from ..probe.facts import Disk
from .lock import Lock
from .records import ApplyNote, Baseline, Hold, HostRecord

CheckStatus = Literal["passed", "failed", "not_run"]
Grade = Literal["full", "partial", "failed"]


class _CheckExtras(TypedDict, total=False):
    log: str | None
    node: str
    """The compute node on which a Slurm job has run it."""
    seconds: float
    carried_from: str
    """The generation in which it ran, if that is not this one."""


class CheckResult(_CheckExtras):
    name: str
    status: CheckStatus
    detail: str


def grade(results: Iterable[CheckResult]) -> Grade:
    statuses = {result["status"] for result in results}
    return "failed" if "failed" in statuses else "full" if statuses == {"passed"} else "partial"


class Answer(TypedDict, total=False):
    """What any module may return."""

    changed: bool
    diff: dict[str, str]
    notes: list[str]
    failed: bool
    msg: str
    error: dict[str, str]
    """The arguments of the GpurigError that ended it."""


class GenerationRow(TypedDict):
    name: str
    prefix: str
    state: Literal["current", "previous", "earlier", "candidate"]
    opened: str | None
    switched: str | None
    verified: Grade | None
    differences: list[str]


class StackReport(TypedDict, total=False):
    """A task's entry under `gpurig.stacks`. Each key replaces what earlier tasks have reported."""

    changed: bool
    generation: str | None
    prefix: str | None
    checks: list[CheckResult]
    verified: Grade | None
    lock: str
    warnings: list[str]
    held: Hold | None
    generations: list[GenerationRow]
    target: str
    editable: dict[str, list[str]]


def add_checks(report: StackReport, more: Sequence[CheckResult]) -> StackReport:
    """`report` with more checks. If it has a grade, that counts them too."""
    names = {check["name"] for check in more}
    checks = [*(check for check in report.get("checks", ()) if check["name"] not in names), *more]
    if more and report.get("verified"):
        return {**report, "checks": checks, "verified": grade(checks)}
    return {**report, "checks": checks}


class StackAnswer(Answer, total=False):
    report: StackReport
    """How the stack stands afterwards. A module that fails returns it too."""
    candidate: str
    filled: list[str]
    """Roles that have nothing to install in it."""
    checks: list[CheckResult]
    """Those that this call ran."""


class FileFindings(TypedDict):
    """The fields of an IntegrityReport."""

    edited: list[str]
    created: list[str]
    added: list[str]
    added_conda: list[str]
    missing: list[str]
    absent: list[str]
    removed: list[str]
    owners: dict[str, str]
    cut: list[str]
    bytecode: list[str]
    moved_from: str | None


class InstalledStack(TypedDict, total=False):
    """A current generation against its own lock. Where that is unreadable, it has only the keys up to `damage`."""

    generation: str
    prefix: str
    digest: str | None
    files: FileFindings
    baseline: Baseline | None
    edits: list[str]
    damage: list[str]
    variant: str
    lock: Lock | None
    """None if the controller has it."""
    contents: dict[str, str]
    checkouts: list[dict[str, str]]
    due: list[str]
    notes: list[str]
    checks: list[CheckResult]
    verified: Grade
    hold: Hold | None
    held_lock: Lock
    downloads: list[dict[str, str]]
    """The faults of models and datasets. Only drift looks for them."""
    error: dict[str, str]
    """Why drift could not examine it, in place of all else."""


class InstalledStacks(Answer):
    stacks: dict[str, InstalledStack]
    hosts: list[HostRecord]
    jit_folder: str | None


class DriftLook(Answer):
    stacks: dict[str, InstalledStack | None]
    baseline: Baseline | None
    applies: list[ApplyNote]
    steps: dict[str, str]
    """The process that is changing each stack now."""
    builds: list[str]


class StackSurvey(TypedDict):
    parts: dict[str, tuple[int, int, int]]
    """The bytes, files and download of each thing that the host lacks."""
    extensions: list[str]
    lacks_checkouts: bool
    errors: list[dict[str, str]]
    unreachable: dict[str, str]
    sizes: dict[str, int]
    unbuildable: dict[str, dict[str, str]]
    """The error for each extension that the host can have only from a prebuilt wheel."""


class Preflight(Answer):
    stacks: dict[str, StackSurvey]
    disk: Disk | None


class Joined(Answer):
    joined: bool
    hosts: list[HostRecord]


class _ByGuests(TypedDict, total=False):
    last_guest: float
    """When a guest has last started something in it there."""


class PrefixUse(_ByGuests):
    last_use: int | None
    user: str | None


class UsageSurvey(TypedDict):
    """One host's word on each environment, for the host that cleans. Hosts of one root give the same `root`."""

    hostname: str
    root: str
    prefixes: dict[str, PrefixUse]


class CleanReport(TypedDict):
    bytes: int
    items: list[dict[str, str | int]]
    kept: list[dict[str, str | int | None]]
    freed: bool


class Cleaned(Answer, total=False):
    clean: CleanReport
    survey: UsageSurvey
