"""`make bench`. It needs what the tests need, and an idle machine. It ends with 1 if a target is missed."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import fleet, install, submit
from .rows import HEADER, ROUNDS, Row

PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "install": install.measure,
    "fleet": fleet.measure,
    "submit": submit.measure,
    "install-alone": partial(install.measure, peers=()),
    "fleet-16": partial(fleet.measure, most=16),
    "fleet-1": partial(fleet.measure, most=1),
    "start": fleet.measure_start,
    "status": fleet.measure_status,
}


def _ticks() -> tuple[int, int]:
    """The processor time that the hypervisor has given to other machines, and that plus this machine's work."""
    user, nice, system, __, __, irq, softirq, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return stolen, user + nice + system + irq + softirq + stolen


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; the first three unless given")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=ROUNDS, metavar="N", help="of the installs")
    parser.add_argument(
        "--peers", default=",".join(install.WITH_TARGETS), help=f"of the cold apply, among {','.join(install.PEERS)}"
    )
    given = parser.parse_args()
    parts, peers = given.parts or ["install", "fleet", "submit"], [each for each in given.peers.split(",") if each]
    if unknown := set(peers) - set(install.PEERS):
        parser.error(f"there is no peer {unknown.pop()}")
    PARTS["install"] = partial(install.measure, peers=peers, rounds=given.rounds)
    PARTS["install-alone"] = partial(install.measure, peers=(), rounds=given.rounds)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n\n{HEADER}", flush=True)
    rows, before = [], _ticks()
    for part in parts:
        with tempfile.TemporaryDirectory(prefix="gpurig-bench-") as folder:
            for row in PARTS[part](Path(folder)):
                print(row, flush=True)
                rows.append(row)
    stolen, wanted = (now - then for now, then in zip(_ticks(), before, strict=True))
    print(f"\nThe hypervisor withheld {stolen / wanted:.0%} of the processor time that was asked for.")
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
