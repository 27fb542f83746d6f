"""Every kind of drift, planted on real hosts, found with exit code 3, and repaired where it can be."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.support.hosts import Host, free_port
from tests.support.hub import Hub
from tests.support.lab import BIN, CHECKOUT, ROOT, Lab, call, in_stack, snapshot, stand_in_gpu
from tests.support.mirrors import dead_url, make_git_repo, project_files

pytestmark = pytest.mark.full
SITE = "lib/python3.10/site-packages"
OUTER_DISKS = [
    {"kind": "disk", "subject": mount, "until": "2999-01-01", "reason": "outside"} for mount in ("/", "/data")
]


def standing(place):
    return {(each["kind"], each["subject"]): each for each in place["drift"] if not each["acknowledged"]}


def drift(lab, *arguments, code=3):
    lab.variables.setdefault("gpurig_acknowledged", list(OUTER_DISKS))
    return lab.gpurig("drift", *arguments, code=code)


def append(host, path, line):
    host.run(f"chmod u+w {path} && echo '{line}' >>{path}")


def flip_unseen(path):
    before = path.stat()
    with path.open("r+b") as stream:
        first = stream.read(1)
        stream.seek(0)
        stream.write(bytes([first[0] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_edits_through_an_upgrade_in_two_stacks(lab, server, index):
    for version in "12":
        index.publish(
            "roam", version, {"roam/__init__.py": f"V = {version}\n", "roam/a.py": f"\n\n\n\nA = {version}\n"}
        )
    other = lab.stack("roam-b", packages=["roam==1"], **index.keys())
    lab.stack("roam-a", packages=["roam==1", "six==1.17.0"], **index.keys())
    lab.variables["gpurig_stacks"].append(str(other))
    old = {name: entry["prefix"] for name, entry in lab.apply().hosts["node1"]["stacks"].items()}
    mine = old["roam-a"]

    # The package is edited, and the stack moves to another version: no generation has the good bytes.
    append(server, f"{mine}/{SITE}/roam/a.py", "MINE = 1")
    append(server, f"{mine}/lib/python3.10/this.py", "# mine")
    append(server, f"{mine}/bin/pip", "# mine")
    in_stack(server, "roam-a", f"SSL_CERT_FILE={server.ca_file} pip install --quiet six==1.16.0 idna==3.10")
    flip_unseen(server.path(f"{mine}/lib/python3.10/wave.py"))
    lab.stack("roam-a", packages=["roam==2", "six==1.17.0"], **index.keys())
    lab.variables["gpurig_stacks"].append(str(other))
    lab.gpurig("lock")
    asked = len(index.paths())
    found = drift(lab, "--deep").hosts["node1"]["stacks"]
    shared = {
        ("file_edited", path) for path in (f"{SITE}/roam/a.py", "lib/python3.10/this.py", "lib/python3.10/wave.py")
    }
    own = {
        ("file_edited", "bin/pip"),
        ("package_changed", "six"),
        ("package_added", "idna"),
        ("stack_changed", "roam-a"),
    }
    assert (set(standing(found["roam-a"])), set(standing(found["roam-b"]))) == (shared | own, shared)
    assert "python roam 2" in standing(found["roam-a"])["stack_changed", "roam-a"]["expected"]
    assert len(index.paths()) == asked

    repaired = lab.gpurig("apply", "roam-a.yml", "--repair")
    assert "no good copy" not in repaired.stderr and "gpurig add 'idna==3.10'" in repaired.stderr
    assert drift(lab, "--deep", code=0).hosts["node1"]["stacks"]["roam-b"]["prefix"] == old["roam-b"]
    assert (
        server.run(
            f"grep -rls -e '^MINE = 1$' -e '^# mine$' {ROOT}/generations/roam-* {ROOT}/cache/uv {ROOT}/cache/conda",
            check=False,
        ).stdout
        == ""
    )

    [saved] = server.path(f"{ROOT}/edits/roam-a").iterdir()
    patch = {"package": "roam", "diff": shutil.copy(saved / "package-roam.diff", lab.folder)}
    lab.stack("roam-b", packages=["roam==1"], patches=[patch], **index.keys())
    lab.apply()
    assert in_stack(server, "roam-b", "python -c 'import roam.a; print(roam.a.MINE)'").stdout == "1\n"
    drift(lab, code=0)

    lab.gpurig("rollback")
    assert set(standing(drift(lab).entry)) == {("stack_held", "roam-b")}


def test_checkouts_models_and_datasets(lab, server):
    mirror = server.path("/data/lab/github-drift")
    server.write(f"{server.home}/.gitconfig", "[safe]\n\tdirectory = *\n")
    make_git_repo(mirror / "lab/trainer.git", project_files("trainer", "1", {"trainer/__init__.py": "STEP = 1\n"}))
    rows = "".join(json.dumps({"n": n}) + "\n" for n in range(9))
    with Hub(datasets={"lab/rows": {"train.jsonl": rows, "test.jsonl": rows}}) as hub:
        lab.mirrors.update(github=["file:///data/lab/github-drift"], huggingface=[hub.url])
        lab.variables["gpurig_controller_mirrors"] = {"github": mirror.as_uri(), "huggingface": hub.url}
        lab.stack(
            "strayed",
            sources={"trainer": {"git": "lab/trainer", "ref": "main"}},
            models=["lab/strayed"],
            datasets=["lab/rows"],
        )
        lab.apply()
        work = f"cd {ROOT}/src/strayed/*/ && "
        in_stack(
            server,
            "strayed",
            work + "echo 'LR = 2' >>trainer/__init__.py && echo x >out.pt && python -c 'import trainer'",
        )
        drift(lab, "--deep", code=0)

        in_stack(server, "strayed", work + "git -c user.name=a -c user.email=a@example.invalid commit -qam Mine")
        server.run(f"cd {ROOT} && : >models/lab/strayed/model.safetensors && rm datasets/lab/rows/train.jsonl")
        server.run(f"echo >>{ROOT}/models/lab/strayed/config.json")
        flip_unseen(server.path(f"{ROOT}/datasets/lab/rows/test.jsonl"))

        def kinds(*arguments):
            return sorted(
                (kind, subject.rpartition("/")[2]) for kind, subject in standing(drift(lab, *arguments).entry)
            )

        theirs = [("model_edited", "config.json"), ("source_commit", "trainer")]
        asked = len(hub.paths())
        assert kinds() == [("dataset_damaged", "train.jsonl"), ("model_damaged", "model.safetensors"), *theirs]
        assert len(hub.paths()) == asked
        lab.apply()
        assert kinds("--deep") == [("dataset_damaged", "test.jsonl"), *theirs]
        assert 'source: "trainer"' in lab.apply("--repair").stderr
        drift(lab, "--deep", code=0)

        server.run(work + "test -f out.pt && rm -rf $PWD")
        lab.variables["gpurig_env"] = {**lab.variables["gpurig_env"], "NEW": "1"}
        assert {kind for kind, __ in kinds()} == {"source_missing", "settings"}
        lab.apply()
        drift(lab, code=0)


@contextlib.contextmanager
def older_glibc(host):
    host.write("/usr/local/bin/getconf", '#!/bin/sh\n[ "$1" = GNU_LIBC_VERSION ] && echo glibc 2.28\n', 0o755, "root")
    try:
        yield
    finally:
        host.path("/usr/local/bin/getconf").unlink()


def test_machines_groups_and_hosts_that_do_not_answer(tmp_path, server):
    with Host("node2") as second:
        lab = Lab(tmp_path, server, second)
        lab.stack("fleet")
        assert set(standing(drift(lab, "-l", "node2").entry)) == {("stack_missing", "fleet")}
        assert second.run("ls -A /data/lab").stdout == ""
        with stand_in_gpu(server):
            with stand_in_gpu(second):
                lab.apply()
                # As on a host whose generations are older than baselines.
                shutil.rmtree(second.path(f"{ROOT}/hosts/baseline"))
                assert "node2: its driver, glibc and GPUs were not compared" in drift(lab, code=0).stderr
                assert not lab.gpurig("apply", "-l", "node2").entry["changed"]
            with stand_in_gpu(second, driver="560.35.03"):
                assert "group gpu3090: driver" in lab.playbook(playbook="playbooks/drift.yml", code=2).stdout
                assert set(standing(drift(lab).hosts["node2"])) == {("driver", "driver"), ("group", "gpu3090: driver")}
                lab.gpurig("apply", "-l", "node2")
                found = drift(lab).hosts
                assert [set(standing(host)) for host in found.values()] == [{("group", "gpu3090: driver")}] * 2
                lab.variables["gpurig_acknowledged"].append({"kind": "group", "until": "2999-01-01", "reason": "known"})
                assert "acknowledged until 2999-01-01" in lab.playbook(playbook="playbooks/drift.yml").stdout

        with stand_in_gpu(second, fails_with="Failed to initialize NVML: Driver/library version mismatch"):
            found = standing(drift(lab, "-l", "node2").entry)
            assert (
                set(found) == {("driver_down", "nvidia-smi")}
                and "mismatch" in found["driver_down", "nvidia-smi"]["actual"]
            )
        second.run("head -c 60M /dev/zero >~/filler")
        with older_glibc(second):
            found = standing(drift(lab, "-l", "node2").entry)
        unfit = ("stack_unfit", "fleet")
        assert set(found) == {("gpus", "gpus"), ("glibc", "glibc"), ("disk", second.home), unfit}
        assert found["glibc", "glibc"]["breaks"] and found["gpus", "gpus"]["actual"] == "no GPU"
        second.run("rm ~/filler")

        lab.gpurig("apply", "-l", "node2")
        lab.mirrors.update(pypi=[dead_url()], conda=[dead_url()])
        lab.variables["gpurig_acknowledged"].append({"kind": "settings", "until": "2999-01-01", "reason": "mirrors"})
        lab.variables["gpurig_root"] = ROOT
        before = snapshot(second.path(ROOT))
        second.as_root("mount -o remount,bind,ro /data && chmod 755 /tmp")
        shown = call([BIN / "gpurig", "drift", *lab.save(), "-l", "node2", "-vvv"], lab.folder, lab.env)
        assert shown.output.count("SSH: EXEC") == 2 and snapshot(second.path(ROOT)) == before

        lab.host_variables["rented"] = {"ansible_host": "127.0.0.1", "ansible_port": free_port()}
        assert "drift" not in drift(lab, "-l", "node2,rented", code=1).hosts["rented"]
        lab.host_variables["rented"]["gpurig_ephemeral"] = True
        assert drift(lab, "-l", "node2,rented", code=0).hosts["rented"]["status"] == "unreachable"
        drift(lab, "-l", "rented", code=1)


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_busy_holds_between_tasks_and_not_after_a_kill(lab, server):
    gate = server.path("/data/lab/gate")
    waiting = "import os, time\nopen('/data/lab/gate', 'w')\nwhile os.path.exists('/data/lab/gate'): time.sleep(0.1)"
    lab.stack("slow", checks=[{"name": "waits", "python": waiting}])
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(lab.playbook_command(), cwd=CHECKOUT, env=lab.env, start_new_session=True, **quiet) as apply:
        try:
            wait_for(gate.exists)
            assert "is applying stack slow" in drift(lab, code=0).entry["busy"]
            # With the playbook stopped and the step over, nothing of the apply runs on the host.
            apply.send_signal(signal.SIGSTOP)
            gate.unlink()
            wait_for(lambda: not list(server.path(f"{ROOT}/mutex").glob("prefix-*")))
            assert "is applying stack slow" in drift(lab, code=0).hosts["node1"]["busy"]
        finally:
            os.killpg(apply.pid, signal.SIGKILL)
    killed = drift(lab)
    assert killed.hosts["node1"]["busy"] is None and set(standing(killed.entry)) == {("stack_missing", "slow")}


def test_training_leaves_no_drift(quickstart):
    place = ["quickstart", "--root", "root", "--json"]
    call(["venv/bin/gpurig", "run", *place, "--wait"], quickstart.folder, quickstart.env)
    found = call(["venv/bin/gpurig", "drift", *place, "--deep"], quickstart.folder, quickstart.env, code=None)
    assert [each for each in found.entry["drift"] if each["kind"] != "disk"] == []
