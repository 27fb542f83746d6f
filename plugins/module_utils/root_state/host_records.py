"""Who works on a root: the hosts that use it, and the lock that each wants.

Hosts that share a root find each other's records in ROOT/hosts. Each writes only its own.
"""

from __future__ import annotations

import socket
from collections.abc import Collection, Mapping
from pathlib import Path

from ..base import mutex, ownership
from ..base.errors import GpurigError
from ..base.files import read_json, write_file
from ..base.records import read_record, write_record
from ..base.root_paths import ROOT_MARKER, Root
from ..contract.records import Applier, Claim, HostRecord
from . import running_applies

FOLDER = "hosts"


def _all(root: Root) -> list[HostRecord]:
    return [record for path in sorted((root.path / FOLDER).glob("*.json")) if (record := read_record(path, HostRecord))]


def _marker(root: Root) -> int:
    return marker.stat().st_ino if (marker := root.path / ROOT_MARKER).exists() else 0


def hosts(root: Root) -> list[HostRecord]:
    """Less the other hosts of the root from which this one was copied."""
    records, here, hostname = _all(root), str(root.path), socket.gethostname()
    left = {each["root"] for each in records if each["hostname"] == hostname}

    def is_copied(record: HostRecord) -> bool:
        # An earlier gpurig has noted no marker.
        return record["marker"] != _marker(root) if "marker" in record else record["root"] in left

    return [each for each in records if each["root"] == here or each["hostname"] == hostname or not is_copied(each)]


def peers(records: Collection[HostRecord], name: str, hostname: str) -> list[HostRecord]:
    """The other hosts. One with this host's inventory name is its former self: rented instances get new hostnames."""
    return [each for each in records if each["hostname"] != hostname and (each["name"] != name or name == "localhost")]


def label(record: HostRecord) -> str:
    return record["hostname"] if record["name"] == "localhost" else record["name"]


def jit_choice(root: Root) -> Path:
    """Holds the folder that was chosen for this host's compiled kernels. The site hook reads it."""
    return root.path / FOLDER / f"{socket.gethostname()}.jit"


def if_gone(root: str | Path, peer: HostRecord) -> str:
    return f"If {label(peer)} no longer uses this root, delete {root}/{FOLDER}/{peer['hostname']}.json"


def _require_one_path(root: Root, name: str, others: Collection[HostRecord]) -> None:
    for peer in others:
        if peer["root"] != str(root.path):
            raise GpurigError(
                f"{name} shares its root with {label(peer)}, but under another path",
                cause=f"it is {root.path} here and {peer['root']} there, and an environment works at one path only",
                hint=f"give this host a root of its own with `gpurig_root`. {if_gone(root.path, peer)}",
            )


def join(
    root: Root,
    name: str,
    claims: Mapping[str, Claim | None],
    seen: Collection[str],
    note: str | None,
    by: Applier | None = None,
) -> bool:
    """HostRecord the locks that this host wants (None withdraws one), and with a `note` that its apply is under way.

    False, with nothing written, if another host has meanwhile claimed a lock that is neither ours nor among `seen`.
    """
    hostname, folder = socket.gethostname(), root.path / FOLDER
    wanted = {stack: claim["lock"] for stack, claim in claims.items() if claim}
    with mutex.hold(root.mutex("hosts")):
        records = hosts(root)
        others = peers(records, name, hostname)
        _require_one_path(root, name, others)
        theirs = [(stack, claim["lock"]) for each in others for stack, claim in each["stacks"].items()]
        if any(lock != wanted.get(stack, lock) and lock not in seen for stack, lock in theirs):
            return False
        before = read_record(folder / f"{hostname}.json", HostRecord)
        stacks = {stack: claim for stack, claim in {**(before["stacks"] if before else {}), **claims}.items() if claim}
        record: HostRecord = {"name": name, "hostname": hostname, "root": str(root.path), "stacks": stacks}
        if before is None and (other := read_json(folder / f"{hostname}.json")) and "format" not in other:
            raise ownership.in_the_way(folder / f"{hostname}.json")
        everyone = _all(root)
        write_record(folder / f"{hostname}.json", {**record, "marker": _marker(root)})
        for former in everyone:
            if former not in others and former["hostname"] != hostname:
                (folder / f"{former['hostname']}.json").unlink(missing_ok=True)
        if note:
            applying = {each: stacks[each] for each in wanted}
            running_applies.announce(
                root, note, {"name": name, "hostname": hostname, "root": record["root"], "by": by, "stacks": applying}
            )
    return True


def choose_jit_folder(root: Root, folder: str | None) -> None:
    write_file(jit_choice(root), folder + "\n") if folder else jit_choice(root).unlink(missing_ok=True)


def chosen_jit_folder(root: Root) -> str | None:
    return jit_choice(root).read_text(errors="replace").strip() if jit_choice(root).is_file() else None
