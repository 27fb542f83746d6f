"""AutoDL's no-GPU mode: half a core, 2 GB, an empty nvidia-smi, and the data disk."""

import contextlib
import os
from pathlib import Path

import pytest

from tests.support.hosts import Host, lacking
from tests.support.lab import RTX_3090, Lab
from tests.support.mirrors import dead_url

pytestmark = pytest.mark.full
CGROUPS = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def no_gpu_mode():
    """A host whose processes lie in cgroups of their own, beneath this test's."""
    own = {line.split(":")[1]: line.split(":")[2][1:] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    if not {"memory", "cpu"} <= set(own):
        lacking("this test needs cgroup v1")
    limits = {"memory": ("memory.limit_in_bytes", 2 << 30), "cpu": ("cpu.cfs_quota_us", 50_000)}
    with contextlib.ExitStack() as cleanup:
        groups = [CGROUPS / kind / own[kind] / f"gpurig-autodl-{os.getpid()}" for kind in limits]
        for group, (file, value) in zip(groups, limits.values(), strict=True):
            group.mkdir()
            cleanup.callback(group.rmdir)
            (group / file).write_text(str(value))
        host = cleanup.enter_context(Host("autodl-container-1"))
        host.as_root(
            "chmod 755 /root; install -d -o lab /data/disk /root/autodl-tmp; mount --bind /data/disk /root/autodl-tmp"
        )
        host.write("/usr/bin/nvidia-smi", "", owner="root")
        for group in groups:
            host.as_root(f"pgrep -x sshd | head -n 1 >{group}/cgroup.procs")
        yield host


def test_it_installs_within_the_limits_and_refuses_a_build_up_front(tmp_path):
    with no_gpu_mode() as host:
        lab = Lab(tmp_path, host)
        facts = lab.gpurig("probe").hosts[host.name]["facts"]
        assert (facts["cpus"], facts["memory_bytes"], facts["gpu_status"]) == (0.5, 2 << 30, "none")

        lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"))
        lab.stack("build", extends="torch-vllm", flash_attn="2.8.3")
        lab.mirrors["github"] = dead_url()
        refused = lab.apply(code=1).stderr
        assert "start the instance with a GPU" in refused and "reaches its prebuilt wheel" in refused
        assert not host.path("/data/disk/gpurig/cache/uv").exists() and host.path("/data/disk/gpurig/tools").exists()

        lab.variables["gpurig_stacks"] = ["torch-vllm"]
        applied = lab.apply()
    assert applied.entry["prefix"].startswith("/root/autodl-tmp/gpurig/")
    assert applied.statuses["vllm_tokenizer"] == "passed"
    assert "saved images leave out /root/autodl-tmp" in applied.stderr
