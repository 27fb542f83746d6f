"""Waits for gpurig's own Slurm jobs: for as long as one runs, and for `gpurig_queue_wait` while it is in the queue."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any

from ...module_utils.base.errors import GpurigError, certain
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.slurm_jobs import SLURM_JOB, NodeRecord, SlurmJobAnswer, SlurmJobRequest
from ...module_utils.downloads.disk_space import DiskNeed
from ...module_utils.probe.facts import Facts
from ...module_utils.root_state import slurm_nodes
from ..inventory import partition
from .following import Follower
from .session import Session

_POLL_SECONDS = 10
AGAIN = "the job stays in the queue: run the command again later, or wait longer with `-e gpurig_queue_wait=MINUTES`"


def _follow(session: Session, what: str, request: SlurmJobRequest, lock: Lock | None = None) -> SlurmJobAnswer:
    deadline, follower = time.monotonic() + 60 * session.settings.queue_wait, Follower(session.host.say)
    answer, pause = session.ask(SLURM_JOB, request, lock), 1
    while answer["is_live"]:
        follower.show(f"{what}: {answer['waits_for'] or 'its Slurm job is running'}")
        left = deadline - time.monotonic() if answer["waits_for"] else math.inf
        if left <= 0:
            break
        pause = min(2 * pause, _POLL_SECONDS)
        request["wait"] = math.ceil(min(left, pause))
        answer = session.ask(SLURM_JOB, request, lock)
    return answer


def await_checks(session: Session, stack: str, request: SlurmJobRequest, lock: Lock | None = None) -> list[str]:
    """The next call of `prove` or `verify` collects their results. Returns notes."""
    answer = _follow(session, f"checking stack {stack} on a compute node", request, lock)
    left = [f"some checks of stack {stack} have not run: {answer['waits_for']}; {AGAIN}"] if answer["is_live"] else []
    return [*answer.get("notes", ()), *left]


def prove(session: Session, lock: Lock, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The result of the module `prove`, with the checks that need a job."""
    result = session.call("prove", arguments, lock)
    if result.get("failed"):
        return result
    request: SlurmJobRequest = {"work": "due", "prefix": arguments["prefix"], "roles": arguments["role"]}
    notes = await_checks(session, lock["stack"], request, lock)
    after = session.call("prove", arguments, lock)
    return {**after, "changed": result["changed"] or after.get("changed"), "notes": notes + after.get("notes", [])}


def _remarks(label: str, nodes: list[NodeRecord]) -> list[str]:
    if len(kinds := slurm_nodes.kinds(nodes)) > 1:
        advice = "The plan is for all of them; a `constraint` in `gpurig_slurm` chooses one kind"
        return [f"the nodes of {label} differ: {'; '.join(kinds)}. {advice}"]
    if nodes and not nodes[0]["cards"]:
        return [f"a job in {label} gets no GPU; if that is not meant, set `partition` in `gpurig_slurm`"]
    return []


def learned(session: Session, may_submit: bool) -> tuple[Facts, list[str]]:
    """The facts to plan with, after a job has looked at a node if none has yet. Also returns notes."""
    host, settings, facts = session.host, session.settings, session.probed
    if not settings.slurm:
        return facts, []
    label, notes = slurm_nodes.label(certain(settings.slurm).for_host()), []
    nodes = partition.remembered(host, settings, facts)
    if may_submit and (settings.relearn or (not nodes and settings.hardware is None)):
        session.provide_tools(DiskNeed(0, 0))
        session.root_facts["exists"] = True
        answer = _follow(session, f"learning the hardware of {label}", {"work": "hardware"})
        if answer["is_live"]:
            hint = f"{AGAIN}; or declare the hardware with `gpurig_hardware`"
            raise GpurigError(f"the hardware of {label} has not been learned yet", answer["waits_for"] or "", hint)
        nodes, notes = partition.remembered(host, settings, facts), answer.get("notes", [])
        host.say(f"{label}: {'; '.join(slurm_nodes.kinds(nodes))}")
    return slurm_nodes.as_one(facts, nodes), notes + _remarks(label, nodes)
