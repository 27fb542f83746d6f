"""How far the work on a download has come, as one line for people."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from .files import human_size

_RATE_SECONDS = 20


def pace(rate: float, bytes_left: int) -> str:
    seconds = bytes_left / rate
    left = f", about {seconds / 60:.0f} min left" if seconds > 90 else f", about {seconds + 1:.0f} s left"
    return f"{human_size(rate)}/s{left if seconds > 0 else ''}"


class Stopped(Exception):
    """Nobody waits for the download any more."""


@dataclass
class Progress:
    """Several threads may report to it."""

    log: Callable[[str], None] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)
    note: Callable[[str], None] = lambda line: None
    """For what belongs in a log file, and not on a terminal."""
    _doing: str = ""
    _total: int = 0
    _done: dict[str, int] = field(default_factory=dict)
    _marks: deque[tuple[float, int]] = field(default_factory=deque)
    _waiting: tuple[float, str] = (0, "")

    def begin(self, doing: str, total: int = 0, done: dict[str, int] | None = None) -> None:
        self._doing, self._total, self._done, self._marks = doing, total, dict(done or {}), deque()
        self.log(self.line())

    def advance(self, name: str, done: int) -> None:
        """`done` bytes of the file `name` are dealt with."""
        self._done[name] = done

    def pause(self, seconds: float, reason: str) -> None:
        self._waiting = (time.monotonic() + seconds, reason)
        self.log(f"{self._doing}: waiting {seconds:.0f} s to ask again ({reason})")
        if self.stop.wait(seconds):
            raise Stopped

    def line(self, with_pace: bool = True) -> str:
        now, done, marks, parts = time.monotonic(), sum(self._done.copy().values()), self._marks, []
        marks.append((now, done))
        while now - marks[0][0] > _RATE_SECONDS:
            marks.popleft()
        if self._total:
            parts.append(f"{human_size(done)} of {human_size(self._total)} ({100 * done // self._total}%)")
        elif done:
            parts.append(human_size(done))
        if self._waiting[0] > now:
            parts.append(f"waiting {self._waiting[0] - now:.0f} s to ask again ({self._waiting[1]})")
        elif with_pace and now - marks[0][0] >= 1 and done > marks[0][1]:
            parts.append(pace((done - marks[0][1]) / (now - marks[0][0]), self._total - done))
        return f"{self._doing}: {', '.join(parts)}" if parts else self._doing
