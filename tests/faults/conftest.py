import contextlib
import subprocess

import pytest

from tests.support.faults import Trial
from tests.support.hosts import Host


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    """Five hosts, each with its root on a disk of its own. The first has timed an install and an upgrade."""
    with contextlib.ExitStack() as running:
        disks = {"/work": "size=3g,nr_inodes=2m", "/tmp": "size=64m"}
        hosts = [running.enter_context(Host(f"node{number}", disks=disks)) for number in range(1, 6)]
        trial = running.enter_context(Trial(tmp_path_factory.mktemp("faults"), "/work/gpurig", *hosts))
        trial.use(1)
        for work in ("install", "upgrade"):
            trial.edit_stack()
            trial.ticks[work] = trial.apply_undisturbed()
        for host in hosts[1:]:
            subprocess.run(["cp", "-a", hosts[0].path(trial.root), host.path("/work")], check=True)
            host.run(f"rm -r {trial.root}/hosts")
        trial.use(5)
        trial.apply_undisturbed()
        yield trial


@pytest.fixture
def trial(measured):
    measured.use(5)
    measured.take_stock()
    return measured
