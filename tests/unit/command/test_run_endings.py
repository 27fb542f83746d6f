"""Announcing a run's end, with the real crontab. The quick tests have made-up hosts and services."""

import json
import time

import pytest

from gpurig import InputError
from gpurig._nightly import api, crontab, unattended
from gpurig._nightly.job import NightlyFolder, NightlyJob
from gpurig._runs import endings
from tests.support.cron import Crontab, Webhook, as_cron
from tests.support.past_runs import ODD, past_run, root_with_runtime


@pytest.fixture
def home(tmp_path, monkeypatch, needs_root):
    monkeypatch.setenv("PATH", Crontab(tmp_path).path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(crontab, "daemon_is_missing", lambda: False)
    home = NightlyFolder.of("default")
    home.create()
    arguments = {"stack": "quickstart", "root": str(tmp_path / "root"), "deep": False}
    home.save(NightlyJob(str(tmp_path), "03:17", 5, 1, None, arguments, unattended.lasting_environment()))
    home.urls.write_text("json://a\njson://b\n")
    return home


def hosts_with(state, attempt=1):
    run = {"id": "rl-1", "label": ODD, "state": state, "attempt": attempt, "detail": "the disk broke"}
    run |= {"started": time.time() - 600, "ended": time.time(), "progress": {"loss": 0.5}}
    return {"n1": {"status": "ok", "runs": [run]} if state else {"status": "unreachable", "error": "cannot reach n1"}}


@pytest.fixture
def world(monkeypatch):
    class World:
        hosts, down, heard = hosts_with("running"), (), []

    def call(home, job, step, arguments, seconds):
        if step == "runs":
            return {"hosts": World.hosts}
        if arguments["url"] in World.down:
            return "it is down"
        return World.heard.append((arguments["url"], arguments["body"]))

    monkeypatch.setattr(unattended, "call", call)
    return World


def is_watching():
    return bool(crontab.installed(crontab.for_runs("default")))


def test_each_address_hears_of_each_end_once_and_cron_looks_only_while_it_must(home, world):
    assert "notes" not in endings.announced(lambda: {"hosts": hosts_with("running")})["hosts"]["n1"]
    world.hosts = hosts_with(None)
    assert endings.nightly_runs()["errors"] == ["n1: cannot reach n1"] and is_watching() and not world.heard
    world.hosts, world.down = hosts_with("failed"), ["json://b"]
    endings.nightly_runs()
    [(__, body)] = world.heard
    assert "on n1: failed after 10 min\n  loss 0.5\n  the disk broke" in body and "\x1b" not in body and is_watching()
    world.down = ()
    endings.nightly_runs(), endings.nightly_runs()
    assert [address for address, __ in world.heard] == ["json://a", "json://b"] and not is_watching()
    world.hosts = hosts_with("finished", attempt=2)
    assert endings.nightly_runs(always=True)["ended"] == {"n1": ["rl-1"]} and endings.nightly_runs()["watching"]
    api.nightly_remove()
    assert not is_watching()


def test_it_says_when_no_message_will_come(home, world):
    def note():
        return endings.announced(lambda: {"hosts": hosts_with("running")})["hosts"]["n1"]["notes"][0]

    world.hosts = {}
    assert "the nightly check does not see this run" in note()
    home.urls.unlink()
    assert "no nightly check with addresses" in note()
    with pytest.raises(InputError):
        endings.nightly_runs()


def test_an_interrupted_wait_leaves_cron_looking(home):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        endings.announced(interrupted)
    assert is_watching()


@pytest.mark.full
def test_the_cron_entry_reaches_a_real_webhook_and_leaves_its_address_nowhere(home, tmp_path, monkeypatch):
    root = root_with_runtime(tmp_path / "root")
    past_run(root, "rl-1", "loss=0.25\n", label="$(id) <b>", notify=True), past_run(root, "unasked")
    with Webhook() as hook:
        home.urls.write_text(hook.address)
        # cron's own PATH would find the machine's crontab.
        entry = crontab.runs_entry(home, 5).replace("* /", f"* PATH={tmp_path}/cron-bin:$PATH /", 1)
        assert "cron-bin" in entry and as_cron(entry, tmp_path) == 0, home.runs_log.read_text()
    [message] = hook.messages
    assert message["title"].endswith("run $(id) <b> finished") and "loss 0.25" in message["message"]
    assert "unasked" not in json.dumps(message)
    holding = [path for path in tmp_path.rglob("*") if path.is_file() and hook.secret.encode() in path.read_bytes()]
    assert holding == [home.urls]
