"""What the probe tells about a host. Whatever is unknown is None, never zero."""

from __future__ import annotations

from typing import Literal, TypedDict

GpuStatus = Literal["ok", "none", "broken", "hung"]


class MigDevice(TypedDict):
    profile: str
    uuid: str


class _OnSomeGpus(TypedDict, total=False):
    unified_memory: bool
    """It uses the host's memory, as a GB10 does, and so has no figures of its own."""


class Gpu(_OnSomeGpus):
    index: int
    uuid: str | None
    name: str | None
    compute_capability: str | None
    memory_total_mib: int | None
    memory_used_mib: int | None
    utilization: int | None
    processes: int | None
    mig: bool
    mig_devices: list[MigDevice]
    error: str | None


class Scheduler(TypedDict):
    name: str
    job: str | None
    gpus: list[str] | None


class _OnSomeDisks(TypedDict, total=False):
    used_bytes: int | None
    """Blocks that are kept for root are neither used nor free. Facts that 0.2.0 has stored lack it."""


class Disk(_OnSomeDisks):
    mount: str | None
    fstype: str | None
    free_bytes: int | None
    total_bytes: int | None
    free_inodes: int | None
    quota_free_bytes: int | None
    quota_free_inodes: int | None
    noexec: bool
    folder: str | None


class _OnSomeRoots(TypedDict, total=False):
    moved_from: str
    """The root whose Python its tools would run."""
    owner: str
    """The Unix user who made it, if that is another."""
    closed: list[str]
    """The owner and the path of a folder that the user may not enter: the root, or one above it."""


class RootFacts(_OnSomeRoots):
    path: str
    exists: bool
    writable: bool
    tools: list[str]
    disk: Disk
    error: str | None


class _OfPartitions(TypedDict, total=False):
    nodes: list[str]
    """The compute nodes whose cards and driver stand in place of a login node's own. Empty if none is known."""


class Facts(_OfPartitions):
    hostname: str
    user: str
    home: str
    system: str
    arch: str
    glibc: str | None
    gcc: str | None
    nvcc: str | None
    wsl: bool
    autodl: bool
    gpu_status: GpuStatus
    gpu_error: str | None
    driver: str | None
    driver_cuda: str | None
    gpus: list[Gpu]
    visible_devices: str | None
    scheduler: Scheduler | None
    cpus: float | None
    load: float | None
    memory_bytes: int | None
    memory_available_bytes: int | None
    shm_bytes: int | None
    disks: list[Disk]
    hung_paths: list[str]
    root: RootFacts | None
