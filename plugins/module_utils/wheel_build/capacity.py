"""Whether a host and its toolchain can build an extension, and with how many compilers at once."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping

from ..base import slurm, slurm_errands, slurm_partition
from ..base.errors import GpurigError
from ..base.files import human_size
from ..base.slurm import SlurmSettings
from ..contract.lock import LockedExtension
from ..probe.facts import Facts
from .elf import number
from .recipes import compile_cpu_seconds, recipe_for, settings
from .target import Target, host_glibc

_MIB = 1 << 20
_MOST_IN_JOB, _SPARE_MIB, _JOB_SECONDS = 16, 1024, 1800
_ELSEWHERE = "or apply to this host together with a larger one of the same kind, which then builds for both"


def _refusal(extension: LockedExtension, cause: str, hint: str) -> GpurigError:
    return GpurigError(f"cannot build {extension['name']} here", cause=cause, hint=hint)


def _limit(*values: float | None) -> float:
    """The least of the known values. What the probe could not read limits nothing."""
    return min((value for value in values if value is not None), default=math.inf)


def cannot_build(extension: LockedExtension, facts: Facts) -> GpurigError | None:
    """Why the host lacks the cores, memory or disk for a source build, if it does."""
    recipe = recipe_for(extension)
    cores, memory, available = (_limit(facts[name]) for name in ("cpus", "memory_bytes", "memory_available_bytes"))
    unit = f"one compiler takes a core and up to {human_size(recipe.unit_memory)}"
    if cores < 1 or memory < recipe.unit_memory:
        return _refusal(
            extension,
            f"the host allows {cores:g} cores and {human_size(memory)} of memory, and {unit}",
            f"on AutoDL, start the instance with a GPU for this step; {_ELSEWHERE}",
        )
    if available < recipe.unit_memory:
        return _refusal(
            extension,
            f"{human_size(available)} of memory is free, and {unit}",
            f"run the command again when more is free, {_ELSEWHERE}",
        )
    disk = facts["root"]["disk"] if facts["root"] else None
    free = _limit(disk.get("free_bytes"), disk.get("quota_free_bytes")) if disk else math.inf
    if free < recipe.disk:
        return _refusal(
            extension,
            f"it needs {human_size(recipe.disk)} of temporary space under the root, and {human_size(free)} is free",
            "free some space, or put gpurig_root on a roomier disk",
        )
    return None


def job_count(extension: LockedExtension, facts: Facts, env: Mapping[str, str]) -> int:
    cores, memory, load = facts["cpus"] or 1, _limit(facts["memory_available_bytes"]), facts["load"] or 0
    # The load is the whole machine's, also inside a container that may use only a few of its cores.
    machine = max(os.cpu_count() or 1, cores)
    if load > max(1, machine / 10):
        cores, memory = min(cores, (machine - load) / 2), memory / 2
    return _within(extension, cores, memory, env)


def _within(extension: LockedExtension, cores: float, memory: float, env: Mapping[str, str]) -> int:
    asked = settings(extension).get("MAX_JOBS") or env.get("MAX_JOBS", "")
    limit = _limit(cores, memory / recipe_for(extension).unit_memory, int(asked) if asked.isdecimal() else None)
    return max(1, int(limit))


def slurm_request(extension: LockedExtension, settings: SlurmSettings, env: Mapping[str, str]) -> slurm.Request:
    """At most half of the smallest node, and twice the time that it should take. After a time limit it goes on."""
    nodes, unit = slurm_partition.of(settings).nodes, recipe_for(extension).unit_memory
    cores = _limit(_MOST_IN_JOB, *(node.cpus / 2 for node in nodes)) if nodes else 1
    memory = _limit(*(node.memory_mib * _MIB / 2 for node in nodes if node.memory_mib > 1))
    jobs = _within(extension, cores, memory, env)
    seconds = _JOB_SECONDS + 2 * (compile_cpu_seconds(extension) or _JOB_SECONDS * jobs) / jobs
    name, mib = f"build-{extension['name']}", math.ceil(jobs * unit / _MIB) + _SPARE_MIB
    return slurm_errands.request(settings, name, seconds, gpus=0, cpus=jobs, mib=mib)


def allocated_count(extension: LockedExtension, env: Mapping[str, str]) -> int:
    """For a build in a Slurm job, which the user's `options` may have made larger or smaller."""
    cores = int(env.get("SLURM_CPUS_ON_NODE", 1))
    mib = int(env.get("SLURM_MEM_PER_NODE", 0)) or cores * int(env.get("SLURM_MEM_PER_CPU", 0))
    return _within(extension, cores, mib * _MIB or math.inf, env)


def check_toolchain(extension: LockedExtension, target: Target) -> None:
    """Raise, before anything is compiled, what would otherwise fail the build or spoil its wheel."""
    recipe, survey, tools = recipe_for(extension), target.survey, target.toolchain
    missing = [*survey["missing"], *([] if target.which("ninja") else ["ninja"])]
    if missing:
        names = " ".join(missing)
        raise _refusal(extension, f"{target.python} lacks {names}", f"run `{target.python} -m pip install {names}`")
    if recipe.needs_torch and not target.torch_cuda:
        raise _refusal(extension, f"{target.python} has no CUDA build of torch", "install one there first")
    if not survey["headers"]:
        raise _refusal(extension, f"{target.python} has no Python.h", "use a Python with its headers, such as conda's")
    if not tools["gcc"] or not tools["sysroot"]:
        cause = f"{target.env.get('CXX') or 'g++'} is missing or does not work"
        raise _refusal(extension, cause, "give the stack a `cuda_toolkit`, which brings gcc, or set CC and CXX")
    if number(tools["sysroot"]) > number(host_glibc()):
        cause = f"the compiler's sysroot has glibc {tools['sysroot']}, and the host only {host_glibc()}"
        raise _refusal(extension, cause, f"use a compiler whose sysroot is {host_glibc()} or older")
    if target.torch_cuda:
        _check_nvcc(extension, target, target.torch_cuda)


def _check_nvcc(extension: LockedExtension, target: Target, cuda: str) -> None:
    recipe, nvcc = recipe_for(extension), target.toolchain["nvcc"]
    remedy = f"set `cuda_toolkit: {cuda}`, or point CUDA_HOME at a CUDA {cuda} toolkit"
    if not nvcc:
        raise _refusal(extension, f"there is no nvcc in {target.cuda_home or 'CUDA_HOME or on PATH'}", remedy)
    places = 2 if recipe.same_cuda_minor else 1
    if number(nvcc)[:places] != number(cuda)[:places]:
        raise _refusal(extension, f"nvcc is {nvcc}, and torch was built with CUDA {cuda}", remedy)
    if not extension.get("capabilities") and recipe.archs([]):
        raise _refusal(extension, "no GPU is known to compile for", "declare the GPUs with --hardware FILE")
    if recipe.min_nvcc_by_major is None:
        return
    for capability in extension["capabilities"]:
        oldest = recipe.min_nvcc_by_major.get(number(capability)[0])
        if oldest is None:
            cause = f"it has no kernels for compute capability {capability}"
            raise _refusal(extension, cause, "mark it `optional: true`, or remove it from the stack")
        if number(nvcc) < number(oldest):
            cause = f"compute capability {capability} needs nvcc {oldest} or newer, and this is {nvcc}"
            raise _refusal(extension, cause, f"use a torch build and a toolkit of CUDA {oldest} or newer")
