"""Examines one host: a probe, one look at its stacks, and the comparison with what the inventory wants."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...module_utils.base.errors import GpurigError, InputError, certain
from ...module_utils.base.terminal import summary
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.results import InstalledStack
from ...module_utils.contract.status import RootContents
from ...module_utils.root_state import machine_baseline, rollback_holds
from ..apply import markers
from ..apply.prepare import difference
from ..inventory import host_hardware, partition
from ..inventory.plan_and_lock import for_each_stack
from ..inventory.project import Project
from ..lock import old_locks, path_sources
from ..lock.store import LockRequest, LockStore
from ..planner.model import Hardware
from ..planner.refused import Refused
from ..session import in_memory
from ..session.session import Session
from ..stack.load import LoadedStack
from . import contents, machine
from .findings import DriftFinding, finding

_BARE: in_memory.Seen = {"stacks": {}, "baseline": None, "applies": [], "steps": {}, "builds": []}
_APPLY = "`gpurig apply`"


@dataclass
class Examination:
    session: Session
    project: Project
    deep: bool
    about_root: Mapping[str, object] | None = None
    root_contents: RootContents | None = None
    """What `status` reads under the root, if `about_root` asks for that and the host has answered."""
    traits: dict[str, str] = field(default_factory=dict)
    """What the hosts of a group should have in common."""
    trees: dict[str, str] = field(default_factory=dict)
    _misfits: list[str] = field(default_factory=list)

    def run(self) -> dict[str, Any]:
        session, facts, names = self.session, self.session.probed, self.project.validate()
        seen: in_memory.Seen = {**_BARE, "stacks": dict.fromkeys(names)}
        if session.has_runtime:
            seen = in_memory.look_for_drift(
                session, {"stacks": names, "facts": facts, "deep": self.deep}, self.about_root
            )
            self.root_contents = seen.get("contents")
        busy, applied = markers.at_work(session, self.project.inventory_dir, seen)
        self._machine = partition.facts_for_work(session.host, session.settings, facts)
        self.traits = machine_baseline.traits(machine_baseline.of(self._machine))
        report = for_each_stack(
            self.project, lambda each: self._stack(each, seen["stacks"][each.stack.name], applied.get(each.stack.name))
        )
        found = machine.examine(self._machine, seen["baseline"], self._misfits)
        found += machine.examine_disks(facts, session.disk_reserve)
        notes = [f"{path} does not answer, so its disk was not examined" for path in facts["hung_paths"]]
        if not names:
            notes.append("it has no stacks; list some in `gpurig_stacks`")
        if not seen["baseline"] and not busy and any(seen["stacks"].values()):
            notes.append("its driver, glibc and GPUs were not compared with earlier ones: the next apply records them")
        return {**report, "drift": found, "facts": facts, "busy": busy, "notes": notes}

    def _stack(self, loaded: LoadedStack, info: InstalledStack | None, busy: str | None) -> dict[str, object]:
        name = loaded.stack.name
        entry: dict[str, object] = {
            key: info.get(key) if info else None for key in ("generation", "prefix", "verified")
        }
        entry.update(lock=None, busy=busy, drift=[])
        if busy:
            return entry
        if info is None and (origin := self.session.root_facts.get("moved_from")):
            return {**entry, "drift": [finding("stack_moved", name, self.session.root, origin, _APPLY, True)]}
        if info is None:
            actual = "not installed" if self.session.has_runtime else f"no gpurig under {self.session.root}"
            return {**entry, "drift": [finding("stack_missing", name, "installed", actual, _APPLY, True)]}
        if "error" in info:
            raise GpurigError(**info["error"])
        found = contents.examine(info, self.deep)
        if info["digest"]:
            store = LockStore(self.project.lock_folder(loaded), loaded, self.session.controller)
            entry["lock"] = str(store.path(info["variant"]))
            if not info["hold"]:
                self.traits[f"stack {name}"] = f"lock {info['digest'][:8]}"
            found += self._against_wanted(store, info)
        return {**entry, "drift": found}

    def _hardware(self) -> Hardware:
        """As an apply takes it, except that a real driver outranks a declared one."""
        facts = self._machine
        if declared := host_hardware.declared_hardware(self.project.settings):
            host_hardware.require_true_declaration(self.session.host.name, declared, facts)
            return declared.model_copy(update={"driver": facts["driver"] or declared.driver})
        return host_hardware.probed_hardware(facts)

    def _against_wanted(self, store: LockStore, info: InstalledStack) -> list[DriftFinding]:
        host, loaded, installed = self.session.host, store.loaded, certain(info["lock"])
        name, was_edited = loaded.stack.name, installed["inputs"]["stack"] != loaded.digest
        try:
            fingerprint = path_sources.fingerprint(host, loaded.stack)
        except GpurigError:
            # The working tree is gone, which is a finding of its own.
            fingerprint = installed["inputs"]["trees"]
        if fingerprint:
            self.trees[f"stack {name}"] = fingerprint
        try:
            chosen = store.peek(LockRequest(host.name, self._hardware(), info["variant"], installed, fingerprint))
        except InputError:
            raise
        except GpurigError as error:
            # A stack that was edited beyond what the host can run leaves the installed one as good as it was.
            if not was_edited:
                self._misfits.append(error.refusal.reason if isinstance(error, Refused) else "lock")
            actual = error.cause or error.what
            return [finding("stack_unfit", name, "a host that can run it", actual, error.hint, not was_edited)]
        if chosen is None:
            actual = "; ".join(_unmet(loaded, installed)) or "installed from an earlier form of it"
            expected = f"{loaded.path.name} as it is now, which has no lock yet"
            return [finding("stack_changed", name, expected, f"lock {installed['digest'][:8]}: {actual}", _APPLY)]
        if chosen.lock["digest"] == info["digest"]:
            faults = old_locks.faults(loaded.stack, self._hardware(), chosen.plan, chosen.lock)
            actual, breaks = "; ".join(each.message for each in faults), any(each.is_certain for each in faults)
            expected = "a lock that the planner accepts"
            return [finding("stack_unfit", name, expected, actual, old_locks.WAY_OUT, breaks)] if faults else []
        if info["hold"] and chosen.lock["digest"] in info["hold"]["against"]:
            fix = "nothing while it is meant; `gpurig rollback --release`, then `gpurig apply`, ends it"
            actual = f"lock {installed['digest'][:8]} on purpose: {rollback_holds.summary(name, info['hold'])}"
            return [finding("stack_held", name, f"lock {chosen.lock['digest'][:8]}", actual, fix)]
        change = difference(chosen.lock, info, False)
        moved = sorted(
            key for key in {*change.before, *change.after} if change.before.get(key) != change.after.get(key)
        )
        sides = [
            f"lock {side['lock'][:8]}: "
            + summary([f"{key} {side.get(key, 'absent')}" for key in moved if key != "lock"]).replace("\n", ", ")
            for side in (change.after, change.before)
        ]
        return [finding("stack_changed", name, sides[0].rstrip(": "), sides[1].rstrip(": "), _APPLY)]


def _unmet(loaded: LoadedStack, lock: Lock) -> list[str]:
    """What can be told of a stack's edit without resolving it."""
    versions = {entry["name"]: entry["version"] for entry in lock["python"]}
    unmet = []
    for wanted in map(Requirement, loaded.stack.packages):
        version = versions.get(canonicalize_name(wanted.name))
        if not wanted.marker and (version is None or not wanted.specifier.contains(version, prereleases=True)):
            unmet.append(f"{wanted} is wanted, and {version or 'none'} is installed")
    return unmet
