"""With a `path` source each host has a lock file of its own, since its working tree may ask for other packages.

Hosts of one kind whose trees ask for the same hold copies of one lock. The others share the pins that they can.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from ...module_utils.contract.lock import Lock

_NAMED_BY = dict.fromkeys(("python", "conda", "sources", "extensions", "datasets"), "name") | {"models": "repo"}


def usual(twins: Sequence[Lock]) -> Lock:
    """Of locks for the same requirements, the one that most hosts have. Each host comes to the same choice."""
    votes = Counter(lock["digest"] for lock in twins)
    return min(twins, key=lambda lock: (-votes[lock["digest"]], lock["digest"]))


def with_pins_of(own: Lock, others: Sequence[Lock]) -> Lock:
    """A lock to start a resolve from: `own`, and the others' versions of all that it lacks."""
    merged: dict[str, Any] = {**own, "inputs": dict(own["inputs"])}
    for key, name in _NAMED_BY.items():
        held = {entry[name] for entry in merged.get(key, ())}
        theirs = (entry for lock in others for entry in cast(Any, lock).get(key, ()))
        if gaps := {entry[name]: entry for entry in theirs if entry[name] not in held}:
            merged[key] = [*merged.get(key, ()), *gaps.values()]
            # The list is no longer an answer that can be taken over whole.
            if key not in ("models", "datasets"):
                merged["inputs"]["conda" if key == "conda" else "python"] = ""
    return cast(Lock, merged)
