"""Findings about a host itself: its driver, glibc, GPUs and disks."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...module_utils.base.files import human_size
from ...module_utils.contract.records import Baseline
from ...module_utils.probe.facts import Facts
from ...module_utils.root_state import machine_baseline
from ..inventory.host_hardware import watched_disks
from .findings import DriftFinding, finding

_FULL_PERCENT = 90


def examine(facts: Facts, before: Baseline | None, misfits: Sequence[str]) -> list[DriftFinding]:
    """`misfits` are the planner's reasons, such as `driver`, why installed stacks no longer fit."""
    found, now = [], machine_baseline.of(facts, before)
    if facts["gpu_status"] in ("broken", "hung"):
        fix = "ask the administrator to reload the NVIDIA kernel module or to reboot, and pass on this message"
        found.append(finding("driver_down", "nvidia-smi", "an answer", facts["gpu_error"] or "an error", fix, True))
    for key, (old, new) in machine_baseline.differences(before, now).items():
        fix = "`gpurig verify` tests the stacks on it, and `gpurig apply` accepts it"
        breaks = bool({{"gpus": "compute_capability"}.get(key, key), "lock"} & set(misfits))
        if breaks:
            fix = "ask the administrator to undo it; or run `gpurig lock --upgrade`, then `gpurig apply`"
        elif key == "gpus" and before and len(now["gpus"] or ()) < len(before["gpus"] or ()):
            errors = "".join(f" (GPU {gpu['index']}: {gpu['error']})" for gpu in facts["gpus"] if gpu["error"])
            fix, breaks = f"tell the administrator{errors}; if it is meant, `gpurig apply` accepts it", not now["gpus"]
        found.append(finding(key, key, old, new, fix, breaks))
    return found


def examine_disks(facts: Facts, reserve: int) -> list[DriftFinding]:
    """The percentage is that of `df`."""
    found = []
    for mount, disk in watched_disks(facts).items():
        is_roots = facts["root"] is not None and disk is facts["root"]["disk"]
        fix = "`gpurig clean` shows what gpurig can free" if is_roots else "free some space there"
        free, quota = disk["free_bytes"] or 0, disk["quota_free_bytes"]
        used = disk.get("used_bytes") or 0
        percent = math.ceil(100 * used / max(1, used + free))
        expected = f"at most {_FULL_PERCENT}% full"
        if 0 in (disk["free_inodes"], disk["quota_free_inodes"]):
            found.append(finding("disk", mount, expected, "no room for another file (inodes)", fix, is_roots))
        elif quota == 0 or (is_roots and quota is not None and quota < reserve):
            found.append(finding("disk", mount, expected, f"{human_size(quota)} left of your quota", fix, is_roots))
        elif percent > _FULL_PERCENT:
            actual = f"{percent}% full, {human_size(free)} free"
            found.append(finding("disk", mount, expected, actual, fix, is_roots and free < reserve))
    return found
