"""Upgrades, the switch, and people's edits, with small real stacks on a real host."""

import getpass
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.lab import CHECKOUT, ROOT, Lab, call, in_stack, snapshot, stand_in_gpu, users_conda

WAITER = """
import subprocess, sys
print("started", flush=True)
sys.stdin.readline()
import demo, demo.late, encodings.rot_13
child = subprocess.check_output([sys.executable, "-c", "import demo; print(demo.VERSION)"], text=True)
by_name = subprocess.check_output(["python", "-c", "import demo; print(demo.VERSION)"], text=True)
print(demo.VERSION, demo.late.VERSION, child.strip(), by_name.strip(), "/envs/" in encodings.rot_13.__file__)
"""


def publish_demo(index, name, version):
    files = {f"demo/{module}.py": f"VERSION = {version!r}  # {name}\n" for module in ("__init__", "late")}
    index.publish("demo", version, files)


def demo_stack(lab, index, name, version, **keys):
    return lab.stack(name, packages=[f"demo=={version}", *keys.pop("packages", ())], **index.keys(), **keys)


def version_in(server, name):
    return server.run(f"{ROOT}/envs/{name}/bin/python -c 'import demo; print(demo.VERSION)'").stdout.strip()


def site(server, name):
    return server.path(f"{ROOT}/envs/{name}/lib/python3.10/site-packages")


@pytest.fixture
def name(request, index):
    """A stack name of the test's own, whose package `demo` has bytes that no other test's has."""
    name = request.node.name.removeprefix("test_")[:40]
    for version in ("1", "2", "3"):
        publish_demo(index, name, version)
    return name


