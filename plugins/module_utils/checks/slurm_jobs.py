"""Submits and runs the Slurm jobs that look at a node and check a generation. Neither needs a network."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from .. import probe
from ..base import slurm_errands, slurm_partition
from ..base.errors import GpurigError, certain
from ..base.jobs import Job
from ..base.logins import without_logins
from ..base.root_paths import Root
from ..base.slurm import SlurmSettings
from ..contract.context import Context
from ..contract.lock import Lock
from ..contract.settings import HostSettings
from ..contract.slurm_jobs import JobStatus, NodeCard, NodeRecord, SlurmJobAnswer
from ..probe.facts import Facts
from ..root_state import slurm_nodes
from . import gpu_leases, job_results, verification
from .launch import secrets_in
from .listing import catalogue
from .model import CheckedEnvironment
from .runner import run_checks

_LOOK_SECONDS, _END_SECONDS = 300, 120
# Two cards show that NCCL works between cards, and more would only wait longer.
_ENOUGH_CARDS = 2
_SHARED = "the root must lie on a file system that the compute nodes mount at the same path: set `gpurig_root`"


@contextlib.contextmanager
def _reporting(job: Job[JobStatus]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        job.update({"error": job.failure(error, "the Slurm job failed").as_dict()})


def _remember_node(root: Root, settings: SlurmSettings, counts: dict[str, int], alone: bool) -> JobStatus:
    facts, known = probe.collect(), slurm_nodes.read(root, settings)
    name = facts["hostname"]
    if facts["gpu_status"] in ("broken", "hung"):
        hint = f"tell the administrator, and put `--exclude={name.partition('.')[0]}` in `options` of `gpurig_slurm`"
        raise GpurigError(f"the GPU driver of {name} does not work", facts["gpu_error"] or "", hint)
    cards: list[NodeCard] = []
    for gpu in gpu_leases.permitted(CheckedEnvironment(Path(), {}, Path(), Path(), Path()), facts)[0]:
        card = NodeCard(
            name=gpu["name"],
            compute_capability=gpu["compute_capability"],
            memory_total_mib=gpu["memory_total_mib"],
            mig=gpu["mig"],
        )
        cards += [] if gpu["error"] or card in cards else [card]
    if not (alone or cards) and any(each["cards"] for each in known):
        return {"node": name, "differs": []}  # A job without a card cannot tell what its node has.
    count = counts.get(name) or counts.get(name.partition(".")[0]) or max(counts.values(), default=0)
    node = NodeRecord(
        name=name, cards=cards, count=count, driver=facts["driver"], glibc=facts["glibc"], gcc=facts["gcc"]
    )
    slurm_nodes.remember(root, settings, node, alone)
    is_new = known and slurm_nodes.in_words(node) not in map(slurm_nodes.in_words, known)
    differs = f"{name} has {slurm_nodes.in_words(node)}, but gpurig knew: {'; '.join(slurm_nodes.kinds(known))}"
    return {"node": name, "differs": [differs] if is_new else []}


def _environment() -> dict[str, str]:
    """Without tokens: these jobs need no network, and their files lie where the lab may be let in."""
    secrets = secrets_in(env := verification.users_environment())
    return {name: without_logins(value) for name, value in env.items() if value not in secrets}


def _counts(settings: SlurmSettings) -> dict[str, int]:
    """A job may see only the cards that it was given."""
    return {node.name: node.gpus for node in slurm_partition.of(settings).nodes}


def _hardware_job(root: Root, settings: SlurmSettings) -> Job[JobStatus]:
    return job_results.job_in(slurm_nodes.folder(root, settings) / "job")


def look(root: str, settings: SlurmSettings, counts: dict[str, int]) -> None:
    with _reporting(job := _hardware_job(Root(Path(root)), settings)):
        job.update(_remember_node(Root(Path(root)), settings, counts, alone=True))


def learn(context: Context, wait: int | None) -> SlurmJobAnswer:
    settings = certain(context.slurm)
    job = _hardware_job(context.root, settings)
    if wait is None and not job.is_running():
        request = slurm_errands.request(settings, "hardware", _LOOK_SECONDS, gpus=1, cpus=1)
        job.update({"error": None, "node": None, "differs": []})
        arguments = {"root": str(context.root.path), "settings": settings, "counts": _counts(settings)}
        job.start(look, arguments, _environment(), request)
    answer = follow(job, wait)
    if not answer["is_live"] and not (status := job.status()).get("node"):
        if error := status.get("error"):
            raise GpurigError(**error)
        what, log = f"cannot learn the hardware of {slurm_nodes.label(settings)}", str(job.log) * job.log.exists()
        hint = _SHARED if job.submission.ending().state == "FAILED" else "run the command again"
        raise GpurigError(what, job.cause_of_death(), hint, log)
    return answer


def follow(job: Job[JobStatus], wait: int | None) -> SlurmJobAnswer:
    is_live = not job.follow(wait or 0)
    notes = [] if is_live else job.status().get("differs", [])
    return {"is_live": is_live, "waits_for": job.waits_for() if is_live else None, "notes": notes}


def check(
    root: str, prefix: str, settings: HostSettings, lock: Lock, facts: Facts, names: list[str], counts: dict[str, int]
) -> None:
    context = Context(Root(Path(root)), settings, {}, Path(prefix), lock)
    with _reporting(job := job_results.job_of(context)):
        seen = _remember_node(context.root, certain(context.slurm), counts, alone=False)
        subject = verification.activated_subject(context)
        results = run_checks([each for each in catalogue(subject, facts) if each.name in names], subject)
        for result in results:
            result["node"] = certain(seen["node"])
        job.update({**seen, "results": {result["name"]: result for result in results}})


def submit_checks(context: Context, roles: Collection[str], again: bool) -> SlurmJobAnswer:
    """One job for all that are due, or `again` for all. An earlier job that covers them keeps its place."""
    settings, job = certain(context.slurm), job_results.job_of(context)
    facts = verification.for_work(context, probe.collect(gpus_only=True))
    # In this order, a job that ends in between has left its results.
    is_live, given = job.is_running(), job_results.uncollected(context)
    chosen = [each for each in verification.needing_job(context, facts, again) if not roles or each.role in roles]
    names = [each.name for each in chosen]
    if given.keys() >= set(names) or any(result["status"] == "failed" for result in given.values()):
        return {"is_live": False, "waits_for": None}
    status = job.status()
    if not (is_live and status.get("lock") == context.lock["digest"] and set(status.get("checks", ())) >= set(names)):
        job.stop()
        if not job.follow(_END_SECONDS):
            raise GpurigError("the earlier Slurm job of checks has not ended", hint="try again in a few minutes")
        needs = [each.gpus for each in chosen if each.gpus]
        counts = [max(need.least, min(need.most or _ENOUGH_CARDS, _ENOUGH_CARDS)) for need in needs]
        cards = max(counts, default=int(any(each.borrows_gpu for each in chosen)))
        seconds = _LOOK_SECONDS + sum(each.timeout for each in chosen)
        request = slurm_errands.request(settings, f"checks-{context.lock['stack']}", seconds, cards)
        fresh: JobStatus = {"error": None, "node": None, "differs": [], "results": {}}
        job.update({**fresh, "lock": context.lock["digest"], "checks": names})
        arguments = {"root": str(context.root.path), "prefix": str(context.prefix), "settings": context.settings}
        arguments |= {"lock": context.lock, "facts": facts, "names": names, "counts": _counts(settings)}
        job.start(check, arguments, _environment(), request)
    return follow(job, None)
