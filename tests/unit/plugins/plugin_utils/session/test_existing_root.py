"""A first apply on a root that is someone's working folder."""

import os
import subprocess

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import ownership
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import building, scratch, write_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.generations import lifecycle
from ansible_collections.gpurig.lab.plugins.module_utils.ray import cluster
from ansible_collections.gpurig.lab.plugins.module_utils.ray.cluster_node import ClusterNode
from ansible_collections.gpurig.lab.plugins.module_utils.wheel_build import store
from ansible_collections.gpurig.lab.plugins.plugin_utils.session import bootstrap
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from tests.support.prefixes import lock_of


def test_the_bootstrap_leaves_peoples_tools(tmp_path):
    theirs = [tmp_path / "tools/bootstrap/file", tmp_path / "tools/ca.pem"]
    for path in theirs:
        write_file(path, "mine")
    bootstrap._push(ThisMachine(), str(tmp_path), "certificates-1.pem", b"trusted", "644")
    subprocess.run(["sh", "-c", bootstrap._ONE_AT_A_TIME], cwd=tmp_path / "tools", check=True)
    settings = {"tools": {"certificates": "certificates-1.pem"}, "ca_file": None}
    assert "trusted" in Context(Root(tmp_path), settings, {}, tmp_path, {}).write_certificates().read_text()
    assert [path.read_text() for path in theirs] == ["mine"] * 2

    (lock := tmp_path / "tools/bootstrap.lock").symlink_to("bootstrap/file")
    os.utime(lock, (1e9, 1e9), follow_symlinks=False)
    refused = subprocess.run(["sh", "-c", bootstrap._ONE_AT_A_TIME], cwd=lock.parent, capture_output=True, check=False)
    assert b"is in the way" in refused.stdout and lock.is_symlink()


@pytest.mark.parametrize("target", ["../conda/envs/train", "/nowhere"])
def test_a_persons_link_to_their_own_environment_is_not_replaced(tmp_path, target):
    for folder in ("envs", "conda/envs/train"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "envs/train").symlink_to(target)
    context = Context(Root(tmp_path), {}, {}, tmp_path, lock_of("train", {}))
    with pytest.raises(GpurigError, match="a link that gpurig did not create"):
        lifecycle.open_candidate(context, lifecycle.SwitchPermissions("me", repair=True))


def test_a_stored_wheel_replaces_only_the_recorded_one(tmp_path):
    root, key = Root(tmp_path), "apex-" + "0" * 16
    write_file(root.wheels / key / "mine.whl", "mine")
    for name in ("first.whl", "second.whl"):
        write_file(tmp_path / name, name)
        store._keep(root, key, tmp_path / name, {"how": "built"})
    assert sorted(os.listdir(root.wheels / key)) == ["mine.whl", "record.json", "second.whl"]


def test_stopping_a_ray_node_removes_only_its_own_files(tmp_path):
    member = ClusterNode(Root(tmp_path), "train")
    for path in (member.folder / "notes.txt", member.temp / "token", member.env_file, member.job.code / "a.py"):
        write_file(path, "x")
    cluster._stop(member)
    assert os.listdir(member.folder) == ["notes.txt"]


def test_working_folders_have_a_record_for_as_long_as_they_exist(tmp_path):
    with scratch(tmp_path, "uv") as first, building(tmp_path / "made") as second:
        assert set(ownership.claimed_in(tmp_path)) == {first, second}
    assert os.listdir(tmp_path) == ["made"]
    with pytest.raises(GpurigError, match="is in the way"):
        ownership.claim(tmp_path / "made")
