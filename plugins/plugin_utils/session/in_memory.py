"""Runs the looks at a host without putting a file there, not even an Ansible module's temp folder."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from shlex import quote
from typing import Any, cast

from ...module_utils.base.own_code import PACKAGE
from ...module_utils.contract.requests import STACK_INFO, DriftRequest, Module, StackInfoRequest
from ...module_utils.contract.results import DriftLook, InstalledStacks
from ...module_utils.contract.status import RootContents
from ..transport import piped
from ..transport.code_cache import REQUIRE_WHOLE, HostCode
from ..transport.remote import Remote, Shell
from .session import Session


class Seen(DriftLook, total=False):
    contents: RootContents


_LOOK: Module[DriftRequest, Seen] = Module("drift")
_MARK = "@gpurig-result@"
# It has written nothing, so Python need not tidy up.
_START = """
import gc, importlib, json, os, sys, types
gc.set_threshold(200_000)
sys.dont_write_bytecode = True
folders, names, params, mark = json.loads(GIVEN)

def end(**result):
    print("\\n" + mark + json.dumps(result), flush=True)
    os._exit(0)

for folder in folders:
    require_whole(folder.rpartition("/ansible_collections/")[0])
sys.modules["gpurig_host"] = types.ModuleType("gpurig_host")
sys.modules["gpurig_host"].__path__ = folders
modules = [importlib.import_module(name) for name in names]
"""
# A failure to read the root's contents must not hide the look. `status.Look` then asks again, and reports it.
_AS_A_MODULE = """
adapter, looker, *readers = modules
def step(context, result):
    result.update(looker.look(context, params))
    for reader in readers:
        try:
            result["contents"] = reader.read(**params["contents"])
        except Exception:
            pass
    return result
module = types.SimpleNamespace(params=params, check_mode=True, exit_json=end)
module.fail_json = lambda **result: end(failed=True, **result)
adapter.respond(module, step)
"""


@cache
def _importer(*modules: str) -> str:
    # The host is sent what has been imported here, and wheel_build is imported late.
    for name in (*modules, "wheel_build"):
        import_module(f"...module_utils.{name}", __package__)
    return piped.importer()


def _attempt(
    host: Shell, python: str, modules: Sequence[str], program: str, params: Mapping[str, object], from_copy: bool
) -> dict[str, Any] | str:
    """The result, or else what was printed."""
    folders = [HostCode(host, python).module_utils] if from_copy else []
    given = json.dumps([folders, [f"{PACKAGE}.{name}" for name in modules], params, _MARK])
    text = f"{'' if from_copy else _importer(*modules)}\nGIVEN = {given!r}\n{REQUIRE_WHOLE}{_START}{program}"
    output = host.shell(f"{quote(python)} -", text.encode())[1]
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.JSONDecoder().raw_decode(output.rpartition(_MARK)[2])[0])
    return output


def run(host: Shell, python: str, modules: Sequence[str], program: str, params: Mapping[str, object]) -> dict[str, Any]:
    """`program` has `modules`, of module_utils, and `params`. It calls `end` with the result, and may start twice."""
    # The compiled copy is several times as fast, where an apply has left a whole one.
    for from_copy in (True, False):
        if isinstance(answer := _attempt(host, python, modules, program, params, from_copy), dict):
            return answer
    return {"failed": True, "msg": answer}


@dataclass(frozen=True)
class _Piped:
    name: str
    is_local: bool
    module: Callable[[str, Mapping[str, object], str], dict[str, Any]]


def _through(session: Session, module: Callable[[str, Mapping[str, object], str], dict[str, Any]]) -> Session:
    return replace(session, host=cast(Remote, _Piped(session.host.name, session.host.is_local, module)))


def look_for_drift(session: Session, request: DriftRequest, contents: Mapping[str, object] | None) -> Seen:
    """With `contents`, the arguments of `root_contents.read`, the same process calls that too."""
    modules = ["adapter", "generations.drift", *["root_contents"] * bool(contents)]

    def module(name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any]:
        return run(session.host, python, modules, _AS_A_MODULE, {**arguments, "secrets": None, "contents": contents})

    return _through(session, module).ask(_LOOK, request)


def look_at_stacks(session: Session, request: StackInfoRequest) -> InstalledStacks:
    """As the module `stack_info`, without its imports from Ansible. Whatever goes wrong is left to the module."""

    def module(name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any]:
        modules, given = ["adapter", "generations.standing"], {**arguments, "secrets": None}
        answer = _attempt(session.host, python, modules, _AS_A_MODULE, given, from_copy=True)
        is_good = isinstance(answer, dict) and not answer.get("failed")
        return cast(dict[str, Any], answer) if is_good else session.host.module(name, arguments, python)

    return _through(session, module).ask(STACK_INFO, request)
