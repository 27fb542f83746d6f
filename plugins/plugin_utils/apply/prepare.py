"""The first task of an apply, from the probe to the baseline. This package's docstring lists all phases."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, write_file
from ...module_utils.base.terminal import summary
from ...module_utils.contract import units
from ...module_utils.contract.context import Change
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.requests import ROLLBACK, STACK_INFO, Consent, RollbackRequest, StackInfoRequest
from ...module_utils.contract.results import InstalledStack, InstalledStacks, StackReport
from ...module_utils.downloads.disk_space import DiskNeed
from ...module_utils.root_state import rollback_holds
from ..inventory import host_hardware, partition
from ..inventory.plan_and_lock import for_each_stack
from ..inventory.project import Project
from ..lock import path_sources
from ..lock.store import ChosenLock, LockRequest, LockStore, holds_unplanned_torch, lock_text
from ..planner.model import Hardware
from ..session import in_memory, slurm_queue, snapshots
from ..session.session import Session
from ..stack.load import LoadedStack
from ..stack.role_order import checked_together, installing, left_to_packages, roles_for
from ..transport.remote import WARNING
from . import markers, shared_root
from .edited_project import EditedProject
from .lock_source import lock_store
from .pending import PendingStack

_AUTODL_DATA_DISK = "/root/autodl-tmp"


@dataclass
class ApplyPreparation:
    session: Session
    project: Project
    check_mode: bool
    run_id: str
    run_folder: Path
    tags: Collection[str]
    skipped_tags: Collection[str]
    project_of: Callable[[str], Project | None] = lambda host: None
    jit_dir: str | None = None
    is_plain: bool = False
    """The task runs as the user who logs in, with no variables of its own."""
    is_alone: bool = False
    """The play has no other host."""
    pending: list[PendingStack] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changed: bool = False
    _differing: list[tuple[Lock, Sequence[str], Mapping[str, list[str]]]] = field(default_factory=list)
    """The lock, the roles and the indexes of each stack that needs work."""

    def run(self) -> dict[str, Any]:
        if not self.check_mode:
            self.session.keep_cache_under_root()
        with nullcontext() if self.check_mode else markers.preparing(self.session, self.project.inventory_dir):
            self._machine, self.notes = slurm_queue.learned(self.session, may_submit=not self.check_mode)
            if partition.is_unknown(self.project.settings, self._machine):
                return self._unplanned()
            hardware, found = self._probe()
            self._neighbours = shared_root.SharedRoot(self.session, found["hosts"], self.project_of)
            has_joined, notes = False, self.notes
            while not has_joined:
                self.pending, self._differing, self.notes = [], [], list(notes)
                report = for_each_stack(self.project, partial(self._lock_and_compare, hardware, found["stacks"]))
                if self._differing:
                    self._preflight(report)
                has_joined = self._join(found["jit_folder"])
            self._send_local_sources(report)
            if self.pending and self.session.root.startswith(_AUTODL_DATA_DISK + "/"):
                self.notes.append(f"AutoDL's saved images leave out {_AUTODL_DATA_DISK}: apply again on a new instance")
            if not self.check_mode and not report["errors"]:
                self.notes += markers.accept_machine(self.session, found["stacks"], self._machine)
        self.notes += self._neighbours.notes()
        names = self._neighbours.names
        return report | ({"shares_root_with": names} if names else {})

    def _unplanned(self) -> dict[str, Any]:
        """A dry run submits no job, and so has nothing to plan with."""
        error = partition.unknown(self.project.settings)
        if not self.check_mode:
            raise error
        self.changed = True
        self.notes.append(f"{error.what}, so no stack was compared: {error.hint}")
        return for_each_stack(self.project, lambda loaded: {"changed": True})

    def _send_local_sources(self, report: dict[str, Any]) -> None:
        """Like a `path`, such a source is no part of a generation, so an edit makes no new one."""
        refused = {lock["stack"] for lock, *__ in self._differing} - {task["name"] for task in self.pending}
        for loaded in self.project.stacks if self.session.has_runtime else ():
            name, has_local = loaded.stack.name, any(each.local for each in loaded.stack.live_sources.values())
            if not has_local or name in refused or "lock" not in report["stacks"][name]:
                continue
            try:
                changed, notes = snapshots.install_local_sources(self.session, self.project, loaded, self.check_mode)
            except GpurigError as error:
                report["errors"].append(str(error))
                self.pending = [task for task in self.pending if task["name"] != name]
                continue
            report["stacks"][name]["changed"] |= changed
            self.changed |= changed
            self.notes += notes

    def _preflight(self, report: dict[str, Any]) -> None:
        """Leaves in `pending` the stacks that can go on, in the order in which they are to be installed."""
        # Imported here, since an apply with nothing to do has no use for them.
        from ..planner.cost import Cost
        from . import preflight

        works = [preflight.StackWork(*each) for each in self._differing]
        self.changed |= preflight.run(self.session, works, self.check_mode, self.is_alone)
        for work in works:
            report["stacks"][work.name]["cost"] = work.cost.as_json()
        report["cost"] = Cost.together(work.cost for work in works).as_json()
        refusals = list(dict.fromkeys(str(error) for work in works for error in work.errors))
        if self.check_mode:
            self.notes += [f"an apply would be refused: {each}" for each in refusals]
            return
        report["errors"] += refusals
        tasks = {task["name"]: task for task in self.pending}
        self.pending = [work.task(tasks[work.name]) for work in preflight.in_order(works) if not work.errors]
        # The errors themselves come at the end, which may be an hour away.
        for error in report["errors"] if self.pending else ():
            self.session.host.say(f"{WARNING}{'; '.join(map(str.strip, error.splitlines()))}. The other stacks go on")

    @property
    def note(self) -> str | None:
        """The name under which the root knows that this apply is under way."""
        return shared_root.note_name(self.run_id, self.session.host.name) if self.pending else None

    def _join(self, jit_folder: str | None) -> bool:
        wanted = self.jit_dir or shared_root.local_jit_folder(self.session.probed, jit_folder)
        is_recorded = not self.pending and self._neighbours.is_recorded() and wanted == jit_folder
        return (
            self.check_mode or not self.session.has_runtime or is_recorded or self._neighbours.join(self.note, wanted)
        )

    def _hardware(self) -> Hardware:
        name, facts = self.session.host.name, self._machine
        if declared := host_hardware.declared_hardware(self.project.settings):
            host_hardware.require_true_declaration(name, declared, facts)
            return declared
        self.notes += [f"GPU {gpu['index']} is left out: {gpu['error']}" for gpu in facts["gpus"] if gpu["error"]]
        return host_hardware.probed_hardware(facts)

    def _store(self, loaded: LoadedStack) -> LockStore:
        return lock_store(self.session, self.project.lock_folder(loaded), loaded)

    def _probe(self) -> tuple[Hardware, InstalledStacks]:
        hardware, stacks = self._hardware(), self.project.stacks
        if self.session.has_lost_runtime or (self.session.has_runtime and self.project.settings.repair):
            self._mend_tools()
        if not self.session.has_runtime:
            return hardware, {"stacks": {}, "hosts": [], "jit_folder": None}
        request: StackInfoRequest = {
            "stacks": [each.stack.name for each in stacks],
            "known_locks": [path.stem for each in stacks for path in self._store(each).files()],
            "facts": self.session.probed,
            "deep": self.project.settings.repair,
        }
        try:
            if self.is_plain:
                return hardware, in_memory.look_at_stacks(self.session, request)
            return hardware, self.session.ask(STACK_INFO, request)
        except GpurigError:
            if not self._mend_tools():
                raise
        return hardware, self.session.ask(STACK_INFO, request)

    def _mend_tools(self) -> bool:
        mended = not self.check_mode and self.session.provide_tools(DiskNeed(0, 0), deep=True)
        self.changed |= mended
        return mended

    def _select(self, loaded: LoadedStack, hardware: Hardware, info: InstalledStack) -> ChosenLock:
        host, facts, settings = self.session.host, self._machine, self.project.settings
        if settings.hardware is None and (fault := host_hardware.driver_fault(host.name, facts)):
            if not info.get("variant") or settings.upgrade:
                raise fault
            self.notes.append(f"{fault.what}, so stack {loaded.stack.name} keeps its plan: {fault.cause}")
        copy = partial(path_sources.copy_small_files, host)
        fingerprint = path_sources.fingerprint(host, loaded.stack)
        applicant = LockRequest(host.name, hardware, info.get("variant"), info.get("lock"), fingerprint, copy)
        upgrade = self.run_id if settings.upgrade else None
        edited = self.project if isinstance(self.project, EditedProject) and not self.check_mode else None
        if edited:
            applicant = replace(applicant, before_write=partial(edited.save, loaded, self.session.controller))
        chosen = self._neighbours.select(self._store(loaded), applicant, write=not self.check_mode, upgrade=upgrade)
        if edited:
            edited.save(loaded, self.session.controller)
            self.notes += edited.notes(loaded, chosen.lock)
        return chosen

    def _held(self, name: str, chosen: ChosenLock, info: InstalledStack) -> ChosenLock | None:
        """The lock that a rollback went back to, for as long as the stack's own is one that it went back from."""
        hold, wanted = info.get("hold"), chosen.lock["digest"]
        if hold and wanted == hold["lock"] and not self.check_mode:
            # The stack has followed the rollback. A hold against any other lock ends with the switch to that.
            consent: Consent = {**self.project.consent(hold["by"]), "take_over": True}
            self.session.ask(
                ROLLBACK, RollbackRequest(stack=name, state="released", to=None, locks=[], consent=consent)
            )
        if not hold or wanted not in hold["against"]:
            return None
        self.notes.append(
            f"{rollback_holds.summary(name, hold)}, until its lock changes or `gpurig rollback --release`"
        )
        return replace(chosen, lock=info["held_lock"])

    def _frozen(self, lock: Lock) -> str:
        """A copy for the later tasks, since `git pull` or another command may replace the lock's own file."""
        path = self.run_folder / f"{lock['stack']}@{lock['variant']}-{digest(lock)}.json"
        write_file(path, lock_text(lock))
        return str(path)

    def _lock_and_compare(
        self, hardware: Hardware, installed: Mapping[str, InstalledStack], loaded: LoadedStack
    ) -> StackReport:
        name = loaded.stack.name
        info = installed.get(name, {})
        chosen = self._select(loaded, hardware, info)
        entry: StackReport = {
            "generation": info.get("generation"),
            "prefix": info.get("prefix"),
            "verified": info.get("verified"),
            "changed": False,
            "checks": info.get("checks", []),
            "lock": str(chosen.path),
            "warnings": chosen.plan.warnings,
        }
        if holds_unplanned_torch(chosen.lock):
            # Imported here, since only a lock from before the audit needs it.
            from ..lock import old_locks

            faults = old_locks.warnings(loaded.stack, hardware, chosen.plan, chosen.lock)
            entry["warnings"] = [*chosen.plan.warnings, *faults]
            self.notes += [f"stack {name}: {each}" for each in faults]
        if held := self._held(name, chosen, info):
            chosen, entry["held"] = held, info["hold"]
        change = difference(chosen.lock, info, self.project.settings.repair)
        if not change:
            if info["edits"]:
                self.notes.append(f"stack {name} holds changes that are left as they are:\n{summary(info['edits'])}")
            self.notes += info["notes"]
            return entry
        self.notes += [f"stack {name}: {warning}" for warning in chosen.plan.warnings if not info]
        roles, switch = roles_for(chosen.lock, self.tags, self.skipped_tags)
        if not switch:
            self.notes.append(f"stack {name} is not switched, since tags were given; an apply without them finishes it")
        # Imported here, since an apply with nothing to do has no use for it.
        from ..lock.sources import index_addresses

        indexes = index_addresses(loaded, chosen.lock)
        self._differing.append((chosen.lock, roles, indexes))
        if self.check_mode:
            self.changed = entry["changed"] = True
            self.diffs.append({**change.result()["diff"], "before_header": name, "after_header": name})
            return entry
        entry["checks"] = []
        base = checked_together(roles)
        work: PendingStack = {
            "name": name,
            "lock": self._frozen(chosen.lock),
            "lock_file": None if held else str(chosen.path),
            "owner": self.project.owner(loaded),
            "host": {**self.session.known, "indexes": indexes},
            "roles": roles,
            "base": base,
            "installing": installing(base, change.before, change.after),
            "pip_later": "pip" in left_to_packages(base, change.before, change.after),
            "switch": switch,
        }
        self.pending.append(work)
        return entry


def difference(lock: Lock, info: InstalledStack, repair: bool) -> Change:
    """Wanted against actual. A dry run shows it, and an apply does something only if there is one."""
    change = Change(dict(info.get("contents", {})), units.contents(lock))
    change.note("lock", info.get("digest"), lock["digest"])
    if info.get("digest") == lock["digest"]:
        for subject in info["due"]:
            change.note(subject, None, "due")
        for finding in info["damage"] + (info["edits"] if repair else []):
            change.note(finding, "to be repaired", None)
    return change
