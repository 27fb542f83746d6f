"""Hides this machine's own scheduler from the tests, which may run on a login node or inside a job."""

import ctypes
import os
from pathlib import Path

_VARIABLES = ("SLURM", "SBATCH_", "SRUN_", "SALLOC_", "SQUEUE_", "PBS_", "LSB_")
_CLIENTS = {"sacct", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"}
_CLONE_NEWCGROUP = 0x02000000


def _without_clients(folder, place):
    if not os.path.exists(os.path.join(folder, "sbatch")):
        return folder
    links = place / os.path.realpath(folder).replace("/", "-")
    if not links.exists():
        links.mkdir()
        for name in set(os.listdir(folder)) - _CLIENTS:
            (links / name).symlink_to(Path(folder, name).absolute())
    return str(links)


def hide(place):
    """For this process and all that it starts. `place` is an empty folder."""
    for name in [name for name in os.environ if name.startswith(_VARIABLES)]:
        del os.environ[name]
    os.environ["PATH"] = os.pathsep.join(_without_clients(folder, place) for folder in os.get_exec_path())
    cgroups = Path("/proc/self/cgroup")
    if cgroups.exists() and "slurm" in cgroups.read_text():
        # The job's limits stay. Without root its name does too, and a job without variables withholds no card.
        ctypes.CDLL(None).unshare(_CLONE_NEWCGROUP)
