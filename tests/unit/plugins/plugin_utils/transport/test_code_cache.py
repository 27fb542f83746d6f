import json
import sys
from pathlib import Path

import pytest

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
