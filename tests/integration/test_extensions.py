"""Real torch extensions on glibc 2.31: one is adapted, and one goes through an interrupted build to a second host."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import tarfile

import pytest

from tests.support.damage import NOISE, start_up_file
from tests.support.extensions import twin_of, until
from tests.support.lab import BIN, CHECKOUT, ROOT, RTX_3090, Lab, in_stack
from tests.support.mirrors import Static, make_git_repo, make_sdist, make_wheel

PROJECT = CHECKOUT / "tests/data/extension"
PLAY = """
- hosts: all
  gather_facts: false
  roles:
    - role: gpurig.lab.cuda_extension
      cuda_extension_python: /data/lab/cloud/bin/python
      cuda_extension_list: "{{ wanted }}"
"""


@pytest.fixture(scope="module")
def prebuilt(cluster, tmp_path_factory):
    """Makes wheels of a torch extension that is compiled on this machine, whose glibc is newer than the host's."""
    folder = tmp_path_factory.mktemp("prebuilt")
    prefix = cluster.host.path(f"{ROOT}/envs/torch-vllm")
    torch = prefix / "lib/python3.10/site-packages/torch"
    includes = [f"-I{prefix}/include/python3.10", f"-I{torch}/include"]
    source = CHECKOUT / "tests/data/extension_cpu/ops.cpp"
    subprocess.run(["g++", "-std=c++17", "-fPIC", "-c", *includes, source], cwd=folder, check=True)

    def make(site, name, more=""):
        link = ["g++", "-shared", "-fPIC", "ops.o", "-xc", "-", f"-L{torch}/lib", "-lc10", "-ltorch_cpu", "-oops.so"]
        subprocess.run(link, input=more, text=True, cwd=folder, check=True)
        files = {"tiny_cpu.so": (folder / "ops.so").read_bytes()}
        wheel = make_wheel(site, name, "1.0", files, ["torch"], tag="cp310-cp310-linux_x86_64")
        return wheel, hashlib.sha256(wheel.read_bytes()).hexdigest()

    return make


def test_a_wheel_for_a_newer_glibc_is_adapted_and_computes(cluster, prebuilt, index, tmp_path):
    host = cluster.host
    index.files.append(make_sdist(tmp_path, "tiny-cpu", "1.0", requires=["torch"], build="raise SystemExit('built')"))
    wheel, sha256 = prebuilt(tmp_path / "site", "tiny-cpu")
    with Static(tmp_path / "site") as site:
        # The host is turned away, with HEAD and with GET, and the controller's connection breaks.
        site.fault("*.whl", 403, times=2)
        site.fault("*.whl", "truncate", times=1)
        lab = Lab(tmp_path, host)
        lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"))
        extension = {"version": "1.0", "wheels": [{"url": f"{site.url}/{wheel.name}", "sha256": sha256}]}
        lab.stack("adapted", torch="2.8.0", extensions={"tiny-cpu": extension}, **index.keys())
        applied = lab.apply()
    assert "to come from the controller" in applied.output
    assert "adapted the wheel of tiny-cpu to glibc 2.31" in applied.output
    assert not list(host.path(f"{ROOT}/logs").glob("builds/tiny-cpu-*"))
    code = "import torch, tiny_cpu; print(torch.ops.tiny_cpu.cube_root(torch.tensor([8.0, -64.0])).tolist())"
    assert in_stack(host, "adapted", f"python -c '{code}'").stdout == "[2.0, -4.0]\n"
    [record] = (json.loads(path.read_text()) for path in (tmp_path / "store").glob("tiny-cpu-*/record.json"))
    assert record["adapted"]["original_sha256"] == sha256 != record["sha256"]
    changed = {change["symbol"] for change in record["adapted"]["changes"]}
    assert {"__libc_single_threaded@GLIBC_2.32", "pthread_create@GLIBC_2.34", "dlopen@GLIBC_2.34"} <= changed


def sdist(folder):
    project = shutil.copytree(PROJECT, folder / "tiny_cuda-1.0")
    (project / "PKG-INFO").write_text("Metadata-Version: 2.1\nName: tiny-cuda\nVersion: 1.0\nRequires-Dist: torch\n")
    with tarfile.open(path := folder / "tiny_cuda-1.0.tar.gz", "w:gz") as archive:
        archive.add(project, project.name)
    return path


def finished_units(host):
    return [json.loads(path.read_text()) for path in host.path(f"{ROOT}/cache/builds").glob("*/objects/*.json")]


def signal_compilers(host, name):
    """True if there was one to signal. A stopped compiler holds the build still while the test acts."""

    def compilers():
        # The build's own run at nice 19. gpurig also runs one, to ask for its version.
        rows = map(str.split, host.as_root("ps -eo pid=,ni=,state=,comm=").stdout.splitlines())
        return {row[0]: row[2] for row in rows if row[1] == "19" and row[3] in ("cicc", "cc1plus", "ptxas")}

    if not (found := compilers()):
        return False
    host.as_root(f"kill -s {name} {' '.join(found)}", check=False)
    return name != "STOP" or "T" in compilers().values()


def start(command, lab, cwd, log):
    with log.open("w") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "start_new_session": True}
        return subprocess.Popen(command, cwd=cwd, env=lab.env, **options)


