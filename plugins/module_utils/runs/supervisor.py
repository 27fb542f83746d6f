"""The detached job that holds a run's cards, starts its command, walks its ladder and gives its verdict."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..base import process_tree
from ..base.errors import GpurigError
from ..base.files import write_file
from ..base.root_paths import Root
from ..checks import CheckedEnvironment
from ..contract.runs import RunDefinition
from ..probe.facts import Gpu
from ..ray.per_run import private_ray
from . import code_changes, command, cpus_and_disk, placement, ports, provenance, rules, smoke_verdict
from .attempt import Attempt
from .folder import RunFolder
from .gpu_memory import GpuMemoryWatch
from .logs import LogReader

# Trainers save a checkpoint on SIGTERM, or flush their trackers.
_GRACE_SECONDS = 30
_MOST_THREADS = 8


@dataclass
class RunJob:
    """All that a run needs. It reaches the supervisor as JSON through a pipe, since `env` holds secrets."""

    definition: RunDefinition
    arguments: Sequence[str]
    values: command.Values
    cwd: str
    prefix: str
    env: Mapping[str, str]
    secrets: Sequence[str]
    sources: Mapping[str, provenance.SourceTree]
    given_gpus: Sequence[str]
    allowed_gpus: Sequence[str] | None
    root: str
    own_env: Mapping[str, str] = field(default_factory=dict)
    """What `command.sh` must set too."""
    queues: bool = False
    shares: bool = False
    is_in_sweep: bool = False

    @property
    def subject(self) -> CheckedEnvironment:
        root, python = Root(Path(self.root)), Path(self.prefix, "bin", "python")
        return CheckedEnvironment(python, self.env, root.tmp, root.tmp, root.mutex("gpus"), None, {}, self.allowed_gpus)

    @property
    def wish(self) -> placement.CardRequest:
        cards = self.definition["gpus"]
        return placement.CardRequest(
            cards["least"],
            cards["most"],
            self.given_gpus,
            lambda count: self.arithmetic(count).broken,
            lambda count: cpus_and_disk.cpus_needed(self.definition, self.parameters(count), count),
            self.values["cpus"],
            Root(Path(self.root)),
            self.shares,
            # Runs that are to be compared must not differ by how many cards happened to be idle.
            takes_fewest=self.shares or self.is_in_sweep,
        )

    def parameters(self, gpus: int, *rungs: Mapping[str, str | None]) -> dict[str, str]:
        definition = command.with_params(self.definition, *rungs)
        return command.parameters(definition, {**self.values, "gpus": gpus, "port": 0}, self.arguments)

    def arithmetic(self, gpus: int, *rungs: Mapping[str, str | None]) -> rules.RuleVerdict:
        # Without a card there is one process, as with one card.
        return rules.check(self.definition["rules"], self.parameters(gpus, *rungs), max(gpus, 1))


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def _rungs(job: RunJob, gpus: int) -> Iterator[list[Mapping[str, str | None]]]:
    """The ladder so far, after each rung that changes something and keeps the rules. The user's own values stay."""
    walked: list[Mapping[str, str | None]] = []
    yield walked
    for rung in job.definition["ladder"] if job.definition["steps"] else ():
        changes = job.parameters(gpus, *walked, rung) != job.parameters(gpus, *walked)
        if changes and not job.arithmetic(gpus, *walked, rung).broken:
            walked = [*walked, rung]
            yield walked


