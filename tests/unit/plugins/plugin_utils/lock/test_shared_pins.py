"""Hosts with a `path` source have lock files of their own, and the same versions in them."""

import json
from dataclasses import replace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest, write_file
from tests.support.small_world import DRIVER_530, World, host, versions


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as made:
        yield made


class Fleet:
    def __init__(self, world, folder):
        self.store = world.store(folder, python="3.11", sources={"mine": {"path": "/work/mine"}})
        self.variants = {}

    def request(self, name, *requires):
        def copy(path, folder):
            project = f'[project]\nname = "mine"\nversion = "1"\ndependencies = {json.dumps(requires)}\n'
            write_file(folder / "pyproject.toml", project)

        return replace(host(DRIVER_530, self.variants.get(name)), name=name, trees=digest(requires), copy_tree=copy)

    def lock(self, name, *requires, upgrade=None):
        chosen = self.store.select(self.request(name, *requires), write=True, upgrade=upgrade)
        self.variants[name] = chosen.lock["variant"]
        assert chosen.path.stem.endswith(f"-{name}") and json.loads(chosen.path.read_text()) == chosen.lock
        assert not self.store.peek(self.request(name, *requires)).is_new
        return chosen.lock


@pytest.mark.slow
def test_a_later_host_gets_the_same_pins_and_an_upgrade_moves_both(world, tmp_path):
    fleet = Fleet(world, tmp_path)
    world.publish("first", "1")
    early = fleet.lock("a", "first")
    world.publish("first", "2")
    assert fleet.lock("b", "first")["digest"] == fleet.lock("c", "first")["digest"] == early["digest"]
    upgraded = fleet.lock("b", "first", upgrade="once")
    assert versions(upgraded)["first"] == "2"
    assert {fleet.lock(name, "first")["digest"] for name in "abc"} == {upgraded["digest"]}


@pytest.mark.slow
def test_trees_that_differ_share_what_they_can_and_meet_again(world, tmp_path):
    fleet = Fleet(world, tmp_path)
    for name in ("both", "extra"):
        world.publish(name, "1")
    fleet.lock("a", "both", "extra")
    for name in ("both", "extra"):
        world.publish(name, "2")
    plain = versions(fleet.lock("b", "both"))
    assert plain["both"] == "1" and "extra" not in plain
    assert versions(fleet.lock("b", "extra", "both>=2")).items() >= {"extra": "1", "both": "2"}.items()
    assert versions(fleet.lock("a", "both", "extra"))["both"] == "1"
    assert fleet.lock("b", "both", "extra")["digest"] == fleet.lock("a", "both", "extra")["digest"]


@pytest.mark.slow
def test_locks_that_have_parted_come_together_at_the_majority(world, tmp_path):
    fleet = Fleet(world, tmp_path)
    world.publish("parted", "1")
    old = fleet.lock("a", "parted")
    text = fleet.store.path(old["variant"]).read_text()
    fleet.lock("b", "parted")
    world.publish("parted", "2")
    new = fleet.lock("c", "parted", upgrade="again")
    fleet.store.path(old["variant"]).write_text(text)
    assert not fleet.store.is_usual(old) and fleet.store.peek(fleet.request("a", "parted")).is_new
    assert {fleet.lock(name, "parted")["digest"] for name in "abc"} == {new["digest"]} != {old["digest"]}
