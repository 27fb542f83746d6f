"""Who holds each card: the processes on it, and the runs that have taken it and do not compute yet."""

from __future__ import annotations

import os
import subprocess
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from ..base.root_paths import Root
from ..contract.runs import PublicRecord
from ..probe import card_processes
from ..probe.card_processes import CardHolder
from ..probe.output import Output
from ..probe.parse import parse
from ..probe.script import script
from .folder import LIVE, RunFolder, cards_on

Holders = dict[str, list[CardHolder]]
"""By each card's UUID."""

_NAMED = 3


def with_runs(
    processes: Mapping[str, list[CardHolder]], runs: Iterable[PublicRecord], hostname: str, user: str
) -> Holders:
    """`runs` are those of a root, which other hosts may share."""
    found = {uuid: list(each) for uuid, each in processes.items()}
    for run in runs:
        for card in cards_on(hostname, run) if run["state"] in LIVE else ():
            held = found.setdefault(card["uuid"] or "", [])
            if all(each["run"] != run["id"] for each in held):
                command = card_processes.shown_command(run.get("command") or []) or None
                held.append({"pid": None, "user": user, "command": command, "run": run["id"], "memory_mib": None})
    return found


def on_this_host(root: Root | None) -> Holders:
    """It only reads."""
    text = script(gpus_only=True, own=card_processes.FUNCTIONS)
    output = subprocess.run(["/bin/sh"], input=os.fsencode(text), capture_output=True, check=False).stdout
    facts, sections = parse(said := output.decode(errors="replace")), Output(said)
    runs = [folder.standing() for folder in RunFolder.all(root) if folder.record["state"] in LIVE] if root else []
    return with_runs(card_processes.read(sections), runs, facts["hostname"], facts["user"])


def _one(holder: CardHolder) -> str:
    if not holder["user"]:
        return f"process {holder['pid'] or '?'}, which cannot be seen from here"
    what = f"run {holder['run']}" if holder["run"] else f"process {holder['pid']}"
    command = textwrap.shorten(holder["command"] or "", 160, placeholder=" ...")
    return f"{holder['user']}'s {what}" + (f" ({command})" if command else "")


def in_words(holders: Sequence[CardHolder]) -> str:
    """Such as "lab2's run sft-0412 (python train.py)". A run is named once, and nobody gives an empty text."""
    distinct = list({each["run"] or each["pid"]: each for each in reversed(holders)}.values())[::-1]
    more = [f"{len(distinct) - _NAMED} more"] if len(distinct) > _NAMED else []
    return ", ".join([*map(_one, distinct[:_NAMED]), *more])
