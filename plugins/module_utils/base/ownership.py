"""What gpurig has made, and so may remove. A root may be a folder that people work in, so a name proves nothing.

The record of a file or folder is an empty file beside it. It is written first and removed last, so a kill at any point
leaves nothing unrecorded. A copy under another name has no record, and belongs to whoever made the copy.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from .errors import GpurigError

_RECORD = ".gpurig-made."


def record_of(path: Path) -> Path:
    return path.with_name(_RECORD + path.name)


def is_own(path: Path) -> bool:
    """A link that someone has put in its place is theirs."""
    return os.path.lexists(record_of(path)) and not path.is_symlink()


def claim(path: Path) -> None:
    """Record that gpurig is about to make `path`. Refuses if something else is there."""
    if os.path.lexists(path) and not is_own(path):
        raise in_the_way(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(record_of(path), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644))


def forget(path: Path) -> None:
    record_of(path).unlink(missing_ok=True)


def claimed_in(folder: Path) -> list[Path]:
    """What has a record in `folder`. After a kill, some of it may not exist."""
    found = (folder / record.name.removeprefix(_RECORD) for record in sorted(folder.glob(f"{_RECORD}?*")))
    return [path for path in found if is_own(path)]


def in_the_way(path: Path) -> GpurigError:
    return GpurigError(f"{path} is in the way, and gpurig did not create it", hint="move it away, and try again")


def lies_in(top: Path, path: Path) -> bool:
    """Whether removing or replacing `path` stays below `top`, whatever links are on the way to it."""
    return Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(top))


def link_on_way(top: Path, path: Path) -> Path | None:
    """The first link among `top` and the folders between it and `path`."""
    folders = (top / each for each in reversed(path.relative_to(top).parents))
    return next(filter(Path.is_symlink, folders), None)


def foreign_in(folder: Path, is_known: Callable[[str], object]) -> str | None:
    """The first file or link in `folder` that `is_known` does not accept by its relative path. No link is followed.

    It is "." if `folder` is itself no real folder. What cannot be read counts as foreign.
    """
    if folder.is_symlink():
        return "."
    waiting = [""]
    while waiting:
        here = waiting.pop()
        try:
            with os.scandir(folder / here) as listed:
                entries = sorted((here + entry.name, entry.is_dir(follow_symlinks=False)) for entry in listed)
        except OSError:
            return here or "."
        for path, is_folder in entries:
            if is_folder:
                waiting.append(path + "/")
            elif not is_known(path):
                return path
    return None


def is_bytecode(path: str) -> bool:
    """Python makes it again from its source."""
    return path.endswith(".pyc") and os.path.basename(os.path.dirname(path)) == "__pycache__"
