"""The nodes on which a job could run, and the share of one that goes with some of its cards."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import slurm
from .slurm import SlurmSettings

# Slurm and the system need some of a node's memory, and sinfo does not say how much.
_USABLE_MEMORY = 0.95
_CPUS_WITHOUT_CARDS = 4
_IN_SERVICE = ("idle", "mixed", "allocated", "completing", "planned")


@dataclass(frozen=True)
class Node:
    name: str
    state: str
    cpus: int
    memory_mib: int
    gpus: int
    gpu_types: Sequence[str]

    @property
    def is_in_service(self) -> bool:
        """`*` marks one that does not answer, and `~` one that is only switched off until it is needed."""
        return self.state.rstrip("~#%!+-^@") in _IN_SERVICE


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: Sequence[Node]
    """Those with the features and the type of card that the settings ask for."""
    limits: dict[str, str]
    """As `scontrol show partition` names them."""

    @property
    def most_gpus(self) -> int:
        return max((node.gpus for node in self.nodes), default=0)

    def free_gpus(self) -> int:
        """Slurm before 19.05 does not tell a node's cards in use, so there only idle nodes count."""
        said = slurm.command("sinfo", "--noheader", "--all", "--Node", "--Format=nodelist:200,gresused:500").output
        used = {row[0]: _cards(row[1], None)[0] for line in said.splitlines() if len(row := line.split()) == 2}
        working = [node for node in self.nodes if node.is_in_service and not node.state.startswith("allocated")]
        return sum(
            max(0, node.gpus - used.get(node.name, 0 if "idle" in node.state else node.gpus)) for node in working
        )

    def _number(self, name: str) -> int | None:
        return int(value) if (value := self.limits.get(name, "")).isdigit() and int(value) else None

    def cpus_for(self, gpus: int, least: int = 0) -> int:
        """The site's figure for a card, or else the cards' part of the smallest node, so that none is left idle."""
        nodes = [node for node in self.nodes if node.gpus >= gpus]
        if gpus and (each := self._number("DefCpuPerGPU")):
            share = each * gpus
        else:
            parts = (node.cpus * gpus // node.gpus if gpus else min(node.cpus, _CPUS_WITHOUT_CARDS) for node in nodes)
            share = min(parts, default=1)
        return max(min(share, self._number("MaxCPUsPerNode") or share), least, 1)

    def memory_for(self, gpus: int, cpus: int) -> int | None:
        """The CPUs' part of a node. None where the site ties memory to cards or CPUs, or does not count it."""
        nodes = [node for node in self.nodes if node.gpus >= gpus and node.cpus >= cpus and node.memory_mib > 1]
        if not nodes or (gpus and self._number("DefMemPerGPU")) or self._number("MaxMemPerCPU"):
            return None
        share = min(int(node.memory_mib * _USABLE_MEMORY * cpus / node.cpus) for node in nodes)
        return min(share, self._number("MaxMemPerNode") or share)


def _cards(gres: str, wanted: str | None) -> tuple[int, list[str]]:
    """From `gpu:a100:4(S:0-1),gpu:2,shard:8`."""
    entries = re.findall(r"(?:^|,)gpu(?::([^:,]+))??(?::no_consume)?(?::(\d+))?(?=,|$)", re.sub(r"\(.*?\)", "", gres))
    kept = [(kind, count) for kind, count in entries if wanted is None or kind.lower() == wanted.lower()]
    return sum(int(count or 1) for __, count in kept), [kind for kind, __ in kept if kind]


def _has(features: str, constraint: str) -> bool:
    """Only a plain `a&b` or `a|b` is judged. Any node may meet a longer one."""
    present = set(features.split(","))
    if re.fullmatch(r"[\w.-]+([&,][\w.-]+)*", constraint):
        return present.issuperset(re.split("[&,]", constraint))
    return not re.fullmatch(r"\[?[\w.|-]+\]?", constraint) or not present.isdisjoint(constraint.strip("[]").split("|"))


@functools.cache
def _listed() -> list[list[str]]:
    said = slurm.ask("sinfo", "--noheader", "--all", "--Node", "-o", "%P|%N|%T|%c|%m|%G|%f")
    return [row for line in said.splitlines() if len(row := line.strip().split("|", 6)) == 7]


@functools.cache
def _limits(name: str) -> dict[str, str]:
    said = slurm.command("scontrol", "--oneliner", "show", "partition", name).output
    return dict(re.findall(r"([A-Za-z]+)=([^\s=,]+)(?=[\s,]|$)", said))


def node_names() -> set[str]:
    return {row[1] for row in _listed()}


def of(settings: SlurmSettings) -> Partition:
    """The settings' partition, or the site's default. One that does not exist has no nodes."""
    default = next((row[0][:-1] for row in _listed() if row[0].endswith("*")), "")
    names, nodes = (settings.get("partition") or default).split(","), {}
    for partition, name, state, cpus, memory, gres, features in _listed():
        gpus, kinds = _cards(gres, settings.get("gpu_type"))
        if partition.rstrip("*") in names and _has(features, settings.get("constraint", "")):
            nodes[name] = Node(name, state, int(cpus.rstrip("+")), int(memory.rstrip("+")), gpus, kinds)
    return Partition(",".join(names), list(nodes.values()), _limits(names[0]) if nodes else {})
