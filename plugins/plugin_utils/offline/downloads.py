"""The controller as a supplier: it downloads into its own cache, once for all hosts."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.contract.lock import CondaPackage, Lock
from ...module_utils.contract.locked_files import LockedFile
from ..lock import host_tools
from ..transport.controller import Controller
from . import controller_cache
from .gather import Gatherer
from .parcels import Parcel, Supply


@dataclass(frozen=True)
class Downloads:
    controller: Controller

    @property
    def folder(self) -> Path:
        return self.controller.cache / controller_cache.FOLDER

    def in_use(self) -> AbstractContextManager[None]:
        return controller_cache.in_use(self.controller.cache)

    def supply(self, wanted: Sequence[LockedFile], lock: Lock) -> Supply:
        return Gatherer(self.controller, self.folder, lock).gather(wanted)

    def discard(self, parcel: Parcel) -> None:
        parcel.file.unlink(missing_ok=True)

    def micromamba(self, arch: str) -> Path:
        return host_tools.micromamba(self.controller, arch)

    def uv_wheel(self, arch: str) -> Path:
        return host_tools.uv_wheel(self.controller, arch)

    def runtime_packages(self, arch: str) -> list[CondaPackage]:
        return host_tools.runtime_packages(self.controller, arch)
