"""Inside a Slurm allocation, the head starts the workers itself: one step of srun on each other node."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from ...base import process, slurm
from ...base.errors import GpurigError, certain
from ...contract.nodes import NodePlace, RunNode
from ...ray import interfaces
from ..folder import RunFolder
from ..run_job import RunJob
from . import keeper, worker


@dataclass(frozen=True)
class Step:
    process: subprocess.Popen[bytes]
    part: RunFolder

    @property
    def log(self) -> Path:
        return self.part.job.log

    def failure(self) -> str | None:
        """For one whose worker has not joined."""
        if self.process.poll() is None:
            return None
        said = process.Outcome(1, self.log.read_text(errors="replace")).tail(4)
        return self.part.record.get("detail") or f"srun could not start a worker there\n{said}".strip()


def named(name: str) -> RunNode:
    return {"name": name, "host": "", "address": "", "gpus": [], "folder_of": 0}


def place(port: int) -> NodePlace:
    listed = slurm.ask("scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"])
    names = dict.fromkeys([os.environ["SLURMD_NODENAME"], *listed.split()])
    return {"rank": 0, "nodes": list(map(named, names)), "port": port, "token": token_hex(32)}


def settle(own: NodePlace, job: RunJob, reached_at: str) -> None:
    """The head learns its own address from a worker."""
    own["interface"], own["nodes"][0]["address"] = interfaces.choose(reached_at, job.env.get("NCCL_SOCKET_IFNAME"))


def start_workers(folder: RunFolder, job: RunJob, own: NodePlace) -> list[Step]:
    count, steps = len(own["nodes"][0]["gpus"]), []
    if len(own["nodes"]) != job.definition["nodes"]:
        what = f"the Slurm job has {len(own['nodes'])} nodes, and the run is for {job.definition['nodes']}"
        raise GpurigError(what, hint="take `--nodes` out of `options` in `gpurig_slurm`")
    job = dataclasses.replace(job, definition={**job.definition, "gpus": {"least": count, "most": count}})
    # Since Slurm 22.05, a step does not inherit this from its job.
    cpus = [f"--cpus-per-task={given}"] if (given := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    for rank, node in enumerate(own["nodes"][1:], 1):
        part = folder.begin_part(rank)
        part.job.log.parent.mkdir(exist_ok=True)
        srun = ["srun", "--nodes=1", "--ntasks=1", f"--nodelist={node['name']}", "--export=ALL", "--mpi=none", *cpus]
        with part.job.log.open("wb") as log:
            child = subprocess.Popen([*srun, *keeper.program(worker)], stdin=subprocess.PIPE, stdout=log, stderr=log)
        orders = {"path": str(part.path), "job": vars(dataclasses.replace(job, place={**own, "rank": rank}))}
        with contextlib.suppress(BrokenPipeError), certain(child.stdin) as pipe:
            pipe.write(json.dumps(orders).encode())
        steps.append(Step(child, part))
    return steps
