"""A measured pair, and the table of them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

ROUNDS = 3


@dataclass(frozen=True)
class Row:
    """Each side has one figure for every round, and the target is judged on their medians."""

    work: str
    measured: Sequence[float]
    against: str
    reference: Sequence[float]
    most: float | None
    """The largest ratio that meets the target, if there is a target."""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return median(self.measured) / median(self.reference)

    @property
    def is_met(self) -> bool:
        return self.most is None or self.ratio <= self.most

    def _shown(self, figures: Sequence[float]) -> str:
        figure = median(figures)
        return f"{figure:.{2 if figure < 1 else 1}f} {self.unit}"

    def __str__(self) -> str:
        target = f"{self.most:g}{'' if self.is_met else ', MISSED'}" if self.most else "none"
        cells = [self.work, self._shown(self.measured), self.against, self._shown(self.reference)]
        each = ", ".join(f"{one / other:.3g}" for one, other in zip(self.measured, self.reference, strict=True))
        return f"| {' | '.join(cells)} | {self.ratio:.3g} | {target} | {each} |"


HEADER = "| Work | Took | Against | Took | Ratio | At most | In each round |\n|---|---|---|---|---|---|---|"


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started
