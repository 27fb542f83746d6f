"""On a Slurm cluster: which checks need a job, and what a generation's job has to say of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from ..base.errors import certain
from ..base.jobs import Job
from ..base.root_paths import state_folder
from ..contract.context import Context
from ..contract.results import CheckResult
from ..contract.slurm_jobs import JobStatus
from ..root_state import slurm_nodes
from .model import Check


def job_in(folder: Path) -> Job[JobStatus]:
    return Job(folder / "mutex", folder / "code", folder / "log", folder / "status", kind=JobStatus)


def job_of(context: Context) -> Job[JobStatus]:
    """It lies in the generation, so its results can count for no other."""
    return job_in(state_folder(context.prefix) / "jobs" / slurm_nodes.key(certain(context.slurm)))


def is_awaited(prefix: Path) -> bool:
    """A job is to check it; or it is its stack's newest, and the next apply will collect its results."""
    jobs = [job_in(folder) for folder in state_folder(prefix).glob("jobs/*")]
    has_results = any(job.status().get("results") for job in jobs)
    return any(job.is_running() for job in jobs) or (has_results and prefix == max(prefix.parent.glob("[0-9]*")))


def for_job(catalogue: Sequence[Check]) -> set[str]:
    """Those that take a card or train, and those that must follow one of these."""
    names, is_behind = set(), False
    for check in catalogue:
        if check.gpus or check.all_cpus or (check.in_turn and is_behind):
            names.add(check.name)
            is_behind |= check.in_turn
    return names


def uncollected(context: Context) -> dict[str, CheckResult]:
    status = job_of(context).status() if context.slurm is not None else {}
    return status.get("results", {}) if status.get("lock") == context.lock["digest"] else {}


def mark_collected(context: Context, names: Collection[str]) -> None:
    if not (waiting := uncollected(context)).keys().isdisjoint(names):
        job_of(context).update({"results": {name: waiting[name] for name in waiting if name not in names}})


def _why_not(job: Job[JobStatus], is_live: bool, name: str) -> str:
    status = job.status()
    if name in status.get("checks", ()) and is_live:
        state = job.waits_for() or "its Slurm job is running"
        return f"{state}; a later `gpurig apply` or `gpurig verify` collects the result"
    if name in status.get("checks", ()) and job.submission.ticket and not status.get("node"):
        error = status.get("error")
        return f"{error['what']}: {error['cause']}" if error else job.cause_of_death()
    return "it needs a Slurm job, which `gpurig verify` submits"


def results(context: Context, names: Sequence[str]) -> dict[str, CheckResult]:
    job = job_of(context)
    is_live, given = job.is_running(), uncollected(context)
    return {
        name: given.get(name) or {"name": name, "status": "not_run", "detail": _why_not(job, is_live, name)}
        for name in names
    }
