"""A measured pair, and the table of them."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    measured: float
    against: str
    reference: float
    most: float | None
    """The largest ratio that meets the target, if there is a target."""
    unit: str = "s"

    @property
    def is_met(self) -> bool:
        return self.most is None or self.measured / self.reference <= self.most

    def _shown(self, figure: float) -> str:
        return f"{figure:.{2 if figure < 1 else 1}f} {self.unit}"

    def __str__(self) -> str:
        target = f"{self.most:g}{'' if self.is_met else ', MISSED'}" if self.most else "none"
        cells = [self.work, self._shown(self.measured), self.against, self._shown(self.reference)]
        return f"| {' | '.join(cells)} | {self.measured / self.reference:.3g} | {target} |"


HEADER = "| Work | Took | Against | Took | Ratio | At most |\n|---|---|---|---|---|---|"


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started
