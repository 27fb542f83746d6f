"""The detached job that holds a run's cards, starts its command, walks its ladder and gives its verdict."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..base import process_tree
from ..base.errors import GpurigError
from ..probe.facts import Gpu
from ..ray import resources
from . import code_changes, command, placement, ports, provenance, smoke_verdict
from .attempt import Attempt
from .folder import RunFolder
from .gpu_memory import GpuMemoryWatch
from .logs import LogReader
from .nodes import launchers
from .nodes.head import Head, gathered
from .nodes.joint_attempt import JointAttempt
from .run_job import Rung, RunJob

__all__ = ["RunJob", "supervise"]

# Trainers save a checkpoint on SIGTERM, or flush their trackers.
_GRACE_SECONDS = 30


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def _rungs(job: RunJob, gpus: int) -> Iterator[list[Rung]]:
    """The ladder so far, after each rung that changes something and keeps the rules. The user's own values stay."""
    walked: list[Rung] = []
    yield walked
    for rung in job.definition["ladder"] if job.definition["steps"] else ():
        changes = job.parameters(gpus, *walked, rung) != job.parameters(gpus, *walked)
        if changes and not job.arithmetic(gpus, *walked, rung).broken:
            walked = [*walked, rung]
            yield walked


def _try(folder: RunFolder, job: RunJob, cards: Sequence[Gpu], rungs: Sequence[Rung], head: Head | None) -> Attempt:
    # Other hosts must reach a head's port, and it is taken only after they have been told of it.
    port = resources.free_ports(1)[0] if head else _free_port()
    started = job.write_command(folder.path, cards, port, rungs, head.place if head else None)
    definition, argv, env = started.definition, started.argv, {**job.env, **started.env}
    provenance.record(folder.path, Path(job.prefix), job.sources, job.secrets)
    code_changes.remember(folder, {name: source["folder"] for name, source in job.sources.items()})
    folder.checkpoints.mkdir(exist_ok=True)

    reader = LogReader(definition["framework"], job.parameters(len(cards), *rungs), started.env)
    parts = folder, definition, reader, GpuMemoryWatch([str(gpu["uuid"]) for gpu in cards], job.env), job.secrets
    attempt = JointAttempt(head, *parts) if head else Attempt(*parts)
    with contextlib.ExitStack() as ray_running:
        ray = None
        if launchers.uses_ray(definition):
            ray = ray_running.enter_context(job.ray(env, len(cards), folder.path, head.place if head else None))
            env = {**env, **ray.env}
        if head and not head.start(rungs, port, ray.address if ray else None):
            return attempt
        own_port, dashboard = (
            None if definition["silence"] else ports.named_in(argv),
            ray.dashboard_port if ray else None,
        )
        folder.job.update({"state": "running", "command": argv, "dashboard_port": dashboard, "port": own_port})
        with attempt.running(argv, env, Path(job.cwd)):
            attempt.end(_GRACE_SECONDS if attempt.code is None else 3)
    return attempt


def _changed(job: RunJob, gpus: int, rungs: Sequence[Rung]) -> dict[str, str | None]:
    before, after = job.parameters(gpus), job.parameters(gpus, *rungs)
    spelt = {command.key_of(name): name for name in command.merged(job.definition["params"], *rungs)}
    return {spelt.get(key, key): after.get(key) for key in {**before, **after} if before.get(key) != after.get(key)}


def _as_arguments(job: RunJob, fitted: Rung) -> str:
    return shlex.join(command.argv({**job.definition, "command": [], "params": command.merged(fitted)}, job.values))


def _failure(folder: RunFolder, job: RunJob, attempt: Attempt, fitted: Rung) -> GpurigError | None:
    what, steps = f"run {folder.path.name} failed", job.definition["steps"]
    hint = folder.next_step()
    if attempt.fault:
        return GpurigError(what, attempt.fault.cause, attempt.fault.hint or hint, attempt.fault.log or str(folder.log))
    if attempt.code != 0 and attempt.out_of_memory:
        tried = f", even with {_as_arguments(job, fitted)}" if fitted else ""
        cause = f"it ran out of GPU memory{tried}\n{attempt.out_of_memory}"
        unchanged = "none of its parameters was changed; a smoke run finds settings that fit"
        hint = "give it more cards or a smaller model" if steps else unchanged
    elif attempt.cut_short:
        cause = f"{attempt.cut_short}, and was ended. Its last output:\n{attempt.crash.last_output}"
        slow = "if it is only slow, raise the run's `silence` or `timeout` in the stack"
        hint = "if it is meant to be quiet, give --silence off" if job.definition.get("submitted") else hint or slow
    elif attempt.code:
        how = f"status {attempt.code}" if attempt.code > 0 else f"signal {-attempt.code}"
        cause = attempt.crash.explain(f"{attempt.subject} ended with {how}")
    elif not steps or not (cause := smoke_verdict.objection(attempt.reader.steps, steps, attempt.samples) or ""):
        return None
    return GpurigError(what, cause, hint, str(folder.log))


