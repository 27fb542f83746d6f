"""What `gpurig status` tells of a host."""

from __future__ import annotations

from typing import Literal, TypedDict

from ..probe.card_processes import CardHolder
from ..probe.facts import Disk, Gpu, GpuStatus
from .builds import UnfinishedBuild
from .results import Grade
from .runs import RunReport


class CardStatus(Gpu):
    state: Literal["free", "busy", "faulty", "unknown"]
    reason: str | None
    """Why it is not free."""
    allowed: bool
    """By `gpurig_gpus`."""
    holders: list[CardHolder]


class StackStatus(TypedDict, total=False):
    generation: str | None
    """None for a stack that the inventory lists, and that is not installed."""
    prefix: str | None
    verified: Grade | None
    """By the checks that this host last ran."""
    owner: str | None
    switched: str | None
    listed: bool | None
    """Whether the inventory lists it for this host. None without an inventory, or with an unreadable stack."""


class RootContents(TypedDict, total=False):
    """The keys are missing where the root could not be read."""

    stacks: dict[str, StackStatus]
    runs: list[RunReport]
    """The live ones, and the last few that have ended."""
    builds: list[UnfinishedBuild]


class HostStatus(RootContents):
    seen_at: float
    hostname: str
    user: str
    root: str | None
    gpu_status: GpuStatus
    gpu_error: str | None
    driver: str | None
    gpus: list[CardStatus]
    cpus: float | None
    load: float | None
    disks: list[Disk]
