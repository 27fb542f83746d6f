"""The diagnosis of gpurig's own failures, and fixes for a host of the inventory."""

import json
import re

import pytest

from tests.support.builders import make_sdist
from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab, stand_in_gpu


@pytest.mark.full
def test_a_failed_install_shows_its_cause_a_hint_and_its_log_under_ansible_playbook(lab, server, index, tmp_path):
    build = "import subprocess; subprocess.run([__import__('os').environ.get('CC', 'true'), 'kernel.c'])"
    index.files.append(make_sdist(tmp_path, "stale", "1", build=build))
    lab.stack("diagnosed", packages=["stale"], env={"CC": "/usr/bin/gcc-13"}, **index.keys())

    played = lab.playbook(code=2).output
    last = played.rpartition("Report the stacks that failed")[2]
    assert "[stale-cc]" in last and "hint: Remove CC and CXX" in last and f"log: {ROOT}/" in last
    assert 'File "' not in played and '"gpurig":' not in played

    lab.stack("diagnosed", packages=["stale"], **index.keys())
    lab.playbook()


def test_fixes_are_for_the_hosts_cards_and_disks(tmp_path):
    with Host("node2", disks={"/home/lab/.cache": "size=8m"}) as host:
        lab = Lab(tmp_path, host)
        full = host.run("mkdir ~/.cache/pip && head -c 9M /dev/zero | tee ~/.cache/pip/a >/dev/null", check=False)
        log = lab.write("train.log", full.stderr + "RuntimeError: CUDA error: no kernel image is available\n")
        with stand_in_gpu(host, "NVIDIA GeForce RTX 5090", "12.0", "570.124.06"):
            result = json.loads(lab.gpurig("doctor", "--log", log, "-l", "node2", code=3).stdout)
        assert host.run("ls -A /data/lab").stdout == ""
        disk, kernel = (each["fix"].splitlines()[-1] for each in result["findings"])
        write, largest = "head -c 1M /dev/zero >~/.cache/b", re.search(r"there are (\S+)", disk)[1]
        assert host.run(write, check=False).returncode
        host.run(f"rm -r {largest} && {write}")
    assert disk.startswith("On node2: /home/lab/.cache has 0") and "/home/lab/.cache/pip (8" in disk
    assert kernel.startswith("On node2: torch 2.") and "cu128" in kernel


@pytest.mark.full
def test_a_pair_in_a_stack_gets_the_command_that_mends_it(lab, server, index):
    # The names are PyPI's, whose dates the doctor goes by.
    index.publish("transformers", "4.37.2")
    index.publish("peft", "0.8.2")
    index.publish("peft", "0.14.0", {"peft/__init__.py": "from transformers import EncoderDecoderCache"})
    lab.stack("paired", packages=["transformers==4.37.2", "peft"], **index.keys())
    [host] = lab.apply(code=1).hosts.values()
    assert "[known-bad-pair]" in host["error"] and "`gpurig add 'peft==0.8.2'`" in host["error"]

    traceback = server.run("cat " + re.search(r"log: (\S+)", host["error"])[1]).stdout
    [found] = json.loads(lab.gpurig("doctor", "--log", lab.write("check.log", traceback), code=3).stdout)["findings"]
    assert "`gpurig add 'peft==0.8.2'`" in found["fix"]
    lab.gpurig("add", "peft==0.8.2")
