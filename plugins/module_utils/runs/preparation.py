"""Turns a request into the supervisor's job, and checks all that can be checked before a start. It only reads."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .. import probe
from ..activation import activate
from ..base.errors import GpurigError
from ..base.slurm import SlurmSettings
from ..base.terminal import printable
from ..checks import gpu_leases, verification
from ..checks.launch import FOREIGN, secrets_in
from ..contract.context import Context
from ..contract.nodes import NodePlace
from ..contract.runs import SUBMITTED, KeptSnapshot, Room, RunDefinition, SweepPoint, WandbAccount
from ..contract.snapshots import REDIRECT_VARIABLE, local_path
from ..downloads import datasets, models
from ..install import sources
from ..probe.facts import Facts
from ..ray import node
from . import command, cpus_and_disk, guest_runs, placement, tracking
from .folder import RunFolder
from .nodes import allocation, launchers
from .provenance import SourceTree
from .run_job import RunJob

REDIRECT = ".gpurig/imports.py"


@dataclass(frozen=True)
class RunRequest:
    name: str
    definition: RunDefinition
    arguments: Sequence[str] = ()
    gpus: Sequence[str] = ()
    wandb: WandbAccount | None = None
    wandb_key: str | None = None
    cards: int | None = None
    silence: int | None = None
    """In place of the definition's. 0 turns it off."""
    label: str | None = None
    queue: bool = False
    share: bool = False
    notify: bool = False
    slurm: SlurmSettings = field(default_factory=SlurmSettings)
    sweep: SweepPoint | None = None
    snapshots: Mapping[str, KeptSnapshot] = field(default_factory=dict)
    place: NodePlace | None = None
    """Among several inventory hosts. A survey's has no rank yet."""

    @property
    def as_asked(self) -> RunDefinition:
        found = self.definition.copy()
        if self.cards is not None:
            found["gpus"] = {"least": self.cards, "most": self.cards}
        if self.silence is not None:
            found["silence"] = self.silence or None
        return found


@dataclass
class Preparation:
    """For the runs of one command. They differ only in their arguments."""

    context: Context
    requests: Sequence[RunRequest]

    @cached_property
    def facts(self) -> Facts:
        return gpu_leases.settled(probe.collect())

    @cached_property
    def _environment(self) -> tuple[dict[str, str], list[str]]:
        context, request = self.context, self.requests[0]
        base = {name: value for name, value in verification.users_environment().items() if not FOREIGN.fullmatch(name)}
        env = activate.activated(context, base)
        env.update(PYTHONUNBUFFERED="1", PYTHONIOENCODING="utf-8:replace")
        env.update(context.network.tokens)
        tracker, warnings = tracking.variables(context, request.wandb, request.wandb_key, env)
        return {**env, **tracker}, warnings

    def copies(self, folder: Path) -> dict[str, str]:
        """For the installed folder of each `local` source, the run's own."""
        kept, stack = self.requests[0].snapshots, self.context.lock["stack"]
        places = {name: self.context.root.path / local_path(stack, name) for name in kept if name != SUBMITTED}
        return {str(place): str(folder / kept[name]["folder"]) for name, place in places.items()}

    def working_copies(self, folder: Path) -> dict[str, str]:
        return guest_runs.working_copies(self.context, self.requests[0].definition, folder, self.copies(folder))

    def job(self, request: RunRequest, folder: Path) -> RunJob:
        context, env, copies = self.context, self._environment[0], self.copies(folder)
        trees: dict[str, SourceTree] = {
            entry["name"]: {"folder": str(sources.folder_of(context, entry)), "commit": entry.get("commit")}
            for entry in context.lock["sources"]
        }
        definition = command.with_params(request.as_asked, request.definition["wandb"] if request.wandb else {})
        places = {**copies, **self.working_copies(folder)}
        values: command.Values = {
            "run": str(folder),
            "name": folder.name,
            "cpus": math.ceil(self.facts["cpus"] or 1),
            "steps": definition["steps"] or "",
            "entity": request.wandb["entity"] if request.wandb else "",
            "project": request.wandb["project"] if request.wandb else "",
            "models": {name: str(path.resolve()) for name, path in models.places(context).items()},
            "datasets": {name: str(path.resolve()) for name, path in datasets.places(context).items()},
            "sources": {name: places.get(tree["folder"], tree["folder"]) for name, tree in trees.items()},
        }
        cwd = folder / request.snapshots[SUBMITTED]["folder"] if SUBMITTED in request.snapshots else folder
        if source := definition["source"]:
            cwd = Path(command.expand(f"{{sources[{source}]}}", values), definition["subdirectory"])
        return RunJob(
            definition=definition,
            arguments=list(request.arguments),
            values=values,
            cwd=str(cwd),
            prefix=str(context.prefix),
            env={**env, "GPURIG_RUN": str(folder), **tracking.naming(env, folder, definition)},
            secrets=[*filter(None, context.network.secrets), *secrets_in(env)],
            sources={name: tree for name, tree in trees.items() if tree["folder"] not in copies},
            given_gpus=list(request.gpus),
            allowed_gpus=context.settings["gpus"],
            root=str(context.root.path),
            own_env={"GPURIG_RUN_DIR": str(folder), **({REDIRECT_VARIABLE: str(folder / REDIRECT)} if copies else {})},
            queues=request.queue,
            shares=request.share,
            is_in_sweep=request.sweep is not None,
            place=request.place,
        )

    def _local_sources(self) -> list[str]:
        """Returns a warning for each that the run has no snapshot of."""
        stack, sent = self.context.lock["stack"], self.requests[0].snapshots.keys() - {SUBMITTED}
        entries = self.context.lock["sources"]
        installed = {entry["name"] for entry in entries if entry.get("path") == local_path(stack, entry["name"])}
        if absent := sorted(sent - installed):
            what = f"the source {absent[0]} is `local`, but stack {stack} was not installed so"
            raise GpurigError(what, hint="apply the stack once; after that, each run takes your edits with it")
        stale = "is as the last apply sent it, since the stack's file was not given"
        return [f"the source {name} {stale}" for name in sorted(installed - sent)]

    def offer(self, job: RunJob) -> placement.Offer:
        return placement.offer(job.wish, job.subject, self.facts)

    def check(self, folder: Path, is_resumed: bool = False) -> list[Checked]:
        """All but whether the cards are free."""
        common, found = [*self._environment[1], *self._local_sources()], []
        for request in self.requests:
            job = self.job(request, folder)
            _require_sound(job, own=None if is_resumed else folder)
            if launchers.count(job.definition) > 1:
                _require_fit_for_nodes(self.context, job)
            offer = self.offer(job)
            params, saved = job.parameters(offer.count), RunFolder(folder).checkpoints
            warnings = cpus_and_disk.require_disk(job.definition, params, Path(job.cwd), saved, is_resumed)
            found.append(Checked(request, job, offer, [*common, *warnings]))
        return found

    def room(self, folder: Path) -> Room:
        offers = [each.offer for each in self.check(folder)]
        needs, first, cpus = [offer.fewest for offer in offers], offers[0], math.ceil(self.facts["cpus"] or 1)
        return {
            "needs": needs,
            "cards": len(first.usable),
            "free": len(first.free),
            "obstacle": first.obstacle(sum(needs)) if sum(needs) > len(first.free) else "",
            "waiting": first.waiting,
            "load": (self.facts["load"] or 0) / cpus,
            "cpus": cpus,
        }


