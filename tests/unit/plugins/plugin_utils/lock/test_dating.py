"""How near to its date a resolution stays, and what a setup.py meets on the way."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import uv_process
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.releases import newer_than_tables
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.schema import Stack
from tests.support.mirrors import Proxy, PythonIndex, make_sdist


@pytest.mark.slow
def test_a_package_does_not_slide_back_to_spare_its_dependency(world):
    world.publish("fs", "1", uploaded="2022-12-01")
    world.publish("fs", "2", uploaded="2025-01-20")
    world.publish("sets", "1", ["fs"], uploaded="2023-08-01")
    world.publish("sets", "2", ["fs<2"], uploaded="2025-01-01")
    world.publish("trainer", "1", ["sets"])
    assert world.pins(packages=["fs", "trainer"]) == {"fs": "1", "sets": "2", "trainer": "1"}
    assert world.pins(packages=["fs", "trainer"], as_of="2025-02-01")["sets"] == "2"
    assert world.pins(packages=["fs>=2", "trainer"])["sets"] == "1"
    (world.folder / "pins.txt").write_text("fs==2")
    assert world.pins(packages=["fs", "trainer"], pins="pins.txt")["fs"] == "2"


def test_what_the_stack_names_does_not_slide_back_to_spare_many_others(world):
    for name in ("arrays", "pictures"):
        world.publish(name, "1", uploaded="2023-01-01")
    world.publish("arrays", "2", uploaded="2025-01-01")
    world.publish("pictures", "2", ["arrays>=2"], uploaded="2025-01-01")
    world.publish("engine", "1", ["arrays", "pictures"])
    world.publish("trainer", "1", ["arrays"], uploaded="2024-01-01")
    world.publish("trainer", "2", ["arrays<2"], uploaded="2025-01-01")
    assert world.pins(packages=["engine==1", "trainer"])["trainer"] == "2"


def test_an_old_release_that_its_user_asks_for_stays(world):
    world.publish("six", "1")
    world.publish("numbers", "1", ["six"], uploaded="2023-01-01")
    world.publish("numbers", "2", ["six"], uploaded="2025-01-01")
    world.publish("numbers", "1.5rc1", ["six"], uploaded="2024-01-01")
    world.publish("engine", "1", ["numbers"], uploaded="2024-12-01")
    world.publish("engine", "2", ["numbers<2"], uploaded="2025-01-01")
    assert world.pins(packages=["engine"]) == {"engine": "2", "numbers": "1", "six": "1"}


def test_only_what_a_later_pin_needs_is_later_and_it_is_said(world):
    for version, day in (("1", "2025-01-01"), ("2", "2025-02-20"), ("3", "2026-01-01")):
        for name in ("needed", "other"):
            world.publish(name, version, uploaded=day)
    world.publish("new", "1", uploaded="2025-02-20")
    world.publish("engine", "1", ["needed>=2", "new", "other"], uploaded="2025-02-21")
    pins = world.pins(packages=["engine==1"], as_of="2025-02-01")
    assert pins == {"engine": "1", "needed": "2", "new": "1", "other": "1"}
    assert world.said == ["nothing as of 2025-02-01 meets the stack, so these are later: needed 2, new 1"]


def test_an_sdists_build_meets_the_tools_of_the_date_and_no_secret(world, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", "/hush")
    world.publish("tool", "1")
    world.publish("tool", "2", uploaded="2026-01-01")
    build = f"import os, tool; open({str(tmp_path / 'seen')!r}, 'a').write(tool.__version__ + str(os.environ) + '\\n')"
    old = make_sdist(tmp_path / "wheels", "old", "1", static=False, build=build, build_requires=["tool"])
    with PythonIndex([*world.index.files, old], auth=("me", "hush")) as private, Proxy(auth=("you", "hush")) as proxy:
        world.mirrors.update(pypi=private.url_with_auth, proxy=proxy.url_with_auth, no_proxy="")
        world.env["WANDB_API_KEY"] = "hush"
        assert world.pins(packages=["old"], as_of="2025-02-01") == {"old": "1"}
    seen = (tmp_path / "seen").read_text()
    assert {line[0] for line in seen.splitlines()} == {"1"} and "hush" not in seen
    assert any("/simple/old/" in request.path for request in proxy.requests)


def test_latest_asks_the_index_for_what_the_tables_lack(world):
    for version, day in (
        ("0.1.0", "2024-01-01"),
        ("90.0", "2030-01-01"),
        ("91.0", "2031-01-01"),
        ("92b1", "2031-01-01"),
    ):
        world.publish("vllm", version, uploaded=day)

    def newer(**keys):
        return newer_than_tables(world.controller, Stack.model_validate({"name": "s", **keys}), "x86_64")

    assert newer(vllm="latest") == [("vllm", "91.0"), ("vllm", "90.0")]
    assert newer(vllm="latest", as_of="2030-06-01") == [("vllm", "90.0")]
    assert newer(vllm="auto") == []


def test_an_sdist_is_built_once_though_its_mirror_lets_nothing_be_cached(world, tmp_path):
    build = f"open({str(tmp_path / 'builds')!r}, 'a').write('x')"
    world.index.files.append(make_sdist(tmp_path / "wheels", "old", "1", static=False, build=build))
    assert world.pins(packages=["old"]) == {"old": "1"}
    first = (tmp_path / "builds").read_text()
    assert world.pins(packages=["old"], as_of="2025-02-01") == {"old": "1"}
    assert (tmp_path / "builds").read_text() == first


def test_a_resolve_that_does_not_end_is_stopped(world, tmp_path, monkeypatch):
    monkeypatch.setattr(uv_process, "MOST_SECONDS", 1)
    stuck = make_sdist(tmp_path / "wheels", "stuck", "1", static=False, build="import time; time.sleep(60)")
    world.index.files.append(stuck)
    with pytest.raises(GpurigError, match="resolving did not end"):
        world.pins(packages=["stuck"])
