"""What `status` and `clean` need to know of a cluster, from its login node. It only reads."""

from __future__ import annotations

import contextlib
import time

from ..base import slurm, slurm_partition
from ..base.errors import GpurigError
from ..base.slurm import SlurmSettings
from ..contract.status import SlurmJob, SlurmStatus


def status(settings: SlurmSettings) -> SlurmStatus:
    try:
        jobs = [each for each in slurm.jobs(slurm.user(), time.time() - 5) if not each.has_ended]
        partition = slurm_partition.of(settings)
    except GpurigError as error:
        return {"error": " ".join(f"{error.what}: {error.cause}".split())}
    nodes = partition.nodes
    return {
        "error": None if nodes else f"Slurm lists no node for `gpurig_slurm` in the partition {partition.name}",
        "partition": partition.name,
        "nodes": len(nodes),
        "nodes_down": sum(not node.is_in_service for node in nodes),
        "gpus": sum(node.gpus for node in nodes),
        "gpus_free": partition.free_gpus(),
        "gpu_types": sorted({kind for node in nodes for kind in node.gpu_types}),
        "max_time": partition.limits.get("MaxTime"),
        "jobs": [
            SlurmJob(
                id=j.id,
                name=j.name,
                state=j.state,
                partition=j.partition,
                nodes=j.nodes,
                reason=j.reason,
                start=j.start,
            )
            for j in jobs
        ],
    }


def has_outlived_jobs(node: str, moment: float) -> bool:
    """Whether this is a compute node on which every job that had begun by `moment` has ended. False in any doubt."""
    with contextlib.suppress(GpurigError, ValueError):
        names = {node, node.partition(".")[0]} & slurm_partition.node_names()
        if not names or slurm.hides_jobs():
            return False
        said = slurm.ask("squeue", "--noheader", "--all", f"--nodelist={min(names)}", "--states=R,S,ST,CG", "-o", "%S")
        # The clocks of the node and of the file server may differ a little.
        return all(time.mktime(time.strptime(each, "%Y-%m-%dT%H:%M:%S")) > moment + 300 for each in said.split())
    return False
