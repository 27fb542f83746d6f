"""Turns the script's output into facts. A pure function, shared by the controller and the gpu_facts module."""

from __future__ import annotations

import re

from ..base.errors import GpurigError
from . import gpus, limits
from .disks import DiskSurvey
from .facts import Facts, Scheduler
from .output import MARK, Output


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _devices(text: str | None) -> list[str] | None:
    if text is None:
        return None
    return [name for name in map(str.strip, text.split(",")) if name not in ("", "-1", "NoDevFiles")]


def _scheduler(output: Output) -> Scheduler | None:
    env = output.pairs("env", "=")
    visible = env.get("CUDA_VISIBLE_DEVICES")
    if job := env.get("SLURM_JOB_ID"):
        # Slurm's own variables count across the node, while nvidia-smi counts only the cards that the job can see.
        granted = env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS", "")
        return {"name": "slurm", "job": job, "gpus": _devices(granted if visible is None else visible)}
    for name, variable in (("pbs", "PBS_JOBID"), ("lsf", "LSB_JOBID")):
        if job := env.get(variable):
            return {"name": name, "job": job, "gpus": _devices(visible)}
    # An SSH login that pam_slurm_adopt put into a job has the job's cgroup, but not its variables.
    # Since Slurm 26.05 that is named by the job's SLUID, unless cgroup.conf has CgroupJobIdPaths=yes.
    cgroup = r"^/proc/self/cgroup:.*slurm.*/(?:job_)?((?<=job_)\d+|s[0-9A-Z]{13})(?:/|$)"
    if job := _find(cgroup, output.text("file")):
        return {"name": "slurm", "job": job, "gpus": _devices(visible)}
    return {"name": "slurm", "job": None, "gpus": None} if output.lines("slurm") else None


def _require_whole(output: Output, text: str) -> None:
    if output.lines("finished"):
        return
    if output.lines("begin"):
        raise GpurigError("the probe did not finish", "its output stops half way", "check the connection and try again")
    said = [line.strip()[:300] for line in text.splitlines() if line.strip() and not line.startswith(MARK)]
    raise GpurigError(
        "the probe did not start",
        "\n".join(said[-5:]) or "the host printed nothing",
        "check that `ssh HOST sh -c true` works, and that no shell start-up file exits or starts another shell",
    )


def parse(output: str) -> Facts:
    sections = Output(output)
    _require_whole(sections, output)
    hostname, release, arch = [*sections.text("uname").split(" "), "", ""][:3]
    wsl = "microsoft" in release.lower()
    autodl = bool(sections.lines("autodl")) or hostname.startswith("autodl-container-")
    scheduler = _scheduler(sections)
    job_without_gpus = scheduler is not None and scheduler["job"] is not None and not scheduler["gpus"]
    cards = gpus.cards(sections)
    gpu_status, gpu_error = gpus.status(sections, cards, wsl=wsl, withheld=autodl or job_without_gpus)
    memory_bytes, memory_available_bytes = limits.memory(sections)
    compilers = sections.text("compilers")
    survey = DiskSurvey(sections, wsl=wsl)
    return {
        "hostname": hostname,
        "user": sections.text("user"),
        "home": sections.text("home"),
        "system": sections.text("system"),
        "arch": arch,
        "glibc": _find(r"^(?:glibc|ldd \(.*\)) (\d+\.\d+)", compilers),
        "gcc": _find(r"^gcc (\d+(?:\.\d+)*)", compilers),
        "nvcc": _find(r"release (\d+\.\d+)", compilers),
        "wsl": wsl,
        "autodl": autodl,
        "gpu_status": gpu_status,
        "gpu_error": gpu_error,
        "driver": gpus.driver(sections),
        "driver_cuda": gpus.driver_cuda(sections),
        "gpus": cards,
        "visible_devices": sections.pairs("env", "=").get("CUDA_VISIBLE_DEVICES"),
        "scheduler": scheduler,
        "cpus": limits.cpus(sections),
        "load": limits.load(sections),
        "memory_bytes": memory_bytes,
        "memory_available_bytes": memory_available_bytes,
        "shm_bytes": limits.shm_bytes(sections),
        "disks": survey.disks(),
        "hung_paths": survey.hung_paths(),
        "root": survey.root(),
    }
