"""Completes a host's report once every host has been examined."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import groups
from .findings import DriftFinding, ExaminedHost, acknowledge, sentence

if TYPE_CHECKING:
    from .settings import Acknowledgement


class StackDrift(TypedDict):
    drift: list[DriftFinding]


class HostDrift(StackDrift):
    stacks: dict[str, StackDrift]


def conclude(
    name: str, examined: Mapping[str, ExaminedHost], known: Sequence[Acknowledgement], today: datetime.date
) -> HostDrift:
    """The `drift` of the host and of its stacks, each of which repeats the host's."""
    own = examined[name]
    of_host = [acknowledge(each, None, known, today) for each in own["drift"] + groups.examine(name, examined)]
    stacks: dict[str, StackDrift] = {
        stack: {"drift": [acknowledge(each, stack, known, today) for each in found] + of_host}
        for stack, found in own["stacks"].items()
    }
    return {"drift": of_host, "stacks": stacks}


def listed(host: Mapping[str, Any]) -> list[tuple[str | None, DriftFinding]]:
    """Each finding of a host once, with its stack. Those that break come first, and acknowledged ones last."""
    pairs: list[tuple[str | None, DriftFinding]] = [(None, each) for each in host.get("drift", ())]
    for stack, entry in host["stacks"].items():
        pairs += [(stack, each) for each in entry.get("drift", ()) if each["scope"] == "stack"]
    return sorted(pairs, key=lambda pair: (bool(pair[1]["acknowledged"]), not pair[1]["breaks"]))


def lines(host: Mapping[str, Any]) -> list[str]:
    found = []
    for stack, each in listed(host):
        found.append(f"{stack}: {sentence(each)}" if stack else sentence(each))
        found += [] if each["acknowledged"] else [f"  fix: {each['fix']}"]
    return found