@dataclass(frozen=True)
class Checked:
    request: RunRequest
    job: RunJob
    offer: placement.Offer
    warnings: list[str]

    @property
    def command(self) -> list[str]:
        place = self.job.place or _any_place(self.job)
        if place and place["rank"] and launchers.uses_ray(self.job.definition):
            return ["ray", "start", f"--address={place['nodes'][0]['address']}:PORT"]
        return self.job.command_for(self.offer.count, "PORT", (), place).argv


def _any_place(job: RunJob) -> NodePlace | None:
    """The head's, before the nodes are known."""
    nodes = [allocation.named(f"node{rank}") for rank in range(launchers.count(job.definition))]
    nodes[0]["address"] = "HEAD"
    return {"rank": 0, "nodes": nodes, "interface": ""} if nodes[1:] else None


def _require_fit_for_nodes(context: Context, job: RunJob) -> None:
    definition, stack, count = job.definition, context.lock["stack"], launchers.count(job.definition)
    if not job.place and context.slurm is None:
        names = ",".join(each["name"] for each in RunFolder(Path(job.values["run"])).record.get("nodes") or ())
        hint = f"select them all: -l {names}" if names else f"select {count} or more with -l, or a Slurm login node"
        raise GpurigError(f"the run is for {count} nodes, and only this host is selected", hint=hint)
    given = {command.key_of(key): each for key, each in command.given(definition["style"], job.arguments).items()}
    if not definition.get("submitted") and given.get("trainer.nnodes", str(count)) != str(count):
        raise GpurigError(f"--nodes is {count}, but trainer.nnodes is {given['trainer.nnodes']}", hint="leave that out")
    installed = dict(
        path.stem.split("-", 1) for path in context.prefix.glob("lib/python*/site-packages/[rt]*-*.dist-info")
    )
    if launchers.uses_ray(definition):
        node.require_tokens(stack, installed.get("ray"))
    elif "torch.distributed.run" in job.command_for(1, 0, (), _any_place(job)).argv and "torch" not in installed:
        hint = "add torch; or give --ray for a Ray script, or `sh -c LINE` to start it just once on each node"
        raise GpurigError(f"stack {stack} has no torch, whose torchrun starts a script on several nodes", hint=hint)


def _require_sound(job: RunJob, own: Path | None) -> None:
    """`own` is a folder that has yet to be made."""
    values: command.Values = {**job.values, "gpus": 1, "port": 0}
    argv = command.argv(job.definition, values, job.arguments)
    text = " ".join([*argv, *(command.expand(word, values) for word in job.definition["env"].values())])
    if any(secret in text for secret in job.secrets if len(secret) >= 8) or re.search(r"\bhf_[A-Za-z]{30,}", text):
        hint = "leave it out: the run gets HF_TOKEN, MODELSCOPE_API_TOKEN and WANDB_API_KEY through its environment"
        raise GpurigError(
            "the run's arguments hold a secret, which every user could read in the process list", hint=hint
        )
    for table in (values["models"], values["datasets"], values["sources"]):
        for name, place in table.items():
            is_needed = (place in text or job.cwd.startswith(place)) and own not in Path(place).parents
            if is_needed and not Path(place).exists():
                raise GpurigError(f"the run needs {name}, but {place} is gone", hint="apply the stack again")
    # A run may wait for hours before it would find this out.
    is_by_name = job.definition.get("submitted") and os.sep not in argv[0]
    if is_by_name and not shutil.which(argv[0], path=job.env.get("PATH")):
        hint = "add its package to the stack; start a script as `python FILE`, and a shell's line as `sh -c LINE`"
        raise GpurigError(f"the environment has no program {printable(argv[0])}", hint=hint)
