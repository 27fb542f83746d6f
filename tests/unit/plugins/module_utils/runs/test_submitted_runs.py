"""Snapshots, the queue and quiet runs: the controller's code calls the host's, and real supervisors start."""

import dataclasses
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RUN_OPTIONS
from ansible_collections.gpurig.lab.plugins.module_utils.install import sources
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control, dispatch, local_sources, ports
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import RunFolder
from ansible_collections.gpurig.lab.plugins.module_utils.runs.placement import Busy, NoCards
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs import sweep
from ansible_collections.gpurig.lab.plugins.plugin_utils.session import snapshots
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import submitted
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.working_tree import scan
from tests.support.extensions import until
from tests.support.lab import snapshot
from tests.support.runs import Cards, Rig, ended

SLEEP = ["sleep", "600"]
# The shape of what setuptools installs. tests/full/test_local_source.py has the real one.
FINDER = """
import importlib.util, sys
MAPPING = {{"two": "{}"}}
class Finder:
    def find_spec(name, *more):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


class Desk:
    """A project's folder, and a root to submit to."""

    def __init__(self, folder, **rig):
        self.rig, self.code, self.said, self.sizes = Rig(folder / "root", **rig), folder / "code", [], []
        self.code.mkdir()
        self.root = self.rig.context.root
        host, controller = SimpleNamespace(name="node1", say=self.said.append), SimpleNamespace(cache=folder / "cache")
        self.session = SimpleNamespace(host=host, controller=controller, root=str(self.root.path))

    def ask(self, state, request=(), check=False, **options):
        params = {name: each.get("default") for name, each in RUN_OPTIONS.items()} | options
        params |= {"state": state, "prefix": "given", "request": json.dumps(dict(request)), "wandb_key": None}
        self.sizes.append(len(params["request"]))
        return dispatch.serve(dataclasses.replace(self.rig.context, check_mode=check), params)

    def send(self, call, name=".", check=False):
        self.said.clear(), self.sizes.clear()
        return snapshots.send(self.session, {name: scan(self.code, 9)}, call, check)

    def answer(self, *words, swept=(), check=False, **options):
        request = {"definition": submitted(), "variants": sweep.variants(submitted(), words, sweep.parse(swept), "id")}
        options = {"name": "submit", "cards": 0, "check": check, **options}
        return self.send(lambda uploads: self.ask("started", {**request, "uploads": uploads}, **options), check=check)

    def submit(self, *words, **options):
        return [RunFolder(Path(run["folder"])) for run in self.answer(*words, **options)["runs"]]


@pytest.fixture
def desks(tmp_path):
    made = []

    def make(**rig):
        (folder := tmp_path / str(len(made))).mkdir()
        made.append(Desk(folder, **rig))
        return made[-1]

    yield make
    for folder in (folder for desk in made for folder in RunFolder.all(desk.root)):
        folder.job.stop()
    for folder in (folder for desk in made for folder in RunFolder.all(desk.root)):
        control.stop(folder, False)


