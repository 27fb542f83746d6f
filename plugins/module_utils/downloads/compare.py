"""How one model or dataset stands against its lock. --check, apply and drift share it, and it writes nothing."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..contract import download_items
from ..contract.context import Context
from ..contract.download_items import DownloadItem
from ..contract.lock import LockedFile
from . import derived_folders, file_kinds, reuse_local, short_links, transfer
from .folder_state import CORRUPT, MISSING, FolderState, examine
from .preparing import DatasetPreparation

STALE = "stale"


@dataclass(frozen=True)
class DownloadFault:
    subject: str
    path: Path
    problem: str
    """missing, truncated, corrupt or edited; or stale, for a prepared folder whose input or step has changed."""


@dataclass
class Comparison:
    context: Context
    item: DownloadItem
    deep: bool = False

    @property
    def repair(self) -> bool:
        return bool(self.context.settings.get("repair"))

    @cached_property
    def downloaded(self) -> FolderState:
        return (
            examine(self.item.folder, self.item.files, self.deep) if self.item.files else FolderState(self.item.folder)
        )

    @cached_property
    def unpacked_files(self) -> list[LockedFile] | None:
        record = self.item.unpacked and derived_folders.read(self.item.unpacked)
        return record["files"] if record else None

    @cached_property
    def unpacked(self) -> FolderState | None:
        return None if self.unpacked_files is None else examine(self.item.content, self.unpacked_files, self.deep)

    @cached_property
    def preparation(self) -> DatasetPreparation | None:
        return DatasetPreparation(self.context, self.item) if self.item.prepared else None

    @cached_property
    def prepared(self) -> FolderState | None:
        record = self.preparation and self.preparation.record
        return examine(self.item.place, record["files"], self.deep) if record else None

    @property
    def must_unpack(self) -> bool:
        if self.unpacked is None:
            return self.item.unpacked is not None
        return bool(self.unpacked.wanted(self.unpacked_files or (), self.repair))

    @property
    def needs_files(self) -> bool:
        """Archives may be deleted once they are unpacked."""
        return self.item.unpacked is None or self.must_unpack

    @property
    def to_fetch(self) -> list[LockedFile]:
        return self.downloaded.wanted(self.item.files, self.repair) if self.needs_files else []

    @property
    def is_held_back(self) -> bool:
        """Whether a step would run again, but for an edit of its output."""
        return bool(
            self.prepared
            and self.prepared.edited
            and not self.repair
            and self.preparation
            and self.preparation.is_stale()
        )

    @property
    def must_prepare(self) -> bool:
        if self.preparation is None or self.is_held_back:
            return False
        if self.prepared is None or self.preparation.record is None:
            return True
        return bool(self.prepared.wanted(self.preparation.record["files"], self.repair)) or self.preparation.is_stale()

    @property
    def flaws(self) -> list[str]:
        """What is wrong with the user's own folder."""
        own = self.item.own_path
        if own and not (os.path.isdir(own) and os.access(own, os.R_OK | os.X_OK)):
            return ["there is no such folder, or you may not read it"]
        return file_kinds.flaws_of_model(own) if own and self.item.kind == download_items.MODEL else []

    @property
    def lacks_links(self) -> bool:
        return bool(short_links.due(self.item, self.context.lock))

    def standing(self) -> str | None:
        """None if nothing is due. Else what is there, which is empty if nothing is."""
        if self.flaws:
            return "not usable"
        if wanted := self.to_fetch:
            have = len(self.item.files) - len(wanted)
            return f"{have} of {len(self.item.files)} files" if have else ""
        if self.must_unpack:
            return "not unpacked whole"
        if self.must_prepare:
            return "not prepared" if self.prepared is None else "to be prepared again"
        return "without its link" if self.lacks_links else None

    def states(self) -> list[FolderState]:
        found = [self.downloaded if self.needs_files else None, self.unpacked, self.prepared]
        return [state for state in found if state]

    def faults(self) -> list[DownloadFault]:
        item = self.item
        if self.flaws:
            return [DownloadFault(item.subject, item.folder, CORRUPT if os.path.isdir(item.folder) else MISSING)]
        found = [(state.folder / name, problem) for state in self.states() for name, problem in state.problems.items()]
        made_folders = ((item.unpacked, self.unpacked), (item.prepared, self.prepared))
        found += [(folder, MISSING) for folder, state in made_folders if folder and state is None]
        is_input_whole = not self.to_fetch and not self.must_unpack
        if self.preparation and self.prepared and is_input_whole and self.preparation.is_stale():
            found.append((item.place, STALE))
        return [DownloadFault(item.subject, path, problem) for path, problem in found]

    @cached_property
    def shelves(self) -> list[Path]:
        """The folders to adopt from."""
        return reuse_local.folders(self.item, self.context.settings.get("model_dirs") or ())

    def bytes_to_fetch(self, files: list[LockedFile]) -> int:
        return sum(max((file["size"] or 0) - transfer.received(self.item.folder, file), 0) for file in files)

    def to_come(self) -> list[LockedFile]:
        """The files to fetch, less those that look adoptable."""
        return [file for file in self.to_fetch if not reuse_local.candidates(file, self.shelves)]

    def bytes_to_make(self) -> int:
        """About what unpacking or preparing will write."""
        total = sum(file["size"] or 0 for file in self.item.files)
        unpacked = total if self.item.unpacked and self.unpacked is None else 0
        # Images stay where they are, and steps keep at most the columns that they were given.
        prepared = total if self.item.prepared and self.prepared is None and not self.item.unpacked else 0
        return unpacked + prepared

    def need(self) -> tuple[int, int]:
        """About how many bytes and files are still to come."""
        files = self.to_come()
        return self.bytes_to_fetch(files) + self.bytes_to_make(), len(files)


def of(context: Context, kind: str | None = None, deep: bool = False) -> list[Comparison]:
    return [Comparison(context, item, deep) for item in download_items.of(context.lock, context.root, kind)]
