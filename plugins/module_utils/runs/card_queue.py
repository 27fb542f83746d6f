"""The order in which waiting runs get a host's cards: for each card, first come, first served.

A run that waits holds a ticket for each card that it could use. A ticket is an abstract socket, as a lease is. So every
gpurig on the host sees it, whatever its user or root, and it ends with its process.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..base.files import digest


def _prefix() -> str:
    return f"gpurig/{digest(socket.gethostname())}/"


def tickets_and_leases() -> set[str]:
    """Their names. While these stay the same, no gpurig has given up a card or its place."""
    try:
        sockets = Path("/proc/net/unix").read_bytes().decode(errors="replace")
    except OSError:
        return set()
    return set(re.findall(rf" @{_prefix()}(\S+)$", sockets, re.M))


@contextlib.contextmanager
def joined(uuids: Iterable[str]) -> Iterator[str]:
    """Wait for these cards during the block. Gives the ticket's number."""
    number = f"{time.monotonic_ns():019d}.{os.getpid()}"
    with contextlib.ExitStack() as tickets:
        for uuid in uuids:
            tickets.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0{_prefix()}queue/{number}/{uuid}")
        yield number


def ahead_of(number: str | None) -> dict[str, set[str]]:
    """For each card, the tickets that came earlier. Without a number, all."""
    found: dict[str, set[str]] = {}
    for name in tickets_and_leases():
        if (ticket := re.fullmatch(r"queue/([\d.]+)/(.+)", name)) and (number is None or ticket[1] < number):
            found.setdefault(ticket[2], set()).add(ticket[1])
    return found
