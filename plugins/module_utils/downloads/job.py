"""Runs the work on models or datasets as a job, which the controller follows in short calls to show its progress."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from ..base.error_hints import local_hint
from ..base.errors import GpurigError
from ..base.files import digest, remove_tree
from ..base.jobs import Job
from ..base.process import redact
from ..base.progress import Progress, Stopped
from ..base.records import FORMAT
from ..base.root_paths import Root
from ..contract import locked_files
from ..contract.context import Change, Context
from ..contract.downloads import DownloadAnswer, DownloadRequest
from ..contract.lock import Lock
from ..contract.settings import HostSettings, Secrets
from ..root_state import running_applies
from ..root_state.offline_inbox import MissingOfflineFiles
from . import reconcile

OPTIONS = {
    "wait": {"type": "int", "default": 2},
    "fresh": {"type": "bool", "default": True},
    "following": {"type": "dict"},
}
# Someone who interrupts an apply wants the line free again, and the bytes so far are kept anyway.
UNFOLLOWED_SECONDS = 30
_REPORT_SECONDS = 0.5


class _Changes(TypedDict):
    before: dict[str, str]
    after: dict[str, str]
    warnings: list[str]


class _Status(TypedDict, total=False):
    """status.json. A job that has ended leaves one of the last four keys."""

    format: int
    progress: str
    change: _Changes
    stopped: bool
    lacking: list[str]
    error: dict[str, str]


def _job_named(context: Context, name: str) -> Job[_Status]:
    folder, log = context.root.tmp / name, context.root.log(context.lock["stack"], "downloads.log")
    return Job(context.root.mutex(name), folder / "code", log, folder / "status.json")


def _job(context: Context, kind: str, *key: object) -> Job[_Status]:
    return _job_named(context, "download-" + digest([socket.gethostname(), kind, context.lock["digest"], *key]))


def _take_status(job: Job[_Status]) -> _Status:
    """The last status of a job that has ended. Its folder is removed."""
    status = job.status()
    remove_tree(job.code.parent)
    return status


def _start(context: Context, kind: str, job: Job[_Status], ahead: bool = False) -> None:
    job.update({"format": FORMAT, "progress": f"checking the {kind}s"})
    given = {"root": str(context.root.path), "prefix": str(context.prefix), "lock": context.lock, "ahead": ahead}
    job.start(
        work, {**given, "settings": context.settings, "secrets": context.secrets, "kind": kind, "name": job.mutex.name}
    )


def start_ahead(context: Context, kind: str) -> None:
    """Begin the downloads before their role's turn. They go on for as long as the apply does."""
    job = _job(context, kind)
    if context.lock.get(f"{kind}s") and not job.is_running() and reconcile.lacking(context, kind):
        _take_status(job)
        _start(context, kind, job, ahead=True)


def _wait(job: Job[_Status], deadline: float) -> DownloadAnswer | None:
    """The job's progress if it still runs at the deadline."""

    def show_interest(status: _Status) -> None:
        with contextlib.suppress(OSError):
            job.code.with_name("followed").touch()

    if job.follow(deadline - time.monotonic(), until=show_interest):
        return None
    return {"changed": False, "progress": job.status().get("progress", "")}


def follow(context: Context, kind: str, request: DownloadRequest) -> DownloadAnswer:
    """The module's result; or after `wait` seconds, `progress`."""
    if context.check_mode or not context.lock.get(f"{kind}s"):
        return {**reconcile.converge(context, kind).result()}
    job, ahead = _job(context, kind, str(context.prefix), context.settings), _job(context, kind)
    deadline, fresh = time.monotonic() + request["wait"], request["fresh"]
    if progress := _wait(ahead, deadline):
        if not job.is_running():
            _take_status(job)  # The next call is not fresh, and must not take an older outcome for its own.
        return progress
    while True:
        with context.exclusive(f"{job.mutex.name}-follower"):
            if not job.is_running():
                status = _take_status(job)
                if status and not fresh and not status.get("stopped"):
                    change = _outcome(context, job, status)
                    if earlier := _take_status(ahead).get("change"):
                        change.warnings[:0] = earlier["warnings"]
                        for subject, after in earlier["after"].items():
                            change.before.pop(subject, None)
                            change.note(subject, earlier["before"].get(subject), after)
                    return {**change.result()}
                _start(context, kind, job)
            fresh = False
        if progress := _wait(job, deadline):
            return progress


def _outcome(context: Context, job: Job[_Status], status: _Status) -> Change:
    if "error" in status:
        raise GpurigError(**{**status["error"], "log": status["error"]["log"] or str(job.log)})
    if "lacking" in status:
        known = locked_files.of_lock(context.lock)
        raise MissingOfflineFiles([known[each] for each in status["lacking"]])
    if "change" not in status:
        hint = "apply again, and it goes on from there; if it ends again, see whether the disk or the memory is full"
        cause = f"{job.cause_of_death()}; it was {status['progress']}"
        raise GpurigError("the download ended before it was done", cause, hint, str(job.log))
    return Change(**status["change"])


def _report(job: Job[_Status], progress: Progress, done: threading.Event, is_awaited: Callable[[], bool]) -> None:
    """Changes of the follower's mark are counted on this clock, since a file server has its own."""
    mark, since = None, time.monotonic()
    while not done.wait(_REPORT_SECONDS):
        with contextlib.suppress(OSError):
            job.update({"progress": progress.line()})
        with contextlib.suppress(OSError):
            if (seen := job.code.with_name("followed").stat().st_mtime_ns) != mark:
                mark, since = seen, time.monotonic()
        if time.monotonic() - since > UNFOLLOWED_SECONDS and not is_awaited():
            progress.stop.set()


def work(
    root: str,
    prefix: str,
    lock: Lock,
    settings: HostSettings,
    secrets: Secrets,
    kind: str,
    name: str,
    ahead: bool = False,
) -> None:
    context, done = Context(Root(Path(root)), settings, secrets, Path(prefix), lock), threading.Event()

    def log(line: str) -> None:
        with contextlib.suppress(OSError):
            print(time.strftime("%Y-%m-%d %H:%M:%S"), redact(line, context.network.secrets))

    job, progress = _job_named(context, name), Progress(log, note=log)
    reporter = threading.Thread(
        target=_report,
        args=(job, progress, done, lambda: ahead and running_applies.is_applied(context)),
        daemon=True,
    )
    reporter.start()
    ending: _Status
    try:
        change = (reconcile.download if ahead else reconcile.converge)(context, kind, progress)
        ending = {"change": {"before": change.before, "after": change.after, "warnings": change.warnings}}
    except Stopped:
        log("stopped, since no apply waits for this any more")
        ending = {"stopped": True}
    except MissingOfflineFiles as lacking:
        ending = {"lacking": lacking.ids}
    except GpurigError as error:
        log(str(error))
        ending = {"error": error.as_dict()}
    except OSError as error:
        hint = local_hint(str(error)) or "check that the root and all in it belong to you"
        ending = {"error": GpurigError(f"cannot use {error.filename or root}", str(error.strerror), hint).as_dict()}
    finally:
        done.set()
        reporter.join()
    remove_tree(job.code)  # This also makes room for the status on a full disk.
    job.update({"progress": progress.line(), **ending})
