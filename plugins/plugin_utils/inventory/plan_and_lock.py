"""`plan` and `lock` for one host. With declared hardware, neither contacts it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.contract.lock import Lock
from .. import planner
from ..lock import path_sources
from ..planner.model import Hardware, Plan, Refusal
from ..planner.refused import Refused
from ..stack.load import LoadedStack
from ..stack.schema import Stack
from ..transport.controller import Controller
from ..transport.remote import WARNING, Shell
from . import host_hardware, partition
from .project import Project

if TYPE_CHECKING:
    from ..lock.store import ChosenLock

_COUNTED = ("conda", "python", "sources", "extensions", "models", "datasets")


def for_each_stack(project: Project, step: Callable[[LoadedStack], Mapping[str, object]]) -> dict[str, Any]:
    """A host's part of the JSON output: `stacks`, and `errors`. One stack's failure does not stop the others."""
    report: dict[str, Any] = {"stacks": {}, "errors": []}
    for loaded in project.stacks:
        try:
            report["stacks"][loaded.stack.name] = step(loaded)
        except InputError:
            raise
        except GpurigError as error:
            report["stacks"][loaded.stack.name] = error.refusal.model_dump() if isinstance(error, Refused) else {}
            report["errors"].append(str(error))
    return report


def _hardware(host: Shell, project: Project) -> Hardware:
    if declared := host_hardware.declared_hardware(project.settings):
        return declared
    facts = partition.facts_for_work(host, project.settings, host_hardware.probe(host, project.settings.root))
    if partition.is_unknown(project.settings, facts):
        raise partition.unknown(project.settings)
    if fault := host_hardware.driver_fault(host.name, facts):
        raise fault
    return host_hardware.probed_hardware(facts)


def _existing_lock(host: Shell, project: Project, loaded: LoadedStack, hardware: Hardware) -> ChosenLock | None:
    """The one that serves this host, with all that is wrong in it among its plan's warnings."""
    folder = project.lock_folder(loaded)
    if not any(folder.glob(f"{loaded.stack.name}@*.json")):
        return None
    # Imported here, since `plan` must answer at once.
    from ..lock.store import LockRequest, LockStore

    with suppress(GpurigError):
        trees = path_sources.fingerprint(host, loaded.stack) if not project.settings.hardware else ""
        if chosen := LockStore(folder, loaded, Controller()).peek(LockRequest(host.name, hardware, trees=trees)):
            return _audited(loaded, hardware, chosen)
    return None


def _audited(loaded: LoadedStack, hardware: Hardware, chosen: ChosenLock) -> ChosenLock:
    from ..lock import old_locks

    warnings = [*chosen.plan.warnings, *old_locks.warnings(loaded.stack, hardware, chosen.plan, chosen.lock)]
    return replace(chosen, plan=chosen.plan.model_copy(update={"warnings": warnings}))


def _unknown(stack: Stack, plan: Plan) -> list[str]:
    """What a plan without a lock has not seen."""
    unread = [f"the source {name}" for name in stack.live_sources]
    unread += [f"the extension {name}" for name, each in stack.live_extensions.items() if each.requires is None]
    unread += ["the packages"] if stack.packages else []
    if not unread:
        return []
    effect = "may change these versions, add CUDA extensions" if plan.torch else "may add torch and its checks"
    return [f"not known before the lock: the requirements of {', '.join(unread)}. They {effect}, or rule out this host"]


def plan(host: Shell, project: Project) -> dict[str, Any]:
    # Imported here, since an apply with nothing to do has no use for it.
    from ..planner.cost import Cost, on_bare_host, without_lock

    hardware, costs = _hardware(host, project), []

    def step(loaded: LoadedStack) -> dict[str, object]:
        chosen = _existing_lock(host, project, loaded, hardware)
        verdict = chosen.plan if chosen else planner.plan(loaded.stack, hardware)
        if isinstance(verdict, Refusal):
            raise Refused(host.name, loaded.stack.name, verdict)
        if not chosen:
            verdict = verdict.model_copy(update={"choices": verdict.choices + _unknown(loaded.stack, verdict)})
        costs.append(own := on_bare_host(chosen.lock) if chosen else without_lock(loaded.stack, verdict))
        return {**verdict.model_dump(), "cost": own.as_json(), "cost_notes": own.lines()}

    report = for_each_stack(project, step)
    if costs:
        report.update(cost=Cost.together(costs).as_json(), cost_notes=Cost.together(costs).lines())
    return report


def lock(host: Shell, project: Project, *, write: bool, run: str) -> dict[str, Any]:
    # Imported here, since `plan` must answer at once and needs none of it.
    from ..lock import upgrading
    from ..lock.store import LockRequest, LockStore

    hardware, wanted = _hardware(host, project), project.settings.upgrade_packages
    locks: list[Lock] = []
    controller = Controller.of(project.settings, host.is_local, host.say)

    def step(loaded: LoadedStack) -> dict[str, object]:
        copy = partial(path_sources.copy_small_files, host)
        applicant = LockRequest(host.name, hardware, trees=path_sources.fingerprint(host, loaded.stack), copy_tree=copy)
        store = LockStore(project.lock_folder(loaded), loaded, controller)
        if wanted and not project.settings.upgrade:
            chosen = store.upgrade_packages(applicant, wanted, write=write, run=run)
            if upgrading.held_by(chosen.lock, wanted) and not chosen.is_new and loaded.stack.as_of:
                host.say(f"{WARNING}stack {loaded.stack.name} takes no release after its `as_of`, {loaded.stack.as_of}")
        else:
            chosen = store.select(applicant, write=write, upgrade=run if project.settings.upgrade else None)
        locks.append(chosen.lock)
        counts = {kind: len(cast(Sized, chosen.lock.get(kind, ()))) for kind in _COUNTED}
        entry = {"lock": str(chosen.path), "changed": chosen.is_new, "counts": counts, "moved": list(chosen.moved)}
        return {**entry, "warnings": _audited(loaded, hardware, chosen).plan.warnings}

    report = for_each_stack(project, step)
    # Another host's stack may hold it, so this is no reason to end the whole command.
    if not report["errors"] and (error := upgrading.not_held(locks, wanted)):
        report["errors"].append(str(error))
    return report
