"""The crontab, the history and the notifications, with made-up results in place of hosts."""

import datetime
import gzip
import json
import subprocess
import sys

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.findings import finding
from gpurig import GpurigError, InputError
from gpurig._fleet import summary
from gpurig._nightly import api, child, crontab, history, notify, unattended
from gpurig._nightly.job import NightlyFolder, NightlyJob
from scripts.fleet_picture import absent, host
from tests.support.cron import Crontab

EDITED = finding("file_edited", "trl/trainer.py", "as installed", "edited", "repair it")
DIFFERS = finding("group", "gpu3090: driver", "550", "535", "ask")
THEIRS = b"MAILTO=me\n# caf\xe9, in Latin-1\n\n*/5 * * * * date +\\%F  # gpurig nightly\n@reboot true\n"


@pytest.fixture
def table(tmp_path, monkeypatch, needs_root):
    table = Crontab(tmp_path)
    monkeypatch.setenv("PATH", table.path)
    return table


@pytest.fixture
def nights(tmp_path, monkeypatch):
    """Each call is one night with the given hosts, or error. It returns the messages that each address took."""
    home = NightlyFolder.of("default", tmp_path)
    home.create()
    home.save(NightlyJob(str(tmp_path), "03:17", 5, 1, None, {}))
    home.urls.write_text("json://a\njson://b\n")

    def night(hosts, down=()):
        taken = {}

        def call(_home, _job, step, arguments, _seconds):
            if step == "notify":
                taken.update({} if arguments["url"] in down else {arguments["url"]: arguments["body"]})
                return "it is down" if arguments["url"] in down else None
            if isinstance(hosts, Exception):
                raise hosts
            return {"hosts": hosts}

        night.time += datetime.timedelta(days=1)
        monkeypatch.setattr(unattended, "call", call)
        monkeypatch.setattr(api.page, "render", lambda report: "")
        night.report = api.nightly_run(state=tmp_path)
        return taken

    night.time, night.home = datetime.datetime.fromisoformat("2026-06-01T03:17:00+08:00"), home
    monkeypatch.setattr(api, "_now", lambda: night.time)
    return night


def test_the_users_own_entries_stay_byte_for_byte(table, tmp_path):
    assert not crontab.replace("default", None) and not list(table.spool.iterdir())
    table.write(THEIRS)
    first, other = (
        crontab.entry(NightlyFolder.of(name, tmp_path / "50% of it"), "3:07") for name in ("default", "default2")
    )
    assert first.startswith("7 3 * * * ") and "%" not in first.replace("\\%", "")
    for name, line in (("default", first.replace("7 3", "0 0")), ("default2", other), ("default", first)):
        assert crontab.replace(name, line)
    assert not crontab.replace("default", first)
    assert table.read() == THEIRS + f"{first}\n{other}\n".encode()
    assert crontab.installed("default") == first
    assert crontab.replace("default", None) and crontab.replace("default2", None)
    assert table.read() == THEIRS


