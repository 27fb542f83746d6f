"""A run's supervisor inside a Slurm job. It names what Slurm does to the run, and lets it go on after a requeue."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import os
import re
import signal
import socket
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..base import process_tree, slurm
from ..base.errors import GpurigError, certain
from ..base.jobs import Job
from ..base.slurm_job import OUT_OF_MEMORY, Again
from ..contract.runs import RunRecord, RunState, SlurmRun
from . import command, ports, slurm_node, supervisor
from .folder import RunFolder
from .supervisor import RunJob

# For a run that has not asked for it, on a site that requeues every job.
_UNASKED_REQUEUES = 3
_WORTH_ANOTHER_START = ("TIMEOUT", "PREEMPTED", "NODE_FAIL", "REQUEUED")
_OFFLINE_WANDB = "{} cannot reach W&B, so the run logs offline; upload it from the login node with `wandb sync {}`"


@dataclass
class _Events:
    is_quiet: bool
    mutex: str
    """The holder's text, as this process has written it."""
    is_terminated: bool = False
    is_warned: bool = False
    verdict: tuple[RunState, str, GpurigError | None] | None = None


@dataclass(frozen=True)
class _Job(Job[RunRecord]):
    """A signal is kept apart from the file that asks for a stop, since only a user's stop is for good."""

    events: _Events = field(default_factory=lambda: _Events(False, ""))

    def stop(self) -> None:
        self.events.is_terminated = True

    def is_asked_to_stop(self) -> bool:
        with contextlib.suppress(OSError):
            if os.readlink(self.mutex) != self.events.mutex:
                # Slurm has given this node up, and the run goes on elsewhere in the same folder.
                process_tree.end_own(0)
                os._exit(1)
        return self.events.is_terminated or self.events.is_warned or super().is_asked_to_stop()

    def update(self, changes: RunRecord) -> None:
        """The login node cannot see on which port a server listens."""
        if self.events.is_quiet and changes.get("processes"):
            record, found = self.status(), ports.exposed(process_tree.living(changes["processes"]))
            if port := record["port"] if record["port"] in found else min(found, default=None):
                changes = {**changes, "port": port, "slurm": {**certain(record["slurm"]), "open_port": found[port]}}
        super().update(changes)


@dataclass(frozen=True)
class _Folder(RunFolder):
    """Holds the supervisor's verdict back, since Slurm may know better."""

    events: _Events

    @property
    def job(self) -> Job[RunRecord]:
        return _Job(**vars(super().job), events=self.events)

    def end(self, state: RunState, detail: str, error: GpurigError | None = None) -> None:
        self.events.verdict = state, detail, error


def _about(folder: RunFolder) -> SlurmRun:
    return certain(folder.record["slurm"])


def _obstacle(folder: RunFolder, state: str, is_by_slurm: bool) -> str | None:
    """Why the run must not start again after this ending, if it must not."""
    about, definition = _about(folder), folder.record["definition"]
    most = about["requeues"] or (_UNASKED_REQUEUES if is_by_slurm else 0)
    if state not in _WORTH_ANOTHER_START or not most or definition["resume"] is None or definition["steps"]:
        return ""
    if len(about["interruptions"]) >= most:
        return f"it has been requeued {most} time{'s' * (most != 1)}, which is the most"
    if state == "TIMEOUT" and not folder.has_checkpoint and not definition.get("submitted"):
        return "it was not requeued, since it has saved no checkpoint in that time"
    return None


def _is_requeued() -> bool:
    said = slurm.command("scontrol", "--oneliner", "show", "job", os.environ["SLURM_JOB_ID"]).output
    restarts = re.search(r"\bRestarts=(\d+)", said)
    return bool(restarts and int(restarts[1]) > int(os.environ.get("SLURM_RESTART_COUNT", 0)))


def _note(folder: RunFolder, cause: str) -> None:
    about = _about(folder)
    noted: SlurmRun = {**about, "interruptions": [*about["interruptions"], cause], "node": None}
    folder.job.update({"state": "queued", "queued": time.time(), "slurm": noted, "processes": [], "port": None})


def _fail(folder: RunFolder, state: str, *more: str | None) -> None:
    error = folder.cut_off(slurm.Standing(os.environ["SLURM_JOB_ID"], state))
    cause = "; ".join(filter(None, [error.cause, *more]))
    folder.end("failed", cause.partition("\n")[0], GpurigError(error.what, cause, error.hint, error.log))