def _train(folder: RunFolder, job: RunJob, cards: Sequence[Gpu], head: Head | None) -> None:
    is_smoke, gpus = bool(job.definition["steps"]), len(cards)
    warnings = [*folder.record["warnings"], *job.arithmetic(gpus).unchecked]
    folder.job.update({"gpus": [{"index": gpu["index"], "uuid": gpu["uuid"]} for gpu in cards], "warnings": warnings})
    if head and not head.gather(warnings):
        folder.end("stopped", "it was stopped while it waited for its nodes")
        return
    for rungs in _rungs(job, gpus):
        fitted = _changed(job, gpus, rungs)
        if rungs:
            folder.put_attempt_aside("checkpoints")
            folder.job.update({"trying": _as_arguments(job, fitted)})
        attempt = _try(folder, job, cards, rungs, head)
        if folder.job.is_asked_to_stop() and attempt.code != 0:
            folder.end("stopped", folder.next_step() or "it was stopped")
            return
        if attempt.code == 0 or attempt.fault or not attempt.out_of_memory:
            break
        if neighbours := attempt.neighbours():
            cause = f"a neighbour took memory on its cards ({neighbours}), so its settings were not changed"
            hint = folder.next_step() or "start it again on idle cards"
            error = GpurigError(f"run {folder.path.name} ran out of GPU memory", cause, hint)
            folder.end("not_run" if is_smoke else "failed", cause, None if is_smoke else error)
            return
    warnings += [*smoke_verdict.warnings(attempt.reader.steps, attempt.samples), *code_changes.warnings(folder)]
    folder.job.update({"warnings": list(dict.fromkeys(warnings))})
    peak = f"; {used}" if (used := attempt.watch.peak()) else ""
    if failure := _failure(folder, job, attempt, fitted):
        detail = failure.cause.partition("\n")[0].removesuffix(". Its last output:")
        folder.end("failed", detail, failure)
    elif is_smoke:
        fit = f"; it fits with {_as_arguments(job, fitted)}" if fitted else ""
        folder.job.update({"fitted": fitted})
        folder.end("passed", smoke_verdict.summary(attempt.reader.steps) + peak + fit)
    else:
        folder.end("finished", "it ended with status 0" + peak)


@contextlib.contextmanager
def _cards(folder: RunFolder, job: RunJob) -> Iterator[list[Gpu] | None]:
    """None if the run was stopped in the queue."""

    def waits(why: str) -> bool:
        if (record := folder.record)["detail"] != why:
            # A full disk must not cost it its place.
            with contextlib.suppress(OSError):
                folder.job.update({"state": "queued", "queued": record["started"], "detail": why})
        time.sleep(1)
        return not folder.job.is_asked_to_stop()

    wish, subject = job.wish, job.subject
    with placement.take_in_turn(wish, subject, waits) if job.queues else placement.take(wish, subject) as cards:
        if cards is not None and folder.record["state"] == "queued":
            folder.job.update({"state": "starting", "started": time.time(), "detail": None})
        yield cards


def supervise(path: str, job: dict[str, Any]) -> None:
    watch_over(RunFolder(Path(path)), RunJob(**job))


def watch_over(folder: RunFolder, work: RunJob) -> None:
    process_tree.adopt()
    signal.signal(signal.SIGTERM, lambda *__: folder.job.stop())
    os.chdir(folder.path)
    try:
        with _cards(folder, work) as cards:
            if cards is None:
                folder.end("stopped", "it was stopped while it waited for cards")
                return
            try:
                with gathered(folder, work, cards) as head:
                    _train(folder, work, cards, head)
            finally:
                process_tree.end_own()
    except placement.NoCards as error:
        is_smoke = work.definition["steps"]
        folder.end("not_run", error.cause, None if is_smoke else error)
    except Exception as error:
        failure = folder.job.failure(error, f"the supervisor of run {folder.path.name} failed")
        folder.end("failed", failure.what if failure is error else failure.cause, failure)
