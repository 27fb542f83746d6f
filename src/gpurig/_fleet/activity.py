"""A host's status in words, for the terminal and for the page alike. Every text that a host gave is made printable."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import cast

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size
from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import printable
from ansible_collections.gpurig.lab.plugins.module_utils.contract.builds import UnfinishedBuild
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RunReport
from ansible_collections.gpurig.lab.plugins.module_utils.contract.status import (
    CardStatus,
    HostStatus,
    SlurmJob,
    SlurmStatus,
    StackStatus,
)
from ansible_collections.gpurig.lab.plugins.module_utils.probe.card_processes import CardHolder
from ansible_collections.gpurig.lab.plugins.module_utils.probe.facts import Disk
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import LIVE
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.narration import duration, figure

from .._results import HostResult, is_switched_off


@dataclass(frozen=True)
class Holder:
    who: str
    what: str
    command: str


@dataclass(frozen=True)
class Card:
    index: int
    name: str
    state: str
    memory: str
    percent: int
    load: str
    holders: list[Holder]
    remark: str


@dataclass(frozen=True)
class Line:
    kind: str
    name: str
    text: str
    is_trouble: bool = False


@dataclass(frozen=True)
class Activity:
    summary: str
    fault: str = ""
    cards: list[Card] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


def naturally(name: str) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def card_name(name: str | None) -> str:
    return re.sub(r"^(NVIDIA |GeForce |Tesla )+", "", name or "GPU")


def _joined(*parts: object) -> str:
    return printable(", ".join(str(part) for part in parts if part))


def _holders(holders: list[CardHolder]) -> list[Holder]:
    """The processes of one run stand together, under the one that holds most."""
    groups: dict[object, list[CardHolder]] = {}
    for holder in sorted(holders, key=lambda each: -(each["memory_mib"] or 0)):
        groups.setdefault(holder["run"] or holder["pid"], []).append(holder)
    shown = []
    for first, *more in groups.values():
        held = sum(each["memory_mib"] or 0 for each in (first, *more))
        what = _joined(
            f"run {first['run']}" if first["run"] else f"process {first['pid'] or '?'}",
            more and f"{len(more) + 1} processes",
            held and f"{held / 1024:.1f} GiB",
        )
        command = first["command"] or ("" if first["user"] else "(it cannot be seen from here)")
        shown.append(Holder(printable(first["user"] or "?"), what, printable(command)))
    return shown


def _card(card: CardStatus) -> Card:
    used, total, load = card["memory_used_mib"], card["memory_total_mib"], card["utilization"]
    is_known = used is not None and total
    # Whoever is named explains a busy card well enough.
    reason = None if card["holders"] and not card["error"] else card["reason"]
    return Card(
        index=card["index"],
        name=printable(card_name(card["name"])),
        state=card["state"],
        memory=f"{(used or 0) / 1024:.1f} of {(total or 0) / 1024:.0f} GiB" if is_known else "? GiB",
        percent=min(100, round(100 * (used or 0) / (total or 1))) if is_known else 0,
        load="?%" if load is None else f"{load}%",
        holders=_holders(card["holders"]),
        remark=_joined(reason and f"it {reason}", not card["allowed"] and "not in gpurig_gpus"),
    )


def _stack(name: str, stack: StackStatus) -> Line:
    if not stack.get("generation"):
        return Line("stack", printable(name), "not installed", True)
    verified = f"verified: {stack.get('verified')}" if stack.get("verified") else "not checked on this host"
    text = _joined(
        f"generation {stack.get('generation')}", verified, stack.get("listed") is False and "not in the inventory"
    )
    return Line("stack", printable(name), text, stack.get("verified") == "failed")


def _run(run: RunReport, now: float) -> Line:
    # A night's record has been read back from a file, and may have lost any of these keys.
    progress, state = run.get("progress") or {}, run.get("state") or "unknown"
    is_live, left = state in LIVE, progress.get("seconds_left")
    since = run.get("ended") or run.get("started") or now
    age = duration(max(0, now - since))
    cards = ",".join(str(gpu["index"]) for gpu in run.get("gpus") or ())
    nodes = ", ".join(node.get("name", "?") for node in run.get("nodes") or ())
    step = f"step {progress.get('step')}" + (f" of {progress.get('total')}" if progress.get("total") else "")
    text = _joined(
        f"{state} for {age}" if is_live else f"{state} {age} ago" if run.get("ended") else state,
        run.get("label") and f"label {run.get('label')}",
        is_live and cards and f"GPU {cards}",
        is_live and (names := nodes or (run.get("slurm") or {}).get("node")) and f"on {names}",
        progress.get("step") is not None and step,
        progress.get("loss") is not None and f"loss {figure(progress.get('loss'))}",
        progress.get("reward") is not None and f"reward {figure(progress.get('reward'))}",
        is_live and left and f"{duration(left)} left",
        state in ("queued", "failed", "not_run") and run.get("detail"),
    )
    return Line("run", printable(run.get("id") or ""), text, state == "failed")


def _build(build: UnfinishedBuild) -> Line:
    done, total, left = build.get("units_done", 0), build.get("units_total"), build.get("seconds_left")
    where = f" on {build['host']}" if build["host"] else ""
    text = _joined(build["state"] + where, f"{done} of {total or '?'} units", left and f"{duration(left)} left")
    return Line("build", printable(build["name"]), text, build["state"] in ("failed", "interrupted"))


def _job(job: SlurmJob) -> Line:
    is_pending = job.get("state") == "PENDING"
    text = _joined(
        job.get("state", "").lower() + (f" on {job['nodes']}" if job.get("nodes") else ""),
        is_pending and job.get("reason"),
        is_pending and job.get("start") and f"expected {job['start']}",
        f"partition {job.get('partition')}",
        job.get("name"),
    )
    return Line("job", printable(job.get("id", "")), text)


def _partition(cluster: SlurmStatus) -> str:
    if not cluster.get("nodes"):
        return "Slurm login node"
    kinds = f" ({' '.join(cluster['gpu_types'])})" if cluster.get("gpu_types") else ""
    cards = f"{cluster.get('gpus_free')} of {cluster['gpus']} GPUs free{kinds}" if cluster.get("gpus") else "no GPU"
    down = f" ({cluster['nodes_down']} out of service)" if cluster.get("nodes_down") else ""
    nodes = f"{cluster['nodes']} node{'s' * (cluster['nodes'] != 1)}{down}"
    limit = cluster.get("max_time") not in (None, "UNLIMITED") and f"at most {cluster['max_time']}"
    return _joined(f"Slurm partition {cluster.get('partition')}: {cards}", nodes, limit)


def _disk(disk: Disk) -> Line:
    free, total, quota = disk["free_bytes"] or 0, disk["total_bytes"] or 1, disk["quota_free_bytes"]
    has_no_inodes = 0 in (disk["free_inodes"], disk["quota_free_inodes"])
    text = _joined(
        f"{human_size(free)} free of {human_size(total)}",
        quota is not None and f"{human_size(quota)} left of your quota",
        has_no_inodes and "no room for another file",
    )
    is_full = math.ceil(100 - 100 * free / total) > 90 or quota == 0 or has_no_inodes
    return Line("disk", printable(disk["mount"] or "?"), text, is_full)


def free_cards(status: HostStatus) -> int:
    return sum(card["state"] == "free" and card["allowed"] for card in status["gpus"])


def of(status: HostStatus) -> Activity:
    count, is_down = len(status["gpus"]), status["gpu_status"] in ("broken", "hung")
    cards = f"{free_cards(status)} of {count} GPU{'s' * (count != 1)} free" if count else not is_down and "no GPU"
    cluster = status.get("slurm")
    summary = _joined(
        _partition(cluster) if cluster else cards,
        status["driver"] and f"driver {status['driver']}",
        status["load"] is not None and status["cpus"] and f"load {status['load']:.1f} on {status['cpus']:g} CPUs",
        status["root"] and status.get("stacks") != {} and f"root {status['root']}",
    )
    fault = f"its GPUs cannot be read: {' '.join((status['gpu_error'] or 'no answer').split())}" if is_down else ""
    if cluster:
        # Login nodes often have nvidia-smi, and no driver.
        fault = cluster.get("error") or ""
    lines = [_stack(name, stack) for name, stack in status.get("stacks", {}).items()]
    if status.get("stacks") == {}:
        lines.append(Line("stack", "none", printable(f"nothing is installed under {status['root']}")))
    lines += [_run(run, status["seen_at"]) for run in status.get("runs", ())]
    lines += map(_job, cluster.get("jobs", ()) if cluster else ())
    lines += [*map(_build, status.get("builds", ())), *map(_disk, status["disks"])]
    return Activity(summary, printable(fault), [*map(_card, status["gpus"])], lines)


def status_in(host: HostResult) -> HostStatus | None:
    """`status` gives it as the host's own keys. `drift` has other `stacks`, and so gives it under `activity`."""
    return cast(HostStatus, host) if "seen_at" in host else host.get("activity")


def of_host(host: HostResult) -> Activity | None:
    return of(status) if (status := status_in(host)) else None


def problem(host: HostResult) -> str:
    """In one line."""
    if is_switched_off(host):
        return "off: it is rented, and does not answer"
    return printable(" ".join((host["error"] or "").partition("\nhint: ")[0].split()))