def test_a_table_that_cannot_be_read_is_not_taken_for_empty(table):
    table.command.write_text('#!/bin/sh\n[ "$1" = -l ] || touch "$0.written"; echo "Permission denied" >&2; exit 1\n')
    with pytest.raises(GpurigError, match="Permission denied"):
        crontab.replace("default", "0 0 * * * true")
    assert not table.command.with_suffix(".written").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "24:00"}, "not a time of day"),
        ({"at": "3:17\n* * * * * rm"}, "not a time of day"),
        ({"name": "../up"}, "cannot name"),
        ({"state": "two\nlines"}, "cannot write a cron entry"),
        ({"password": "x"}, "nobody can type"),
        ({"keep": 0}, "out of range"),
        ({"html": "mine.html"}, "is left as it is"),
        ({"notify_urls": ["# ours", "nosuch://hunter2"]}, r"cannot use address 1 \(nosuch\)"),
    ],
)
def test_bad_input_installs_nothing(tmp_path, monkeypatch, capfd, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    (tmp_path / "mine.html").write_text("<p>mine")
    with pytest.raises(InputError, match=message) as raised:
        api.nightly_install(**{"state": tmp_path, **options})
    assert [path.name for path in tmp_path.iterdir()] == ["mine.html"]
    assert "hunter2" not in str(raised.value) + str(capfd.readouterr())


def test_people_hear_once_when_a_finding_appears_and_once_when_it_clears(nights):
    assert nights({"n1": host({"s": []})}) == {}
    told = nights({"n1": host({"s": [EDITED]})})
    assert told["json://a"] == told["json://b"]
    assert "New on 2026-06-03 03:17:\n- n1: s: file_edited trl/trainer.py" in told["json://a"]
    assert summary.report_code(nights.report) == 3
    assert nights({"n1": host({"s": [{**EDITED, "actual": "edited again"}]})}) == {}
    assert nights.report["open"][0]["since"].startswith("2026-06-03")
    assert "Cleared on 2026-06-05 03:17:\n- n1: s: file_edited" in nights({"n1": host({"s": []})})["json://a"]
    assert summary.report_code(nights.report) == 0


@pytest.mark.parametrize(
    "unseen",
    [
        {"n1": absent("s")},
        {"n1": absent("s", ephemeral=True)},
        {"n1": host({"s": []}, busy="an apply")},
        {"n1": {**host({}), "status": "failed", "error": "bad record", "stacks": {"s": {}}}},
        GpurigError("Ansible stopped early"),
    ],
    ids=["unreachable", "off", "busy", "failed", "no run"],
)
def test_a_finding_that_was_not_looked_at_has_not_cleared(nights, unseen):
    nights({"n1": host({"s": [EDITED]})})
    assert "file_edited" not in str(nights(unseen))
    assert [each["confirmed"] for each in nights.report["open"] if each["kind"] == "file_edited"] == [False]
    assert summary.report_code(nights.report) != 0
    assert "file_edited" not in str(nights({"n1": host({"s": [EDITED]})}))
    assert [each["kind"] for each in nights.report["open"]] == ["file_edited"]


def test_a_host_or_a_run_that_fails_is_news_but_a_rented_host_that_is_off_is_not(nights):
    told = nights({"n1": absent("s"), "rented": absent("s", ephemeral=True)})["json://a"]
    assert "n1 cannot be reached: No route to host" in told and "rented" not in told
    assert "the check did not run: no inventory" in nights(InputError("no inventory"))["json://a"]
    assert (nights.report["age_seconds"], nights.report["error"]) == (86400, "no inventory")
    told = nights({"n2": host({"s": []})})["json://a"]
    assert "Cleared on 2026-06-04 03:17:\n- the check did not run" in told
    assert "No longer checked on 2026-06-04 03:17:\n- n1 cannot be reached" in told


def test_a_difference_has_not_cleared_because_the_other_host_is_down(nights):
    nights({"n1": host({}, [DIFFERS]), "n2": host({}), "dead": absent()})
    assert "Cleared" not in str(nights({"n1": host({}), "n2": absent(), "dead": absent()}))
    assert "n1: group gpu3090: driver" in nights({"n1": host({}), "n2": host({}), "dead": absent()})["json://a"]


def test_an_acknowledged_finding_is_quiet_until_its_day(nights):
    assert nights({"n1": host({"s": [EDITED]})})
    assert nights({"n1": host({"s": [{**EDITED, "acknowledged": "2026-06-03"}]})}) == {}
    assert "New on" in nights({"n1": host({"s": [EDITED]})})["json://a"]


def test_a_failed_message_is_sent_next_night_to_that_address_alone(nights):
    assert list(nights({"n1": host({"s": [EDITED]})}, down=["json://b"])) == ["json://a"]
    assert [each["status"] for each in nights.report["notifications"]] == ["sent", "failed"]
    [warning] = notify.undelivered(nights.home)
    assert warning.startswith("address 2 (json) has not taken") and warning.endswith(": it is down")
    [(address, body)] = nights({"n1": host({"s": [EDITED]})}).items()
    assert address == "json://b" and "New on 2026-06-02" in body
    assert nights({"n1": host({"s": [EDITED]})}) == {} and notify.undelivered(nights.home) == []


def test_the_history_is_bounded_and_a_report_shows_its_age(nights, tmp_path):
    for __ in range(8):
        nights({"n1": host({"s": []})})
    nights.time += datetime.timedelta(days=1)
    nights({"n1": host({"s": [EDITED]})})
    files = sorted(nights.home.history.iterdir())
    assert len(files) == 5
    files[0].write_bytes(b"torn")
    report = api.report(state=tmp_path)
    assert [night["hosts"].get("n1") for night in report["history"]] == ["clean", "clean", "clean", None, "drift"]
    assert (report["age_seconds"], report["stale"]) == (0, False)
    nights.time += datetime.timedelta(days=3)
    report = api.report(state=tmp_path)
    assert (summary.ago(report["age_seconds"]), report["stale"], summary.report_code(report)) == ("3 days ago", True, 1)

    files[-1].write_bytes(gzip.compress(json.dumps({"format": 2}).encode()))
    with pytest.raises(InputError, match="has format 2"):
        next(history.read(nights.home.history))


def test_runs_do_not_overlap_and_a_killed_one_holds_nothing(nights):
    hold = "import fcntl, sys; fcntl.flock(f := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(flush=True); input()"
    argv = [sys.executable, "-c", hold, nights.home.path / "run.lock"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(GpurigError, match="still running"):
            nights({"n1": host({})})
        assert nights.home.is_running() and not nights.home.history.exists()
        other.kill()
    nights({"n1": host({})})
    assert not nights.home.is_running()


def test_a_run_that_hangs_is_ended(tmp_path):
    with pytest.raises(GpurigError, match="was ended after"):
        unattended.call(
            NightlyFolder(tmp_path), NightlyJob(str(tmp_path), "03:17", 5, 1, None, {}), "drift", {}, seconds=0.01
        )
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("command", [api.nightly_install, api.nightly_remove])
@pytest.mark.parametrize("name", ["job.json", "runs.json"])
def test_peoples_files_in_the_state_folder_stay(tmp_path, monkeypatch, command, name):
    monkeypatch.setattr(crontab, "replace", lambda name, line: False)
    (theirs := tmp_path / "sweep" / name).parent.mkdir()
    theirs.write_text('{"lr": 0.1}')
    with pytest.raises(InputError, match=f"{name} is not gpurig's"):
        command(name="sweep", state=tmp_path)
    assert theirs.read_text() == '{"lr": 0.1}'


def test_no_file_holds_a_steps_arguments_while_it_works(tmp_path, monkeypatch):
    (tmp_path / "request").write_text(json.dumps({"step": "notify", "arguments": {"url": "json://a"}}))
    monkeypatch.setattr(child.chat, "deliver", lambda url: [url, *map(str, tmp_path.iterdir())])
    child.main(tmp_path)
    assert json.loads((tmp_path / "answer").read_text()) == {"value": ["json://a"]}
