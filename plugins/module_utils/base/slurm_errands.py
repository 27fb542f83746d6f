"""What gpurig's own short jobs ask of Slurm: a look at a node, the checks, and a compile."""

from __future__ import annotations

import math
from dataclasses import replace

from . import slurm, slurm_partition
from .errors import GpurigError
from .slurm import SlurmSettings


def request(
    settings: SlurmSettings, name: str, seconds: float, gpus: int, cpus: int | None = None, mib: int | None = None
) -> slurm.Request:
    """No more time than the work can take, since a short job fits into a gap. Without `cpus`, the cards' share."""
    partition = slurm_partition.of(settings)
    limits = (slurm.minutes(each) for each in (settings.get("time", ""), partition.limits.get("MaxTime", "")))
    time = str(math.ceil(min([seconds / 60, *filter(None, limits)])))
    gpus = min(gpus, partition.most_gpus)
    cpus = cpus or partition.cpus_for(gpus)
    counts_memory = any(node.memory_mib > 1 for node in partition.nodes)
    memory = mib if mib and counts_memory else partition.memory_for(gpus, cpus)
    wanted = slurm.Request(settings, name, gpus, cpus, memory, time=time)
    if partition.most_gpus and not gpus:
        try:
            slurm.try_out(wanted)
        except GpurigError:
            # Many sites keep their GPU nodes for jobs that take a card.
            return replace(wanted, gpus=1)
    return wanted
