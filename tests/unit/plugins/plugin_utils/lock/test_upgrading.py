"""`lock --upgrade-package`, with the real resolver and indexes on loopback."""

import json

import pytest

import gpurig
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory import plan_and_lock
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from tests.support.mirrors import make_git_repo, project_files
from tests.support.small_world import DRIVER_530, World, host, versions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as made:
        yield made


@pytest.fixture
def lock(world, tmp_path, monkeypatch):
    """Writes the stack if keys are given, locks it, and returns what moved."""
    monkeypatch.setenv("GPURIG_CACHE_DIR", str(tmp_path / "cache"))

    def moved(*wanted, **keys):
        if keys:
            (tmp_path / "s.yml").write_text(json.dumps({"name": "s", "python": "3.10", **keys}))
        given = {"stacks": [str(tmp_path / "s.yml")], "hardware": DRIVER_530, "mirrors": world.mirrors}
        variables = {f"gpurig_{name}": value for name, value in (given | {"upgrade_packages": list(wanted)}).items()}
        project, moved.said = Project(read_settings(variables, "a test")), []
        moved.runs = getattr(moved, "runs", 0) + 1
        report = plan_and_lock.lock(ThisMachine(moved.said.append), project, write=True, run=str(moved.runs))
        moved.errors = report["errors"]
        return {each["subject"]: each["after"] for each in report["stacks"]["s"].get("moved", ())}

    return moved


def test_only_the_named_package_moves_and_what_it_needs(world, lock, tmp_path):
    for name in ("left", "right", "shared"):
        world.publish(name, "1", *["shared"] * (name != "shared"))
    (tmp_path / "pins.txt").write_text("left==1\n")
    assert lock(packages=["left", "right"], pins="pins.txt") == {}
    for version in ("2", "3"):
        world.publish("left", version, f"shared>={version}" if version == "3" else "shared")
        world.publish("right", version)
        world.publish("shared", version)
    assert lock() == {}
    assert lock("Left<3") == {"python left": "2"} and "moved: s: left 1 -> 2" in lock.said
    assert lock("left") == {"python left": "3", "python shared": "3"}
    assert lock("left") == lock() == {} and not lock.errors
    assert lock(packages=["left"]) == {"python right": None} and "moved: s: right 1 -> (removed)" in lock.said
    assert lock("lefft") == {} and "did you mean left?" in lock.errors[0]


def test_one_source_follows_its_branch(world, lock):
    def commit(name, text):
        return make_git_repo(world.folder / f"github/example/{name}.git", project_files(name, "1") | {"a.txt": text})

    for name in ("one", "two"):
        commit(name, "first")
    lock(sources={name: {"git": f"example/{name}"} for name in ("one", "two")})
    newest, __ = commit("one", "second"), commit("two", "second")
    assert lock() == {}
    assert lock("one") == {"source one": newest[:12]}


def test_an_engine_takes_its_torch_along_for_old_hosts_and_new(world, tmp_path):
    first = world.lock(folder=tmp_path, vllm="latest", constraints=["vllm<0.9"])
    store = world.store(tmp_path, vllm="latest", constraints=["vllm<0.11"])
    installed = host(DRIVER_530, first["variant"])
    assert versions(store.select(installed, write=True).lock)["torch"] == "2.6.0"
    upgraded = store.upgrade_packages(installed, ["vllm"], write=True, run="one").lock
    assert (versions(upgraded)["vllm"], versions(upgraded)["torch"]) == ("0.10.2", "2.8.0")
    for each in (installed, host(DRIVER_530)):
        assert store.peek(each).lock["digest"] == upgraded["digest"]


def test_it_excludes_a_whole_upgrade():
    with pytest.raises(gpurig.InputError, match="exclude each other"):
        gpurig.lock("quickstart", upgrade=True, upgrade_package="trl")