def _interrupted(folder: RunFolder, state: str) -> None:
    job_id, is_by_slurm = os.environ["SLURM_JOB_ID"], _is_requeued()
    if (obstacle := _obstacle(folder, state, is_by_slurm)) is None:
        _note(folder, folder.slurms_cause(slurm.Standing(job_id, state)))
        if is_by_slurm or (said := slurm.command("scontrol", "requeue", job_id)).ok or _is_requeued():
            raise Again
        obstacle = f"Slurm did not requeue it: {said.tail(1)}"
    _fail(folder, state, obstacle)
    if is_by_slurm:
        folder.job.submission.cancel()


def _begin(folder: RunFolder, job: RunJob) -> RunJob | None:
    """None if the run is not to start."""
    if folder.job.is_asked_to_stop():
        folder.end("stopped", "it was stopped while it waited in Slurm's queue")
        return None
    if _about(folder)["node"]:  # The last start has ended without a word.
        state = folder.job.submission.last_words(earlier=True) or "NODE_FAIL"
        if (obstacle := _obstacle(folder, state, is_by_slurm=True)) is not None:
            _fail(folder, state, obstacle)
            return None
        _note(folder, folder.slurms_cause(slurm.Standing(os.environ["SLURM_JOB_ID"], state)))
    if (folder.path / "command.sh").exists():
        folder.put_attempt_aside()
    node = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
    about: SlurmRun = {**_about(folder), "job": os.environ["SLURM_JOB_ID"], "node": node}
    folder.job.update(
        {"state": "starting", "started": time.time(), "detail": None, "host": socket.gethostname(), "slurm": about}
    )
    job, warnings = slurm_node.fitted(job), folder.record["warnings"]
    if about["interruptions"]:
        goes_on = folder.has_checkpoint or job.definition.get("submitted")
        job.definition = command.with_params(job.definition, (goes_on and job.definition["resume"]) or {})
        warnings.append(f"{about['interruptions'][-1]}; it was requeued ({len(about['interruptions'])})")
    if job.own_env.get("WANDB_MODE") == "offline":
        warnings.append(_OFFLINE_WANDB.format(node, f"{folder.path}/wandb/offline-run-*"))
    folder.job.update({"warnings": list(dict.fromkeys(warnings))})
    return job


def _has_worker_lacked_memory(folder: RunFolder) -> bool:
    """srun tells of that in the worker's log, which each start writes anew."""
    logs = (folder.part(rank).job.log for rank in range(1, len(folder.record.get("nodes") or ())))
    return any(re.search(OUT_OF_MEMORY, log.read_text(errors="replace")) for log in logs if log.exists())


def _conclude(folder: RunFolder, events: _Events, has_lacked_memory: bool) -> None:
    state, detail, error = certain(events.verdict)
    is_stopped, told = folder.job.is_asked_to_stop(), folder.job.submission.last_words()
    # A trainer may save and end with status 0 when it is told to end.
    told = told or ("TIMEOUT" if events.is_warned else "CANCELLED" if events.is_terminated else None)
    has_lacked_memory = has_lacked_memory or _has_worker_lacked_memory(folder)
    # The head misses another node minutes before Slurm does.
    if not told and folder.record.get("lost_node") and _obstacle(folder, "NODE_FAIL", is_by_slurm=False) is None:
        told = "NODE_FAIL"
    if is_stopped and told and state != "passed":
        folder.end("stopped", folder.next_step() or "it was stopped")
    elif state == "failed" and has_lacked_memory:
        _fail(folder, "OUT_OF_MEMORY", error.cause if error else None)
    elif told and not is_stopped and state != "passed":
        _interrupted(folder, told)
    else:
        folder.end(state, detail, error)


def supervise(path: str, job: dict[str, Any]) -> None:
    folder, work = RunFolder(Path(path)), RunJob(**job)
    events = _Events(not work.definition["silence"], os.readlink(folder.job.mutex))
    held = _Folder(folder.path, events)

    def warned(*__: object) -> None:
        # One that cannot go on in another job uses the rest of its time.
        events.is_warned = events.verdict is None and _obstacle(folder, "TIMEOUT", is_by_slurm=False) is None

    signal.signal(signal.SIGTERM, lambda *__: held.job.stop())
    signal.signal(signal.SIGUSR1, warned)
    try:
        if fitted := _begin(folder, work):
            kills = slurm_node.memory_kills()
            supervisor.watch_over(held, fitted)
            _conclude(folder, events, slurm_node.memory_kills() > kills)
    except Exception as error:
        failure = folder.job.failure(error, f"the supervisor of run {folder.path.name} failed")
        folder.end("failed", failure.what if failure is error else failure.cause, failure)
    sys.exit(folder.record["state"] == "failed")
