"""Answers one call of the `run` module."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from ..base import process_tree
from ..base.errors import GpurigError
from ..contract.context import Context
from ..contract.runs import InstalledLock, LockedRef, RunAnswer, RunArguments, RunDefinition, RunInstructions, RunReport
from ..generations import lifecycle
from . import code_changes, control, ids, launch, ports, snapshots
from .cpus_and_disk import TooSmall
from .folder import LIVE, RunFolder
from .nodes import hosts
from .placement import NoCards
from .preparation import RunRequest
from .slurm_launch import SlurmPreparation


def _only_stack(context: Context) -> str:
    names = sorted(path.name for path in context.root.path.glob("envs/[!.]*") if path.is_symlink())
    if len(names) > 1:
        hint = "give the STACK or its file before `--`, and any host but this machine with -l"
        raise GpurigError(f"the stacks {', '.join(names)} are installed", hint=hint)
    if not names:
        raise GpurigError(f"no stack is installed under {context.root.path}", hint="apply one first")
    return names[0]


def _generation(context: Context, params: RunArguments) -> Context:
    if not params["prefix"]:
        return lifecycle.current_context(context, params["stack"] or _only_stack(context))
    if (lock := lifecycle.Generation(context.prefix).lock) is None:
        raise GpurigError(f"{context.prefix} is not a generation", hint="give a folder under ROOT/generations")
    return context.at(context.prefix, lock)


def _installed(context: Context) -> InstalledLock:
    refs: list[LockedRef] = [
        {"source": entry["name"], "git": entry["git"], "ref": entry["ref"], "commit": entry["commit"]}
        for entry in context.lock["sources"]
        if entry.get("git") and not entry.get("required_by")
    ]
    return {"variant": context.lock["variant"], "digest": context.lock["digest"], "refs": refs}


def _started(outcomes: Sequence[RunFolder | list[str]]) -> RunAnswer:
    runs = [control.describe(each) for each in outcomes if isinstance(each, RunFolder)]
    commands = [each for each in outcomes if isinstance(each, list)]
    answer: RunAnswer = {"changed": True, "runs": runs}
    if commands:
        answer["command"] = commands[0]
    if len(commands) > 1:
        answer["commands"] = commands
    return answer


def _proven(context: Context, request: RunRequest, again: bool) -> list[RunReport]:
    """The run that makes another needless, if there is one."""
    identity, wanted = launch.identity(context, request), LIVE if again else (*LIVE, "passed")
    same = [folder for folder in RunFolder.all(context.root) if folder.record["identity"] == identity]
    known = [run for run in map(control.describe, same) if run["state"] not in ("not_run", "stopped")]
    return known[-1:] if known and known[-1]["state"] in wanted else []


def _start(context: Context, params: RunArguments, given: RunInstructions, requests: list[RunRequest]) -> RunAnswer:
    first, uploads = requests[0], {} if context.check_mode else given.get("uploads", {})
    if params["state"] == "proven" and (known := _proven(context, first, params["again"])):
        return {"changed": False, "runs": known}
    try:
        with context.exclusive(snapshots.MUTEX) if uploads else contextlib.nullcontext():
            trees = snapshots.receive(context.root, uploads)
            if "joins" in given:
                hosts.join(context, first, given["joins"], trees.values())
                return {"changed": True, "runs": []}
            answer = _started(launch.start_all(context, requests, trees.values()))
        if context.check_mode and isinstance(planned := launch.prepare(context, requests), SlurmPreparation):
            answer["sbatch"] = planned.request(planned.job(first, launch.folder_to_be(context, first))).options()
        return answer
    except snapshots.Incomplete as incomplete:
        return {"changed": False, "runs": [], "lacks": incomplete.lacks}
    except (NoCards, TooSmall) as error:
        if not first.definition["steps"] or (isinstance(error, TooSmall) and params["state"] != "proven"):
            raise
        # It leaves no folder, since nothing has run and folders are never cleaned.
        detail = error.cause if isinstance(error, NoCards) else f"{error.what}: {error.cause}"
        run: RunReport = {"id": None, "stack": context.lock["stack"], "name": first.name, "state": "not_run"}
        return {"changed": False, "runs": [{**run, "smoke": True, "detail": detail}]}


def _request(params: RunArguments, given: RunInstructions) -> RunRequest:
    return RunRequest(
        params["name"],
        given.get("definition") or cast(RunDefinition, {}),  # A resumed run has its own.
        params["arguments"],
        params["gpus"],
        given.get("wandb"),
        params["wandb_key"],
        cards=params["cards"],
        silence=params["silence"],
        label=params["label"],
        queue=params["queue"],
        share=params["share"],
        notify=params["notify"],
        place={**given["place"], "token": params["node_token"] or ""} if "place" in given else None,
        slurm=given.get("slurm", {}),
        snapshots={name: launch.kept(name, each["snapshot"]) for name, each in given.get("uploads", {}).items()},
    )


def _sweep(context: Context, label: str) -> list[RunFolder]:
    if RunFolder.named(context.root, label):
        return []
    folders = [each for each in RunFolder.all(context.root) if each.record.get("label") == label]
    return folders if ids.is_one_sweep(label, [ids.entry(each.path.name, each.record) for each in folders]) else []


def _stop_all(folders: Sequence[RunFolder], check_mode: bool) -> RunAnswer:
    """All are asked first, so that none which waits starts on the cards of one that has ended."""
    live = [folder for folder in reversed(folders) if folder.standing()["state"] in LIVE]
    for folder in [] if check_mode else live:
        folder.job.stop()
    stopped = [control.stop(folder, check_mode) for folder in folders]
    return {"changed": bool(live) or any(stopped), "runs": list(map(control.describe, folders))}


def _existing(context: Context, params: RunArguments, given: RunInstructions) -> RunAnswer:
    state = params["state"]
    if state == "listed":
        folders = [each for each in RunFolder.all(context.root) if params["stack"] in (None, each.record["stack"])]
        for each in () if context.check_mode else folders:
            each.settle()
        return {"changed": False, "runs": list(map(control.describe, folders))}
    if state == "stopped" and (sweep := _sweep(context, params["id"] or "")):
        return _stop_all(sweep, context.check_mode)
    folder = RunFolder.find(context.root, params["id"] or "", params["stack"])
    if folder is None:
        return {"changed": False, "runs": []}
    if not context.check_mode:
        folder.settle()
    if state == "surveyed":
        survey = hosts.survey(context, _request(params, given), folder)
        return {"changed": False, "runs": [], "survey": survey, "stack": folder.record["stack"]}
    if "joins" in given:
        hosts.join(context, _request(params, given), given["joins"], None)
        return {"changed": True, "runs": []}
    if state == "resumed":
        answer = _started([launch.resume(context, folder, _request(params, given))])
        lock = lifecycle.Generation(Path(folder.record["prefix"])).lock
        return {**answer, "installed": _installed(context.at(context.prefix, lock))} if lock else answer
    if state == "stopped":
        return _stop_all([folder], context.check_mode)
    news = control.news(folder, given.get("seen", {}), given.get("wait", 0), params["output"])
    if not context.check_mode:
        folder.settle()
    # Only the call that finds a run to follow, and not each look at it.
    if "seen" not in given and news["runs"][0]["state"] in LIVE:
        news["notes"] = [f"run {folder.path.name}: {each}" for each in code_changes.warnings(folder)]
    return news


def _with_port(run: RunReport) -> RunReport:
    if run["state"] not in LIVE:
        return {**run, "port": None}
    record = RunFolder(Path(run["folder"])).record
    if record["definition"]["silence"]:
        return run
    found = ports.listening(process_tree.living(record["processes"])) if run["host"] == socket.gethostname() else []
    return {**run, "quiet": True, "port": found[0] if found and run["port"] not in found else run["port"]}


def serve(context: Context, params: RunArguments) -> RunAnswer:
    given: RunInstructions = json.loads(params["request"] or "{}")
    is_new = params["state"] in ("started", "proven") or (params["state"] == "surveyed" and "definition" in given)
    if is_new:
        here, request = _generation(context, params), _request(params, given)
        requests = [dataclasses.replace(request, **variant) for variant in given.get("variants", ())] or [request]
        if params["state"] == "surveyed" and request.place:
            survey = hosts.survey(here, request, None)
            return {"changed": False, "runs": [], "survey": survey, "stack": here.lock["stack"]}
        if params["state"] == "surveyed":
            room = launch.prepare(here, requests).room(launch.folder_to_be(here, request))
            return {"changed": False, "runs": [], "room": room}
        answer: RunAnswer = {**_start(here, params, given, requests), "installed": _installed(here)}
    else:
        answer = _existing(context, params, given)
    return {**answer, "runs": list(map(_with_port, answer["runs"]))}
