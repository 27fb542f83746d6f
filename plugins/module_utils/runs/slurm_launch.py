"""On a login node: how many cards, CPUs and how much memory a run asks Slurm for, and its way into the queue."""

from __future__ import annotations

import dataclasses
import re
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..base import slurm, slurm_partition
from ..base.errors import GpurigError, certain
from ..checks import verification
from ..contract.runs import Room, SlurmRun
from . import placement, slurm_run
from .cpus_and_disk import TooSmall
from .folder import RunFolder
from .preparation import Preparation, RunRequest
from .supervisor import RunJob

# Enough to end the command and to save. Slurm looks only twice a minute, so the signal may come that much earlier.
_WARN_SECONDS = 90
_OTHER_PARTITION = "change `partition`, `constraint` or `gpu_type` in `gpurig_slurm`, or ask for fewer with --cards"


@dataclass
class SlurmPreparation(Preparation):
    """The partition takes the place of the host: the login node's own cards and CPUs do not count."""

    @property
    def settings(self) -> slurm.SlurmSettings:
        return {**certain(self.context.slurm), **self.requests[0].slurm}

    @cached_property
    def partition(self) -> slurm_partition.Partition:
        return slurm_partition.of(self.settings)

    def _option(self, pattern: str) -> int | None:
        found = [re.fullmatch(pattern, each) for each in self.settings.get("options", ())]
        return next((int(each[1] or 1) for each in reversed(found) if each), None)

    def _cards(self, request: RunRequest, job: RunJob) -> int:
        """On each node: as on an idle host, the most that a node has and the run's range and rules allow."""
        if request.gpus or request.share:
            what = f"{'--gpus' if request.gpus else '--share'} cannot be used where Slurm hands out the cards"
            raise GpurigError(what, hint="leave it out, and give the number of cards with --cards")
        wish, partition = job.wish, self.partition
        fixed = self._option(r"--gres=(?:.*,)?gpu(?::[^:,]+)??(?::(\d+))?(?:,.*)?")
        fixed = fixed or self._option(r"--gpus-per-(?:node|task)=(?:.*:)?(\d+)")
        fixed = fixed or (self._option(r"--gpus=(?:.*:)?(\d+)") or 0) // _nodes(job)
        if fixed and wish.most != 0:
            if request.cards not in (None, fixed):
                what = f"--cards is {request.cards}, but `options` in `gpurig_slurm` ask for {fixed}"
                raise GpurigError(what, hint="take the cards out of `options`; `gpu_type` chooses their kind")
            wish = replace(wish, least=fixed, most=fixed)
        counts = wish.counts
        if not partition.nodes:  # It does not exist, which sbatch will say, or the site hides its nodes.
            return next((count for count in reversed(counts) if count), 0)
        if not (fitting := [count for count in counts if count <= partition.most_gpus]):
            most = f"at most {partition.most_gpus}" if partition.most_gpus else "no GPU that Slurm knows of"
            cause = f"it needs {counts[-1]} on a node, and those of partition {partition.name} have {most}"
            raise placement.NoCards("Slurm cannot give the run its cards", cause, _OTHER_PARTITION)
        fitting = [count for count in fitting if count] or fitting
        fitting = fitting[-1:] if wish.takes_fewest else fitting
        for count in fitting:
            most_cpus = max(node.cpus for node in partition.nodes if node.gpus >= count)
            if wish.cpus_needed(count) <= most_cpus:
                return count
        cause = f"it needs {wish.cpus_needed(count)} CPUs, and the nodes of partition {partition.name} have {most_cpus}"
        raise TooSmall("too few CPUs for the run", cause, _OTHER_PARTITION)

    def job(self, request: RunRequest, folder: Path) -> RunJob:
        job = super().job(request, folder)
        gpus = self._cards(request, job)
        needed = job.wish.cpus_needed(gpus)
        given = self._option(r"--cpus-per-task=(\d+)") or gpus * (self._option(r"--cpus-per-gpu=(\d+)") or 0)
        if given and given < needed:
            cause = f"it needs {needed} CPUs, and `options` in `gpurig_slurm` ask for {given}"
            raise TooSmall("too few CPUs for the run", cause, "raise that number, or take the option out")
        return replace(
            job,
            definition={**job.definition, "gpus": {"least": gpus, "most": gpus}},
            values={**job.values, "cpus": given or self.partition.cpus_for(gpus, needed)},
            allowed_gpus=None,
            queues=False,
            # The cards are the job's, whatever their last user has left on them.
            shares=True,
        )

    def offer(self, job: RunJob) -> placement.Offer:
        return placement.Offer(job.wish, [job.definition["gpus"]["least"]])

    def room(self, folder: Path) -> Room:
        nodes, needs = self.partition.nodes, [each.offer.fewest for each in self.check(folder)]
        cards, free = max(sum(node.gpus for node in nodes), 1), self.partition.free_gpus()
        busy = 1 - sum(node.state == "idle" for node in nodes) / max(len(nodes), 1)
        cpus = max(sum(node.cpus for node in nodes), 1)
        return Room(needs=needs, cards=cards, free=free, obstacle="", waiting=0, load=busy, cpus=cpus, queues=True)

    def requeues(self, job: RunJob) -> int:
        can_resume = job.definition["resume"] is not None and not job.definition["steps"]
        return self.settings.get("requeue", 0) if can_resume else 0

    def request(self, job: RunJob) -> slurm.Request:
        settings, gpus, cpus = self.settings, job.definition["gpus"]["least"], job.values["cpus"]
        limits = self.partition.limits
        limit = slurm.minutes(settings.get("time") or limits.get("DefaultTime", "")) or slurm.minutes(
            limits.get("MaxTime", "")
        )
        warning = int(min(_WARN_SECONDS, limit * 60 / 4) if limit else _WARN_SECONDS)
        return slurm.Request(
            settings,
            job.values["name"],
            gpus,
            cpus,
            self.partition.memory_for(gpus, cpus),
            _nodes(job),
            requeue=bool(self.requeues(job)),
            warn_seconds=warning if self.requeues(job) else 0,
        )

    def submit(self, folder: RunFolder, request: RunRequest) -> None:
        """From the submission on, only the job writes the record."""
        job = self.job(request, folder.path)
        asked = self.request(job)
        about = SlurmRun(
            options=asked.options(), own=request.slurm, requeues=self.requeues(job), interruptions=[], node=None
        )
        folder.job.update({"queued": time.time(), "slurm": about})
        arguments = {"path": str(folder.path), "job": dataclasses.asdict(job)}
        # The job finds srun and scontrol where this process has.
        env = {**verification.users_environment(), **slurm.client_environment()}
        folder.job.start(slurm_run.supervise, arguments, env, asked)


def _nodes(job: RunJob) -> int:
    return int(str(job.definition.get("nodes", 1)))
