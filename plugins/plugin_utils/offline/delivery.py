"""Brings an offline host the files that it asks for. A bundle and the controller's own downloads go the same way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import human_size, sha256_file
from ...module_utils.contract import locked_files
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.locked_files import LockedFile
from .parcels import Supplier
from .push import Uploader

_TRIES = 3


@dataclass(frozen=True)
class Delivery:
    supplier: Supplier
    courier: Uploader
    is_relay: bool = False
    """The host has a network of its own, so it is told when the controller fails, and decides what follows."""

    def deliver(self, wanted: Sequence[LockedFile], lock: Lock) -> dict[str, str]:
        """Returns why an optional want cannot be met, by its id."""
        for __ in range(_TRIES):
            with self.supplier.in_use():
                supply = self.supplier.supply(wanted, lock)
                sent, wrong = self.courier.send(list(dict.fromkeys(supply.parcels.values())))
            if not wrong:
                if sent:
                    self.courier.host.say(f"pushed {human_size(sent)}: {_listed(wanted, set(supply.parcels))}")
                return supply.unavailable
            for parcel in wrong:
                # If the file is sound here, the fault lay in a part left by an earlier try, which is gone now.
                if not parcel.file.exists() or sha256_file(parcel.file) != parcel.sha256:
                    self.supplier.discard(parcel)
        what = f"{wrong[0].file.name} keeps arriving damaged on {self.courier.host.name}"
        raise GpurigError(what, hint="check the host's disk, and that no shell start-up file there reads its input")

    def serve(self, lock: Lock, step: Callable[[dict[str, str]], dict[str, Any]]) -> dict[str, Any]:
        """Run a module until it lacks nothing. It is told which optional files not to wait for."""
        unavailable: dict[str, str] = {}
        asked: Counter[str] = Counter()
        while lacking := (result := step(unavailable)).get("lacking"):
            # Only what the lock names is ever fetched, whatever a host asks for.
            known = locked_files.of_lock(lock)
            asked.update(lacking)
            if any(key not in known or asked[key] > _TRIES for key in lacking):
                cause = f"it asks for {', '.join(lacking[:3])}, which it was sent or which the lock does not name"
                hint = f"check that nothing else removes or changes files under {self.courier.folder}"
                raise GpurigError(f"cannot supply {self.courier.host.name}", cause, hint)
            try:
                unavailable |= self.deliver([known[key] for key in lacking], lock)
            except GpurigError as error:
                if not self.is_relay:
                    raise
                unavailable |= dict.fromkeys(lacking, error.cause or error.what)
        return result


def _listed(wanted: Sequence[LockedFile], met: set[str]) -> str:
    labels = list(dict.fromkeys(want.label for want in sorted(wanted, key=lambda want: -want.size) if want.id in met))
    return ", ".join(labels[:4]) + (f" and {len(labels) - 4} more" if len(labels) > 4 else "")
