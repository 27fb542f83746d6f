"""Where the points of one metric's curves lie in a plot, whether the terminal or the page draws it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import printable
from ansible_collections.gpurig.lab.plugins.module_utils.contract.run_results import Point, Value
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RunReport
from ansible_collections.gpurig.lab.plugins.module_utils.runs.metrics import values_of

from .comparison import ComparedRun

_RANKS = (
    "loss",
    "reward",
    r"(?:.*[_/-])?(?:eval|val|test)(?:[_/-].*)?(?:loss|acc|reward|score).*",
    r"(?!.*(?:time|timing|perf)).*(?:loss|acc|accuracy|ppl|perplexity|f1)",
    "grad_norm",
    r"(?!epoch$).*",
)
_LOG_SPAN = 1000


def figure(value: Value) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value or 0:.4g}"


def by_interest(names: Iterable[str]) -> list[str]:
    def rank(name: str) -> int:
        return next((rank for rank, kind in enumerate(_RANKS) if re.fullmatch(kind, name, re.I | re.S)), len(_RANKS))

    return sorted(dict.fromkeys(names), key=rank)


def last_metrics(run: RunReport, most: int = 3) -> str | None:
    values = values_of(run.get("progress") or {})
    shown: dict[str, str] = {}
    for name in by_interest(values):
        # The framework's own name for the loss says no more.
        if not any(values[name] == values[each] and each in name for each in shown):
            shown[name] = f"{name} {figure(values[name])}"
    return printable(", ".join(list(shown.values())[:most])) or None


def metric_names(runs: Sequence[ComparedRun]) -> list[str]:
    return by_interest(name for run in runs for name in run["curves"])


def is_alias(name: str, runs: Sequence[ComparedRun]) -> bool:
    """Whether it is the framework's own name for the loss, the reward or the gradient's norm."""
    curves = [(run["curves"][name], run["curves"]) for run in runs if name in run["curves"]]
    mains = ("loss", "reward", "grad_norm")
    return name not in mains and any(all(own == every.get(main) for own, every in curves) for main in mains)


@dataclass(frozen=True)
class Stretch:
    points: list[tuple[int, float]]
    is_replaced: bool
    """A resume went back to a checkpoint before it."""


def stretches(points: Sequence[Point]) -> list[Stretch]:
    """A line is broken where a value is not finite, and where a resume has gone back."""
    firsts: dict[int, int] = {}
    for step, __, start in points:
        firsts.setdefault(start, step)
    ends = {start: min((step for later, step in firsts.items() if later > start), default=math.inf) for start in firsts}
    found: list[Stretch] = []
    is_broken = True
    for step, value, start in points:
        if not isinstance(value, str):
            is_replaced, last = step >= ends[start], None if is_broken else found[-1]
            if last is None or last.is_replaced != is_replaced or step < last.points[-1][0]:
                found.append(Stretch([], is_replaced))
            found[-1].points.append((step, value))
        is_broken = isinstance(value, str)
    return found


@dataclass(frozen=True)
class Plot:
    name: str
    lines: list[tuple[ComparedRun, list[Stretch]]]
    faults: list[tuple[ComparedRun, int, str]]
    """Each run's first value that is not finite."""
    steps: tuple[int, int]
    values: tuple[float, float] | None

    @classmethod
    def of(cls, name: str, runs: Sequence[ComparedRun]) -> Plot:
        curves = [(run, run["curves"][name]["points"]) for run in runs if name in run["curves"]]
        steps = [point[0] for run, points in curves for point in points]
        values = [value for run, points in curves for __, value, __ in points if not isinstance(value, str)]
        odd = [[(run, step, value) for step, value, __ in points if isinstance(value, str)] for run, points in curves]
        lines = [(run, stretches(points)) for run, points in curves]
        span = (min(values), max(values)) if values else None
        return cls(name, lines, [each[0] for each in odd if each], (min(steps), max(steps)), span)

    @property
    def is_log(self) -> bool:
        """One spike would flatten all the rest."""
        return self.values is not None and self.values[1] > self.values[0] * _LOG_SPAN > 0

    def _ends(self) -> tuple[float, float]:
        low, high = map(self._scaled, self.values or (0, 0))
        return low, high

    def _scaled(self, value: float) -> float:
        # Halved, so that no difference of two overflows.
        return math.log(value) if self.is_log else value / 2

    def x(self, step: int) -> float:
        """From 0 at the left to 1."""
        first, last = self.steps
        return (step - first) / (last - first) if last > first else 0.5

    def y(self, value: float) -> float:
        """From 0 at the bottom to 1."""
        low, high = self._ends()
        return (self._scaled(value) - low) / (high - low) if high > low else 0.5

    def value_at(self, height: float) -> float:
        low, high = self._ends()
        scaled = low + (high - low) * height
        return math.exp(min(scaled, 709.0)) if self.is_log else scaled * 2
