"""What `gpurig status` tells of a host."""

from __future__ import annotations

from typing import Literal, TypedDict

from ..probe.card_processes import CardHolder
from ..probe.facts import Disk, Gpu, GpuStatus
from .builds import UnfinishedBuild
from .results import Grade
from .runs import RunReport

SLURM_SECONDS = 20
"""The shortest pause of `--watch` on a login node, since each look asks the cluster's controller."""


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


class SlurmJob(TypedDict):
    id: str
    name: str
    state: str
    partition: str
    nodes: str
    reason: str
    start: str
    """When it has started, or Slurm expects it to, in the cluster's time."""


class SlurmStatus(TypedDict, total=False):
    """Only `error` where Slurm was not asked, or has not answered."""

    error: str | None
    partition: str
    nodes: int
    nodes_down: int
    gpus: int
    gpus_free: int
    gpu_types: list[str]
    max_time: str | None
    jobs: list[SlurmJob]
    """All of the user's that have not ended, also those that gpurig did not submit."""


class RootContents(TypedDict, total=False):
    """The keys are missing where the root could not be read."""

    stacks: dict[str, StackStatus]
    runs: list[RunReport]
    """The live ones, and the last few that have ended."""
    builds: list[UnfinishedBuild]
    slurm: SlurmStatus
    """Only on a login node."""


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
