"""Fits a run that was prepared on the login node to the compute node on which Slurm has started it."""

from __future__ import annotations

import contextlib
import os
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

from ..activation import activate, sitehook
from ..base import slurm
from ..base.network import ORIGINS
from . import wandb
from .run_job import RunJob

_REACH_SECONDS = 8
_MOST_THREADS = 8


def _out_of_reach(urls: list[str], env: Mapping[str, str]) -> set[str]:
    """Any answer will do. A firewall may drop packets in silence, and the lookup of a name has no time limit."""
    proxies = {name.lower()[:-6]: value for name, value in env.items() if re.fullmatch("(?i)https?_proxy", name)}
    lost = set(urls)

    def ask(url: str) -> None:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
            opener.open(urllib.request.Request(url, method="HEAD"), timeout=_REACH_SECONDS).close()
        except (OSError, ValueError, HTTPException) as error:
            has_answered = isinstance(error, urllib.error.HTTPError)
            if not has_answered and not isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                return
        lost.discard(url)

    threads, deadline = [threading.Thread(target=ask, args=[url], daemon=True) for url in urls], time.monotonic()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline + _REACH_SECONDS - time.monotonic()))
    return set(lost)


def _offline(env: Mapping[str, str]) -> dict[str, str]:
    """Without these, libraries on a node with no network retry for minutes, or give up."""
    services = {}
    if "HF_HUB_OFFLINE" not in env:
        services["HF_HUB_OFFLINE", "1"] = env.get("HF_ENDPOINT") or ORIGINS["huggingface"]
    if env.get("WANDB_MODE", "online") == "online":
        services["WANDB_MODE", "offline"] = env.get("WANDB_BASE_URL") or wandb.ORIGIN
    lost = _out_of_reach(list(services.values()), env)
    return dict(setting for setting, url in services.items() if url in lost)


def fitted(job: RunJob) -> RunJob:
    """With this node's share of the allocation, and its own folders for compiled kernels."""
    env = slurm.in_allocation(job.env)
    # By this, Lightning takes itself for one of srun's tasks, and starts no process for the other cards.
    env.pop("SLURM_NTASKS", None)
    here = activate.sourced(Path(job.prefix), env)
    env.update({name: here[name] for name in sitehook.JIT_CACHES if name in here})
    cpus, own = int(os.environ.get("SLURM_CPUS_ON_NODE") or job.values["cpus"]), _offline(env)
    # Where Slurm does not bind a job to its CPUs, torch would start a thread for each of the node's.
    if (
        (gpus := job.definition["gpus"]["least"])
        and "OMP_NUM_THREADS" not in env
        and len(os.sched_getaffinity(0)) > cpus
    ):
        own["OMP_NUM_THREADS"] = str(min(max(cpus // gpus, 1), _MOST_THREADS))
    return replace(job, env=env, values={**job.values, "cpus": cpus}, own_env={**own, **job.own_env})


def memory_kills(own: Path = Path("/proc/self/cgroup"), top: Path = Path("/sys/fs/cgroup")) -> int:
    """How many of the job's processes the kernel has killed for its memory. Slurm says so only after the job's end."""
    counts = [0]
    with contextlib.suppress(OSError):
        # The job's cgroup is job_N, or since Slurm 26.05 its SLUID. Those above it hold other jobs too.
        pattern = r"^\d+:((?:\w+,)*memory(?:,\w+)*|):/(.*slurm.*/(?:job_\d+|s[0-9A-Z]{13}))(?:/|$)"
        for controller, job in re.findall(pattern, own.read_text(), re.MULTILINE):
            for path in (top / controller / job).rglob("memory.oom_control" if controller else "memory.events"):
                counts += map(int, re.findall(r"^oom_kill (\d+)", path.read_text(), re.MULTILINE))
    return max(counts)
