"""Probes a host, and turns what it finds into the planner's hardware and a root that gpurig can use."""

from __future__ import annotations

import os

from packaging.version import Version

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.probe.facts import Disk, Facts, RootFacts
from ...module_utils.probe.parse import parse
from ...module_utils.probe.script import script
from ..config.settings import Settings, checked_root
from ..planner.hardware_file import read_hardware
from ..planner.model import Card, Hardware
from ..transport.remote import Shell


def probe(host: Shell, root: str | None) -> Facts:
    return parse(host.shell("/bin/sh", os.fsencode(script(root)))[1])


def declared_hardware(settings: Settings) -> Hardware | None:
    return None if settings.hardware is None else read_hardware(settings.hardware)


def probed_hardware(facts: Facts) -> Hardware:
    cards = []
    for gpu in (each for each in facts["gpus"] if not each["error"]):
        if not gpu["compute_capability"]:
            cause = f"driver {facts['driver']} does not report it, and gpurig does not know the card"
            hint = "declare the hardware with --hardware or `gpurig_hardware`"
            raise GpurigError(f"cannot tell the compute capability of {gpu['name']}", cause, hint)
        memory = gpu["memory_total_mib"]
        cards.append(Card(name=gpu["name"] or "GPU", compute_capability=gpu["compute_capability"], memory_mib=memory))
    return Hardware(
        cards=cards,
        driver=facts["driver"],
        glibc=facts["glibc"],
        gcc=facts["gcc"],
        arch=facts["arch"],
        system=facts["system"],
    )


def driver_fault(name: str, facts: Facts) -> GpurigError | None:
    """A host whose driver does not answer has cards that cannot be seen, so it must not be planned for as GPU-less."""
    if facts["gpu_status"] not in ("broken", "hung"):
        return None
    return GpurigError(
        f"the GPU driver of {name} does not work",
        cause=facts["gpu_error"] or "nvidia-smi failed",
        hint="only an administrator can mend it, usually by a reboot; "
        "to install meanwhile, declare the cards with --hardware or `gpurig_hardware`",
    )


def require_true_declaration(name: str, declared: Hardware, facts: Facts) -> None:
    """Cards may be declared for a host that shows none. Its system must be the declared one, or nothing would run."""
    real = facts["glibc"]
    if declared.arch != facts["arch"] or not real or Version(declared.glibc or "0") > Version(real):
        cause = f"declared are glibc {declared.glibc} on {declared.arch}; it has glibc {real} on {facts['arch']}"
        raise GpurigError(f"{name} is not the declared hardware", cause, "correct `glibc` or `arch` in the declaration")


def usable_root(name: str, facts: Facts, was_chosen: bool) -> RootFacts:
    root = facts["root"]
    hint = "choose a folder with `gpurig_root` or --root"
    if root is None or root["error"]:
        raise GpurigError(f"cannot look at the root on {name}", (root and root["error"]) or "", hint)
    if not was_chosen and not root["exists"] and facts["hung_paths"]:
        cause = f"{facts['hung_paths'][0]} does not answer, and an earlier root may lie there"
        raise GpurigError(f"cannot choose a root on {name}", cause, hint)
    if was_chosen and "closed" in root and root["closed"][0] != facts["user"]:
        owner, folder = root["closed"]
        ask = f"if {owner}'s stacks lie there, ask them to run `gpurig share {facts['user']}`, which tells what to open"
        what = f"cannot use {root['path']} on {name} as the root"
        raise GpurigError(
            what, f"{folder} belongs to {owner}, and you may not read or write there", f"{ask}; or {hint}"
        )
    try:
        checked_root(root["path"])
    except ValueError as error:
        problem, __, fix = str(error).partition("; ")
        raise InputError(problem, hint=f"{hint}: {fix}") from None
    return root


def watched_disks(facts: Facts) -> dict[str, Disk]:
    """The root's disk, and the others where the user has a folder, such as the home disk."""
    disks = [disk for disk in facts["disks"] if disk["folder"]] + ([facts["root"]["disk"]] if facts["root"] else [])
    return {disk["mount"]: disk for disk in disks if disk["mount"] and disk["total_bytes"]}


def require_writable(name: str, root: RootFacts) -> None:
    if not root["writable"] or root["disk"]["noexec"]:
        cause = "programs may not run from its disk (noexec)" if root["writable"] else "you may not write there"
        hint = "choose another folder with `gpurig_root` or --root"
        raise GpurigError(f"cannot use {root['path']} on {name} as the root", cause, hint)
