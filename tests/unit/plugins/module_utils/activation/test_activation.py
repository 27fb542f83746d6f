import os

from ansible_collections.gpurig.lab.plugins.module_utils.activation import activate
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context


def test_only_a_repair_or_new_settings_replace_an_earlier_site_hook(tmp_path, monkeypatch):
    settings = {"mirrors": {}, "proxy": None, "ca_file": None, "env": {}, "tools": {"certificates": os.devnull}}
    lock = {"stack": "a", "plan": {"python": "3.10", "toolchain": None}, "env": {}, "python": []}
    context = Context(Root(tmp_path), settings, {}, tmp_path / "prefix", lock)
    hook = "settings lib/python3.10/site-packages/_gpurig_site.py"
    with monkeypatch.context() as earlier:
        earlier.setattr(activate.sitehook, "REVISION", 1)
        earlier.setattr("inspect.getsource", lambda module: "# From before revisions had numbers.")
        assert hook in activate.converge(context).after
    assert not activate.converge(context)
    settings["repair"] = True
    assert hook in activate.converge(context).after
    assert not activate.converge(context)
    settings["env"]["ADDED"] = "1"
    assert hook in activate.converge(context).after


def test_an_earlier_generation_in_a_chinese_root_keeps_all_its_files(tmp_path, monkeypatch):
    settings = {"mirrors": {}, "proxy": None, "ca_file": None, "env": {}, "tools": {"certificates": os.devnull}}
    lock = {"stack": "a", "plan": {"python": "3.10", "toolchain": None}, "env": {}, "python": []}
    context = Context(Root(tmp_path / "环境"), settings, {}, tmp_path / "环境/prefix", lock)
    with monkeypatch.context() as earlier:
        earlier.setattr(activate.sitehook, "REVISION", 1)
        earlier.setattr("inspect.getsource", lambda module: "REVISION = 1")
        activate.converge(context)
    assert not activate.converge(context) and not (context.prefix / "pip.conf").read_bytes().isascii()
    settings["repair"] = True
    assert activate.converge(context) and (context.prefix / "pip.conf").read_bytes().isascii()
    assert activate.activated(context, {"PATH": os.defpath})["PYTHONUTF8"] == "1"
