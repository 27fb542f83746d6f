"""A source build's folder, status and processes, as any later run can see them."""

from __future__ import annotations

import contextlib
import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ..base import files, mutex, process_tree
from ..base.jobs import Job
from ..base.records import read_listed
from ..base.root_paths import Root
from ..contract.builds import BuildProgress, BuildStatus, FinishedUnit, UnfinishedBuild
from .launcher import FOLDER_VARIABLE
from .store import checked_key


class _Count(TypedDict):
    units: int


@dataclass(frozen=True)
class Workspace:
    root: Root
    key: str

    @property
    def folder(self) -> Path:
        # The real path, because the compilers' command lines hold that one.
        return self.root.cache("builds").resolve() / self.key

    @property
    def job(self) -> Job[BuildStatus]:
        folder, held, log = (
            self.folder,
            self.root.mutex(f"build-{self.key}"),
            self.root.log("builds", f"{self.key}.log"),
        )
        return Job(held, folder / "code", log, folder / "status.json", folder / "cancel", BuildStatus)

    @property
    def start_mutex(self) -> Path:
        """Held by whoever prepares the job, until the job runs."""
        return self.root.mutex(f"start-{self.key}")

    @property
    def reported(self) -> Path:
        """Exists once the last job's failure or cancellation needs no more telling."""
        return self.folder / "reported"

    def is_running(self) -> bool:
        return bool(mutex.holder(self.start_mutex)) or self.job.is_running()

    def finished_units(self) -> list[FinishedUnit]:
        with contextlib.suppress(FileNotFoundError):
            return [unit for path in self.folder.glob("objects/*.json") if (unit := read_listed(path, FinishedUnit))]
        return []

    def progress(self) -> BuildProgress:
        finished, status = self.finished_units(), self.job.status()
        jobs = status.get("jobs")
        declared = count["units"] if (count := read_listed(self.folder / "count.json", _Count)) else None
        total = max(declared, len(finished)) if declared else None
        left = None
        if total and jobs:
            ages = []
            with contextlib.suppress(FileNotFoundError):
                ages = [time.time() - path.stat().st_mtime for path in self.folder.glob("objects/*.running")]
            left = seconds_left(
                [unit["seconds"] for unit in finished], ages, total, jobs, status.get("unit_seconds", 0)
            )
        found: BuildProgress = {"units_done": len(finished), "units_total": total, "seconds_left": left, "jobs": jobs}
        return {**found, "waits_for": reason} if (reason := self.job.waits_for()) else found

    def discard(self) -> None:
        """Remove what a job left behind when it was killed, or overtaken by another host's wheel."""
        if self.folder.exists():
            with mutex.try_hold(self.start_mutex) as held:
                if held and not self.job.is_running():
                    self.end_processes()
                    files.remove_tree(self.folder)

    def processes(self) -> list[int]:
        """The job's processes on this host, also those that outlived it. Only they inherit its variable."""
        return process_tree.marked(FOLDER_VARIABLE, str(self.folder))

    def end_processes(self) -> None:
        process_tree.end(self.processes, grace=0)

    def describe(self) -> UnfinishedBuild:
        status, is_cancelled = self.job.status(), self.job.is_asked_to_stop()
        build: UnfinishedBuild = {
            "key": self.key,
            "state": "building",
            "name": status.get("name", self.key.rpartition("-")[0]),
            "host": status.get("host"),
            "started": status.get("started"),
            **self.progress(),
            "log": str(self.job.log),
        }
        # Just after a cancellation, the dying job or a run that follows it may still hold a mutex for a moment.
        if is_cancelled or not self.is_running():
            build["state"] = "cancelled" if is_cancelled else "failed" if status.get("error") else "interrupted"
            build["seconds_left"] = None
        return build


def seconds_left(finished: list[float], running: list[float], total: int, jobs: int, usual: float) -> int | None:
    """From the seconds that finished units took, that running ones have taken so far, and that the recipe expects."""
    if len(finished) >= total:
        return 0
    means = [statistics.mean(finished), statistics.mean(finished + running)] if finished else []
    # The first units to end are the quick ones, such as bindings and stubs.
    if usual and len(finished) <= max(jobs, 2):
        means.append(usual)
    if not means:
        return None
    rests = [max(max(means) - age, age / 4) for age in running]
    rests += [max(means)] * (total - len(finished) - len(running))
    return round(max(*rests, sum(rests) / jobs))


def _workspaces(root: Root) -> list[Workspace]:
    paths = sorted(root.cache("builds").glob("*/status.json"))
    # One whose status is only damaged stays in the list, since it may be compiling.
    return [Workspace(root, path.parent.name) for path in paths if path.is_file() and os.access(path, os.R_OK)]


def jobs(root: Root) -> list[UnfinishedBuild]:
    """Writes nothing."""
    return [space.describe() for space in _workspaces(root)]


def cancel(root: Root, key: str | None = None) -> list[str]:
    """Stop one build or all, keep their objects, and return the keys of those that were running."""
    stopped = []
    for space in _workspaces(root) if key is None else [Workspace(root, checked_key(key))]:
        running = space.is_running()
        if not running and not space.processes():
            continue
        with mutex.hold(space.start_mutex, wait=600), contextlib.suppress(FileNotFoundError):
            # The request also reaches a job on another host of a shared root.
            space.job.stop()
            space.end_processes()
        if running:
            stopped.append(space.key)
    return stopped
