"""Tells which run an ID means: a run's whole id, `last`, a label, or a unique prefix of an id, in that order."""

from __future__ import annotations

import socket
from collections.abc import Sequence

from ..base.errors import InputError
from ..contract.run_results import RunEntry
from ..contract.runs import RunRecord

LAST = "last"
_MOST_NAMED = 8


def entry(run_id: str, record: RunRecord) -> RunEntry:
    nodes = [] if record.get("slurm") else [node["name"] for node in record.get("nodes") or ()]
    return {
        "id": run_id,
        "label": record.get("label"),
        "sweep": sweep["id"] if (sweep := record.get("sweep")) else None,
        "stack": record["stack"],
        "state": record["state"],
        "asked": record.get("queued") or record["started"],
        "started": record["started"],
        "machine": record.get("host", ""),
        "is_foreign": record.get("host") != socket.gethostname() or bool(record.get("node_rank")),
        "is_single": bool(record.get("label") or record.get("snapshots") or record.get("queued") or nodes),
        "nodes": nodes,
        "host": "",
    }


def distinct(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """Oldest first. Hosts that share a root all tell of a run, and the one that it ran on is kept."""
    kept: dict[tuple[str, str, float], RunEntry] = {}
    for each in sorted(entries, key=lambda each: each["is_foreign"]):
        # A node that has missed a resume has an earlier start in its copy of the record.
        kept.setdefault((each["id"], each["machine"], 0 if each.get("nodes") else each["started"]), each)
    return sorted(kept.values(), key=lambda each: each["asked"])


def _meant(word: str, entries: Sequence[RunEntry]) -> list[RunEntry]:
    return (
        [each for each in entries if each["id"] == word]
        or (list(entries[-1:]) if word == LAST else [each for each in entries if each["label"] == word])
        or [each for each in entries if word and each["id"].startswith(word)]
    )


def matching(word: str, entries: Sequence[RunEntry]) -> list[RunEntry]:
    """`HOST:ID` looks on that host alone."""
    if found := _meant(word, distinct(entries)):
        return found
    there = [each for each in entries if each["host"] and word.startswith(each["host"] + ":")]
    return _meant(word[len(there[0]["host"]) + 1 :], distinct(there)) if there else []


def is_label(word: str, found: Sequence[RunEntry]) -> bool:
    return all(word in (each["label"], f"{each['host']}:{each['label']}") for each in found)


def is_one_sweep(word: str, found: Sequence[RunEntry]) -> bool:
    sweeps = {(each["label"], each.get("sweep")) for each in found}
    return len(sweeps) == 1 and all(label == word and sweep for label, sweep in sweeps)


def ambiguous(word: str, found: Sequence[RunEntry]) -> InputError:
    lines = [
        (f"{each['host']}:" if each["host"] else "") + f"{each['id']} ({each['state']})"
        for each in found[-_MOST_NAMED:]
    ]
    lines[:0] = [f"{len(found) - _MOST_NAMED} older ones, and"] * (len(found) > _MOST_NAMED)
    what = "is the label of" if is_label(word, found) else "is ambiguous: it fits"
    return InputError(f"{word!r} {what} {len(found)} runs", "\n".join(lines), "name one of these")


def missing(word: str, hosts: Sequence[str], silent: Sequence[str] = ()) -> InputError:
    what = (
        "no run has been started" if word == LAST else f"there is no run {word if word.isprintable() else repr(word)}"
    )
    cause = f"{', '.join(silent)} gave no answer" if silent else ""
    return InputError(f"{what} on {', '.join(hosts)}" if hosts else what, cause, "`gpurig runs` shows the runs")
