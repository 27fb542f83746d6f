"""Where a run that is meant to be quiet, such as a server or a notebook, can be reached."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_LISTENING = "0A"
_LOOPBACK_6 = "0" * 24 + "01000000"


def named_in(argv: Sequence[str]) -> int | None:
    found = re.search(r"(?:^|\s)--(?:[\w.-]+[._-])?(?<!master[_-])port[ =]([1-9]\d{1,4})(?!\S)", " ".join(argv))
    return int(found[1]) if found else None


def listening(pids: Iterable[int]) -> list[int]:
    """The lowest first: a library's own ports are the system's choice, and those are high."""
    return sorted(exposed(pids))


def exposed(pids: Iterable[int]) -> dict[int, bool]:
    """For each port that they listen on, whether other hosts can reach it."""
    sockets, found = set(), dict[int, bool]()
    for pid in pids:
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                sockets.add(os.readlink(descriptor))
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            rows = [line.split() for line in Path("/proc/net", table).read_text().splitlines()[1:]]
            for row in (row for row in rows if row[3] == _LISTENING and f"socket:[{row[9]}]" in sockets):
                address, port = row[1].split(":")
                is_loopback = address.endswith("7F") or address == _LOOPBACK_6
                found[int(port, 16)] = found.get(int(port, 16), False) or not is_loopback
    return found
