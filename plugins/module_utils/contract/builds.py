"""A source build's status, a stored wheel's record, and one call of the module `extension`."""

from __future__ import annotations

from typing import Literal, TypedDict

from .lock import LockedExtension
from .requests import Module
from .results import Answer

StepState = Literal["ready", "building", "needs_build"]


class ExtensionSpec(LockedExtension):
    origin: str
    """A hash of its source."""


class BuildStatus(TypedDict, total=False):
    """status.json in a build's folder."""

    name: str
    host: str
    python: str
    started: float
    jobs: int
    unit_seconds: int
    error: dict[str, str] | None
    deaths: int
    """How often in a row the job was killed without finishing a unit."""
    done_at_start: int | None


class FinishedUnit(TypedDict):
    unit: str
    seconds: float
    cpu_seconds: float


class BuildProgress(TypedDict, total=False):
    units_done: int
    units_total: int | None
    """None until setup.py has named its sources."""
    seconds_left: int | None
    jobs: int | None
    waits_for: str
    """Slurm's reason, while its job is in the queue."""


class UnfinishedBuild(BuildProgress):
    key: str
    state: Literal["building", "interrupted", "failed", "cancelled"]
    name: str
    host: str | None
    started: float | None
    log: str


class BuildCost(TypedDict):
    cpu_seconds: float
    jobs: int
    units: list[FinishedUnit]


class Adaptation(TypedDict):
    glibc: str
    original_sha256: str
    changes: list[dict[str, str]]


class WheelRecord(TypedDict, total=False):
    """record.json beside a wheel. The lab's store keeps only the first five keys."""

    file: str
    sha256: str
    how: str
    inputs: dict[str, object]
    """All that affects the wheel. Their hash is its key."""
    adapted: Adaptation | None
    format: int
    build: BuildCost | None
    glibc: str | None
    imports: list[str]
    differences: list[str]


class WheelOffer(TypedDict):
    """A wheel that the controller has sent. `path` is under the root."""

    file: str
    sha256: str
    how: str
    path: str


class ExtensionRequest(TypedDict, total=False):
    name: str
    step: Literal["look", "admit", "fetch", "build"]
    """`look` uses only the host's store, `admit` adds the offer to it, and `fetch` and `build` go further."""
    fresh: bool
    wait: float
    offer: WheelOffer


class RejectedWheel(TypedDict):
    label: str
    reason: str


class ExtensionStep(Answer, BuildProgress, total=False):
    state: StepState
    key: str
    wheel: str | None
    how: str | None
    rejected: list[RejectedWheel]
    ways_round: str | None
    warnings: list[str]
    log: str
    record: WheelRecord


class BuildsRequest(TypedDict):
    cancel: bool


class BuildsAnswer(Answer):
    builds: list[UnfinishedBuild]


BUILDS: Module[BuildsRequest, BuildsAnswer] = Module("builds")
