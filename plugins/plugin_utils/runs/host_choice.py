"""Gives each run to one of several hosts. The choice is final: a queue across hosts is Slurm's job."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ...module_utils.base.errors import GpurigError
from ...module_utils.contract.runs import Room


def _no_room(rooms: Mapping[str, Room], count: int) -> GpurigError:
    what = "no host has room for the run" if count == 1 else f"the hosts have no room for all {count} runs"
    causes = [f"{name}: {room.get('refusal') or room['obstacle'] or 'it has room'}" for name, room in rooms.items()]
    could_wait = any("refusal" not in room for room in rooms.values())
    hint = "wait for cards with --queue, or use busy ones with --share" if could_wait else "name one with -l for more"
    return GpurigError(what, "\n".join(causes), hint)


def assign(rooms: Mapping[str, Room], count: int, may_wait: bool) -> list[str]:
    """The host of each variant. Of two that are equally good, the inventory's first wins."""
    able = {name: room for name, room in rooms.items() if "refusal" not in room}
    # A run that can do without a GPU still prefers one.
    able = {name: room for name, room in able.items() if any(room["needs"])} or able
    cards: Counter[str] = Counter()
    runs: Counter[str] = Counter()
    chosen = []

    def rank(name: str, variant: int) -> tuple[bool, float, float]:
        room, need = able[name], able[name]["needs"][variant]
        left, load = room["free"] - cards[name] - need, room["load"] + runs[name] / room["cpus"]
        if not need or left >= 0:
            return False, -left if need else 0, load
        return True, (room["waiting"] * need - left) / room["cards"], load

    for variant in range(count):
        ranks = {name: rank(name, variant) for name in able}
        willing = [name for name in able if may_wait or able[name].get("queues") or not ranks[name][0]]
        if (best := min(willing, key=ranks.__getitem__, default=None)) is None:
            raise _no_room(rooms, count)
        chosen.append(best)
        cards[best] += able[best]["needs"][variant]
        runs[best] += 1
    return chosen
