"""Stores the runs of a host's stacks under its root, for guests who lack the stack's file."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ...module_utils.contract.sharing import SHARE, Shared, ShareRequest, StackRuns
from ..session.session import Session
from ..stack.load import LoadedStack
from ..stack.runs import definition


def _runs(stacks: Sequence[LoadedStack]) -> StackRuns:
    return {
        each.stack.name: {name: definition(each.stack.runs, name) for name, run in each.stack.runs.items() if run}
        for each in stacks
    }


def share(
    session: Session, stacks: Sequence[LoadedStack], state: str, users: Sequence[str] = (), group: str | None = None
) -> Shared:
    return session.ask(SHARE, ShareRequest(state=state, users=list(users), group=group, runs=json.dumps(_runs(stacks))))


def with_apply(session: Session, stacks: Sequence[LoadedStack]) -> None:
    """A stack file that only its owner can read stays private until they share the root."""
    if chosen := [each for each in stacks if any(each.stack.runs.values()) and each.path.stat().st_mode & 0o044]:
        share(session, chosen, "runs")
