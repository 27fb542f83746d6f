import io
import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport import code_cache
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.code_cache import HostCode
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine


@pytest.mark.slow
def test_modules_run_from_the_copy_alone_and_a_broken_copy_is_not_trusted(tmp_path):
    python = tmp_path / "tools/python-1"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\necho a greeting; exec {sys.executable} -I -S -B "$@"\n')
    python.chmod(0o755)
    code = HostCode(ThisMachine(), str(python))
    context = json.dumps({"root": str(tmp_path), "settings": {}})
    arguments = {"context": context, "secrets": {"hf_token": "planted"}, "state": "listed"}
    assert code.call("run", arguments) is None
    assert code.provide() and code.call("run", arguments)["runs"] == []
    refused = code.call("run", {**arguments, "state": "planted"})
    assert refused["failed"] and "planted" not in json.dumps(refused)
    assert "module_stderr" in code.call("run", {**arguments, "request": "{broken"})

    Path(code.module_utils, "contract/context.py").write_text("cut off (")
    assert code.call("run", arguments) is None
    assert code.provide()
    Path(code.module_utils, "generations/rollback.py").write_text("")
    assert code.call("run", arguments) is None
    assert code.provide() and code.call("run", arguments)["runs"] == []


def test_only_old_copies_of_gpurig_make_way(tmp_path, monkeypatch):
    python = tmp_path / "tools/python-1"
    write_file(python, f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n', 0o755)
    adapter, top = "ansible_collections/gpurig/lab/plugins/module_utils/adapter.py", tmp_path / "cache/code"
    own = [f"{'0' * 16}/{adapter}", f"{'1' * 16}.node.7/{adapter}"]
    theirs = ["my-project/file", f"{'2' * 16}/file", f"{'3' * 16}/{adapter}", f"{'3' * 16}/notes", f"copy/{adapter}"]
    for path in own + theirs:
        write_file(top / path, "")
    (top / ("4" * 16)).symlink_to("copy")
    (top / "dangling").symlink_to("nowhere")
    for folder in top.iterdir():
        os.utime(folder, (1e9, 1e9), follow_symlinks=False)
    with zipfile.ZipFile(small := io.BytesIO(), "w") as archive:
        archive.writestr(adapter, "")
    monkeypatch.setattr(code_cache, "_archive", small.getvalue)
    assert HostCode(ThisMachine(), str(python)).provide()
    assert [path for path in own + theirs if (top / path).exists()] == theirs and (top / ("4" * 16)).is_symlink()
