"""A Slurm login node as the planner and drift take it: with the hardware that jobs have found on its nodes."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from shlex import quote
from typing import cast

from ...module_utils.base.errors import GpurigError, certain
from ...module_utils.base.root_paths import Root
from ...module_utils.base.shapes import made_to_fit
from ...module_utils.contract.slurm_jobs import NodeRecord
from ...module_utils.probe.facts import Facts
from ...module_utils.root_state import slurm_nodes
from ..config.settings import Settings
from ..transport.remote import Shell

_MARK = "@gpurig-node@"


def remembered(host: Shell, settings: Settings, facts: Facts) -> list[NodeRecord]:
    if not settings.slurm or not facts["root"] or not facts["root"]["exists"]:
        return []
    folder = slurm_nodes.folder(Root(Path(facts["root"]["path"])), settings.slurm.for_host())
    script = f'for file in {quote(str(folder))}/*.json; do printf {_MARK}; cat "$file"; done 2>/dev/null'
    nodes: list[NodeRecord] = []
    for text in host.shell("/bin/sh", script.encode())[1].split(_MARK)[1:]:
        with contextlib.suppress(ValueError):
            if isinstance(node := json.JSONDecoder().raw_decode(text)[0], dict) and made_to_fit(node, NodeRecord):
                nodes.append(cast(NodeRecord, node))
    return nodes


def facts_for_work(host: Shell, settings: Settings, facts: Facts) -> Facts:
    """A plain host's own. It writes nothing and submits nothing."""
    return slurm_nodes.as_one(facts, remembered(host, settings, facts)) if settings.slurm else facts


def is_unknown(settings: Settings, facts: Facts) -> bool:
    return facts.get("nodes") == [] and settings.hardware is None


def unknown(settings: Settings) -> GpurigError:
    return GpurigError(
        f"the hardware of {slurm_nodes.label(certain(settings.slurm).for_host())} is not known yet",
        "only a job can see it, and this command submits none",
        "`gpurig apply` and `gpurig lock` learn it; or declare it with --hardware or `gpurig_hardware`",
    )
