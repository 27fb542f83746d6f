"""Keeps a stack's lock files, one for each kind of host, and finds or makes the one that a host should use."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ...module_utils.base import permissions
from ...module_utils.base.errors import GpurigError, InputError, certain
from ...module_utils.base.files import digest, read_json, write_file, write_json
from ...module_utils.contract.lock import FORMAT, NO_LOCK, Lock
from .. import planner
from ..planner.model import NOTHING_LEARNT, Hardware, Learnt, Plan, Refusal
from ..planner.refused import Refused
from ..stack.load import LoadedStack
from ..transport.controller import Controller
from ..transport.remote import MOVED
from . import shared_pins, upgrading
from .shape import flaw
from .upgrading import Move

if TYPE_CHECKING:
    from .sources import TreeCopier


def read_lock(path: Path) -> Lock:
    hint = "restore it from git, or delete it to lock anew"
    try:
        lock = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the lock {path}", str(error.strerror), "make one with `gpurig lock`") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the lock {path} is damaged", str(error), hint) from None
    if isinstance(lock, dict) and lock.get("format", FORMAT) != FORMAT:
        raise InputError(f"the lock {path} has format {lock['format']}, not {FORMAT}", hint="upgrade gpurig")
    if not isinstance(lock, dict) or "digest" not in lock:
        raise InputError(f"{path} is not a gpurig lock", hint=hint)
    whole = cast(Lock, lock)
    if cause := flaw(whole):
        raise InputError(f"the lock {path} is damaged", cause, hint)
    return whole


def lock_text(lock: Lock) -> str:
    """JSON with a line for each package, so that a diff shows which pins moved."""

    def section(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join("    " + json.dumps(item) for item in value) + "\n  ]"
        if isinstance(value, dict) and value:
            return "{\n" + ",\n".join(f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items()) + "\n  }"
        return json.dumps(value)

    return "{\n" + ",\n".join(f"  {json.dumps(key)}: {section(value)}" for key, value in lock.items()) + "\n}\n"


@dataclass(frozen=True)
class LockRequest:
    """The host that a lock is wanted for."""

    name: str
    hardware: Hardware
    variant: str | None = None
    """The lock that its current generation came from."""
    installed: Lock | None = None
    """That lock itself, for when the controller has lost its file."""
    trees: str = ""
    copy_tree: TreeCopier = lambda path, folder: None
    before_write: Callable[[], None] = lambda: None
    """Called when a new lock is ready. If it raises, no file changes."""


@dataclass(frozen=True)
class ChosenLock:
    lock: Lock
    path: Path
    plan: Plan
    """The lock's plan as it stands on this host, with this host's warnings."""
    is_new: bool
    moved: Sequence[Move] = ()
    """Against the file that it has replaced."""


@dataclass(frozen=True)
class LockStore:
    folder: Path
    loaded: LoadedStack
    controller: Controller

    def path(self, variant: str) -> Path:
        return self.folder / f"{self.loaded.stack.name}@{variant}.json"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.loaded.stack.name}@*.json"))

    def select(self, host: LockRequest, *, write: bool, upgrade: str | None = None) -> ChosenLock:
        """The lock for `host`. `upgrade` names a run that resolves anew, once for all its hosts of one kind."""
        found = None if upgrade else self._find(host, self._read_all(), False)
        if isinstance(found, ChosenLock) and not found.is_new:
            return found
        with self.controller.once(self.folder, self.loaded.stack.name):
            done = (read_json(self._journal) or {}).get(upgrade or "", [])
            locks = self._read_all(done if upgrade else None)
            found = self._find(host, locks, bool(upgrade))
            selection = found() if callable(found) else found
            if write and selection.is_new:
                host.before_write()
                selection = self._written(selection, selection.lock if upgrade else None)
                if upgrade:
                    write_json(self._journal, {upgrade: [*done, selection.lock["variant"]]})
            return selection

    def upgrade_packages(self, host: LockRequest, wanted: Sequence[str], *, write: bool, run: str) -> ChosenLock:
        """Moves those of `wanted` that the host's lock holds, once for all of the run's hosts of one kind."""
        with self.controller.once(self.folder, f"{self.loaded.stack.name} upgrade"):
            old, done = self.select(host, write=write), (read_json(self._journal) or {}).get(run, [])
            variant = old.lock["variant"]
            if variant in done or not (held := upgrading.held_by(old.lock, wanted)):
                return old
            freeing = replace(self, loaded=replace(self.loaded, upgrading=upgrading.freed(held)))
            new = freeing._make(host, lambda plan: variant, upgrading.loosened(old.lock, held))
            if not write:
                return replace(new, is_new=new.lock != old.lock, moved=upgrading.moves(old.lock, new.lock))
            # A torch for another CUDA has a file of its own. Hosts that have the old lock go on reading the old file.
            if not variant.startswith(renamed := _variant(new.plan, host)):
                self._write(self.path(renamed), {**new.lock, "variant": renamed})
            write_json(self._journal, {run: [*done, variant, renamed]})
            written = self._written(new, old.lock)
            return replace(written, is_new=written.is_new or old.is_new)

    @property
    def _journal(self) -> Path:
        """The kinds of host that the last upgrade has served."""
        return self.controller.cache / "upgrades" / digest([str(self.folder), self.loaded.stack.name])

    def _write(self, path: Path, lock: Lock) -> bool:
        return write_file(path, lock_text(lock), permissions.file_mode(self.loaded.path, path))

    def _written(self, chosen: ChosenLock, upgraded: Lock | None) -> ChosenLock:
        """The twins of `upgraded` move too, since with their old pins they would outvote it."""
        twins = self._twins(upgraded) if upgraded else {}
        moved: list[Move] = []
        with suppress(InputError):  # There was none, or an upgrade replaces a damaged one.
            moved = upgrading.moves(read_lock(chosen.path), chosen.lock)
        try:
            is_new = self._write(chosen.path, chosen.lock)
            for variant in twins:
                self._write(self.path(variant), {**chosen.lock, "variant": variant})
        except OSError as error:
            hint = "name a folder that you can write as `gpurig_lock_dir`"
            raise GpurigError(f"cannot write {chosen.path}", str(error.strerror), hint) from None
        for line in upgrading.described(moved):
            self.controller.say(f"{MOVED}{self.loaded.stack.name}: {line}")
        return replace(chosen, is_new=is_new, moved=moved)

    def peek(self, host: LockRequest) -> ChosenLock | None:
        """The lock for `host`, or None where one would have to be made. It needs no network, and writes nothing."""
        found = self._find(host, self._read_all(), False)
        return None if callable(found) else found

    def is_usual(self, lock: Lock) -> bool:
        return shared_pins.usual([*self._twins(lock).values()] or [lock])["digest"] == lock["digest"]

    def _twins(self, lock: Lock) -> dict[str, Lock]:
        found = {}
        for path in self.files() if lock["inputs"]["trees"] else ():
            with suppress(InputError):  # An upgrade replaces a damaged one.
                found[path.stem.partition("@")[2]] = read_lock(path)
        return {variant: each for variant, each in found.items() if _are_twins(lock, each)}

    def _read_all(self, only: list[str] | None = None) -> dict[str, Lock]:
        paths = {path.stem.partition("@")[2]: path for path in self.files()}
        return {variant: read_lock(path) for variant, path in paths.items() if only is None or variant in only}

    def _plan(self, host: LockRequest, keep: Lock | None, learnt: Learnt | None = None) -> Plan | Refusal:
        kept = Plan.model_validate(keep["plan"]) if keep else None
        learnt = learnt or (kept.learnt if kept else NOTHING_LEARNT)
        return planner.plan(self.loaded.stack, host.hardware, keep=kept, learnt=learnt)

    def _fit(self, host: LockRequest, lock: Lock) -> Plan | None:
        """The lock's plan on this host, if it still fits."""
        plan = self._plan(host, lock)
        if isinstance(plan, Refusal) or _choices(plan) != _choices(Plan.model_validate(lock["plan"])):
            return None
        built_for = [entry["capabilities"] for entry in lock["extensions"] if entry["name"] != "flash-attn"]
        return plan if all(set(plan.capabilities) <= set(each) for each in built_for) else None

    def _is_current(self, host: LockRequest, lock: Lock) -> bool:
        return bool(lock["inputs"]["stack"] == self.loaded.digest and lock["inputs"]["trees"] == host.trees)

    def _find(self, host: LockRequest, locks: dict[str, Lock], upgrade: bool) -> ChosenLock | Callable[[], ChosenLock]:
        """A lock that serves as it is, or else the work that makes one."""
        own = None if upgrade else locks.get(host.variant or "") or host.installed
        if own and self._is_current(host, own):
            # After `lock --upgrade`, a host that has outgrown its lock finds the new one among the others.
            for lock in sorted((own, *locks.values()), key=holds_unplanned_torch):
                if self._is_current(host, lock) and (fit := self._fit(host, lock)):
                    return self._chosen(host, lock, fit, locks)
            raise self._outgrown(host, own)
        plan = self._require_ok(host, self._plan(host, own, NOTHING_LEARNT))
        alike = [lock for lock in locks.values() if self._is_alike(host, lock, own, plan)]
        kin = [lock for lock in locks.values() if self._is_akin(host, lock, own)]
        for lock in sorted((*alike, *kin), key=holds_unplanned_torch):
            if self._is_current(host, lock) and (fit := self._fit(host, lock)):
                variant = lock["variant"] if lock in alike else self._free_variant(host, locks, fit)
                return self._chosen(host, {**lock, "variant": variant}, fit, locks)
        stale = [lock for lock in alike if not self._is_current(host, lock)]
        previous = own or min(stale, key=lambda lock: not lock["plan"]["torch"], default=None)
        if kin:
            previous = shared_pins.with_pins_of(previous or kin[0], kin)
        return lambda: self._make(host, partial(self._free_variant, host, locks), previous)

    def _free_variant(self, host: LockRequest, locks: dict[str, Lock], plan: Plan) -> str:
        stem = _variant(plan, host)
        taken = stem in locks and self._is_current(host, locks[stem])
        return f"{stem}+{digest([plan.build(), plan.capabilities], 6)}" if taken else stem

    def _chosen(self, host: LockRequest, lock: Lock, fit: Plan, locks: dict[str, Lock]) -> ChosenLock:
        """`lock`, or in its place a copy of the one that other hosts with the same working trees have."""
        variant = lock["variant"]
        twins = [each for each in locks.values() if _are_twins(lock, each) and self._fit(host, each)]
        if twins and (usual := shared_pins.usual(twins))["digest"] != lock["digest"]:
            lock, fit = {**usual, "variant": variant}, certain(self._fit(host, usual))
        return ChosenLock(lock, self.path(variant), fit, is_new=locks.get(variant) != lock)

    def _is_akin(self, host: LockRequest, lock: Lock, own: Lock | None) -> bool:
        """Whether it is for the stack as it is, and this kind of host, whatever the working trees."""
        if not host.trees or lock["inputs"]["stack"] != self.loaded.digest:
            return False
        locked = Plan.model_validate(lock["plan"])
        informed = self._plan(host, own, locked.learnt)
        return isinstance(informed, Plan) and _kind(informed) == _kind(locked)

    def _is_alike(self, host: LockRequest, lock: Lock, own: Lock | None, plan: Plan) -> bool:
        """Whether it is for this kind of host. `plan` knows only the stack, and the lock may know more."""
        locked = Plan.model_validate(lock["plan"])
        informed = plan if locked.learnt == NOTHING_LEARNT else self._plan(host, own, locked.learnt)
        if isinstance(informed, Refusal):
            # An edit may have outdated what it knows.
            is_near = (locked.platform, locked.capabilities) == (plan.platform, plan.capabilities) and not host.trees
            return is_near and not self._is_current(host, lock)
        return re.fullmatch(rf"{re.escape(_variant(informed, host))}(\+\w+)?", lock["variant"]) is not None

    def _outgrown(self, host: LockRequest, lock: Lock) -> GpurigError:
        path = self.path(lock["variant"])
        fresh = self._require_ok(host, self._plan(host, lock))
        before, after = _choices(Plan.model_validate(lock["plan"])), _choices(fresh)
        moved = [key for key in before if before[key] != after[key]] or ["capabilities"]
        return GpurigError(
            f"the lock {path} no longer fits {host.name}",
            cause=f"this host now needs another {moved[0]}: {after.get(moved[0], fresh.capabilities)}, "
            f"where the lock has {dict(lock['plan'])[moved[0]]}",
            hint="run `gpurig lock --upgrade` for this host, then apply",
        )

    def _require_ok(self, host: LockRequest, plan: Plan | Refusal) -> Plan:
        if isinstance(plan, Refusal):
            raise Refused(host.name, self.loaded.stack.name, plan)
        return plan

    def _make(self, host: LockRequest, variant_of: Callable[[Plan], str], previous: Lock | None) -> ChosenLock:
        # Imported here, since an apply with nothing to do has no use for them.
        from .compose import compose
        from .planning import Planning

        self.controller.say(f"locking stack {self.loaded.stack.name} for {host.name}")
        kept = Plan.model_validate(previous["plan"]) if previous else None
        planning = Planning(self.controller, self.loaded, host.name, host.hardware, kept)
        lock = compose(planning, variant_of, previous or NO_LOCK, host.trees, host.copy_tree)
        return ChosenLock(lock, self.path(lock["variant"]), Plan.model_validate(lock["plan"]), is_new=True)