def wait_for(text, log, process):
    until(lambda: text in log.read_text() or process.poll() is not None)
    assert text in log.read_text(), log.read_text()[-4000:]


@pytest.mark.full
def test_one_host_builds_through_every_interruption_and_the_other_receives(cluster, prebuilt, index, tmp_path):
    host, log = cluster.host, tmp_path / "output"
    index.files.append(sdist(tmp_path))
    unknown = "int pthread_kill(long, int); int lives(long thread) { return !pthread_kill(thread, 0); }"
    wheel, sha256 = prebuilt(tmp_path / "site", "tiny-cuda", unknown)
    with Static(tmp_path / "site") as site, twin_of(host, "node2") as second:
        lab = Lab(tmp_path, host, second)
        lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"))
        wheels = [{"url": f"{site.url}/{wheel.name}", "sha256": sha256}]
        extension = {"version": "1.0", "imports": ["tiny_cuda"], "env": {"MAX_JOBS": "1"}, "wheels": wheels}
        lab.stack("tiny", torch="2.8.0", extensions={"tiny-cuda": extension}, **index.keys())

        playbook = start(lab.playbook_command("-l", "node1"), lab, CHECKOUT, log)
        until(lambda: finished_units(host) or playbook.poll() is not None)
        until(lambda: signal_compilers(host, "STOP") or playbook.poll() is not None)
        wait_for(" of 4 units", log, playbook)
        assert "no safe equivalent is known for pthread_kill@GLIBC_2.34" in log.read_text()
        os.killpg(playbook.pid, signal.SIGKILL)
        playbook.wait()

        command = start([BIN / "gpurig", "apply", *lab.save(), "-l", "node1"], lab, tmp_path, log)
        wait_for("node1: building tiny-cuda: 1 of 4 units", log, command)
        until(lambda: host.drop_connections() or command.poll() is not None)
        assert "cannot reach node1" in log.read_text()
        [job] = lab.gpurig("builds", "-l", "node1").hosts["node1"]["builds"]
        assert (job["state"], job["units_done"]) == ("building", 1)

        assert signal_compilers(host, "KILL")
        until(lambda: len(finished_units(host)) == 2)
        until(lambda: signal_compilers(host, "STOP"))
        before = finished_units(host)
        host.reboot()

        with start_up_file(host, NOISE), start_up_file(second, NOISE):
            both = lab.apply()
    assert "needs GLIBC_2.34, and this host has glibc 2.31" in both.stderr
    [record] = (json.loads(path.read_text()) for path in host.path(f"{ROOT}/wheels").glob("tiny-cuda-*/record.json"))
    assert len(record["build"]["units"]) == 4
    assert all(unit in record["build"]["units"] for unit in before)
    assert not second.path(f"{ROOT}/logs/builds").exists()
    assert "node2: receiving the wheel" in both.stderr
    for each in both.hosts.values():
        assert {"name": "imports", "status": "passed"}.items() <= each["stacks"]["tiny"]["checks"][-1].items()
    cubins = in_stack(
        host, "tiny", 'cuobjdump -lelf "$GPURIG_PREFIX"/lib/python3.10/site-packages/tiny_cuda/*.so'
    ).stdout
    assert {line.split(".")[-2] for line in cubins.splitlines()} == {"sm_86"}


@pytest.mark.full
def test_the_role_builds_for_an_existing_interpreter(cluster, tmp_path):
    host, env = cluster.host, f"{ROOT}/envs/torch-vllm"
    host.run(f"{env}/bin/python -m venv --without-pip /data/lab/cloud")
    host.write("/data/lab/cloud/lib/python3.10/site-packages/image.pth", f"{env}/lib/python3.10/site-packages\n")
    files = {str(path.relative_to(PROJECT)): path.read_text() for path in PROJECT.rglob("*.*") if path.suffix != ".pyc"}
    commit = make_git_repo(host.path("/data/lab/tiny.git"), files)
    host.as_root("chown -R lab /data/lab/tiny.git")
    lab = Lab(tmp_path, host)
    wanted = {
        "tiny-cuda": {"git": "/data/lab/tiny.git", "ref": commit, "imports": ["tiny_cuda"], "env": {"MAX_JOBS": "1"}}
    }
    lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"), wanted=wanted)
    play = lab.write("play.yml", PLAY)
    playbook = start(lab.playbook_command(playbook=play), lab, CHECKOUT, log := tmp_path / "output")
    until(lambda: finished_units(host) or playbook.poll() is not None)
    until(lambda: signal_compilers(host, "STOP") or playbook.poll() is not None)
    wait_for("building tiny-cuda", log, playbook)
    assert [job["state"] for job in lab.gpurig("builds", "--cancel").hosts["node1"]["builds"]] == ["cancelled"]
    assert playbook.wait() != 0 and "the build of tiny-cuda was cancelled" in log.read_text()

    assert lab.playbook(playbook=play).recap("node1")["changed"] == 1
    host.run("/data/lab/cloud/bin/python -B -c 'import tiny_cuda'")
    added = {path.name for path in host.path("/data/lab/cloud/lib/python3.10/site-packages").iterdir()}
    assert added == {"image.pth", "tiny_cuda", "tiny_cuda-1.0.dist-info"}
    assert lab.playbook(playbook=play).recap("node1")["changed"] == 0
