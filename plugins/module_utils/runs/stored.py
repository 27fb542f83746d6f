"""Tells a run's record from a run.json that is damaged, or is another program's."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from ..base.records import read_listed


class _Definition(TypedDict):
    framework: str
    steps: object
    resume: object


class _Run(TypedDict):
    """What every release has written, and no listing does without."""

    stack: str
    name: str
    state: str
    started: float
    attempt: int
    identity: str
    processes: list[str]
    progress: dict[str, object]
    definition: _Definition


def is_listed(path: Path) -> bool:
    """Also false for a run of another user's that we may not read, and for that of a newer gpurig.

    `clean` does not ask this: whatever is left of a record still keeps the run's environment.
    """
    return read_listed(path, _Run) is not None
