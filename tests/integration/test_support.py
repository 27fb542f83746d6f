"""The test hosts are what they claim to be."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse
from ansible_collections.gpurig.lab.plugins.module_utils.probe.script import script
from tests.support.hosts import Host, ssh_config


@pytest.fixture(scope="module")
def host():
    with Host("node1", disks={"/small": "size=8m"}) as running:
        yield running


def ssh(config, *words, before=(), env=None):
    argv = [*before, "ssh", "-F", config, *words]
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, timeout=60, check=False
    )


def test_the_host_is_a_bare_account(host):
    assert host.run("command -v python python3 gcc conda sudo", check=False).stdout == ""
    assert host.run("test -e /etc/ssl/certs/ca-certificates.crt", check=False).returncode == 1
    assert host.run("touch /usr/x || touch /data/x", check=False).returncode == 1
    assert "BEGIN CERTIFICATE" in host.run(f"zsh -c 'head -c 5000 {host.ca_file}'").stdout
    assert "No space left" in host.run("head -c 9M /dev/zero > /small/x; rm /small/x").stderr


def test_the_probe_reads_it_through_a_talkative_shell(host):
    host.write("/home/lab/.bashrc", "echo Welcome; printf 'no newline'\n")
    facts = parse(host.run("sh", input=script()).stdout)
    host.write("/home/lab/.bashrc", "")
    assert (facts["hostname"], facts["user"], facts["glibc"], facts["gcc"]) == ("node1", "lab", "2.31", None)
    assert facts["shm_bytes"] == 2 << 30
    assert {disk["mount"]: disk["folder"] for disk in facts["disks"]} == {
        "/": None,
        "/data": "/data/lab",
        "/home/lab": "/home/lab",
    }
    assert facts["root"]["path"] == "/data/lab/gpurig"


def test_a_hung_nvidia_smi_does_not_hold_the_ssh_session(host):
    host.write("/home/lab/bin/nvidia-smi", "#!/bin/sh\nsleep 600 &\nwait\n", 0o755)
    done = host.run("PATH=~/bin:$PATH sh", input=script(smi_timeout=1), timeout=60)
    assert parse(done.stdout)["gpu_status"] == "hung"


def test_files_are_seen_from_both_sides(host):
    host.write("/data/lab/real/a", "text")
    host.run("cd /data/lab && ln real/a real/b && ln -s /data/lab/real link && echo home > ~/c")
    assert host.path("/data/lab/link/b").read_text() == "text"
    assert host.path("/data/lab/real/a").stat().st_nlink == 2
    assert host.path("/home/lab/c").read_text() == "home\n"


def test_password_login(host, tmp_path):
    config = ssh_config([host], tmp_path / "config", keys=False)
    assert ssh(config, "-o", "BatchMode=yes", "node1", "true").returncode == 255
    done = ssh(config, "node1", "id -un", before=["sshpass", "-e"], env=os.environ | {"SSHPASS": host.password})
    assert done.stdout == "lab\n"


def test_a_second_host_shares_data_and_is_reached_by_a_jump(host, tmp_path):
    host.write("/data/lab/shared", "both")
    with Host("node2", data=host.data) as inner:
        config = ssh_config([host, inner], tmp_path / "config", jump={"node2": "node1"})
        logins = host.sshd_log().count("Accepted publickey")
        assert ssh(config, "node2", "hostname; cat /data/lab/shared").stdout == "node2\nboth"
        assert host.sshd_log().count("Accepted publickey") == logins + 1
    assert host.run("cat /data/lab/shared").stdout == "both"


def test_a_detached_job_survives_a_dropped_connection_but_not_a_reboot(host):
    with host.popen("setsid sleep 777 </dev/null >/dev/null 2>&1 & echo $!; cat") as session:
        job = int(session.stdout.readline())
        host.drop_connections()
        assert session.wait(60) == 255
    assert host.run(f"ps -o args= -p {job}").stdout == "sleep 777\n"
    boot = host.run("touch ~/kept; cat /proc/sys/kernel/random/boot_id").stdout
    host.reboot()
    assert "sleep" not in host.run("ps -eo comm").stdout
    assert host.run("cat ~/kept /proc/sys/kernel/random/boot_id").stdout != boot


def test_nothing_outlives_a_killed_test_run():
    code = (
        "from tests.support.hosts import Host\n"
        "with Host('doomed') as host: print(host._mounts.pid, host._init.pid, flush=True); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], stdin=pipe, stdout=pipe) as run:
        namespaces = [Path("/proc", pid, "ns/mnt") for pid in run.stdout.readline().decode().split()]
        assert [namespace.exists() for namespace in namespaces] == [True, True]
        run.kill()
    deadline = time.monotonic() + 60
    while any(map(os.path.exists, namespaces)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(os.path.exists, namespaces))
    assert "/hosts/" not in Path("/proc/self/mountinfo").read_text()
