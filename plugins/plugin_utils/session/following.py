"""Follows a host's job in short calls, and gives Ansible's fork back in between where other hosts need it.

A task keeps its fork until it ends. So a task with the option `following` may end after a short turn, with what it
must remember in its result. roles/stack/tasks/follow.yml then includes it again.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict, TypeVar

from ...module_utils.contract.runs import ReadPosition, RunReport

T = TypeVar("T")
_REPEAT_SECONDS = 60


class AwaitedWheel(TypedDict):
    name: str
    key: str
    refused: list[str]
    """The hashes of the wheels that the host has been offered."""
    is_building: bool
    """A build is under way on the host's root."""
    is_builder: bool
    """This task has claimed the build."""
    since: float
    renewed: float
    """When this task first saw the builder's claim as it is now, and the time in that claim."""
    queued: NotRequired[float]
    """Since when its job has been in Slurm's queue."""


class Narration(TypedDict, total=False):
    told: dict[str, object]
    spoke: float
    sampled: float


class FollowedRun(TypedDict):
    id: str | None
    seen: ReadPosition
    narration: Narration
    since: NotRequired[float]


class Memory(TypedDict, total=False):
    """What one turn leaves for the next."""

    began: float
    turns: int
    said: str
    said_at: float
    wheel: AwaitedWheel
    run: FollowedRun
    unfollowed: list[RunReport]
    followed: list[RunReport]
    """The runs of one task, before and after their turn."""
    smoke_runs: dict[str, dict[str, RunReport]]
    """Those that have ended, by stack and name."""


class TurnOver(Exception):
    """The job goes on, and the task should end with `Follower.memory` as its `following`."""


@dataclass
class Follower:
    say: Callable[[str], None]
    memory: Memory = field(default_factory=Memory)
    shares_fork: bool = False

    @property
    def is_first_turn(self) -> bool:
        return "turns" not in self.memory

    def show(self, line: str) -> None:
        """A line of progress, if it is new or has not been shown for a while."""
        if line != self.memory.get("said") or time.time() - self.memory["said_at"] > _REPEAT_SECONDS:
            self.say(line)
            self.memory.update({"said": line, "said_at": time.time()})

    def follow(self, look: Callable[[int], T], is_done: Callable[[T], object], seconds: int) -> T:
        """The last answer of `look`, which is given the seconds that it may wait for news."""
        waited = time.time() - self.memory.setdefault("began", time.time())
        # Each turn adds to the play's tasks and output, so turns grow: 2 s at first, 8 s after 10 min, 23 s after 2 h.
        deadline = time.monotonic() + (2 + math.sqrt(max(waited, 0)) // 4 if self.shares_fork else math.inf)
        while (left := deadline - time.monotonic()) > 0:
            if is_done(answer := look(math.ceil(min(seconds, left)))):
                return answer
        self.memory["turns"] = self.memory.get("turns", 0) + 1
        raise TurnOver
