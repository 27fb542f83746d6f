"""A host's node of a cluster: its record, and the detached supervisor that holds its cards and its Ray."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import probe
from ..base import process_tree
from ..base.errors import GpurigError
from ..base.files import write_file
from ..base.jobs import Job
from ..base.records import FORMAT
from ..base.root_paths import Root
from ..checks import Check, CheckedEnvironment, GpuNeed, gpu_leases
from ..checks.launch import ask
from ..checks.scripts import kernels
from ..contract.ray import NodeOrder, NodeRecord
from ..probe.facts import Facts
from . import node


@dataclass(frozen=True)
class ClusterNode:
    root: Root
    stack: str

    @staticmethod
    def parent(root: Root) -> Path:
        # Hosts may share a root.
        return root.own / "ray" / socket.gethostname()

    @property
    def folder(self) -> Path:
        return self.parent(self.root) / self.stack

    @property
    def temp(self) -> Path:
        return self.folder / "temp"

    @property
    def env_file(self) -> Path:
        return self.folder / "env.sh"

    @property
    def job(self) -> Job[NodeRecord]:
        """The supervisor."""
        log = self.root.log(self.stack, "ray", socket.gethostname(), "node.log")
        return Job(self.folder / "supervisor", self.folder / "code", log, self.folder / "node.json")

    def read(self) -> NodeRecord:
        """The record, corrected where its supervisor has died without a word. Empty for a node that was stopped."""
        record = self.job.status()
        if record and record["state"] != "ended" and not self.job.is_running():
            error = GpurigError("the Ray node has ended", f"its supervisor is gone: {self.job.cause_of_death()}")
            return {**record, "state": "ended", "error": error.as_dict()}
        return record


class Launch(NodeOrder):
    """What a supervisor needs beyond the order. It is never stored, since it holds secrets."""

    token: str | None
    secrets: list[str]
    network: dict[str, str]
    allowed_gpus: Sequence[str] | None


def subject_of(root: Root, prefix: Path, env: Mapping[str, str], allowed: Sequence[str] | None) -> CheckedEnvironment:
    return CheckedEnvironment(
        prefix / "bin/python", env, root.tmp, root.log(), root.mutex("gpus"), allowed_gpus=allowed
    )


def need_of(count: int | None, facts: Facts) -> GpuNeed | None:
    """Every idle card unless a number is given. A host without cards, or asked for none, lends only its CPUs."""
    if count == 0 or (count is None and facts["gpu_status"] == "none"):
        return None
    return GpuNeed(least=count or 1, most=count)


def no_cards(obstacle: str) -> GpurigError:
    hint = "wait for idle cards, leave this host out with -l, or set `gpurig_ray_gpus` for it (0 lends only its CPUs)"
    return GpurigError(f"{socket.gethostname()} has no cards for the cluster", obstacle, hint)


@contextlib.contextmanager
def _leased(count: int | None, subject: CheckedEnvironment, facts: Facts) -> Iterator[gpu_leases.CardChoice]:
    need = need_of(count, facts)
    with (
        gpu_leases.take(need, subject, facts)
        if need
        else contextlib.nullcontext(gpu_leases.CardChoice([], [])) as choice
    ):
        if choice.obstacle:
            raise no_cards(choice.obstacle)
        if choice.cards:
            # vLLM needs numbers, and a faulty card can shift CUDA's against nvidia-smi's, onto a neighbour's card.
            seen = ask(Check("cards", "ray", kernels.card_uuids, timeout=120), subject, _visible(choice))
            if seen is not None and seen != [gpu["uuid"] for gpu in choice.cards]:
                raise no_cards("CUDA and nvidia-smi number its cards differently")
        yield choice


def _visible(choice: gpu_leases.CardChoice) -> dict[str, str]:
    numbers = ",".join(str(gpu["index"]) for gpu in choice.cards)
    return {"CUDA_VISIBLE_DEVICES": numbers, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def _leave(*__: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _serve(member: ClusterNode, record: NodeRecord, order: Launch, env: Mapping[str, str]) -> None:
    prefix, facts, log = Path(record["prefix"]), probe.collect(), member.job.log
    subject = subject_of(member.root, prefix, env, order["allowed_gpus"])
    with _leased(order["gpus"], subject, facts) as choice:
        cpus, gpus = max(1, int(facts["cpus"] or 1)), [gpu["index"] for gpu in choice.cards]
        ports = order["port"], order["dashboard_port"]
        wanted = node.NodeSpec(record["cluster"], record["ip"], cpus, len(gpus), order["token"], order["head"], *ports)
        own = {**env, **_visible(choice)}
        with node.running(subject.python, own, wanted, member.temp, log, order["secrets"]) as started:
            driver = {**started.env, **order["network"], **_visible(choice)}
            exports = [f"export {name}={shlex.quote(value)}\n" for name, value in driver.items()]
            write_file(member.env_file, "".join([f". {shlex.quote(str(prefix / 'activate.sh'))}\n", *exports]))
            place: NodeRecord = {"address": started.address, "dashboard_port": started.dashboard_port, "env": driver}
            share: NodeRecord = {"cpus": cpus, "gpus": gpus, "left_out": choice.left_out}
            processes = process_tree.identities([os.getpid(), started.pid])
            member.job.update({"state": "running", **place, **share, "processes": processes})
            while started.alive():
                time.sleep(1)
    hint = f"a worker ends when it loses its head; else see {node.logs_of(log)}"
    raise GpurigError("the Ray node has ended", node.tail(log), hint, str(log))


def supervise(root: str, stack: str, record: NodeRecord, order: Launch, env: dict[str, str]) -> None:
    """Run the node until SIGTERM, or until it ends by itself."""
    member = ClusterNode(Root(Path(root)), stack)
    process_tree.adopt()
    signal.signal(signal.SIGTERM, _leave)
    processes = process_tree.identities([os.getpid()])
    member.job.update({**record, "format": FORMAT, "state": "starting", "processes": processes})
    try:
        _serve(member, record, order, env)
    except Exception as error:
        member.job.update({"state": "ended", "error": member.job.failure(error, "the Ray node has failed").as_dict()})
    finally:
        process_tree.end_own()
