"""A full disk, no inodes, a read-only root, a noexec /tmp and a full home folder. Each is a real mount."""

import os
import subprocess
import tempfile
from functools import partial

import pytest

from tests.support.strikes import BOOTSTRAP, CONDA, MODELS, WHEELS, Point, chance

pytestmark = pytest.mark.full
CAUSES = {
    "bytes": "not enough space|No space left on device|is full",
    "inodes": r"run out of inodes|more \(inodes\)",
    "read-only": "Read-only file system|mounted read-only",
}


def spoil(host, disk, fault, spare=0):
    """Leave `spare` blocks or inodes. False if the kernel refuses, as it does while files are open for writing."""
    status = os.statvfs(host.path(disk))
    option = {
        "bytes": f"size={(status.f_blocks - status.f_bfree + spare) * status.f_frsize}",
        "inodes": f"nr_inodes={status.f_files - status.f_ffree + spare}",
        "read-only": "ro",
    }[fault]
    return host.as_root(f"mount --options-mode ignore -o remount,{option} {disk}", check=False).returncode == 0


def mend(trial):
    for host in trial.hosts:
        options = "--options-mode ignore -o remount,rw,exec,size=3g,nr_inodes=2m"
        host.as_root(f"for disk in /work /tmp {host.home}; do mount {options} $disk; done")


@pytest.fixture(autouse=True)
def _sound_disks(trial):
    yield
    mend(trial)


@pytest.mark.parametrize("fault", CAUSES)
def test_a_disk_that_is_unfit_from_the_start_or_fails_after_the_preflight(trial, fault):
    draw, hosts = chance(fault), trial.use(4)
    trial.start_upgrade()
    assert spoil(hosts[-1], "/work", fault)
    blows = [
        (Point(step, draw.random() / 2), partial(spoil, disk="/work", fault=fault, spare=draw.randrange(20)))
        for step in (CONDA, MODELS, WHEELS)
    ]
    failed = trial.struck(blows)
    assert [each["status"] for each in failed.hosts.values()].count("failed") >= 3, failed.stdout
    trial.judge(failed, CAUSES[fault], lambda: mend(trial))

    [host] = trial.use(1)
    assert spoil(host, "/work", fault)
    assert not trial.lab.apply().entry["changed"]


@pytest.fixture
def full_folder():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k,nr_inodes=1", "tmpfs", folder], check=True)
        yield folder
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_bare_host_with_a_noexec_tmp_and_full_homes(trial, monkeypatch, full_folder):
    """The controller's home folder is full too."""
    [host] = trial.use(1)
    trial.start_install(BOOTSTRAP)
    host.as_root("mount --options-mode ignore -o remount,noexec /tmp")
    assert "denied" in host.run("cp /bin/true /tmp/true && /tmp/true", check=False).stderr
    for disk, fault in [(host.home, "bytes"), (host.home, "inodes"), ("/tmp", "bytes")]:
        assert spoil(host, disk, fault)
    monkeypatch.setitem(trial.lab.env, "HOME", full_folder)
    trial.judge(trial.lab.apply())
