"""Finds and ends exactly the processes that gpurig has started, whatever sessions or groups they have moved to."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
# A process stuck in the GPU driver survives SIGKILL, so the wait for it must end.
_KILL_SECONDS = 15


def process_identity(pid: int) -> str | None:
    """A text that names this one process, and no later one with its number. None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
    return None if fields[0] == "Z" else f"{socket.gethostname()} {pid} {fields[19]} {boot}"


def adopt() -> None:
    """From now on, orphans below this process become its children, so that no daemon can leave the family."""
    _control(_PR_SET_CHILD_SUBREAPER, 1)


def end_with_parent() -> None:
    _control(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _control(option: int, value: int) -> None:
    # Imported here, since an inspected Python may lack it.
    import ctypes

    if ctypes.CDLL(None, use_errno=True).prctl(option, value, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _children() -> dict[int, list[tuple[int, bool]]]:
    """Each process's children, and whether they are alive."""
    found: dict[int, list[tuple[int, bool]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):
            state, parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[:2]
            found.setdefault(int(parent), []).append((int(name), state != b"Z"))
    return found


def below(*pids: int) -> list[int]:
    """The living descendants of these processes."""
    children, waiting, found = _children() if pids else {}, list(pids), []
    while waiting:
        for pid, alive in children.pop(waiting.pop(), ()):
            waiting.append(pid)
            found += [pid] if alive else []
    return found


def reap(keep: Collection[int] = ()) -> None:
    """Clear away adopted children that have ended. Those in `keep` are waited for elsewhere."""
    for pid, alive in _children().get(os.getpid(), ()):
        if not alive and pid not in keep:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)


def identities(pids: Iterable[int]) -> list[str]:
    """Names under which processes can be recorded, and safely ended much later by `end_recorded`."""
    return [identity for pid in pids if (identity := process_identity(pid))]


def living(recorded: Iterable[str]) -> list[int]:
    """Those of the recorded processes that still live, and all below them."""
    pids = [pid for identity in recorded if process_identity(pid := int(identity.split()[1])) == identity]
    return list(dict.fromkeys([*pids, *below(*pids)]))


def marked(variable: str, value: str) -> list[int]:
    """The other processes with this in their environment. A job's children inherit it, and keep it as orphans."""
    mark, found = os.fsencode(f"{variable}={value}"), []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(name) != os.getpid() and mark in Path("/proc", name, "environ").read_bytes().split(b"\0"):
                found.append(int(name))
    return found


def end(find: Callable[[], list[int]], grace: float) -> list[int]:
    """End all that `find` gives: SIGTERM, and SIGKILL after `grace` seconds. Returns any that will not die."""
    started, asked = time.monotonic(), set()
    while (pids := find()) and (waited := time.monotonic() - started) < grace + _KILL_SECONDS:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if waited >= grace or pid not in asked:
                    os.kill(pid, signal.SIGKILL if waited >= grace else signal.SIGTERM)
        asked.update(pids)
        time.sleep(0.1)
    return pids


def end_own(grace: float = 10) -> list[int]:
    """End all below this process."""
    return end(lambda: below(os.getpid()), grace)


def end_recorded(recorded: Iterable[str], grace: float = 10) -> list[int]:
    """End recorded processes and all below them, such as those of a job whose supervisor was killed."""
    known = set(recorded)

    def find() -> list[int]:
        pids = living(known)
        known.update(identities(pids))
        return pids

    return end(find, grace)


def end_child(child: subprocess.Popen[bytes], grace: float = 0) -> None:
    """End a child that has a session of its own, all below it, and the orphans in its process group."""
    if child.poll() is None:
        end_recorded(identities([child.pid]), grace)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(5)


@contextlib.contextmanager
def owning(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """End such a child after the block, and its group also if this process is killed.

    A killed process's mutexes are free at once, so its tool must not work on beside the next apply's.
    """
    argv = ["/bin/sh", "-c", f"read -r _; kill -9 -{child.pid}"]
    quiet = subprocess.DEVNULL
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(end_child, child)
        watcher = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        cleanup.callback(cleanup.enter_context(watcher).kill)
        yield
