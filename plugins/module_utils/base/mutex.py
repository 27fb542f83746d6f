"""A mutex between processes, also on different hosts of one NFS root, where flock cannot be trusted.

The mutex is a symbolic link whose target names its holder: making one is atomic everywhere and needs no free block.
"""

from __future__ import annotations

import contextlib
import os
import socket
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from .errors import GpurigError
from .heartbeat import touching
from .ownership import in_the_way
from .process_tree import process_identity

_HEARTBEAT_SECONDS = 10
_SILENT_SECONDS = 300
# ext4 keeps a shorter target in the inode itself, so the boot id is cut to its first group.
_BOOT_ID_TAIL = 28
CLEANING = "clean"
"""Whoever waits for a mutex also waits for this one beside it, so that its holder may act on seeing no other."""


def _is_running(identity: str, pid: int) -> bool:
    """Only the last word of a mutex's identity, the boot id, may be cut short."""
    now = process_identity(pid) or ""
    return now.startswith(identity) and now.split()[:3] == identity.split()[:3]


def holder(path: Path) -> str | None:
    """Who holds the mutex, or None if nobody who is alive does."""
    try:
        identity = os.readlink(path)
        age = time.time() - path.lstat().st_mtime
        host, pid = identity.split()[:2]
        alive = _is_running(identity, int(pid)) if host == socket.gethostname() else age < _SILENT_SECONDS
    except (OSError, ValueError):
        return None
    return f"process {pid} on {host}" if alive else None


def _take(path: Path, identity: str) -> bool:
    try:
        os.symlink(identity, path)
    except FileExistsError:
        if holder(path) is None:
            _break(path, identity)
        return False
    return True


def _dead(path: Path) -> bool:
    """Whether a mutex is there whose holder has died. Refuses a person's file, folder or link of that name."""
    try:
        if not stat.S_ISLNK(path.lstat().st_mode) or "/" in (identity := os.readlink(path)) or path.exists():
            raise in_the_way(path)
        # Its holder may have ended well just now, and another taken it.
        return holder(path) is None and os.readlink(path) == identity
    except FileNotFoundError:
        return False


def _break(path: Path, identity: str) -> None:
    """Remove a dead holder's mutex. A second mutex keeps two waiters from removing each other's fresh one."""
    guard = path.with_name(path.name + ".break")
    if _take(guard, identity):
        try:
            if _dead(path):
                path.unlink()
        finally:
            guard.unlink(missing_ok=True)


@contextlib.contextmanager
def try_hold(path: Path) -> Iterator[bool]:
    """Hold the mutex for the block if it is free now, and say whether it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    identity = (process_identity(os.getpid()) or "")[:-_BOOT_ID_TAIL] or f"{socket.gethostname()} {os.getpid()}"
    if not any(_take(path, identity) for __ in range(3)):
        yield False
        return
    try:
        with touching([path], _HEARTBEAT_SECONDS):
            yield True
    finally:
        with contextlib.suppress(OSError):
            if os.readlink(path) == identity:
                path.unlink()


@contextlib.contextmanager
def hold(path: Path, wait: float = 6 * 3600) -> Iterator[None]:
    """Hold the mutex for the block, after waiting for it."""
    deadline = time.monotonic() + wait
    while True:
        with try_hold(path) as held:
            if held:
                while path.name != CLEANING and holder(path.with_name(CLEANING)):
                    time.sleep(0.2)
                yield
                return
        if time.monotonic() > deadline:
            raise GpurigError(
                "another gpurig is still at work here",
                cause=f"{holder(path)} holds {path}",
                hint="wait for it to end, then run the command again",
            )
        time.sleep(0.2)
