"""One short step towards an extension's wheel. Call it until it says `ready`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..base import mutex
from ..base.errors import GpurigError
from ..base.jobs import wait_until
from ..base.network import ORIGINS
from ..base.root_paths import Root
from ..base.slurm import SlurmSettings
from ..contract.builds import (
    BuildStatus,
    ExtensionSpec,
    ExtensionStep,
    StepState,
    WheelRecord,
)
from ..probe.facts import Facts
from . import capacity, job, store
from .adaptation import Patchelf
from .candidates import Candidates, Download
from .target import Target
from .workspace import Workspace

_DEATHS_ALLOWED = 3


def advance(
    root: Root,
    extension: ExtensionSpec,
    target: Target,
    *,
    download: Download,
    unpack_source: Callable[[Path], None],
    may_build: bool,
    wait: float,
    facts: Facts,
    fresh: bool = False,
    retry_downloads: bool = True,
    patchelf: Patchelf | None = None,
    slurm: SlurmSettings | None = None,
) -> ExtensionStep:
    """Take the wheel from the store, else from a candidate, else start or join its build and wait `wait` seconds.

    `fresh` marks a run's first call: an earlier run's failed build or cancellation is then tried again at once, and
    with `retry_downloads` its failed download. Otherwise such a build raises once, and the call after that goes on.
    """
    key = store.wheel_key(extension, target)
    space, candidates = Workspace(root, key), Candidates(root, key, extension, target)

    def usable() -> Path | None:
        how = store.record(root, key).get("how", "")
        return store.stored(root, key) if store.is_allowed(how, extension) else None

    def answer(state: StepState, wheel: Path | None, changed: bool) -> ExtensionStep:
        known: WheelRecord = store.record(root, key) if wheel else {}
        progress = space.progress()
        if wheel:
            cost = known.get("build")
            count, jobs = (len(cost["units"]), cost["jobs"]) if cost else (0, None)
            progress = {"units_done": count, "units_total": count, "seconds_left": 0, "jobs": jobs}
        return {
            "state": state,
            "key": key,
            "wheel": str(wheel) if wheel else None,
            "how": known.get("how"),
            "changed": changed,
            "rejected": candidates.rejected(),
            "ways_round": _ways_round(candidates),
            "warnings": [f"the wheel of {extension['name']}: {text}" for text in known.get("differences", [])],
            **progress,
            "log": str(space.job.log if space.job.log.exists() else target.log),
        }

    # In this order, a job that ends in between has already stored its wheel.
    running = space.is_running()
    if wheel := usable():
        step = answer("ready", wheel, False)
        if not (step["how"] or "").startswith(store.PREBUILT):
            space.discard()
        return step
    if not running:
        # A Slurm job may have failed long after the last run gave up waiting for it.
        if fresh and (status := space.job.status()) and not (status.get("error") and space.job.submission.ticket):
            space.reported.touch()
        if candidates.admit_first(download, retry_downloads=fresh and retry_downloads, patchelf=patchelf):
            return answer("ready", usable(), True)
        if extension.get("install") == "wheel":
            reasons = "\n".join(f"{entry['label']}: {entry['reason']}" for entry in candidates.rejected())
            raise GpurigError(
                f"no prebuilt wheel of {extension['name']} works here",
                cause=reasons or "none is known for this torch and Python",
                hint=_ways_round(candidates)
                or "set `install: auto` to build it from source, or list a wheel of your own under `wheels`",
            )
        if not may_build:
            return answer("needs_build", None, False)
        with mutex.try_hold(space.start_mutex) as held:
            if held and not space.job.is_running() and not usable():
                _start(space, extension, target, unpack_source, facts, slurm)
    if not wait_until(lambda: not space.is_running(), wait):
        return answer("building", None, True)
    if wheel := usable():
        step = answer("ready", wheel, True)
        space.discard()
        return step
    _raise_ending(space, target)
    return answer("building" if may_build else "needs_build", None, True)


def _ways_round(candidates: Candidates) -> str | None:
    """What would spare the build, if it is only for a failed download."""
    if not (lost := candidates.out_of_reach()):
        return None
    on_github = any("github" in each or each.get("url", "").startswith(ORIGINS["github"]) for each in lost)
    mirror = "a `github` mirror or a `proxy`" if on_github else "a `proxy`"
    return (
        f"{'GitHub' if on_github else 'its address'} is out of reach, or lacks the wheel. To do without a build: "
        f"name {mirror} in `gpurig_mirrors` or `gpurig_controller_mirrors`; list a copy of the wheel under `wheels`; "
        "point `gpurig_wheel_store` at a store that has it; or make a bundle where the wheel can be reached, "
        "and push it with `gpurig apply --bundle`"
    )


def _raise_ending(space: Workspace, target: Target) -> None:
    """Raise the job's failure or cancellation, if it had one that this caller should hear of."""
    status = space.job.status()
    error = None
    submission = space.job.submission
    if space.job.is_asked_to_stop() or (submission.is_open and submission.ending().state == "CANCELLED"):
        hint = "run the command again to go on; finished units are kept"
        error = GpurigError(f"the build of {status.get('name')} was cancelled", hint=hint, log=str(space.job.log))
    # A job for another generation may have failed only because that generation was removed.
    elif (failure := status.get("error")) and status.get("python") == str(target.python):
        error = GpurigError(**failure)
    if error:
        space.reported.touch()
        raise error


def _start(
    space: Workspace,
    extension: ExtensionSpec,
    target: Target,
    unpack_source: Callable[[Path], None],
    facts: Facts,
    slurm: SlurmSettings | None,
) -> None:
    if not space.reported.exists():
        _raise_ending(space, target)
    if refusal := capacity.cannot_build(extension, facts):
        raise refusal
    capacity.check_toolchain(extension, target)
    done = len(space.finished_units())
    last: BuildStatus = {} if space.reported.exists() else space.job.status()
    deaths = last.get("deaths", 0) + 1 if last.get("done_at_start") == done else 0
    if deaths >= _DEATHS_ALLOWED:
        space.job.update({"done_at_start": None})
        if space.job.submission.ticket:
            hint = "the nodes must mount the root; `time` and `options` in `gpurig_slurm` give the job more"
            what = f"the Slurm job that builds {extension['name']} has ended {deaths} times without finishing a unit"
            raise GpurigError(what, space.job.cause_of_death(), hint, str(space.job.log))
        raise GpurigError(
            f"the build of {extension['name']} keeps being killed",
            cause=f"its job ended {deaths} times in a row without finishing a unit",
            hint="if this host ends a user's processes at logout, run `loginctl enable-linger` there",
            log=str(space.job.log),
        )
    project = job.prepare(space, extension, unpack_source)
    space.job.update({"deaths": deaths, "done_at_start": done})
    request = None if slurm is None else capacity.slurm_request(extension, slurm, target.env)
    jobs = (request and request.cpus) or capacity.job_count(extension, facts, target.env)
    try:
        job.start(space, extension, target, project, jobs, request)
    except GpurigError as error:
        space.job.update({"error": error.as_dict(), "done_at_start": None})
        space.reported.touch()
        raise
