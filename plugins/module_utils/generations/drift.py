"""All that drift needs to know from a host, in one look that writes nothing."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..base.errors import GpurigError
from ..contract.context import Context
from ..contract.requests import DriftRequest
from ..contract.results import DriftLook, InstalledStack
from ..downloads import datasets, models
from ..root_state import machine_baseline, running_applies
from . import builds, standing
from .generation import Generation


def look(context: Context, request: DriftRequest) -> DriftLook:
    context, root = replace(context, check_mode=True), context.root
    before = running_applies.applies(root)
    stacks = {name: _stack(context, name, request) for name in request["stacks"]}
    return {
        "stacks": stacks,
        "baseline": machine_baseline.read(root),
        # An apply may have begun or ended while the files were looked at.
        "applies": before + running_applies.applies(root),
        "steps": {name: process for name in stacks if (process := running_applies.step_at_work(root, name))},
        "builds": [job["name"] for job in builds.unfinished(root) if job["state"] == "building"],
    }


def _stack(context: Context, name: str, request: DriftRequest) -> InstalledStack | None:
    """One stack's failure does not hide the others."""
    try:
        info = standing.describe(context, name, request["facts"], request["deep"])
        if info and info["digest"] and (lock := Generation(prefix := Path(info["prefix"])).lock):
            info["downloads"] = _downloads(context.at(prefix, lock), request["deep"])
    except GpurigError as error:
        return {"error": error.as_dict()}
    except OSError as error:
        return {"error": GpurigError(f"cannot examine stack {name}", str(error)).as_dict()}
    return info


def _downloads(context: Context, deep: bool) -> list[dict[str, str]]:
    root = f"{context.root.path}/"
    faults = models.faults(context, deep) + datasets.faults(context, deep)
    return [
        {"subject": each.subject, "path": str(each.path).removeprefix(root), "problem": each.problem} for each in faults
    ]
