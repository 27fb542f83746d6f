"""What the controller and a host tell each other about a root that other Unix users work in."""

from __future__ import annotations

from typing import TypedDict

from .requests import Module
from .results import Answer
from .runs import RunDefinition

StackRuns = dict[str, dict[str, RunDefinition]]
"""By the names of the stack and of the run."""


class Visit(TypedDict):
    """What a guest finds in another user's root."""

    owner: str
    place: str
    """The guest's own folder."""
    obstacles: dict[str, dict[str, str] | None]
    """For each installed stack, the error that keeps the guest from using it."""
    runs: StackRuns
    code: list[str]
    """The copies of gpurig's modules in the guest's folder."""
    notes: list[str]
    """For one who starts a run."""


class ShareRequest(TypedDict):
    state: str
    users: list[str]
    group: str | None
    runs: str
    """StackRuns as JSON."""


class Sharing(TypedDict):
    root: str
    users: list[str]
    group: str | None
    stacks: list[str]


class Shared(Answer, total=False):
    sharing: Sharing


SHARE: Module[ShareRequest, Shared] = Module("share")
SHARE_OPTIONS: dict[str, dict[str, object]] = {
    "state": {"type": "str", "default": "present", "choices": ["present", "absent", "runs"]},
    "users": {"type": "list", "elements": "str", "default": []},
    "group": {"type": "str"},
}
