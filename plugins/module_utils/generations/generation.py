"""One generation and its records. It must stay quick to import, since every look at a host needs it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, cast

from ..base.errors import GpurigError
from ..base.records import read_record, write_record
from ..base.root_paths import Root, state_folder
from ..contract.lock import Lock
from ..contract.records import GenerationRecord

if TYPE_CHECKING:
    from typing import Unpack


class _Digested(TypedDict):
    digest: str


@dataclass(frozen=True)
class Generation:
    prefix: Path

    @property
    def record(self) -> GenerationRecord:
        return read_record(state_folder(self.prefix) / "generation.json", GenerationRecord) or {}

    @property
    def lock(self) -> Lock | None:
        lock = read_record(state_folder(self.prefix) / "lock.json", _Digested)
        return cast("Lock | None", lock)

    @property
    def digest(self) -> str | None:
        return lock["digest"] if (lock := self.lock) else None

    def update(self, **fields: Unpack[GenerationRecord]) -> None:
        write_record(state_folder(self.prefix) / "generation.json", {**self.record, **fields})


def current(root: Root, stack: str) -> Generation | None:
    link = root.env(stack)
    if link.exists() and not link.is_symlink():
        what = f"{link} is a folder that gpurig did not create"
        raise GpurigError(what, hint="move it away, or give the stack another name")
    return Generation(link.resolve()) if link.is_dir() else None
