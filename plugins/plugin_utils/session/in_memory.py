"""Runs drift's look without putting a file on the host, not even the temp folder of an Ansible module."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from shlex import quote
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
_PROGRAM = """
import types
copy, names, params, mark = json.loads(GIVEN)

def end(**result):
    print("\\n" + mark + json.dumps(result))
    sys.exit()

# The compiled copy is several times as fast, where an apply has left a whole one.
sys.modules["gpurig_host"] = types.ModuleType("gpurig_host")
sys.modules["gpurig_host"].__path__ = [copy]
try:
    require_whole(copy.rpartition("/ansible_collections/")[0])
    adapter, drift = map(importlib.import_module, names)
except Exception:
    for loaded in [each for each in sys.modules if each.startswith("gpurig_host")]:
        del sys.modules[loaded]
    adapter, drift = map(importlib.import_module, names)
module = types.SimpleNamespace(params=params, check_mode=True, exit_json=end)
module.fail_json = lambda **result: end(failed=True, **result)
adapter.respond(module, lambda context, result: drift.look(context, params))
"""


def program(arguments: Mapping[str, object], copy: str = "/nowhere") -> bytes:
    names = [copied_name(each.__name__) for each in (adapter, drift)]
    given = json.dumps([copy, names, {**arguments, "secrets": None}, _MARK])
    return f"{piped.importer()}\nGIVEN = {given!r}\n{REQUIRE_WHOLE}{_PROGRAM}".encode()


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
        copy = HostCode(self.host, python).module_utils
        output = self.host.shell(f"{quote(python)} -", program(arguments, copy))[1]
        try:
            return dict(json.JSONDecoder().raw_decode(output.rpartition(_MARK)[2])[0])
        except (ValueError, TypeError):
            return {"failed": True, "msg": output}


def look_for_drift(session: Session, request: DriftRequest) -> DriftLook:
    return replace(session, host=cast(Remote, _Piped(session.host))).ask(_LOOK, request)
