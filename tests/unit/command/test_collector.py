"""No result is lost between Ansible and the command, and a host without one has failed."""

import json

import pytest

from gpurig._ansible.collector import Collector
from tests.support.lab import BIN, call, environment


def task(action, result, ending="ok", host="a"):
    """The events of one task. Without an ending, the second was never written."""
    data = {"host": host, "task": action.title(), "task_action": f"gpurig.lab.{action}"}
    last = [{"event": f"runner_on_{ending}", "event_data": {**data, "res": result}}] if ending else []
    return [{"event": "runner_on_start", "event_data": data}, *last]


def collected(events, **stats):
    collector = Collector(lambda host, line: None, verbose=False)
    totals = {"processed": {"a": 1}, "failures": {}, "dark": {}, **stats}
    for event in (*events, {"event": "playbook_on_stats", "event_data": totals}):
        collector(event)
    return collector.hosts


VALID = task("validate", {"changed": False})
LISTED = task("run", {"changed": False, "gpurig": {"runs": []}})


@pytest.mark.parametrize(
    ("events", "stats", "cause"),
    [
        pytest.param(VALID + task("run", {}), {}, "the task `Run`", id="emptied"),
        pytest.param(VALID + task("run", None, None), {}, "the task `Run`", id="not written"),
        pytest.param([*task("run", None, None), {"stdout": "ok: [a]"}], {}, "the task `Run`", id="not readable"),
        pytest.param(task("prove", {}) + LISTED, {}, "the task `Prove`", id="an earlier task's"),
        pytest.param(task("run", {"censored": "hidden"}), {}, "without working on it", id="censored"),
        pytest.param(VALID, {}, "without working on it", id="only validated"),
        pytest.param(VALID + task("run", None, "skipped"), {}, "without working on it", id="skipped"),
        pytest.param([], {}, "without working on it", id="only counted"),
        pytest.param(LISTED, {"failures": {"a": 1}}, "a task that failed", id="a failure"),
        pytest.param(LISTED, {"dark": {"a": 1}}, "a task that failed", id="a lost connection"),
    ],
)
def test_a_host_without_its_result_has_failed(events, stats, cause):
    host = collected(events, **stats)["a"]
    assert host["status"] == "failed" and "there is no result for a" in host["error"] and cause in host["error"]


def test_results_that_arrive_are_believed():
    events = VALID + task("prove", None, "skipped") + task("ray_cluster", {"censored": "hidden"}) + LISTED
    events += task("run", {"msg": "no route"}, "unreachable", "b") + task("run", {"msg": "no card"}, "failed", "c")
    hosts = collected(events, dark={"b": 1}, failures={"c": 1})
    assert hosts["a"] == {"status": "ok", "error": None, "stacks": {}, "runs": []}
    assert hosts["b"]["status"] == "unreachable" and "no route" in hosts["b"]["error"]
    assert (hosts["c"]["status"], hosts["c"]["error"]) == ("failed", "no card")


def plan(folder, code, **variables):
    (folder / "s.yml").write_text("name: s\n")
    command = [BIN / "gpurig", "plan", "s.yml", "--json", "-e", json.dumps({"gpurig_root": str(folder / "root")})]
    return call(command, folder, environment(folder, **variables), code)


@pytest.mark.slow
def test_the_users_settings_hide_no_result(tmp_path):
    hiding = {"MAX_EVENT_RES": "10", "ANSIBLE_NO_LOG": "1", "RUNNER_OMIT_EVENTS": "true"}
    assert plan(tmp_path, 0, **hiding, RUNNER_ONLY_FAILED_EVENTS="true").entry["verdict"] == "ok"


@pytest.mark.slow
def test_tags_that_leave_out_all_the_work_are_no_success(tmp_path):
    assert "there is no result for localhost" in plan(tmp_path, 1, ANSIBLE_RUN_TAGS="other").stderr