def _try(folder: RunFolder, job: RunJob, cards: Sequence[Gpu], rungs: Sequence[Mapping[str, str | None]]) -> Attempt:
    definition = command.with_params(job.definition, *rungs)
    values: command.Values = {**job.values, "gpus": len(cards), "port": _free_port()}
    own = {**job.own_env, **{name: command.expand(value, values) for name, value in definition["env"].items()}}
    # vLLM and SGLang read these as numbers, so they cannot be UUIDs. `placement` has checked the numbering.
    own.update(CUDA_VISIBLE_DEVICES=",".join(str(gpu["index"]) for gpu in cards), CUDA_DEVICE_ORDER="PCI_BUS_ID")
    defaults = {"VLLM_NO_USAGE_STATS": "1"}
    if not cards:
        # torch counts the machine's cores and not the cgroup's, and threads that spin slow a busy host down.
        defaults.update(OMP_NUM_THREADS=str(min(values["cpus"], _MOST_THREADS)), OMP_WAIT_POLICY="PASSIVE")
    own = {name: value for name, value in defaults.items() if name not in job.env} | own
    env, argv = {**job.env, **own}, command.argv(definition, values, job.arguments)
    lines = [f". {shlex.quote(job.prefix)}/activate.sh", f"cd {shlex.quote(job.cwd)}"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in own.items()]
    write_file(folder.path / "command.sh", "\n".join([*lines, " \\\n  ".join(map(shlex.quote, argv)), ""]))
    provenance.record(folder.path, Path(job.prefix), job.sources, job.secrets)
    code_changes.remember(folder, {name: source["folder"] for name, source in job.sources.items()})
    folder.checkpoints.mkdir(exist_ok=True)

    reader = LogReader(definition["framework"], job.parameters(len(cards), *rungs), own)
    attempt = Attempt(
        folder, definition, reader, GpuMemoryWatch([str(gpu["uuid"]) for gpu in cards], job.env), job.secrets
    )
    with contextlib.ExitStack() as ray_running:
        port = None
        if definition["ray"]:
            python, log = job.subject.python, folder.path / "ray.log"
            ray = ray_running.enter_context(
                private_ray(python, env, cpus=values["cpus"], gpus=len(cards), log=log, secrets=job.secrets)
            )
            env, port = {**env, **ray.env}, ray.dashboard_port
        own_port = None if definition["silence"] else ports.named_in(argv)
        folder.job.update({"state": "running", "command": argv, "dashboard_port": port, "port": own_port})
        with attempt.running(argv, env, Path(job.cwd)):
            process_tree.end_own(_GRACE_SECONDS if attempt.code is None else 3)
    return attempt


def _changed(job: RunJob, gpus: int, rungs: Sequence[Mapping[str, str | None]]) -> dict[str, str | None]:
    before, after = job.parameters(gpus), job.parameters(gpus, *rungs)
    spelt = {command.key_of(name): name for name in command.merged(job.definition["params"], *rungs)}
    return {spelt.get(key, key): after.get(key) for key in {**before, **after} if before.get(key) != after.get(key)}


def _as_arguments(job: RunJob, fitted: Mapping[str, str | None]) -> str:
    return shlex.join(command.argv({**job.definition, "command": [], "params": command.merged(fitted)}, job.values))


def _failure(folder: RunFolder, job: RunJob, attempt: Attempt, fitted: Mapping[str, str | None]) -> GpurigError | None:
    what, steps = f"run {folder.path.name} failed", job.definition["steps"]
    hint = folder.next_step()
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
        cause = attempt.crash.explain(f"it ended with {how}")
    elif not steps or not (cause := smoke_verdict.objection(attempt.reader.steps, steps, attempt.samples) or ""):
        return None
    return GpurigError(what, cause, hint, str(folder.log))


def _neighbours(attempt: Attempt) -> str:
    strangers = [f"process {pid} is not this run's" for pid in attempt.strangers]
    return ", ".join(strangers or attempt.watch.still_busy())


def _train(folder: RunFolder, job: RunJob, cards: Sequence[Gpu]) -> None:
    is_smoke, gpus = bool(job.definition["steps"]), len(cards)
    warnings = [*folder.record["warnings"], *job.arithmetic(gpus).unchecked]
    folder.job.update({"gpus": [{"index": gpu["index"], "uuid": gpu["uuid"]} for gpu in cards], "warnings": warnings})
    for rungs in _rungs(job, gpus):
        fitted = _changed(job, gpus, rungs)
        if rungs:
            folder.put_attempt_aside("checkpoints")
            folder.job.update({"trying": _as_arguments(job, fitted)})
        attempt = _try(folder, job, cards, rungs)
        if folder.job.is_asked_to_stop() and attempt.code != 0:
            folder.end("stopped", folder.next_step() or "it was stopped")
            return
        if attempt.code == 0 or not attempt.out_of_memory:
            break
        if neighbours := _neighbours(attempt):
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
                _train(folder, work, cards)
            finally:
                process_tree.end_own()
    except placement.NoCards as error:
        is_smoke = work.definition["steps"]
        folder.end("not_run", error.cause, None if is_smoke else error)
    except Exception as error:
        failure = folder.job.failure(error, f"the supervisor of run {folder.path.name} failed")
        folder.end("failed", failure.what if failure is error else failure.cause, failure)
