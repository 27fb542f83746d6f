"""With 5 forks, six hosts that wait for a job do not stall a seventh. Each job is held until the seventh is done.

The hosts are seven roots on this machine, so that the build can use its gcc.
"""

import hashlib
import json
import platform
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.c_project import UNITS, BuildHost
from tests.support.extensions import until
from tests.support.hub import Hub
from tests.support.lab import Lab
from tests.support.runs import TRAINER, Rig

pytestmark = pytest.mark.full
WAITING = [f"node{number}" for number in range(1, 7)]
PYTHON = ".".join(platform.python_version_tuple()[:2])
# The seventh has more tasks than it takes the others to reach their wait.
PLAY = """
- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - include_role: {name: "gpurig.lab.{{ role }}"}
      when: inventory_hostname != "seventh"
    - when: inventory_hostname == "seventh"
      block:
        - raw: until [ -e {{ held }} ]; do sleep 0.1; done
        - raw: "true"
        - raw: "true"
        - raw: "true"
        - raw: touch {{ done }}
"""
SMOKE_RUNS = """
- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - include_role: {name: gpurig.lab.stack, tasks_from: steps.yml}
"""
BOOTSTRAP = "[{hosts: all, gather_facts: false, tasks: [gpurig.lab.datasets: {lock: '{{ lock }}'}]}]"


class HeldHub(Hub):
    def __init__(self, held):
        super().__init__({"config.json": "{}"})
        self.held, self.released = held, threading.Event()

    def answer(self, request):
        if "/resolve/" in request.path:
            self.held.touch()
            self.released.wait()
        return super().answer(request)


@pytest.fixture(scope="module")
def tools(tmp_path_factory, needs_network):
    """gpurig's tools in a root, and the lock of a bare stack."""
    lab = Lab(tmp_path_factory.mktemp("tools"))
    lab.host_variables["node1"] = {"ansible_connection": "local", "gpurig_root": str(lab.folder / "root")}
    lab.stack("rl", python=PYTHON)
    lab.variables["lock"] = lab.gpurig("lock").entry["lock"]
    lab.playbook(playbook=lab.write("play.yml", BOOTSTRAP))
    return lab.folder / "root", Path(lab.variables["lock"])


@pytest.fixture
def lab(tmp_path, tools):
    lab = Lab(tmp_path)
    for name in (*WAITING, "seventh"):
        root = tmp_path / "roots" / name
        Rig(root)
        subprocess.run(["cp", "-al", tools[0] / "tools", tools[0] / ".gpurig-root", root], check=True)
        lab.host_variables[name] = {"ansible_connection": "local", "gpurig_root": str(root)}
    lab.variables.update(gpurig_wheel_store=str(tmp_path / "store"), done=str(tmp_path / "done"))
    return lab


def play_until_the_seventh_is_done(lab, release, playbook=None):
    with ThreadPoolExecutor() as pool:
        work = pool.submit(lab.playbook, "--forks=5", playbook=playbook or lab.write("play.yml", PLAY))
        try:
            until(lambda: (lab.folder / "done").exists() or work.done(), 300)
            assert not work.done(), work.result().output
        finally:
            release()
    return work.result()


def test_six_hosts_wait_for_one_build(lab, tools, index, tmp_path):
    install = ["install", "-q", "--target", tmp_path / "python", "setuptools", "wheel", "packaging", "ninja"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    hosts = {name: BuildHost(tmp_path / name, tmp_path / "python") for name in WAITING}
    compiler = hosts["node1"]
    for name, host in hosts.items():
        (host.prefix / ".gpurig").mkdir()
        (host.prefix / "activate.sh").write_text(f"export PATH={host.env['PATH']} CC={compiler.env['CC']} MAX_JOBS=1")
        lab.host_variables[name]["cuda_extension_prefix"] = str(host.prefix)
    (source := tmp_path / "demo-1.0").mkdir()
    compiler.unpack(source)
    with tarfile.open(sdist := tmp_path / "demo-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    index.files.append(sdist)
    lab.mirrors["indexes"] = {"lab": index.url}
    # No stack has an extension without torch, so the entry is put into the lock here.
    entry = {"name": "demo", "version": "1.0", "subdirectory": ".", "install": "auto", "kernels": None, "env": {}}
    entry |= {"imports": ["demo"], "requires": [], "capabilities": [], "candidates": []}
    entry["sdist"] = {"index": "index/lab", "sha256": hashlib.sha256(sdist.read_bytes()).hexdigest(), "requires": []}
    lock = lab.write("lock.json", json.dumps(json.loads(tools[1].read_text()) | {"extensions": [entry]}))
    lab.variables.update(role="cuda_extension", cuda_extension_lock=str(lock), held=str(compiler.folder / "held"))
    (compiler.folder / "hold").touch()

    finished = play_until_the_seventh_is_done(lab, compiler.release)
    assert compiler.compiled == UNITS
    assert finished.stdout.count("receiving the wheel of demo") == 5
    assert all(list(host.site.glob("demo.*.so")) for host in hosts.values())


def test_six_hosts_wait_for_their_downloads(lab, tmp_path):
    with HeldHub(tmp_path / "held") as hub:
        lab.mirrors["huggingface"] = hub.url
        lab.stack("rl", python=PYTHON, models=["Lab/Held"])
        hub.released.set()
        lock = lab.gpurig("lock", "-l", "node1").entry["lock"]
        hub.released.clear()
        hub.held.unlink(missing_ok=True)
        hub.requests.clear()
        lab.variables.update(role="model", model_lock=lock, held=str(hub.held))
        finished = play_until_the_seventh_is_done(lab, hub.released.set)
    assert len(list(tmp_path.glob("roots/*/models/Lab/Held/config.json"))) == 6
    assert [finished.recap(name)["changed"] for name in WAITING] == [1] * 6


@pytest.mark.parametrize("through", ["playbook", "role"])
def test_six_hosts_follow_their_runs(lab, tmp_path, through):
    for root in (tmp_path / "roots").iterdir():
        (root / "envs").mkdir()
        (root / "envs/rl").symlink_to(root / "generations/rl/0001-00000000")
    then = f"while 'seventh' not in os.getcwd() and not os.path.exists('{tmp_path}/go'): time.sleep(0.1)"
    params = {"out": "{run}/checkpoints", "then": f"{then}\nopen('{tmp_path}/done', 'w')"}
    smoke = {"framework": "trl", "command": ["python", "-c", TRAINER], "params": params, "gpus": 0, "steps": 10}
    lab.stack("rl", python=PYTHON, runs={"smoke": smoke})
    lab.variables["gpurig_run_wait"] = True
    playbook = "gpurig.lab.run" if through == "playbook" else lab.write("play.yml", SMOKE_RUNS)

    finished = play_until_the_seventh_is_done(lab, (tmp_path / "go").touch, playbook)
    assert [json.loads(path.read_text())["state"] for path in tmp_path.glob("roots/*/runs/*/run.json")] == [
        "passed"
    ] * 7
    assert [finished.stdout.count(f"{name} | step 10 of 10") for name in WAITING] == [1] * 6
