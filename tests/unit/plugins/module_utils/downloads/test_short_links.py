"""`models/OWNER/NAME` and the datasets' links follow the current generation."""

import hashlib
from dataclasses import replace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import point_link, write_file, write_json
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import datasets, models, short_links
from tests.support.datasets import context_for
from tests.support.mirrors import Static

FILE = "pytorch_model.bin"


@pytest.fixture
def candidate(tmp_path):
    """Fills a generation whose model and dataset hold this text. The dataset is a folder of the user's."""
    with Static(tmp_path / "www") as server:

        def fill(text, stack="data"):
            write_file(tmp_path / "www" / text / FILE, text)
            model = {"repo": "lab/m", "url": f"{server.url}/{text}/{FILE}"}
            model["sha256"] = hashlib.sha256(text.encode()).hexdigest()
            own = {"name": "mine", "path": str(tmp_path / "www" / text)}
            context = context_for(tmp_path, server.url, models=[model], datasets=[own])
            context = context.at(context.root.generations(stack) / text, {**context.lock, "stack": stack})
            write_json(context.state / "lock.json", context.lock)
            converge(context)
            return context

        yield fill


def converge(context):
    return [bool(part.converge(context)) for part in (models, datasets)]


def rename(context):
    point_link(context.root.env(context.lock["stack"]), context.prefix)


def switch(context):
    assert not models.lacking(context) and not datasets.lacking(context)
    rename(context)
    return short_links.follow(context)


def read(context):
    return [(context.root.path / link / FILE).read_text() for link in ("models/lab/m", "datasets/_stacks/data/mine")]


def test_they_move_with_the_switch_and_not_before(candidate):
    switch(old := candidate("old"))
    new = candidate("new")
    assert read(old) == ["old", "old"] and not any(converge(old))
    assert switch(new) == [] and read(new) == ["new", "new"]
    assert switch(old) == [] and read(old) == ["old", "old"]


def test_after_a_kill_behind_the_rename_they_are_due(candidate):
    switch(candidate("old"))
    rename(new := candidate("new"))
    assert converge(replace(new, check_mode=True)) == [True, True] and read(new) == ["old", "old"]
    assert all(converge(new)) and read(new) == ["new", "new"]


def test_without_generations_they_follow_the_latest_work(candidate):
    candidate("old")
    assert read(candidate("new")) == ["new", "new"]


def test_two_stacks_do_not_take_turns(candidate):
    switch(first := candidate("old"))
    second = candidate("new", stack="other")
    assert read(first) == ["old", "old"]
    [warning] = switch(second)
    assert "now follows stack other" in warning and str(models.places(first)["lab/m"]) in warning
    assert not any(converge(first)) and read(first) == ["new", "old"]


@pytest.mark.parametrize("target", ["m-tuned", "../../../tuned", "{}/tuned"])
def test_a_link_of_the_users_own_stays(candidate, tmp_path, target):
    switch(old := candidate("old"))
    (link := old.root.models / "lab/m").unlink()
    link.symlink_to(target.format(tmp_path))
    write_file(link.resolve() / FILE, "tuned")
    [warning] = switch(new := candidate("new"))
    assert "is not gpurig's link" in warning and read(new) == ["tuned", "new"] and not any(converge(new))
