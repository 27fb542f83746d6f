"""Locks and installs a toolchain that fits an interpreter which gpurig did not install, to build extensions for it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from typing import Any, cast

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, read_json, write_json
from ...module_utils.contract.lock import Lock
from ...module_utils.downloads import disk_space
from .. import planner
from ..config.documents import Document
from ..config.values import requirement_name
from ..inventory import host_hardware, partition
from ..lock import extensions, hub, python
from ..lock.store import LockRequest, LockStore
from ..planner.model import Refusal
from ..planner.refused import Refused
from ..session.session import Session
from ..stack.load import LoadedStack
from ..stack.schema import Stack

_SURVEY = """
import json, sys, torch
print("@torch", json.dumps(["%d.%d" % sys.version_info[:2], torch.__version__, torch.version.cuda]))
"""


def _stack_of(session: Session, interpreter: str, wanted: Mapping[str, object]) -> LoadedStack:
    """The interpreter's Python and torch, with the wanted extensions, as a stack for the planner to judge."""
    output = session.host.shell(f"{quote(interpreter)} -B -", _SURVEY.encode())[1]
    found = re.search(r"^@torch (.*)", output, re.M)
    version, torch, cuda = json.loads(found[1]) if found else (None, "", None)
    if not cuda:
        cause = "its torch is a CPU build" if found else output.strip()[-400:]
        hint = "name the full path of a Python in which a CUDA build of torch imports"
        raise GpurigError(f"cannot build for {interpreter} on {session.host.name}", cause, hint)
    build = {"version": re.split(r"[^\d.]", torch)[0], "cuda": "cu" + cuda.replace(".", "")}
    data = {"name": "toolchain", "python": version, "torch": build, **wanted}
    return LoadedStack(Document("the role's options", data).parse(Stack), Path(), [])


class ToolchainLock(Lock):
    left_out: dict[str, str]


def lock_for(session: Session, interpreter: str, wanted: Mapping[str, object]) -> ToolchainLock:
    """A lock of the compilers and build tools alone, with the extensions beside them."""
    loaded, controller, name = _stack_of(session, interpreter, wanted), session.controller, session.host.name
    facts = session.facts or host_hardware.probe(session.host, session.root)
    if partition.is_unknown(session.settings, facts := partition.facts_for_work(session.host, session.settings, facts)):
        raise partition.unknown(session.settings)
    hardware = host_hardware.declared_hardware(session.settings)
    if hardware is None and (fault := host_hardware.driver_fault(name, facts)):
        raise fault
    hardware = hardware or host_hardware.probed_hardware(facts)
    plan = planner.plan(loaded.stack, hardware)
    if isinstance(plan, Refusal):
        raise Refused(name, f"for {interpreter}", plan)

    key = digest([loaded.digest, plan.build(), plan.capabilities])
    path = controller.cache / "toolchains" / f"{key}.json"
    with controller.once(path):
        if known := read_json(path):
            return cast(ToolchainLock, known)
        models = [hub.lock_model(controller, model, None) for model in loaded.stack.models]
        entries = extensions.lock_extensions(
            controller, loaded, plan, python.base_request(loaded, plan, {}), models, {}
        )
        needs = {each for entry in entries for each in extensions.build_tools(entry)}
        needs |= {each for entry in entries for each in entry["requires"] if requirement_name(each) != "torch"}
        tools: dict[str, Any] = {"name": f"toolchain-{key}", "python": plan.python, "packages": sorted(needs)}
        tools["cuda_toolkit"] = (plan.toolchain and plan.toolchain.cuda) or "none"
        tools["conda_packages"] = ["git"] * any("repository" in entry for entry in entries)
        # Whatever they need of torch is the interpreter's own.
        tools["overrides"] = [{"package": "torch", "drop": True, "reason": "the interpreter has its own"}]
        store = LockStore(path.parent, LoadedStack(Stack.model_validate(tools), Path(), []), controller)
        chosen = store.select(LockRequest(name, hardware), write=False).lock
        lock = cast(ToolchainLock, {**chosen, "extensions": entries, "left_out": plan.left_out})
        write_json(path, lock)
    return lock


def toolchain_prefix(session: Session, lock: Lock) -> str:
    return f"{session.root}/toolchains/{lock['digest'][:12]}"


def install_toolchain(session: Session, lock: Lock, check_mode: bool) -> bool:
    """True if anything changed."""
    if check_mode and not session.has_runtime:
        return True
    changed = not check_mode and session.provide_tools(disk_space.needed(lock, None))
    place = {"prefix": toolchain_prefix(session, lock), "lock": lock["stack"]}
    steps: list[tuple[str, dict[str, str]]] = [
        ("conda_packages", {"role": "conda_env"}),
        ("conda_packages", {"role": "cuda_toolkit"}),
        ("nvidia_archives", {}),
        ("activation", {}),
        ("python_packages", {"role": "packages"}),
    ]
    for module, arguments in steps:
        changed |= session.must_call(module, {**place, **arguments}, lock)["changed"]
    return changed