def holds_unplanned_torch(lock: Lock) -> bool:
    return not lock["plan"]["torch"] and any(entry["name"] == "torch" for entry in lock["python"])


def _choices(plan: Plan) -> dict[str, object]:
    """What must be the same for a lock to fit. The tables may gain a bound that it was not made with."""
    return {key: value for key, value in plan.build().items() if key != "constraints"}


def _are_twins(one: Lock, other: Lock) -> bool:
    """Whether they are for the same stack, working trees and kind of host."""
    if not one["inputs"]["trees"] or any(one["inputs"][key] != other["inputs"][key] for key in ("stack", "trees")):
        return False
    first, second = (Plan.model_validate(each["plan"]) for each in (one, other))
    return (_kind(first), first.capabilities) == (_kind(second), second.capabilities)


def _kind(plan: Plan) -> str:
    parts = [plan.torch.cuda if plan.torch else "", f"glibc{plan.platform.glibc}", plan.platform.arch]
    if plan.torch and not plan.capabilities:
        parts.append("nogpu")
    if plan.flash_attn:
        parts.append("sm" + "_".join(re.findall(r"\d+", plan.flash_attn.archs)))
    return "-".join(filter(None, parts))


def _variant(plan: Plan, host: LockRequest) -> str:
    # A working tree's requirements may be that host's alone.
    return "-".join([_kind(plan), re.sub(r"[^\w.-]", "_", host.name)]) if host.trees else _kind(plan)
