"""What a plan and a preflight say that an install costs, and what they ask of the network."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

import gpurig
from ansible_collections.gpurig.lab.plugins.module_utils.base import meter
from ansible_collections.gpurig.lab.plugins.module_utils.base.network import Network
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.base.traffic import Traffic
from ansible_collections.gpurig.lab.plugins.module_utils.contract import locked_files
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import datasets
from ansible_collections.gpurig.lab.plugins.module_utils.extensions.installer import specification
from ansible_collections.gpurig.lab.plugins.module_utils.preflight import reachability, remaining_work, survey
from ansible_collections.gpurig.lab.plugins.plugin_utils.apply import preflight
from ansible_collections.gpurig.lab.plugins.plugin_utils.planner import cost
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import shipped_names
from tests.support.datasets import context_for, published
from tests.support.hub import Hub
from tests.support.lab import CHECKOUT, RTX_3090
from tests.support.mirrors import Static, dead_url

GB = 10**9
H20 = {"gpu": "NVIDIA H20", "driver": "535.161.08", "glibc": "2.31"}
LOCK = json.loads((CHECKOUT / "tests/data/formats/lock-1.json").read_text())
PREBUILT = {"label": "official", "github": "lab/kernels/releases/download/v1/flash.whl"}
FLASH = {"name": "flash-attn", "version": "2.8.3", "capabilities": ["8.6"]}
FLASH |= {"sdist": {"sha256": "a" * 64, "index": "pypi"}, "build": []}
FLASH |= {"install": "auto", "kernels": None, "candidates": [PREBUILT]}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def planned(name=None, hardware=RTX_3090, **keys):
        (path := tmp_path / "own.json").write_text(json.dumps({"name": "own", **keys}))
        return gpurig.plan(name or path, hardware=hardware)["hosts"]["localhost"]["stacks"][name or "own"]

    return planned


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_stack_has_sizes_before_it_has_a_lock(plan, name):
    found = plan(name, H20)["cost"]
    assert 3 * GB < found["download_bytes"] < found["disk_bytes"] < 60 * GB


def test_the_table_agrees_with_a_real_lock(plan):
    locked, tabled = cost.on_bare_host(LOCK).as_json(), plan("quickstart")["cost"]
    # That lock has no toolkit.
    assert tabled["download_bytes"] == pytest.approx(locked["download_bytes"], rel=0.1)


def test_a_size_that_is_not_known_is_null_and_is_named(plan):
    more = plan(extends="easyr1", models=["lab/private"])
    assert more["cost"] == {"download_bytes": None, "disk_bytes": None, "compile_cpu_seconds": 0}
    assert "more than 12." in more["cost_notes"][0] and "the model lab/private" in more["cost_notes"][1]
    assert plan(extends="quickstart", torch="2.6.0")["cost"]["download_bytes"] is None
    assert plan(torch="2.8.0", extensions={"own": {"version": "1"}})["cost"]["compile_cpu_seconds"] is None


def test_a_compile_is_stated_whether_it_is_planned_or_only_the_fallback(plan):
    keys = {"python": "3.10", "torch": "2.8.0"}
    compiled = plan(**keys, flash_attn={"version": "2.8.3", "install": "source"})
    assert 5 < compiled["cost"]["compile_cpu_seconds"] / 3600 < 8
    prebuilt = plan(**keys, flash_attn="2.8.3")
    assert prebuilt["cost"]["compile_cpu_seconds"] == 0
    assert prebuilt["cost_notes"][-1].startswith(
        "if the prebuilt wheel of flash-attn fails, compiling it takes about 6"
    )


def test_stacks_without_a_build_go_first_and_a_wheel_out_of_reach_is_a_build():
    def work(name, *extensions, sizes=None):
        roles = ["flash_attn"] if extensions else []
        return preflight.StackWork({"stack": name}, roles, {}, cost.of_lock(LOCK, {}, extensions, sizes or {}))

    trimmed = {**FLASH, "install": "source", "kernels": {"head_dims": [128], "dtypes": ["bf16"]}}
    works = [
        work("unknown", {**FLASH, "name": "own", "candidates": []}),
        work("cut off", FLASH, sizes={locked_files.prebuilt(PREBUILT).id: None}),
        work("trimmed", trimmed),
        work("prebuilt", FLASH),
        work("plain"),
    ]
    assert [each.name for each in preflight.in_order(works)] == ["prebuilt", "plain", "trimmed", "cut off", "unknown"]
    # A planned build that let the others pass would end up behind a longer one.
    assert [each.name for each in works if each.task({"host": {}})["extension_roles"]] == ["prebuilt"]


@pytest.mark.parametrize(
    ("is_small", "is_alone", "is_lost"),
    [(True, True, True), (True, False, True), (False, True, True), (True, True, False)],
)
def test_a_lone_host_that_cannot_compile_is_refused_when_no_wheel_is_in_reach(tmp_path, is_small, is_alone, is_lost):
    said, work = [], preflight.StackWork({**LOCK, "extensions": [FLASH]}, ["flash_attn"], {})
    network = Network({"github": [f"{tmp_path.as_uri()}/nowhere"]})
    controller = SimpleNamespace(cache=tmp_path, network=network)
    session = SimpleNamespace(controller=controller, bundled_names=(), host=SimpleNamespace(say=said.append))
    refusal = {"what": "cannot build flash-attn here", "cause": "half a core", "hint": "take a larger one"}
    found = survey.summary(remaining_work.of(work.lock), reachability.Reachability())
    found["unreachable"] = {locked_files.prebuilt(PREBUILT).id: "no route"} if is_lost else {}
    found["unbuildable"] = {"flash-attn": refusal} if is_small else {}
    preflight._judge(session, work, found, is_alone)
    is_refused = is_small and is_alone and is_lost
    assert ["half a core" in each.cause and "`github` mirror" in each.hint for each in work.errors] == [
        True
    ] * is_refused
    assert ["will compile flash-attn" in each for each in said] == [True] * (is_lost and not is_refused)


def test_a_stored_wheel_spares_only_the_build_that_it_came_from():
    lock = {**LOCK, "extensions": [FLASH]}
    inputs = {"origin": specification(FLASH)["origin"], "torch": {"version": "2.8.0+cu128"}, "python": "cpython-310-x"}
    assert remaining_work.of(lock, stored=[inputs]).extensions == []
    for other in ({"origin": "b" * 64}, {"torch": {"version": "2.6.0"}}, {"python": "cpython-312-x"}):
        assert remaining_work.of(lock, stored=[inputs | other]).extensions == [FLASH]


def test_tags_leave_out_what_their_roles_do_not_install():
    kinds = {
        role: {want.kind for want in remaining_work.of(LOCK, roles=[role]).wants} for role in ("model", "conda_env")
    }
    assert kinds == {"model": {"data"}, "conda_env": {"conda", "python"}}


def test_only_what_is_lacking_is_counted_and_asked_for(tmp_path):
    with published() as hub:
        context = context_for(tmp_path, hub.url, datasets=["openai/gsm8k"], models=["lab/model"])
        datasets.converge(context)
        left = remaining_work.of(context.lock, context)
        assert sum(each.download for each in left.parts.values()) == sum(map(len, hub.files.values()))
        hub.requests.clear()
        assert reachability.examine([(context, left)])[0].errors == []
        assert [(each.method, each.path.split("/")[2]) for each in hub.requests] == [("HEAD", "model")]


@pytest.mark.slow
def test_a_later_mirror_or_a_passing_fault_is_no_refusal(tmp_path):
    with Hub() as hub:
        context = context_for(tmp_path, hub.url, models=["lab/model"])

        def errors(*mirrors):
            own = replace(context, settings={**context.settings, "mirrors": {"huggingface": list(mirrors)}})
            return reachability.examine([(own, remaining_work.of(own.lock, own))])[0].errors

        hub.fault("*", 503, times=2)
        dead = dead_url()
        assert errors(dead, hub.url) == []
        [error] = errors(dead)
    assert error.what == "cannot reach the model lab/model" and dead in error.cause


def test_the_bytes_that_a_tool_receives_are_counted_and_no_one_elses(tmp_path):
    (tmp_path / "file").write_bytes(bytes(3_000_000))
    fetch = "import http.client, sys; c = http.client.HTTPConnection(sys.argv[1]); c.request('GET', '/file')"
    fetch += "; c.getresponse().read(); print(flush=True); input()"
    # The test hosts of earlier tests are below this process too, with their connections.
    earlier = (traffic := Traffic()).received()
    with Static(tmp_path) as site, Network().open(f"{site.url}/file") as own:
        own.read(2_000_000)
        argv = [sys.executable, "-c", fetch, f"127.0.0.1:{site.port}"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tool:
            tool.stdout.readline()
            received = traffic.received()
            tool.communicate(b"\n")
    assert 3_000_000 < received - earlier < 3_100_000 and traffic.received() == received


@pytest.mark.parametrize(
    ("looks", "ending"),
    [
        ([(10, 2)], "2.0 MiB of 1000.0 MiB (0%)"),
        ([(10, 100)], "(10%), 10.0 MiB/s, about 91 s left"),
        ([(50, 10), (60, 20)], "(2%), 1.0 MiB/s, about 16 min left"),
        ([(10, 998), (15, 998)], "998.0 MiB of 1000.0 MiB (99%)"),
    ],
    ids=["reading the index", "under way", "a slow line", "unpacking"],
)
def test_a_tool_shows_time_left_only_while_its_files_arrive(looks, ending, monkeypatch):
    clock, mib = [0], [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    lines = meter.tool_lines("the packages", 1000 << 20, lambda: mib[0] << 20)
    assert next(lines) is None
    for clock[0], mib[0] in looks:
        line = next(lines)
    assert line.endswith(ending)


def test_a_single_file_shows_its_bytes_and_time_left(tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    report, line = meter.FileMeter(Root(tmp_path), {"meter": "line"}), tmp_path / "tmp/line"
    for clock[0], mib in ((0, 0), (10, 10)):
        report("flash.whl", mib << 20, 250 << 20)
    assert line.read_text() == "downloading flash.whl: 10.0 MiB of 250.0 MiB (4%), 1.0 MiB/s, about 4 min left\n"
    report("flash.whl", 250 << 20, 250 << 20)
    assert not line.exists()
