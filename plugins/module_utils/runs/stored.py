"""Tells a run's record from a run.json that is damaged, or is another program's."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from ..base.records import read_listed
from ..base.shapes import made_to_fit
from ..contract.runs import RunRecord


class _Definition(TypedDict):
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
    definition: _Definition


def whole(record: RunRecord) -> RunRecord:
    """Empty if it is no run's."""
    return record if made_to_fit(record, _Run) else {}


def is_listed(path: Path) -> bool:
    """Also false for a run of another user's that we may not read, and for that of a newer gpurig."""
    return read_listed(path, _Run) is not None