@pytest.mark.full
def test_running_jobs_keep_their_packages_through_an_upgrade(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    first = lab.apply().entry
    server.write("/data/lab/waiter.py", WAITER)
    env = f"{ROOT}/envs/{name}"
    starts = [
        f"bash -c '. {env}/activate.sh && python /data/lab/waiter.py'",
        f"zsh -c 'source {env}/activate.sh && python /data/lab/waiter.py'",
        f"bash -c '{users_conda(server)} && conda activate {env} && python /data/lab/waiter.py'",
        f"{env}/bin/python /data/lab/waiter.py",
    ]
    jobs = [server.popen(start) for start in starts]
    assert [job.stdout.readline() for job in jobs] == ["started\n"] * len(jobs)

    demo_stack(lab, index, name, "2")
    second = lab.apply().entry
    assert second["changed"] and second["generation"] != first["generation"]
    assert version_in(server, name) == "2"
    assert [job.communicate("\n", timeout=60)[0] for job in jobs] == ["1 1 1 1 False\n"] * len(jobs)

    old, new = (server.path(f"{each['prefix']}/lib/python3.10/site-packages/pip") for each in (first, second))
    for file in ("__init__.py", "__pycache__/__init__.cpython-310.pyc"):
        assert (old / file).samefile(new / file)
    assert not (new / "__init__.py").stat().st_mode & 0o222


def test_a_failed_candidate_is_kept_and_never_current(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    lab.apply()
    demo_stack(
        lab, index, name, "2", checks=[{"name": "mine", "python": "import demo; assert demo.VERSION == '1', 'no'"}]
    )
    failed = lab.apply(code=1)
    assert failed.statuses["mine"] == "failed"
    [candidate] = server.path(f"{ROOT}/generations/{name}").glob("0002-*")
    assert f"{ROOT}/generations/{name}/{candidate.name}" in failed.stderr
    assert version_in(server, name) == "1"

    demo_stack(lab, index, name, "2", checks=[{"name": "card", "python": "pass", "gpus": 1}])
    assert "--allow-unverified" in lab.apply(code=1).stderr
    assert version_in(server, name) == "1"
    assert lab.apply("--allow-unverified").entry["verified"] == "partial"
    assert version_in(server, name) == "2"

    # Once a card is there and idle, the check that could not run is run, in the same generation.
    lab.variables["gpurig_hardware"] = {"gpu": "none", "glibc": "2.31"}
    with stand_in_gpu(server):
        retried = lab.apply()
    assert (retried.statuses["card"], retried.entry["verified"]) == ("passed", "full")
    assert retried.entry["generation"].startswith("0003-")


@pytest.mark.full
def test_edits_are_reported_kept_and_never_inherited(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    first = lab.apply().entry
    edited = f"{ROOT}/envs/{name}/lib/python3.10/site-packages/demo/late.py"
    server.run(f"chmod u+w {edited} && echo 'MINE = True' >>{edited}")
    in_stack(server, name, f"SSL_CERT_FILE={server.ca_file} pip install --quiet six==1.16.0")

    unchanged = lab.apply()
    assert not unchanged.entry["changed"]
    assert "demo/late.py was edited" in unchanged.stderr and "six==1.16.0 was installed by hand" in unchanged.stderr

    demo_stack(lab, index, name, "1", env={"NEW": "1"})
    assert "--repair" in lab.apply(code=1).stderr
    assert "MINE" in server.path(edited).read_text()

    # The edit went through the hard link into the cache, from which the next generation would take it.
    repaired = lab.apply("--repair").entry
    assert repaired["generation"] != first["generation"]
    assert "MINE" not in server.path(edited).read_text()
    [saved] = server.path(f"{ROOT}/edits/{name}").iterdir()
    assert "+MINE = True" in (saved / "site-packages.diff").read_text()
    assert (saved / "installed-by-hand.txt").read_text() == "gpurig add 'six==1.16.0'\n"

    demo_stack(lab, index, name, "1", patches=[{"package": "demo", "diff": str(saved / "site-packages.diff")}])
    lab.apply()
    assert "MINE" in server.path(edited).read_text()
    assert "MINE" not in server.path(f"{repaired['prefix']}/lib/python3.10/site-packages/demo/late.py").read_text()


@pytest.mark.full
def test_damage_is_repaired_by_a_plain_apply(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    lab.apply()
    (site(server, name) / "demo/late.py").unlink()
    server.path(f"{ROOT}/envs/{name}/.gpurig/units/python-wheel.json").write_text('{"form')
    before = snapshot(server.path(f"{ROOT}/generations/{name}"))
    dry = lab.playbook("--check", "--diff")
    assert "demo/late.py is missing" in dry.stdout and "python wheel is incomplete" in dry.stdout
    assert snapshot(server.path(f"{ROOT}/generations/{name}")) == before
    assert lab.apply().entry["changed"]
    assert (site(server, name) / "demo/late.py").exists()


@pytest.mark.full
def test_two_people_on_one_account(lab, server, index, name, tmp_path):
    demo_stack(lab, index, name, "1")
    lab.apply()
    (tmp_path / "other").mkdir()
    other = Lab(tmp_path / "other", server)
    demo_stack(other, index, name, "2")
    refused = other.apply(code=1)
    assert f"it belongs to {getpass.getuser()}@" in refused.stderr and "--take-over" in refused.stderr
    assert len(list(server.path(f"{ROOT}/generations/{name}").iterdir())) == 1
    other.apply("--take-over")
    assert version_in(server, name) == "2"
    assert str(other.folder) in lab.apply(code=1).stderr


@pytest.mark.full
def test_tags_only_fill_the_candidate_and_two_applies_may_meet(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    assert "no role of gpurig has the tag 'conda'" in lab.playbook("--tags", "conda").output
    tagged = lab.playbook("--tags", "conda_env")
    assert tagged.recap("node1")["changed"] > 0 and "is not switched" in tagged.output
    [candidate] = server.path(f"{ROOT}/generations/{name}").iterdir()
    assert (candidate / "bin/pip").exists() and not list(candidate.glob("lib/*/site-packages/demo"))
    assert not os.path.lexists(server.path(f"{ROOT}/envs/{name}"))

    command = lab.playbook_command()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda __: call(command, CHECKOUT, lab.env), range(2)))
    assert version_in(server, name) == "1"
    assert list(server.path(f"{ROOT}/generations/{name}").iterdir()) == [candidate]


@pytest.mark.full
def test_add_keeps_comments_and_pins_and_undoes_what_cannot_lock(lab, server, index, name):
    index.publish("extra", "1")
    text = f"name: {name}  # mine\npython: 3.10\nindexes: {{lab: {{url: '{index.url}', packages: [demo, extra]}}}}\n"
    text += "packages:\n  - demo  # 注释\n"
    path = lab.write("stack.yml", text)
    lab.variables["gpurig_stacks"] = [str(path)]
    lab.gpurig("lock")
    before = lab.pins(name)
    publish_demo(index, name, "4")

    refusal = lab.gpurig("add", "extra==9", code=1).stderr
    assert "the index index/lab cannot give" in refusal and "extra==9" in refusal and "correct the version" in refusal
    assert path.read_text() == text
    assert lab.gpurig("add", "extra").entry["changed"]
    assert path.read_text() == text + "  - extra\n"
    assert lab.pins(name) == {**before, "extra": "1"}
    in_stack(server, name, "python -c 'import extra'")

    # A new clone that lacks the lock takes the host's, instead of resolving anew.
    lab.locks(name)[0].unlink()
    assert not lab.apply().entry["changed"]
    assert lab.pins(name)["demo"] == "3"
    assert lab.gpurig("lock", "--upgrade").entry["changed"]
    assert lab.pins(name)["demo"] == "4"


def test_a_broken_driver_is_never_planned_for_as_no_gpu(lab, server, index, name):
    demo_stack(lab, index, name, "1")
    mismatch = "Failed to initialize NVML: Driver/library version mismatch"
    with stand_in_gpu(server, fails_with=mismatch):
        refused = lab.apply(code=1)
    assert "driver of node1 does not work" in refused.stderr and "version mismatch" in refused.stderr
    assert not lab.locks(name)
