"""What a root remembers of a Slurm partition's nodes, and the facts of a host that stands for them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..base.files import digest
from ..base.records import read_listed, write_record
from ..base.root_paths import Root
from ..base.slurm import SlurmSettings
from ..contract.slurm_jobs import NodeCard, NodeRecord
from ..probe.facts import Facts, Gpu
from . import host_records

_CHOOSING = ("--nodelist=", "--exclude=", "--reservation=", "--prefer=")


def key(settings: SlurmSettings) -> str:
    """A name for all that decides which nodes a job may get."""
    options = sorted(each for each in settings.get("options", ()) if each.startswith(_CHOOSING))
    return digest([settings.get("partition"), settings.get("constraint"), settings.get("gpu_type"), options])


def label(settings: SlurmSettings) -> str:
    name = f"partition {settings['partition']}" if "partition" in settings else "the default partition"
    return name + (f" ({settings['constraint']})" if "constraint" in settings else "")


def folder(root: Root, settings: SlurmSettings) -> Path:
    return root.path / host_records.FOLDER / "slurm" / key(settings)


def read(root: Root, settings: SlurmSettings) -> list[NodeRecord]:
    return [node for path in sorted(folder(root, settings).glob("*.json")) if (node := read_listed(path, NodeRecord))]


def remember(root: Root, settings: SlurmSettings, node: NodeRecord, alone: bool) -> None:
    """With `alone`, the other nodes are forgotten."""
    place = folder(root, settings)
    write_record(place / f"{node['name']}.json", node)
    for other in read(root, settings) if alone else ():
        if other["name"] != node["name"]:
            (place / f"{other['name']}.json").unlink(missing_ok=True)


def in_words(node: NodeRecord) -> str:
    names = " and ".join(card["name"] or "GPU" for card in node["cards"])
    return (f"{names}, driver {node['driver']}" if names else "no GPU") + f", glibc {node['glibc']}"


def kinds(nodes: Sequence[NodeRecord]) -> list[str]:
    """Such as "gpu1 has Tesla P40, driver 535.161.08, glibc 2.28", once for each kind of node."""
    return sorted(f"{name} has {words}" for words, name in {in_words(each): each["name"] for each in nodes}.items())


def _oldest(*versions: str | None) -> str | None:
    return min(filter(None, versions), key=lambda text: [int(part) for part in text.split(".")], default=None)


def _idle(index: int, card: NodeCard) -> Gpu:
    return {
        **card,
        "index": index,
        "uuid": f"slurm-{index}",
        "memory_used_mib": 0,
        "utilization": 0,
        "processes": 0,
        "mig_devices": [],
        "error": None,
    }


def as_one(login: Facts, nodes: Sequence[NodeRecord]) -> Facts:
    """Every kind of card, and the oldest driver and glibc. The login node's glibc counts too, and its cards do not."""
    cards: list[NodeCard] = []
    for node in nodes:
        for card in node["cards"]:
            cards += [card] * (max(1, node["count"] // len(node["cards"])) - cards.count(card))
    return {
        **login,
        "nodes": [node["name"] for node in nodes],
        "gpus": [_idle(index, card) for index, card in enumerate(cards)],
        "gpu_status": "ok" if cards else "none",
        "gpu_error": None,
        "driver": _oldest(*(node["driver"] for node in nodes if node["cards"])),
        "driver_cuda": None,
        "glibc": login["glibc"] and _oldest(login["glibc"], *(node["glibc"] for node in nodes)),
        "gcc": _oldest(*(node["gcc"] for node in nodes)) if nodes else login["gcc"],
        "visible_devices": None,
        "scheduler": None,
    }
