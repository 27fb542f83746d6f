"""The driver, glibc and GPUs that a host had at its last apply. Hosts that share a root each have their own."""

from __future__ import annotations

import socket
from collections import Counter
from pathlib import Path

from ..base.records import FORMAT, read_record
from ..base.root_paths import Root
from ..contract.records import Baseline
from ..probe.facts import Facts
from . import host_records

_SUBJECTS = {"driver": "the driver", "glibc": "glibc", "gpus": "the GPUs"}


def path(root: Root, hostname: str) -> Path:
    return root.path / host_records.FOLDER / "baseline" / f"{hostname}.json"


def read(root: Root) -> Baseline | None:
    return read_record(path(root, socket.gethostname()), Baseline)


def of(facts: Facts, before: Baseline | None = None) -> Baseline:
    """A driver that does not answer hides itself and the cards, so what was known of them `before` stands.

    So it does for a Slurm partition that no job has seen.
    """
    if facts["gpu_status"] in ("broken", "hung") or facts.get("nodes") == []:
        driver, names = (before["driver"], before["gpus"]) if before else (None, None)
    else:
        names = sorted(gpu["name"] or "GPU" for gpu in facts["gpus"] if not gpu["error"])
        driver = facts["driver"] if names else None
    return {"format": FORMAT, "glibc": facts["glibc"], "driver": driver, "gpus": names}


def traits(record: Baseline) -> dict[str, str]:
    """A baseline in words, without what is unknown."""
    words = {"driver": record["driver"], "glibc": record["glibc"]}
    if record["gpus"] is not None:
        words["gpus"] = ", ".join(f"{count} x {name}" for name, count in Counter(record["gpus"]).items()) or "no GPU"
    return {key: value for key, value in words.items() if value}


def differences(before: Baseline | None, now: Baseline) -> dict[str, tuple[str, str]]:
    old, new = traits(before) if before else {}, traits(now)
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def changes(before: Baseline | None, now: Baseline) -> list[tuple[str, str, str]]:
    return [(_SUBJECTS[key], *pair) for key, pair in differences(before, now).items()]
