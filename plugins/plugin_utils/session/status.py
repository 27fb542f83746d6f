"""One look at a host for `gpurig status` and the fleet's page. It writes nothing there.

The cards and disks need only sh. The stacks, runs and builds need gpurig's Python, which a root with any of them has.
"""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any, cast

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.checks import gpu_leases
from ...module_utils.contract.status import CardStatus, HostStatus, RootContents, StackStatus
from ...module_utils.probe import card_processes
from ...module_utils.probe.card_processes import CardHolder
from ...module_utils.probe.facts import Facts, Gpu
from ...module_utils.probe.output import Output
from ...module_utils.probe.parse import parse
from ...module_utils.probe.script import script
from ...module_utils.runs.holders import with_runs
from ..inventory import host_hardware
from ..inventory.project import Project
from ..lock.host_tools import RUNTIME
from ..transport.remote import Shell
from . import guest, in_memory

# The compilers and the cgroup's limits are slow to ask, and are not shown.
_LESS = 'compilers() { :; }; limits() { say processors "$(getconf _NPROCESSORS_ONLN)"; }\n'
_FUNCTIONS = card_processes.FUNCTIONS + _LESS
_READ = "end(**modules[0].read(**params))\n"


def _listed(project: Project) -> list[str] | None:
    """None if there is nothing to compare with."""
    try:
        return project.validate() if project.inventory_dir or project.settings.stacks else None
    except InputError:
        return None


def _card(gpu: Gpu, holders: list[CardHolder], is_leased: bool, allowed: Sequence[Gpu]) -> CardStatus:
    reason = gpu_leases.in_use(gpu)
    is_busy = holders or is_leased or (reason or "").startswith("is busy")
    card = cast(CardStatus, {**gpu, "allowed": gpu in allowed, "holders": holders})
    card["state"] = "faulty" if gpu["error"] else "busy" if is_busy else "unknown" if reason else "free"
    card["reason"] = reason or ("is taken by a gpurig" if is_busy else None)
    return card


def _stacks(installed: dict[str, StackStatus], listed: Collection[str] | None) -> dict[str, StackStatus]:
    absent: StackStatus = {"generation": None, "prefix": None, "verified": None, "owner": None, "switched": None}
    return {
        name: {**installed.get(name, absent), "listed": None if listed is None else name in listed}
        for name in sorted({*installed, *(listed or ())})
    }


@dataclass
class Look:
    host: Shell
    project: Project
    facts: Facts
    output: Output
    seen_at: float
    contents: RootContents

    @classmethod
    def at_machine(cls, host: Shell, project: Project, seconds: float) -> Look:
        """A driver or a disk that hangs is given up early enough to read the rest within `seconds`."""
        smi, disk = (max(1, int(seconds * share)) for share in (0.35, 0.25))
        text = script(project.settings.root, smi_timeout=smi, disk_timeout=disk, own=_FUNCTIONS)
        said = host.shell("/bin/sh", os.fsencode(text))[1]
        return cls(host, project, parse(said), Output(said), time.time(), {})

    @classmethod
    def with_every_fact(cls, host: Shell, project: Project) -> Look:
        """The whole probe, for a task that needs its facts too."""
        said = host.shell("/bin/sh", os.fsencode(script(project.settings.root, own=card_processes.FUNCTIONS)))[1]
        return cls(host, project, parse(said), Output(said), time.time(), {})

    def about(self, root: str) -> dict[str, object]:
        """The arguments of `root_contents.read`."""
        return {"path": root, "slurm": cluster.for_host() if (cluster := self.project.settings.slurm) else None}

    def read_root(self, known: Mapping[str, Any] | None = None) -> None:
        """`known` is the host's answer, where it came with another."""
        host = self.host
        root = host_hardware.usable_root(host.name, self.facts, self.project.settings.root is not None)
        path, found = root["path"], RootContents(stacks={}, runs=[], builds=[])
        what = f"cannot read the stacks and runs under {path} on {host.name}"
        if self.project.settings.slurm:
            found["slurm"] = {"error": None}
        visit = guest.enter(host, root, self.project.settings.guest_dir)
        if RUNTIME in root["tools"]:
            python = f"{visit['place'] if visit else path}/tools/{RUNTIME}"
            answer = known or in_memory.run(host, python, ["root_contents"], _READ, self.about(path))
            if "error" in answer:
                raise GpurigError(**answer["error"])
            if answer.get("failed"):
                raise GpurigError(what, answer["msg"].strip()[-1000:], "`gpurig drift` shows what is wrong")
            found = cast(RootContents, answer)
        elif root["exists"] and host.shell(f"ls {quote(path)}/envs/*/activate.sh")[0] == 0:
            raise GpurigError(what, "gpurig's own Python is missing there", "`gpurig apply` puts it back")
        self.contents = {**found, "stacks": _stacks(found["stacks"], None if visit else _listed(self.project))}

    @property
    def notes(self) -> list[str]:
        notes = [f"{path} does not answer" for path in self.facts["hung_paths"]]
        try:
            self.project.validate()
        except InputError as error:
            notes.append(f"its stacks were not compared with the inventory's: {error.what}")
        return notes

    @property
    def status(self) -> HostStatus:
        facts, own, leased = self.facts, self.project.settings.gpus, card_processes.leased(self.output)
        runs = self.contents.get("runs", ())
        holders = with_runs(card_processes.read(self.output), runs, facts["hostname"], facts["user"])
        allowed = facts["gpus"] if own is None else gpu_leases.named(facts["gpus"], own)
        return {
            "seen_at": self.seen_at,
            "hostname": facts["hostname"],
            "user": facts["user"],
            "root": facts["root"]["path"] if facts["root"] else None,
            "gpu_status": facts["gpu_status"],
            "gpu_error": facts["gpu_error"],
            "driver": facts["driver"],
            "gpus": [
                _card(gpu, holders.get(gpu["uuid"] or "", []), gpu["uuid"] in leased, allowed) for gpu in facts["gpus"]
            ],
            "cpus": facts["cpus"],
            "load": facts["load"],
            "disks": list(host_hardware.watched_disks(facts).values()),
            **self.contents,
        }
