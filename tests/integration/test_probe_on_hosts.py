"""The probe against real users, mounts and cgroups."""

import os
import subprocess
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import ROOT_MARKER
from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse
from ansible_collections.gpurig.lab.plugins.module_utils.probe.script import script
from tests.support.hosts import Host


@pytest.fixture
def host():
    with Host("probed") as running:
        yield running


def probe(host, root=None):
    return parse(host.run("sh", input=script(root)).stdout)


def after(setup, text, before=()):
    done = subprocess.run(
        [*before, "sh", "-ec", setup], input=text, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    return parse(done.stdout)


def test_the_default_root_follows_what_the_user_can_write(host):
    host.as_root("rmdir /data/lab")
    assert probe(host)["root"]["path"] == "/home/lab/gpurig"
    assert not probe(host, "/data/lab/gpurig")["root"]["writable"]

    host.as_root("chmod 1777 /data")
    root = probe(host)["root"]
    assert (root["path"], root["writable"], root["disk"]["mount"]) == ("/data/lab/gpurig", True, "/data")

    host.as_root("install -d -m 777 -o 4242 /data/lab")
    assert probe(host)["root"]["path"] == "/home/lab/gpurig"

    host.as_root("umount /data; install -d -o lab /data/lab")
    root = probe(host)["root"]
    assert (root["path"], root["disk"]["mount"]) == ("/data/lab/gpurig", "/")


def test_a_marked_root_is_remembered(host):
    host.write("/home/lab/gpurig/tools/uv", "a program")
    host.write("/home/lab/gpurig/tools/emptied", "")
    assert probe(host)["root"]["tools"] == []
    host.write(f"/home/lab/gpurig/{ROOT_MARKER}", "")
    root = probe(host)["root"]
    assert (root["path"], root["tools"], root["disk"]["total_bytes"]) == ("/home/lab/gpurig", ["uv"], 64 << 20)


def test_a_mount_with_a_space_wins_over_a_noexec_one(host):
    host.as_root(
        "mkdir '/mnt/big disk'; mount --bind /data '/mnt/big disk'; mount -o remount,bind,noexec /data;"
        "ln -s /data/lab /home/lab/link"
    )
    facts = probe(host)
    assert facts["root"]["path"] == "/mnt/big disk/lab/gpurig"
    assert probe(host, "~/link/rig")["root"]["disk"]["noexec"]


def test_autodl_without_a_gpu(host):
    host.as_root("mkdir /root/autodl-tmp; touch /usr/bin/nvidia-smi")
    facts = parse(host.as_root("HOME=/root sh", input=script()).stdout)
    assert (facts["autodl"], facts["gpu_status"], facts["root"]["path"]) == (True, "none", "/root/autodl-tmp/gpurig")


def test_wsl_keeps_the_tool_off_the_path(host):
    host.write("/usr/lib/wsl/lib/nvidia-smi", "#!/bin/sh\necho '0, GPU-a, Tesla T4, 560.70, 1, 1'\n", 0o755, "root")
    assert [card["name"] for card in probe(host)["gpus"]] == ["Tesla T4"]


def test_a_dead_mount_is_named_and_hides_nothing_else(tmp_path):
    # A FUSE mount that nobody serves blocks every caller, as a dead NFS server does.
    dead = tmp_path / "dead"
    dead.mkdir()
    setup = f"exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 x {dead}; sh 3>&-"
    facts = after(setup, script(f"{dead}/rig", disk_timeout=3), ["unshare", "--mount"])
    assert facts["hung_paths"] == [str(dead)]
    assert "did not answer" in facts["root"]["error"] and not facts["root"]["writable"]
    assert any(disk["mount"] == "/" and disk["total_bytes"] for disk in facts["disks"])


def test_a_cpu_quota_on_a_parent_cgroup():
    v1 = Path("/sys/fs/cgroup/cpu")
    parent = (v1 if v1.is_dir() else v1.parent) / f"gpurig-test-{os.getpid()}"
    (parent / "child").mkdir(parents=True)
    try:
        (parent / ("cpu.cfs_quota_us" if v1.is_dir() else "cpu.max")).write_text("50000")
        facts = after(f"echo $$ > {parent}/child/cgroup.procs; sh", script(), ["unshare", "--pid", "--fork"])
        assert facts["cpus"] == 0.5
    finally:
        (parent / "child").rmdir()
        parent.rmdir()
