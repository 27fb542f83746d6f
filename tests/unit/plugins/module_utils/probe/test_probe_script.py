"""The real script, in real shells, against a stand-in nvidia-smi."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.probe import collect
from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse
from ansible_collections.gpurig.lab.plugins.module_utils.probe.script import script

# Driver 470, which has no compute_cap, with three cards. The one that LOST names fails every call that includes it.
SMI = r"""
ids='0 1 2'
case $* in *'-i '*) for last; do :; done; ids=$(echo "$last" | tr , ' ') ;; esac
case $* in *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2 ;; esac
for id in $ids; do
    [ $id -gt 2 ] && { echo 'No devices were found'; exit 6; }
    [ $id = "$LOST" ] && { echo "Unable to determine the device handle for GPU0000:0$id:00.0: Unknown Error"; exit 15; }
done
for id in $ids; do
    case $1 in
        *memory.used) echo "$id, GPU-$id, Tesla P40, 470.256.02, 22919, ${id}00" ;;
        *utilization.gpu) echo "GPU-$id, ${id}0" ;;
        *mig.mode.current) echo "GPU-$id, [N/A]" ;;
        --query-compute-apps=*) [ $id = 2 ] && printf 'GPU-2, 41\nGPU-2, 42' ;;
        -L) echo "GPU $id: Tesla P40 (UUID: GPU-$id)" ;;
        *) echo '| NVIDIA-SMI 470.256.02   Driver Version: 470.256.02   CUDA Version: 11.4     |' ;;
    esac
done
exit 0
"""


@pytest.fixture
def env(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "home").mkdir()
    return {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": f"{tmp_path}/home"}


@pytest.fixture
def program(tmp_path, env):
    def write(name, body):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return write


@pytest.fixture(params=["dash", "bash", "busybox sh"])
def probe(request, env):
    def run(*args, **options):
        text = script(*args, **options)
        done = subprocess.run(
            request.param.split(), input=text, env=env, capture_output=True, text=True, timeout=120, check=False
        )
        assert (done.returncode, done.stderr) == (0, "")
        return parse(done.stdout)

    return run


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_cards_on_driver_470(probe, program):
    program("nvidia-smi", SMI)
    facts = probe(gpus_only=True)
    assert [facts[key] for key in ("gpu_status", "driver", "driver_cuda")] == ["ok", "470.256.02", "11.4"]
    assert [card["processes"] for card in facts["gpus"]] == [0, 0, 2]
    assert facts["gpus"][1] == {
        "index": 1,
        "uuid": "GPU-1",
        "name": "Tesla P40",
        "compute_capability": "6.1",
        "memory_total_mib": 22919,
        "memory_used_mib": 100,
        "utilization": 10,
        "processes": 0,
        "mig": False,
        "mig_devices": [],
        "error": None,
    }


def test_one_lost_card_does_not_hide_the_others(probe, program, env):
    program("nvidia-smi", SMI)
    env["LOST"] = "1"
    facts = probe()
    assert (facts["gpu_status"], facts["driver_cuda"]) == ("ok", "11.4")
    assert [(card["index"], card["utilization"]) for card in facts["gpus"]] == [(0, 0), (1, None), (2, 20)]
    assert [bool(card["error"]) for card in facts["gpus"]] == [False, True, False]


@pytest.mark.slow
def test_a_hung_tool_is_called_once_and_killed(probe, program, tmp_path):
    program("nvidia-smi", f"echo $$ >> {tmp_path}/pids; trap '' TERM; printf 'half a line'; exec sleep 600")
    facts = probe(smi_timeout=1)
    assert (facts["gpu_status"], facts["gpu_error"]) == ("hung", "nvidia-smi did not answer within 1 s")
    assert facts["root"]["writable"]
    (pid,) = (tmp_path / "pids").read_text().split()
    deadline = time.monotonic() + 60
    while running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running(pid)


def test_a_tool_that_reads_stdin_and_crashes(probe, program):
    program("nvidia-smi", "cat; kill -SEGV $$")
    assert probe()["gpu_status"] == "broken"


def test_a_given_root_stays_text_and_is_not_created(probe, tmp_path):
    name = "it's a $(touch ~/made) `x` * \\n 数据"
    root = probe(f"~/{name}/rig/")["root"]
    assert (root["path"], root["exists"], root["writable"]) == (f"{tmp_path}/home/{name}/rig", False, True)
    assert root["disk"]["total_bytes"] == os.statvfs(tmp_path).f_blocks * os.statvfs(tmp_path).f_frsize
    assert root["disk"]["used_bytes"] == pytest.approx(shutil.disk_usage(tmp_path).used, abs=4 << 30)
    assert list((tmp_path / "home").iterdir()) == []
    (Path(root["path"]) / "tools/uv 0.1").mkdir(parents=True)
    root = probe(root["path"])["root"]
    assert (root["exists"], root["tools"]) == (True, ["uv 0.1"])


def test_a_root_below_a_file_is_not_writable(env, tmp_path):
    (tmp_path / "file").touch()
    assert not collect(f"{tmp_path}/file/rig", env=env)["root"]["writable"]


@pytest.mark.parametrize("root", ["/a\nb", "~other/rig"])
def test_roots_that_cannot_be_used(root):
    with pytest.raises(InputError):
        script(root)


def test_the_environment(probe, program, env):
    program("gcc", "echo 7.5.0")
    program("nvcc", "echo 'Cuda compilation tools, release 12.1, V12.1.105'")
    env |= {"CUDA_VISIBLE_DEVICES": "", "SLURM_JOB_ID": "12 $x"}
    facts = probe()
    assert (facts["gcc"], facts["nvcc"], facts["visible_devices"]) == ("7.5.0", "12.1", "")
    assert facts["scheduler"] == {"name": "slurm", "job": "12 $x", "gpus": []}
    assert f"glibc {facts['glibc']}" == os.confstr("CS_GNU_LIBC_VERSION")


def test_cpus_follow_affinity_and_not_omp(env):
    assert collect(env=env | {"OMP_NUM_THREADS": "1"})["cpus"] == collect(env=env)["cpus"]
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "sh"]
    assert (
        parse(subprocess.run(pinned, input=script(), capture_output=True, text=True, check=False).stdout)["cpus"] <= 1
    )


def test_the_module_in_check_mode(program, env, tmp_path):
    program("nvidia-smi", SMI)
    env |= {"ANSIBLE_COLLECTIONS_PATH": str(Path(__file__).parents[5] / "collections"), "LC_ALL": "C.UTF-8"}
    env["ANSIBLE_REMOTE_TEMP"] = str(tmp_path / "remote")
    argv = [Path(sys.executable).with_name("ansible"), "localhost", "--check", "-m", "gpurig.lab.gpu_facts"]
    done = subprocess.run(
        [*argv, "-a", "root=~/rig"],
        cwd=tmp_path,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout.partition("=>")[2])
    facts = result["ansible_facts"]["gpurig_facts"]
    assert (result["changed"], len(facts["gpus"]), facts["root"]["path"]) == (False, 3, f"{tmp_path}/home/rig")
