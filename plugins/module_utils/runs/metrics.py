"""metrics.jsonl: a line for each step and each evaluation of one start of a run."""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from ..contract.run_results import Value
from ..contract.runs import StepMetrics
from .logs import MOST_METRICS, Step

MAIN = ("loss", "reward", "grad_norm", "ended")
"""These have the same name whatever the framework calls them."""


def _stored(value: float) -> Value:
    return value if math.isfinite(value) else str(value)


def row_of(step: Step) -> StepMetrics:
    values = (step.loss, step.reward, step.grad_norm, step.ended)
    loss, reward, norm, ended = (None if value is None else _stored(value) for value in values)
    row: StepMetrics = {"step": step.number, "loss": loss, "reward": reward, "grad_norm": norm, "ended": ended}
    row["metrics"] = {name: _stored(value) for name, value in step.metrics.items()}
    if step.is_evaluation:
        row["evaluation"] = True
    if step.is_counted:
        row["counted"] = True
    return row


def values_of(row: StepMetrics) -> dict[str, Value]:
    main = {name: row.get(name) for name in MAIN}
    return cast("dict[str, Value]", {name: main[name] for name in MAIN if main[name] is not None}) | (
        row.get("metrics") or {}
    )


def rows(lines: Iterable[str]) -> Iterator[StepMetrics]:
    """A full disk or a power cut may have left part of a line."""
    for line in lines:
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and isinstance(row.get("step"), int):
            yield cast(StepMetrics, row)


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.latest: StepMetrics = {}
        """The last training step, with the last value of every metric."""
        self._values: dict[str, Value] = {}
        self._is_cut = False

    def save(self, steps: deque[Step]) -> None:
        """Takes the steps away, unless they cannot be written. Another thread may add more meanwhile."""
        new = [row_of(step) for step in steps.copy()]
        for row in new:
            self._note(row)
        with self.path.open("a") as stream:
            was_cut, self._is_cut = self._is_cut, True
            stream.write("\n" * was_cut + "".join(json.dumps(row) + "\n" for row in new))
        self._is_cut = False
        for __ in new:
            steps.popleft()

    def _note(self, row: StepMetrics) -> None:
        for name, value in row["metrics"].items():
            if name in self._values or len(self._values) < MOST_METRICS:
                self._values[name] = value
        if not row.get("evaluation"):
            self.latest = row
        elif "loss" not in self.latest:
            self.latest = {"step": row["step"]}
        self.latest = {**self.latest, "metrics": self._values}
        self.latest.pop("counted", None)
