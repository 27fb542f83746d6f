"""A real power cut at 20 seeded points of an install and an upgrade, five hosts at a time.

Each root lies on an ext4 file system on a loop device. The cut shuts it down without a flush, so it loses all that
was only in memory. The host then boots, and mounts what has reached the disk.
"""

import contextlib
import fcntl
import os
import signal
import struct
import subprocess
from collections import Counter

import pytest

from tests.support.faults import Trial
from tests.support.hosts import UID, Host, lacking
from tests.support.strikes import (
    BOOTSTRAP,
    CONDA,
    LIGHT_STEPS,
    MODELS,
    PIP,
    SWITCH,
    WHEELS,
    Apply,
    Point,
    at_work,
    chance,
    send,
)

pytestmark = pytest.mark.full
DISK, HOSTS = "/work", 5
_SHUTDOWN, _WITHOUT_FLUSH = 0x8004587D, 2
# The journal is written each second, long before the files' bytes. The kernel may take a moment to let the old one go.
_MOUNT = f"""until mount -o commit=1 dev/disk .{DISK} && touch .{DISK}; do umount .{DISK}; sleep 0.2; done"""
RENAMED = "just after the rename"


class Disk(contextlib.ExitStack):
    def __init__(self, host, image):
        super().__init__()
        self.host = host
        subprocess.run(["mkfs.ext4", "-q", "-N", "200000", "-E", f"root_owner={UID}:{UID}", image, "3g"], check=True)
        self.callback(image.unlink)
        made = subprocess.run(["losetup", "--find", "--show", image], capture_output=True, text=True, check=False)
        if made.returncode:
            lacking(f"this test needs loop devices: {made.stderr}")
        self.callback(subprocess.run, ["losetup", "--detach", made.stdout.strip()], check=True)
        os.mknod(host.path("/dev/disk"), 0o60600, os.stat(made.stdout.strip()).st_rdev)
        host.path(DISK).mkdir()
        host.reboot(meanwhile=_MOUNT)

    def cut(self, host):
        # No process outlives a power cut to see its disk fail.
        send(signal.SIGSTOP, at_work(host))
        top = os.open(host.path(DISK), os.O_RDONLY)
        fcntl.ioctl(top, _SHUTDOWN, struct.pack("I", _WITHOUT_FLUSH))
        os.close(top)
        host.reboot(meanwhile=f"umount .{DISK}; {_MOUNT}")
        return True

    def empty_files(self):
        found = subprocess.check_output(["find", self.host.path(DISK), "-type", "f", "-size", "0", "-printf", "."])
        return len(found)


@pytest.fixture(scope="module")
def powered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("power")
    with contextlib.ExitStack() as running:
        hosts = [running.enter_context(Host(f"node{number}")) for number in range(1, HOSTS + 1)]
        disks = {host: running.enter_context(Disk(host, folder / f"{host.name}.img")) for host in hosts}
        trial = running.enter_context(Trial(folder, f"{DISK}/gpurig", *hosts))
        trial.use(1)
        for work in ("install", "upgrade"):
            trial.edit_stack()
            trial.ticks[work] = trial.apply_undisturbed()
        for host in hosts[1:]:
            subprocess.run(["cp", "-a", hosts[0].path(trial.root), host.path(DISK)], check=True)
            host.run(f"rm -r {trial.root}/hosts")
        trial.use(HOSTS)
        trial.disks = disks
        yield trial


def points(work):
    """Each step that writes much, the switch, and the moment at which the link has moved."""
    draw = chance("power", work)
    steps = [CONDA, CONDA, WHEELS, WHEELS, MODELS, SWITCH, RENAMED]
    steps += [BOOTSTRAP, BOOTSTRAP, PIP] if work == "install" else [WHEELS, RENAMED, draw.choice(LIGHT_STEPS[1:4])]
    drawn = [Point(step, (part + draw.random()) / n) for step, n in Counter(steps).items() for part in range(n)]
    return draw.sample(drawn, len(drawn))


def blow(trial, host, point):
    link, cut = host.path(trial.env), trial.disks[host].cut
    before = link.is_symlink() and os.readlink(link)

    def has_moved():
        return link.is_symlink() and os.readlink(link) != before

    if point.step == RENAMED:
        return Point(SWITCH, 0), lambda host: has_moved() and cut(host)
    # The switch is shorter than the step whose time stands for it.
    return Point(point.step, point.share / 2) if point.step == SWITCH else point, cut


@pytest.mark.parametrize("batch", range(2))
@pytest.mark.parametrize("work", ["install", "upgrade"])
def test_the_power_is_cut(powered, work, batch):
    trial, chosen = powered, points(work)[batch::2]
    trial.take_stock()
    trial.start_install(*(point.step for point in chosen)) if work == "install" else trial.start_upgrade()
    # What the user had before the apply is not at stake.
    for host in trial.hosts:
        host.run(f"sync -f {DISK}")
    blows = {host: blow(trial, host, point) for host, point in zip(trial.hosts, chosen, strict=True)}
    apply = Apply(trial.lab)
    apply.strike(blows, trial.ticks[work])
    finished = apply.finish()
    for host, point in zip(trial.hosts, chosen, strict=True):
        print(f"{host.name}: cut at {point}, with {trial.disks[host].empty_files()} empty files")
    trial.judge(finished, ".")
