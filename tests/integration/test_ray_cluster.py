"""Two hosts with a network of their own form a real Ray cluster, beside an unrelated Ray of the same user."""

import pytest

from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab, stand_in_gpu
from tests.support.lan import INTERFACE, Lan

ACTIVATE = f". {ROOT}/envs/rays/activate.sh"
PLANTED = "hf_planted0for0the0cluster"
JOB = """
import os, socket, ray
ray.init()
report = ray.remote(num_cpus=0)(lambda: f"{socket.gethostname()}:{len(os.environ.get('HF_TOKEN', ''))}")
tasks = [report.options(resources={f"node:{node['NodeManagerAddress']}": 0.01}).remote() for node in ray.nodes()]
print("ran on", *sorted(ray.get(tasks)))
"""
# The file keeps this Ray's dashboard from looking for a cloud.
OTHER_RAY = f"""{ACTIVATE}; export HOME=/data/lab/other-ray; mkdir -p $HOME; echo {{}} >$HOME/ray_bootstrap_config.yaml
RAY_AUTH_MODE=disabled ray start --head --num-cpus=0 --object-store-memory=90000000 --disable-usage-stats \\
    --include-dashboard=false --no-monitor --node-ip-address=10.77.0.2 </dev/null >$HOME/log 2>&1"""


@pytest.fixture
def pair(server):
    """They share the root, as hosts on NFS do, so that one installation serves both."""
    with Host("node2", data=server.data) as second:
        yield server, second


def node(finished, host):
    return finished.hosts[host]["stacks"]["rays"]


def processes(host):
    return host.as_root("ps -eww -o args").stdout


@pytest.mark.full
def test_a_cluster_forms_runs_a_job_and_stops_alone(tmp_path, pair):
    head, worker = pair
    lab = Lab(tmp_path, *pair)
    lab.stack("rays", packages=["ray==2.55.1"])
    lab.apply("-l", "node1")
    lab.variables["gpurig_nccl"] = {"interface": INTERFACE[:3]}
    lab.env["HF_TOKEN"] = PLANTED
    worker.write("/data/lab/ray-job.py", JOB)
    with Lan(tmp_path, *pair) as lan, stand_in_gpu(worker):
        lan.carry(lab)
        lan.run(worker, OTHER_RAY)
        try:
            started = lab.gpurig("ray", "start", "-vvvv")
            first, second = node(started, "node1"), node(started, "node2")
            assert (first["changed"], second["changed"]) == (True, True)
            assert [each["address"] for each in first["ray"]["members"]] == ["10.77.0.1", "10.77.0.2"]
            assert (second["ray"]["role"], second["ray"]["gpus"]) == ("worker", [0])
            assert worker.run(f"ls {ROOT}/mutex/gpus").stdout.startswith("GPU-")
            statuses = {check["name"]: check["status"] for check in first["checks"]}
            assert statuses == {"ray_job": "passed", "ray_token": "passed", "ray_all_reduce": "not_run"}

            job = lan.run(head, first["ray"]["submit"].replace("train.py", "/data/lab/ray-job.py"))
            assert f"ran on node1:{len(PLANTED)} node2:{len(PLANTED)}" in job.stdout

            token = head.path(first["ray"]["token_file"]).read_text()
            assert len(token) == 64
            assert head.path(first["ray"]["token_file"]).stat().st_mode & 0o077 == 0
            for secret in (token, PLANTED):
                assert secret not in started.output + processes(head) + processes(worker)
                found = head.run(f"grep -rlFf - {ROOT}/ray {ROOT}/logs ~", input=secret, check=False).stdout
                assert {line.rpartition("/")[2] for line in found.splitlines()} <= {"token"}
        finally:
            stopped = lab.gpurig("ray", "stop")
        assert [node(stopped, host)["ray"] for host in stopped.hosts] == [{"state": "stopped"}] * 2
        assert "raylet" not in processes(head)
        assert "gpurig_" not in processes(worker)
        assert worker.run(f"ls {ROOT}/mutex/gpus; find {ROOT}/ray -type f; find /tmp -name 'gpurig-*'").stdout == ""
        other = lan.run(worker, f"{ACTIVATE}; RAY_AUTH_MODE=disabled python /data/lab/ray-job.py")
        assert "ran on node2:0" in other.stdout