@pytest.fixture
def cards(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/smi:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Cards(tmp_path / "smi", 2)


@pytest.mark.parametrize("more", [{}, {"share": True}, {"queue": True}])
@pytest.mark.slow
def test_outside_a_job_only_gpurig_gpus_frees_a_slurm_nodes_cards(desks, cards, more):
    cards.program.with_name("sbatch").symlink_to(shutil.which("false"))
    desk, owner = desks(), desks(gpus=["1"])
    for wish in ({"cards": 1}, {"cards": None, "gpus": ["0"]}):
        with pytest.raises(NoCards, match="slurm hands out this host's GPUs"):
            desk.answer("true", check=True, **wish, **more)
    with pytest.raises(GpurigError, match="GPU 0 is not among gpurig_gpus"):
        owner.answer("true", check=True, cards=None, gpus=["0"], **more)
    assert owner.answer("true", check=True, cards=None, gpus=["1"], **more)["changed"]


def install(desk, **given):
    request = {"stack": "rl", "owner": "ann", "take_over": False, **given}
    return desk.send(
        lambda sent: local_sources.install(desk.rig.context, request | {"uploads": json.dumps(sent)}), "lib"
    )


def test_only_what_the_host_lacks_is_sent_whatever_either_side_has_lost(desks, monkeypatch):
    desk, copy = desks(), Path("local/rl/lib")
    for number in range(300):
        (desk.code / f"{number}.py").write_text(os.urandom(500).hex())
    monkeypatch.setattr(snapshots, "_LOAD", 200_000)

    def sent():
        shutil.rmtree(desk.root.path / copy, ignore_errors=True)
        install(desk)
        assert scan(desk.root.path / copy, 9).manifest == scan(desk.code, 9).manifest
        return desk.said[-1].partition("; ")[2]

    assert sent().startswith("sent 300 ") and sent() == "none had to be sent"
    (desk.code / "0.py").write_text("edited"), (desk.code / "1.py").rename(desk.code / "moved.py")
    assert sent() == "sent 1 (6 bytes)"
    shutil.rmtree(desk.session.controller.cache)
    assert sent() == "none had to be sent"
    for name in ("2.py", "3.py"):
        desk.root.cache("snapshots/objects", scan(desk.code, 9).manifest[name][2:]).write_text("")
    assert sent().startswith("sent 2 ")
    shutil.rmtree(desk.root.cache("snapshots"))
    assert sent().startswith("sent 300 ")
    assert not desk.root.cache("snapshots").stat().st_mode & 0o077


def test_an_apply_updates_a_local_source_but_not_what_was_changed_on_the_host(desks):
    desk = desks()
    copy = desk.root.path / "local/rl/lib"
    for name in ("a", "b", "c", "d"):
        (desk.code / name).write_text("1")
    assert install(desk)["changed"] and not install(desk)["changed"]
    (copy / "a").write_text("theirs"), (copy / "b").write_text("theirs"), (copy / "new").write_text("theirs")
    (desk.code / "a").write_text("2"), (desk.code / "b").unlink(), (desk.code / "c").unlink()
    (desk.code / "c").mkdir(), (desk.code / "c/inner").write_text("2"), (desk.code / "d").write_text("2")
    with pytest.raises(GpurigError, match="it belongs to ann, and you are bob"):
        install(desk, owner="bob")
    assert "b, a in" in install(desk)["notes"][0]
    found = {str(path.relative_to(copy)): path.read_text() for path in copy.rglob("*") if path.is_file()}
    assert found == {"a": "theirs", "b": "theirs", "new": "theirs", "c/inner": "2", "d": "2"}
    (copy / "a").unlink(), (copy / "b").unlink()
    assert install(desk)["notes"] == [] and (copy / "a").read_text() == "2"


def test_a_run_imports_its_own_copy_of_a_local_source_however_that_is_installed(desks, tmp_path):
    entry = {"name": "lib", "path": "local/rl/lib", "import_paths": ["plain"]}
    context, site = desks(sources=[entry]).rig.context, tmp_path / "site"
    installed, own = sources.folder_of(context, entry), tmp_path / "it's 我的"
    for file in (top / name for top in (installed, own) for name in ("plain/one.py", "src/__init__.py")):
        file.parent.mkdir(parents=True), file.touch()
    sources._write_import_paths(
        SimpleNamespace(site=site, prefix=tmp_path, root=context.root, lock=context.lock), entry
    )
    (site / "__editable___two_finder.py").write_text(FINDER.format(installed / "src"))
    (site / "__editable__.two.pth").write_text("import __editable___two_finder")
    local_sources.write_redirect(tmp_path / "imports.py", {str(installed): str(own)})
    script = f"import site; site.addsitedir({str(site)!r}); import one, two; print(one.__file__, two.__file__)"
    for env, top in (({}, installed), ({"GPURIG_RUN_IMPORTS": str(tmp_path / "imports.py")}, own)):
        said = subprocess.check_output([sys.executable, "-ISXutf8", "-c", script], env=env, text=True)
        assert said == f"{top}/plain/one.py {top}/src/__init__.py\n"


def test_a_run_keeps_its_snapshot_and_a_resume_uses_it_and_tells_of_changes(desks):
    desk = desks()
    (desk.code / "run.sh").write_text('#!/bin/sh\necho "one $GPURIG_RUN_DIR $*"; echo more >>data.txt')
    (desk.code / "run.sh").chmod(0o755), (desk.code / "data.txt").write_text("")
    desk.rig.context.write_certificates()
    before = snapshot(desk.root.path)
    assert desk.answer("./run.sh", "{run}", check=True)["command"] == ["./run.sh", "{run}"]
    assert snapshot(desk.root.path) == before
    with pytest.raises(GpurigError, match="no program pyhton"):
        desk.submit("pyhton")
    [folder] = desk.submit("./run.sh", "--x={models[a/b]}", label="a\n'b'")
    assert ended(folder)["warnings"] == [] and folder.log.read_text() == f"one {folder.path} --x={{models[a/b]}}\n"
    (desk.code / "run.sh").write_text("#!/bin/sh\necho two")
    shutil.rmtree(desk.root.cache("snapshots"))
    with (folder.path / "code/run.sh").open("a") as script:
        script.write("; echo mended")
    [run] = desk.ask("resumed", id=folder.path.name, arguments=["--go-on"])["runs"]
    assert run["label"] == "a\n'b'" and run["warnings"][0].startswith("its code has changed since its start: run.sh in")
    assert ended(folder)["warnings"] == run["warnings"]
    assert folder.log.read_text() == f"one {folder.path} --x={{models[a/b]}} --go-on\nmended\n"
    assert (folder.path / "code/data.txt").read_text() == "more\nmore\n" and not (desk.code / "data.txt").read_text()


def test_a_source_that_is_edited_under_a_run_is_named(tmp_path):
    (tmp_path / "mine").mkdir(), (tmp_path / "mine/reward.py").write_text("1")
    rig = Rig(tmp_path / "root", sources=[{"name": "mine", "path": str(tmp_path / "mine")}])
    run = rig.run(command=["sh", "-c", "echo 2 >reward.py; echo >new.yaml"], source="mine")
    assert run["warnings"] == [f"the code of its source mine has changed since its start: reward.py in {tmp_path}/mine"]


def state(folder):
    return folder.standing()["state"]


@pytest.mark.slow
def test_the_queue_is_first_come_first_served_across_roots(desks, cards):
    ann, bob = desks(), desks()
    [holder] = ann.submit(*SLEEP, cards=1)
    [wide] = bob.submit(*SLEEP, cards=2, queue=True)
    killed, stopped, small = ann.submit("sh", "-c", "true {n}", cards=1, queue=True, swept=["n=1,2,3"])
    # GPU 1 is idle, but whoever took it would keep the run that needs both waiting for ever.
    assert [state(each) for each in (wide, killed, stopped, small)] == ["queued"] * 4
    assert small.record["detail"] == "it waits behind 3 runs"
    with pytest.raises(Busy, match=rf"'s run {holder.path.name} \(sleep 600\); GPU 1 is kept for 4 runs in the queue"):
        ann.submit("true", cards=1)
    with pytest.raises(NoCards, match="2 can be used here"):
        ann.submit("true", cards=3, queue=True)
    os.kill(int(os.readlink(killed.job.mutex).split()[1]), signal.SIGKILL)
    assert control.stop(stopped, False) and "while it waited" in stopped.record["detail"]
    control.stop(holder, False)
    until(lambda: state(wide) == "running", 120)
    assert (state(killed), state(small)) == ("failed", "queued")
    control.stop(wide, False)
    run = ended(small)
    assert (run["state"], run["sweep"]["values"]) == ("finished", {"n": "3"})
    assert run["queued"] < wide.record["started"] < run["started"]


@pytest.mark.slow
def test_a_sweep_starts_whole_or_not_at_all_and_may_share_busy_cards(desks, cards):
    desk = desks()
    cards.occupy(0)
    with pytest.raises(Busy, match=r"(?s)none was started.*GPU 0 is busy \(1 process\): process 999999"):
        desk.submit("sleep", "{n}", cards=1, swept=["n=600,601"])
    assert not desk.root.runs.exists()
    folders = desk.submit("sleep", "{n}", cards=1, swept=["n=600,601"], share=True, label="pair")
    assert [[gpu["index"] for gpu in each.record["gpus"]] for each in folders] == [[1], [0]]
    assert [run["state"] for run in desk.ask("stopped", id="pair")["runs"]] == ["stopped"] * 2


@pytest.mark.slow
def test_a_quiet_run_is_not_ended_and_its_port_is_found(desks):
    desk = desks()
    server = "import socket, time; kept = socket.create_server(('127.0.0.1', 0)); time.sleep(600)"
    [folder] = desk.submit("python", "-c", server, silence=0)
    port = until(lambda: desk.ask("listed")["runs"][0]["port"], 120)
    socket.create_connection(("127.0.0.1", port)).close()
    assert folder.record["definition"]["silence"] is None and state(folder) == "running"
    assert ports.named_in(["torchrun", "--master-port", "29500", "serve.py", "--server.port=8501"]) == 8501
