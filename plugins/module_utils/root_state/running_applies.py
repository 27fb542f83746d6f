"""Whether an apply is at work on a root.

Between its tasks an apply has no process on the host, only its note, which names the playbook's process. The same
controller can see whether that process lives. Others go by the note's age, which every step renews. An apply removes
its note when it ends, so a note whose apply is not at work is that of one which was cut off.
"""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from ..base import mutex
from ..base.files import digest
from ..base.heartbeat import touch, touching
from ..base.records import read_record, write_record
from ..base.root_paths import Root
from ..contract.context import Context
from ..contract.records import ApplyNote

FOLDER = "hosts/applying"
_HEARTBEAT_SECONDS = 10
# The controller may be sending files for that long, with no step on the host.
_SILENT_SECONDS = 600
# What an apply that was cut off has made is kept for that long, so that the next can go on with it.
_KEPT_SECONDS = 24 * 3600


def _notes(root: Root) -> dict[Path, ApplyNote]:
    """The oldest first."""
    found: dict[Path, ApplyNote] = {}
    for path in (root.path / FOLDER).glob("*.json"):
        with contextlib.suppress(OSError):
            if note := read_record(path, ApplyNote):
                age = time.time() - path.stat().st_mtime
                # A file server's clock may be hours ahead. A note from further ahead was left under a wrong clock.
                found[path] = {**note, "silent": age if age > -_KEPT_SECONDS else -age}
    return dict(sorted(found.items(), key=lambda each: -each[1]["silent"]))


def announce(root: Root, name: str, note: ApplyNote) -> None:
    for path, earlier in _notes(root).items():
        if earlier["silent"] >= _KEPT_SECONDS:
            path.unlink(missing_ok=True)
    write_record(root.path / FOLDER / f"{name}.json", note)


def applies(root: Root) -> list[ApplyNote]:
    return list(_notes(root).values())


def unfinished(root: Root) -> list[ApplyNote]:
    """The applies that are at work, and those that were cut off so lately that their work is kept."""
    return [note for note in applies(root) if note["silent"] < _KEPT_SECONDS]


def _lives(process: str) -> bool:
    if not process.isdigit():
        return mutex.process_identity(int(process.split()[1])) == process
    try:
        os.getpgid(int(process))
    except OSError:
        return False
    return True


def is_at_work(note: ApplyNote, asker: str | None = None) -> bool:
    """`asker` is USER@MACHINE where a controller asks."""
    by = note.get("by")
    return _lives(by["process"]) if by and by["who"] == asker else note["silent"] < _SILENT_SECONDS


def _own(context: Context) -> dict[Path, ApplyNote]:
    """The newest note for this stack on this host. An older one is that of a killed apply."""
    here = [each for each in _notes(context.root).items() if each[1]["hostname"] == socket.gethostname()]
    return dict([each for each in here if context.lock["stack"] in each[1]["stacks"]][-1:])


@contextlib.contextmanager
def renewing(context: Context) -> Iterator[None]:
    """Keep the note of this step's apply young."""
    paths = list(_own(context)) if context.lock and not context.check_mode else []
    touch(paths)
    try:
        with touching(paths, _HEARTBEAT_SECONDS):
            yield
    finally:
        touch(paths)


def is_applied(context: Context) -> bool:
    """Whether this stack's steps still follow one another here. A download that is only ahead of them ends if not."""
    return any(note["silent"] < 3 * _HEARTBEAT_SECONDS for note in _own(context).values())


def step_at_work(root: Root, stack: str) -> str | None:
    """The process that is changing a generation of `stack` now. It may have outlived its apply, or be a lone role."""
    names = [f"stack-{stack}", *("prefix-" + digest(str(prefix)) for prefix in root.generations(stack).glob("*"))]
    return next(filter(None, (mutex.holder(root.mutex(name)) for name in names)), None)
