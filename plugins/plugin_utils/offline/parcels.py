"""A file on its way to an offline host, and what a source of such files offers."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...module_utils.base.files import human_size
from ...module_utils.base.progress import pace
from ...module_utils.contract.lock import CondaPackage, Lock
from ...module_utils.contract.locked_files import LockedFile

SAY_SECONDS = 5


@dataclass(frozen=True)
class Parcel:
    file: Path
    path: str
    """Where it belongs, under a bundle's `files` and under a host's inbox."""
    size: int
    sha256: str


@dataclass
class Supply:
    parcels: dict[str, Parcel] = field(default_factory=dict)
    """By the id of the want."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """Why an optional want has none."""


class Supplier(Protocol):
    """The controller's own downloads, or a bundle."""

    def in_use(self) -> AbstractContextManager[None]:
        """Its files stay where they are meanwhile."""

    def supply(self, wanted: Sequence[LockedFile], lock: Lock) -> Supply: ...

    def discard(self, parcel: Parcel) -> None:
        """Its file has turned out damaged. Raises if `supply` cannot replace it."""

    def micromamba(self, arch: str) -> Path: ...

    def uv_wheel(self, arch: str) -> Path: ...

    def runtime_packages(self, arch: str) -> list[CondaPackage]: ...


@dataclass
class Meter:
    """Says how far a transfer is: at its start, and then every few seconds."""

    say: Callable[[str], None]
    verb: str
    files: int
    total: int
    done: int = 0
    _said: float | None = None
    _start: tuple[float, int] = (0, 0)

    def advance(self, count: int = 0) -> None:
        self.done += count
        if self._said is None or time.monotonic() - self._said > SAY_SECONDS:
            done = f"{human_size(self.done)} of " if self.done else ""
            amount = f": {done}{human_size(max(self.done, self.total))}" if self.total else ""
            if self._said is None:
                self._start = (time.monotonic(), self.done)
            elif self._start[1] < self.done < self.total:
                rate = (self.done - self._start[1]) / (time.monotonic() - self._start[0])
                amount += f", {pace(rate, self.total - self.done)}"
            self.say(f"{self.verb} {self.files} file{'s' * (self.files != 1)}{amount}")
            self._said = time.monotonic()
