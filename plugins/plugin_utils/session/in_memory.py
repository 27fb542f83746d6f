"""Runs the looks of drift and status without putting a file on the host, not even an Ansible module's temp folder."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from shlex import quote
from types import ModuleType
from typing import Any, cast

from ...module_utils import adapter
from ...module_utils.base.own_code import copied_name
from ...module_utils.contract.requests import DriftRequest, Module
from ...module_utils.contract.results import DriftLook
from ...module_utils.generations import drift
from ..transport import piped
from ..transport.code_cache import REQUIRE_WHOLE, HostCode
from ..transport.remote import Remote, Shell
from .session import Session

_LOOK: Module[DriftRequest, DriftLook] = Module("drift")
_MARK = "@gpurig-result@"
_importer = cache(piped.importer)
_START = """
import gc, importlib, json, sys, types
gc.set_threshold(200_000)
sys.dont_write_bytecode = True
folders, names, params, mark = json.loads(GIVEN)

def end(**result):
    print("\\n" + mark + json.dumps(result))
    sys.exit()

for folder in folders:
    require_whole(folder.rpartition("/ansible_collections/")[0])
sys.modules["gpurig_host"] = types.ModuleType("gpurig_host")
sys.modules["gpurig_host"].__path__ = folders
modules = [importlib.import_module(name) for name in names]
"""
_DRIFT = """
adapter, drift = modules
module = types.SimpleNamespace(params=params, check_mode=True, exit_json=end)
module.fail_json = lambda **result: end(failed=True, **result)
adapter.respond(module, lambda context, result: drift.look(context, params))
"""


def run(
    host: Shell, python: str, modules: Sequence[ModuleType], program: str, params: Mapping[str, object]
) -> dict[str, Any]:
    """`program` has `modules` and `params`, and calls `end` with the result. It may be started twice."""
    names = [copied_name(each.__name__) for each in modules]
    # The compiled copy is several times as fast, where an apply has left a whole one.
    for folders in ([HostCode(host, python).module_utils], []):
        given = json.dumps([folders, names, params, _MARK])
        text = f"{'' if folders else _importer()}\nGIVEN = {given!r}\n{REQUIRE_WHOLE}{_START}{program}"
        output = host.shell(f"{quote(python)} -", text.encode())[1]
        with contextlib.suppress(ValueError, TypeError):
            return dict(json.JSONDecoder().raw_decode(output.rpartition(_MARK)[2])[0])
    return {"failed": True, "msg": output}


@dataclass(frozen=True)
class _Piped:
    host: Shell

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def is_local(self) -> bool:
        return self.host.is_local

    def module(self, name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any]:
        return run(self.host, python, [adapter, drift], _DRIFT, {**arguments, "secrets": None})


def look_for_drift(session: Session, request: DriftRequest) -> DriftLook:
    return replace(session, host=cast(Remote, _Piped(session.host))).ask(_LOOK, request)
