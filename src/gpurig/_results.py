"""What the functions return and `--json` prints."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypedDict

# Its names are imported when they are first used, and `Finding` brings the whole doctor with it.
import gpurig
from ansible_collections.gpurig.lab.plugins.module_utils.contract.builds import UnfinishedBuild
from ansible_collections.gpurig.lab.plugins.module_utils.contract.lock import FlashAttnBuild, Toolchain, TorchBuild
from ansible_collections.gpurig.lab.plugins.module_utils.contract.ray import NodeReport
from ansible_collections.gpurig.lab.plugins.module_utils.contract.results import StackReport
from ansible_collections.gpurig.lab.plugins.module_utils.contract.run_results import Pulled
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RunReport
from ansible_collections.gpurig.lab.plugins.module_utils.contract.sharing import Sharing
from ansible_collections.gpurig.lab.plugins.module_utils.contract.status import CardStatus, HostStatus, SlurmStatus
from ansible_collections.gpurig.lab.plugins.module_utils.probe.facts import Disk, Facts, GpuStatus
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.findings import DriftFinding
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.upgrading import Move


class Cost(TypedDict):
    """Estimates, each None where it is not known."""

    download_bytes: int | None
    disk_bytes: int | None
    compile_cpu_seconds: int | None


class RayNode(NodeReport, total=False):
    """Only a head has these keys."""

    tunnel: str | None
    dashboard: str | None
    submit: str


class StackResult(StackReport, total=False):
    """StackReport has the keys of apply, verify, rollback and edit."""

    # plan
    verdict: Literal["ok", "refused"]
    python: str
    torch: TorchBuild | None
    flash_attn: FlashAttnBuild | None
    toolchain: Toolchain | None
    bf16: bool
    constraints: dict[str, str]
    choices: list[str]
    cost: Cost
    cost_notes: list[str]
    reason: str
    message: str
    hint: str
    nearest: dict[str, Any] | None
    # lock
    counts: dict[str, int]
    moved: list[Move]
    # ray
    ray: RayNode
    # bundle
    bundle: dict[str, Any]
    # drift
    drift: list[DriftFinding]
    busy: str | None
    # status
    listed: bool | None
    owner: str | None
    switched: str | None
    # export and import
    files: list[str]
    not_exported: list[str]
    file: str
    left_out: list[dict[str, str]]
    changes: list[str]
    remarks: list[str]


class HostResult(TypedDict):
    status: Literal["ok", "failed", "unreachable"]
    error: str | None
    stacks: dict[str, StackResult]
    notes: NotRequired[list[str]]
    cost: NotRequired[Cost]
    cost_notes: NotRequired[list[str]]
    facts: NotRequired[Facts]
    builds: NotRequired[list[UnfinishedBuild]]
    drift: NotRequired[list[DriftFinding]]
    groups: NotRequired[list[str]]
    busy: NotRequired[str | None]
    ephemeral: NotRequired[bool]
    findings: NotRequired[list[gpurig.Finding]]
    shares_root_with: NotRequired[list[str]]
    sharing: NotRequired[Sharing]
    clean: NotRequired[dict[str, Any]]
    command: NotRequired[list[str]]
    commands: NotRequired[list[list[str]]]
    sbatch: NotRequired[list[str]]
    runs: NotRequired[list[RunReport]]
    # status; drift has the same under `activity`
    seen_at: NotRequired[float]
    hostname: NotRequired[str]
    user: NotRequired[str]
    root: NotRequired[str | None]
    gpu_status: NotRequired[GpuStatus]
    gpu_error: NotRequired[str | None]
    driver: NotRequired[str | None]
    gpus: NotRequired[list[CardStatus]]
    cpus: NotRequired[float | None]
    load: NotRequired[float | None]
    disks: NotRequired[list[Disk]]
    slurm: NotRequired[SlurmStatus]
    activity: NotRequired[HostStatus]
    # exec
    exit_code: NotRequired[int | None]
    stdout: NotRequired[str]
    stderr: NotRequired[str]
    pulled: NotRequired[Pulled]


class Result(TypedDict):
    hosts: dict[str, HostResult]


def is_switched_off(host: HostResult) -> bool:
    """A rented host that a drift check cannot reach."""
    return host["status"] == "unreachable" and bool(host.get("ephemeral"))


def exit_code(result: Result) -> int:
    """What the command would exit with."""
    hosts = result["hosts"].values()
    if own := max((host.get("exit_code") or 0 for host in hosts), default=0):
        return own
    awake = [host for host in hosts if not is_switched_off(host)]
    # With no host examined, 0 would read as clean.
    if any(host["status"] != "ok" for host in awake) or (hosts and not awake):
        return 1
    places: list[Any] = [*hosts, *(entry for host in hosts for entry in host["stacks"].values())]
    found = (each for place in places for key in ("drift", "findings") for each in place.get(key, ()))
    return 3 if any(not each.get("acknowledged") for each in found) else 0
