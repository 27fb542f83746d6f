"""The diagnosis of gpurig's own failures, and fixes for a host of the inventory."""

import json

import pytest

from tests.support.builders import make_sdist
from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab, stand_in_gpu


@pytest.mark.full
def test_a_failed_install_shows_its_cause_a_hint_and_its_log_under_ansible_playbook(lab, server, index, tmp_path):
    build = "import subprocess; subprocess.run(['/usr/bin/gcc-13', 'kernel.c'])"
    index.files.append(make_sdist(tmp_path, "stale", "1", build=build))
    lab.stack("diagnosed", packages=["stale"], **index.keys())

    played = lab.playbook(code=2).output
    last = played.rpartition("Report the stacks that failed")[2]
    assert "[stale-cc]" in last and "hint: Remove CC and CXX" in last and f"log: {ROOT}/" in last
    assert 'File "' not in played and '"gpurig":' not in played


def test_fixes_are_for_the_hosts_cards_and_disks(tmp_path):
    with Host("node2", disks={"/home/lab/.cache": "size=8m"}) as host:
        lab = Lab(tmp_path, host)
        full = host.run("mkdir ~/.cache/pip && head -c 9M /dev/zero | tee ~/.cache/pip/a >/dev/null", check=False)
        log = lab.write("train.log", full.stderr + "RuntimeError: CUDA error: no kernel image is available\n")
        with stand_in_gpu(host, "NVIDIA GeForce RTX 5090", "12.0", "570.124.06"):
            result = json.loads(lab.gpurig("doctor", "--log", log, "-l", "node2", code=3).stdout)
        assert host.run("ls -A /data/lab").stdout == ""
    disk, kernel = (each["fix"].splitlines()[-1] for each in result["findings"])
    assert disk.startswith("On node2: /home/lab/.cache has 0") and "/home/lab/.cache/pip (8" in disk
    assert kernel.startswith("On node2: torch 2.") and "cu128" in kernel
