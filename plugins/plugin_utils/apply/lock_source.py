"""Which lock an offline host gets. With a bundle it is one of the bundle's, and nothing is resolved."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...module_utils.base.errors import GpurigError
from ...module_utils.contract.lock import Lock
from ..lock.store import ChosenLock, LockRequest, LockStore, _variant, read_lock
from ..offline.not_bundled import still_online
from ..session.session import Session
from ..stack.load import LoadedStack

if TYPE_CHECKING:
    from ..offline.bundle import Bundle

_REMAKE = "make the bundle again with `gpurig bundle`"


@dataclass(frozen=True)
class OfflineLocks(LockStore):
    bundle: Bundle | None

    def select(self, host: LockRequest, *, write: bool, upgrade: str | None = None) -> ChosenLock:
        if self.bundle and upgrade:
            raise GpurigError("a bundle's lock cannot be upgraded", hint=f"run `gpurig lock --upgrade`, and {_REMAKE}")
        chosen = self._bundled(self.bundle, host) if self.bundle else super().select(host, write=write, upgrade=upgrade)
        warnings = [*chosen.plan.warnings, *still_online(chosen.lock)]
        return replace(chosen, plan=chosen.plan.model_copy(update={"warnings": warnings}))

    def _bundled(self, bundle: Bundle, host: LockRequest) -> ChosenLock:
        name, what = self.loaded.stack.name, f"the bundle {bundle.folder}"
        held = [each for each in bundle.manifest.locks.values() if each.stack == name]
        if not held:
            cause = f"it holds {', '.join(bundle.stacks)}"
            raise GpurigError(f"{what} does not hold stack {name}", cause, "add it with `gpurig bundle`")
        locks = [(each, read_lock(bundle.sound(each.lock))) for each in held]
        if not (current := [pair for pair in locks if self._is_current(host, pair[1])]):
            same_file = any(lock["inputs"]["stack"] == self.loaded.digest for __, lock in locks)
            changed = "the requirements in its `path` source differ" if same_file else f"{self.loaded.path} has changed"
            hint = (
                _REMAKE if same_file else f"{_REMAKE}; or install the bundle's own copy: `gpurig apply {name} --bundle`"
            )
            raise GpurigError(f"{what} was made for another version of stack {name}", changed, hint)
        # The host's own kind first, and then the newest glibc: an older one's lock fits too, but has older wheels.
        current.sort(key=lambda pair: (pair[1]["variant"] == host.variant, _glibc(pair[1])), reverse=True)
        for contents, lock in current:
            if plan := self._fit(host, lock):
                self._require_same_as_own(what, lock)
                bundle.require_complete(contents, lock)
                return ChosenLock(lock, bundle.folder / contents.lock.path, plan, is_new=False)
        raise GpurigError(
            f"{what} is for another kind of host than {host.name}",
            f"it holds {name} for {', '.join(lock['variant'] for __, lock in current)}, "
            f"and this host needs {self._variant_for(host)}",
            f"{_REMAKE}, for this host or with its --hardware; a host that shows no GPU needs --hardware here too",
        )

    def _variant_for(self, host: LockRequest) -> str:
        return _variant(self._require_ok(host, self._plan(host, None)), host)

    def _require_same_as_own(self, what: str, lock: Lock) -> None:
        """An old bundle must not quietly undo `lock --upgrade`."""
        path = self.path(lock["variant"])
        own = read_lock(path) if path.is_file() else None
        if own and own["inputs"]["stack"] == self.loaded.digest and own["digest"] != lock["digest"]:
            hint = f"{_REMAKE}; or, if the bundle's lock is the one you want, delete yours"
            raise GpurigError(f"{what} was made for another lock", f"yours is {path}", hint)


def _glibc(lock: Lock) -> list[int]:
    return [int(part) for part in lock["plan"]["platform"]["glibc"].split(".")]


def lock_store(session: Session, folder: Path, loaded: LoadedStack) -> LockStore:
    if session.is_offline:
        return OfflineLocks(folder, loaded, session.controller, session.bundle)
    return LockStore(folder, loaded, session.controller)
