"""What a run's supervisor is given, and the command that it makes of that."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from ..base.files import write_file
from ..base.root_paths import Root
from ..checks import CheckedEnvironment
from ..contract.nodes import Fingerprints, NodePlace
from ..contract.runs import RunDefinition
from ..probe.facts import Gpu
from ..ray import interfaces, node, per_run
from . import command, cpus_and_disk, placement, provenance, rules
from .nodes import agreement, launchers, link

Rung = Mapping[str, Optional[str]]
_MOST_THREADS = 8


@dataclass(frozen=True)
class Command:
    definition: RunDefinition
    argv: list[str]
    env: dict[str, str]
    """What it adds to the job's."""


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
    place: NodePlace | None = None
    """Among the nodes of a run on several inventory hosts."""

    def __post_init__(self) -> None:
        self.hide((self.place or {}).get("token"))

    def hide(self, token: str | None) -> None:
        if token and token not in self.secrets:
            self.secrets = [*self.secrets, token, link.derived(token, "ray")]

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

    def parameters(self, gpus: int, *rungs: Rung) -> dict[str, str]:
        definition = command.with_params(self.definition, *rungs)
        return command.parameters(definition, {**self.values, "gpus": gpus, "port": 0}, self.arguments)

    def arithmetic(self, gpus: int, *rungs: Rung) -> rules.RuleVerdict:
        """For `gpus` cards on each node."""
        # Without a card there is one process, as with one card.
        params, nodes = self.parameters(gpus, *rungs), launchers.count(self.definition)
        return rules.check(self.definition["rules"], params, max(gpus, 1), nodes)

    @property
    def fingerprints(self) -> Fingerprints:
        trees = {name: source["folder"] for name, source in self.sources.items()}
        return agreement.fingerprints(self.definition, self.values, self.arguments, trees)

    def command_for(self, gpus: int, port: int | str, rungs: Sequence[Rung], place: NodePlace | None) -> Command:
        values: command.Values = {**self.values, "gpus": gpus, "port": port}
        nodes = place["nodes"] if place else []
        joint = launchers.params(self.definition, self.parameters(gpus, *rungs), values["run"], nodes)
        definition = command.with_params(self.definition, *rungs, joint)
        own = {**self.own_env, **{name: command.expand(value, values) for name, value in definition["env"].items()}}
        argv, defaults = command.argv(definition, values, self.arguments), {"VLLM_NO_USAGE_STATS": "1"}
        if not gpus:
            # torch counts the machine's cores and not the cgroup's, and threads that spin slow a busy host down.
            defaults.update(OMP_NUM_THREADS=str(min(values["cpus"], _MOST_THREADS)), OMP_WAIT_POLICY="PASSIVE")
        if place:
            meeting, on_ray = launchers.Rendezvous(nodes, place["rank"], gpus, port), launchers.uses_ray(definition)
            own.update(meeting.variables(argv, on_ray))
            defaults.update(interfaces.variables(place["interface"]))
            # Else accelerate names a rank's device cpu:0, to which torch cannot load a checkpoint.
            defaults.update({} if gpus else {"ACCELERATE_TORCH_DEVICE": "cpu"})
            argv = argv if on_ray else meeting.command(argv, self.cwd)
        return Command(definition, argv, {name: each for name, each in defaults.items() if name not in self.env} | own)

    def write_command(
        self, folder: Path, cards: Sequence[Gpu], port: int, rungs: Sequence[Rung], place: NodePlace | None
    ) -> Command:
        """The command on these cards, which is also written to `command.sh`."""
        found = self.command_for(len(cards), port, rungs, place)
        # vLLM and SGLang read these as numbers, so they cannot be UUIDs. `placement` has checked the numbering.
        numbers = ",".join(str(gpu["index"]) for gpu in cards)
        found.env.update(CUDA_VISIBLE_DEVICES=numbers, CUDA_DEVICE_ORDER="PCI_BUS_ID")
        lines = [f". {shlex.quote(self.prefix)}/activate.sh", f"cd {shlex.quote(self.cwd)}"]
        lines += [f"export {name}={shlex.quote(value)}" for name, value in found.env.items()]
        write_file(folder / "command.sh", "\n".join([*lines, " \\\n  ".join(map(shlex.quote, found.argv)), ""]))
        return found

    def ray(
        self, env: Mapping[str, str], gpus: int, logs: Path, place: NodePlace | None, head: str | None = None
    ) -> AbstractContextManager[node.Node]:
        """The run's own Ray, or with a `place` this node's part of it."""
        python, log, cpus = self.subject.python, logs / "ray.log", self.values["cpus"]
        if not place:
            return per_run.private_ray(python, env, cpus=cpus, gpus=gpus, log=log, secrets=self.secrets)
        name, token = link.derived(place["token"], "name")[:8], link.derived(place["token"], "ray")
        wanted = node.NodeSpec(name, place["nodes"][place["rank"]]["address"], cpus, gpus, token, head)
        return node.running(python, env, wanted, logs / f".ray-{name}", log, self.secrets, Path(self.values["run"]))
