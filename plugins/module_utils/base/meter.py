"""Leaves a line about a download in a file under ROOT/tmp, which the controller reads while it waits for the step."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .files import write_file
from .progress import Progress
from .root_paths import Root
from .traffic import Traffic

_LOOK_SECONDS = 0.5
# A tool that installs from its cache is done by then. One that has received nothing is stalled.
_QUIET_SECONDS = 15
# A tool reads the index before its files, and unpacks after them. Its pace at those times says nothing of the line's.
_OPENING_SHARE, _OPENING_SECONDS, _IDLE_SECONDS = 0.05, 60, 3


def _path(root: Root, settings: Mapping[str, object]) -> Path | None:
    return root.tmp / str(settings["meter"]) if settings.get("meter") else None


def _write(path: Path, line: str | None) -> None:
    with contextlib.suppress(OSError):
        write_file(path, line + "\n", sync=False) if line else path.unlink()


def tool_lines(what: str, total: int, count: Callable[[], int]) -> Iterator[str | None]:
    """What to show at each look. `count` gives the bytes that the tool has received."""
    progress, received = Progress(), 0
    began = grew = time.monotonic()
    progress.begin(f"downloading {what}", total)
    while True:
        now, before, received = time.monotonic(), received, count()
        grew = now if received > before else grew
        progress.advance("", min(received, total))
        is_opening = received < total * _OPENING_SHARE and now - began < _OPENING_SECONDS
        line = progress.line(with_pace=not is_opening and now - grew < _IDLE_SECONDS)
        yield line if received or now - began > _QUIET_SECONDS else None


@contextlib.contextmanager
def of_tool(root: Root, settings: Mapping[str, object], what: str, total: int) -> Iterator[None]:
    """For a block that runs a tool which is to download `total` bytes."""
    path, done = _path(root, settings), threading.Event()
    if not path or not total:
        yield
        return

    def look() -> None:
        lines = tool_lines(what, total, Traffic().received)
        while not done.wait(_LOOK_SECONDS):
            _write(path, next(lines))

    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _write(path, None)


@dataclass
class FileMeter:
    """For gpurig's own downloader, which calls it with each block."""

    root: Root
    settings: Mapping[str, object]
    _progress: Progress = field(default_factory=Progress)
    _name: str = ""
    _written: float = 0

    def __call__(self, name: str, have: int, total: int | None) -> None:
        if not (path := _path(self.root, self.settings)):
            return
        if name != self._name:
            self._name, self._written = name, time.monotonic()
            self._progress.begin(f"downloading {name}", total or 0, {name: have})
        self._progress.advance(name, have)
        if have == total or time.monotonic() - self._written > _LOOK_SECONDS:
            self._written = time.monotonic()
            _write(path, None if have == total else self._progress.line())
