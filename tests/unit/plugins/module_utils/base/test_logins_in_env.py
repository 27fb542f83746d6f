"""A login inside a value of `env` closes the files on a host that hold it."""

import os

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.activation import activate
from ansible_collections.gpurig.lab.plugins.module_utils.base import permissions
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from tests.support.runs import Rig

PROXY = {"https_proxy": "http://me:hunter2'#@proxy.example:3128"}


def readers(folder):
    holding = [path for path in folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    return {path.stat().st_mode & 0o077 for path in holding}


@pytest.mark.parametrize("value", ["http://proxy.example:3128", "ssh://git@example.org/a", "me@example.org", ""])
def test_other_values_close_nothing(value):
    assert permissions.allowed_with({"A": value}) == 0o775


@pytest.mark.parametrize(("of_stack", "of_inventory"), [(PROXY, {}), ({}, PROXY)])
def test_activation_is_private(tmp_path, of_stack, of_inventory):
    settings = {
        "mirrors": {},
        "proxy": None,
        "ca_file": None,
        "env": of_inventory,
        "tools": {"certificates": os.devnull},
    }
    lock = {"stack": "a", "plan": {"python": "3.10", "toolchain": None}, "env": of_stack, "python": []}
    activate.converge(Context(Root(tmp_path), settings, {}, tmp_path / "prefix", lock))
    assert readers(tmp_path) == {0}


def test_a_runs_folder_is_private(tmp_path):
    rig = Rig(tmp_path)
    rig.context.lock["env"] = PROXY
    assert os.stat(rig.run(command=["python", "-c", ""])["folder"]).st_mode & 0o777 == 0o700
