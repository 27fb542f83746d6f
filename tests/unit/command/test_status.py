"""`gpurig status` on this machine, with a stand-in nvidia-smi and a root that was made by hand."""

import getpass
import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from ansible_collections.gpurig.lab.plugins.module_utils.checks import gpu_leases
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.host_tools import RUNTIME
from ansible_collections.gpurig.lab.plugins.plugin_utils.session.status import Look
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from gpurig import GpurigError
from gpurig._commands.status import _Board, _lines
from scripts.fleet_picture import absent, host
from tests.support.extensions import until
from tests.support.lab import BIN, environment, snapshot
from tests.support.runs import Cards, Rig

ODD = "<b>$(id) '\"\n\x1b[2J[red]"


@pytest.fixture
def cards(tmp_path, monkeypatch):
    cards = Cards(tmp_path / "smi", 4)
    monkeypatch.setenv("PATH", f"{cards.program.parent}:{os.environ['PATH']}")
    return cards


@pytest.fixture
def rig(tmp_path):
    rig = Rig(root := tmp_path / "root")
    (root / "envs").mkdir()
    (root / "envs/rl").symlink_to(rig.context.prefix)
    (root / "tools" / RUNTIME).symlink_to(sys.executable)
    return rig


def write(path, record):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record))


def look_at(root, **variables):
    settings = read_settings({"gpurig_root": str(root), **variables}, "a test")
    return Look.at_machine(ThisMachine(), Project(settings), 120)


def shown(status):
    return "\n".join(line.plain for line in _lines("box", {"status": "ok", "error": None, **status}))


@pytest.mark.slow
def test_it_shows_cards_stacks_runs_and_builds_and_writes_nothing(cards, rig, tmp_path):
    root, ready = rig.context.root.path, tmp_path / "ready"
    checks = {status: {"name": status, "status": status, "detail": ""} for status in ("passed", "not_run")}
    write(rig.context.prefix / f".gpurig/checks/{socket.gethostname()}.json", {"results": checks})
    write(root / "cache/builds/flash-attn-1234/status.json", {"name": "flash-attn"})
    code = f"import os, pathlib, time; {cards.occupying(0, '[os.getpid()]')}; open({str(ready)!r}, 'w'); time.sleep(99)"
    (tmp_path / "train.py").write_text(code)
    folder = rig.start(command=["python", str(tmp_path / "train.py"), ODD, "--token", "s3cret"], gpus="1")
    with socket.socket(socket.AF_UNIX) as lease:
        lease.bind("\0" + gpu_leases._claim_name(json.loads(cards.state.read_text())[1]["uuid"]))
        try:
            until(ready.exists, 60)
            folder.job.update({"label": ODD})
            before = {path: stamp for path, stamp in snapshot(root).items() if "/runs/" not in path and stamp}
            look = look_at(root, gpurig_stacks=["quickstart"], gpurig_gpus=[0, 1, 2])
            look.read_root()
            after = {path: stamp for path, stamp in snapshot(root).items() if "/runs/" not in path and stamp}
        finally:
            control.stop(folder, False)
    status, text = look.status, shown(look.status)
    assert {path for path in after if before.get(path) != after[path] and "/mutex/" not in path} == set()
    assert [card["state"] for card in status["gpus"]] == ["busy", "busy", "free", "free"]
    [holder] = status["gpus"][0]["holders"]
    assert (holder["user"], holder["run"]) == (getpass.getuser(), folder.path.name)
    assert {name: (each["verified"], each["listed"]) for name, each in status["stacks"].items()} == {
        "quickstart": (None, True),
        "rl": ("partial", False),
    }
    expected = ["1 of 4 GPUs free", "it is taken by a gpurig", "not in gpurig_gpus", "not installed", "--token ****"]
    expected += ["partial, not in the inventory", "interrupted", r"label <b>$(id) '" + r'"\n\x1b[2J[red], GPU 0']
    assert [each for each in expected if each not in text] == []
    assert "s3cret" not in json.dumps(status) and "\x1b" not in text


def test_only_the_last_ended_runs_of_this_host_are_shown(rig):
    root = rig.context.root.path
    write(root / "hosts/peer.json", {})
    for number, name in enumerate(["former-name"] * 5 + ["peer"]):
        record = {"id": f"r{number}", "state": "finished", "host": name, "started": number, "ended": 9 - number}
        record |= {"stack": "rl", "name": "x", "attempt": 1, "identity": "", "processes": [], "progress": {}}
        definition = {"steps": None, "resume": None, "framework": "none"}
        write(root / f"runs/r{number}/run.json", {**record, "definition": definition})
    look = look_at(root)
    look.read_root()
    assert [run["id"] for run in look.status["runs"]] == ["r0", "r1", "r2"]
    assert look.status["stacks"]["rl"]["listed"] is None and "not checked on this host" in shown(look.status)


def test_a_root_that_cannot_be_read_is_not_called_empty(cards, rig):
    (rig.context.root.tools / RUNTIME).unlink()
    look = look_at(rig.context.root.path)
    with pytest.raises(GpurigError, match="Python is missing"):
        look.read_root()
    assert "stacks" not in look.status and "4 of 4 GPUs free" in shown(look.status)
    assert "nothing is installed" not in shown(look.status)


def test_a_broken_driver_is_not_called_a_host_without_gpus(cards, tmp_path):
    cards.program.write_text("#!/bin/sh\necho 'Failed to initialize NVML: Driver/library version mismatch'; exit 18\n")
    text = shown(look_at(tmp_path).status)
    assert "version mismatch" in text and "no GPU" not in text


@pytest.mark.slow
def test_watch_follows_the_cards_until_ctrl_c(cards, tmp_path):
    argv = [BIN / "gpurig", "status", "--root", tmp_path / "none", "--watch", "--interval", "0.1", "--json"]
    argv += ["--html", page := tmp_path / "now.html"]
    with subprocess.Popen(argv, env=environment(tmp_path), stdout=subprocess.PIPE) as watching:
        states = (json.loads(line)["hosts"]["localhost"]["gpus"][2]["state"] for line in watching.stdout)
        assert next(states) == "free"
        cards.occupy(2)
        assert "busy" in (next(states) for __ in range(5))
        children = Path(f"/proc/{watching.pid}/task/{watching.pid}/children").read_text().split()
        watching.send_signal(signal.SIGINT)
        watching.communicate(timeout=60)
    assert watching.returncode == 0 and "3 free" in page.read_text() and not (tmp_path / "none").exists()
    until(lambda: children and not any(Path("/proc", pid, "exe").exists() for pid in children), 60)


def test_a_small_screen_gets_a_line_for_each_host():
    busy = host({}, users=[("lab", "r1", "python a.py")] * 2 + [("bob", None, "x")])["activity"]
    hosts = {f"node{number}": {"status": "ok", "error": None, **busy} for number in (10, 2)}
    board = _Board(True, 3, False)
    board.console = Console(file=io.StringIO(), width=100, height=12)
    board.progress("late", "")
    board._hosts = hosts | {"dead": absent()}
    board.console.print(board._frame())
    head, *lines = board.console.file.getvalue().splitlines()
    assert "waiting for late; out of date: node2, node10; -l HOST shows more" in head
    assert lines == [
        "dead  cannot reach it cause: No route to host",
        "node2  lab 0,1; bob 2; free 3,4,5,6,7",
        "node10  lab 0,1; bob 2; free 3,4,5,6,7",
    ]
