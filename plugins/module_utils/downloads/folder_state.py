"""Compares a folder with the files that it should hold, and tells damage from a person's edit."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..base.cut_files import is_cut_short
from ..base.records import read_record, write_record
from ..base.root_paths import Root
from ..contract.lock import LockedFile
from . import file_kinds

RECORD = ".gpurig-verified.json"
MISSING, TRUNCATED, CORRUPT, EDITED = "missing", "truncated", "corrupt", "edited"


def matches(path: Path, file: LockedFile, watch: Callable[[int], None] = lambda done: None) -> bool:
    size = path.stat().st_size
    if file["size"] not in (size, None):
        return False
    hasher = hashlib.sha256() if "sha256" in file else hashlib.sha1(b"blob %d\0" % size)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            hasher.update(block)
            watch(stream.tell())
    return bool(hasher.hexdigest() == (file.get("sha256") or file["git_blob"]))


@dataclass
class FolderState:
    """A folder's record, and how its files stand. Each mapping is by a file's path in the folder."""

    folder: Path
    verified: dict[str, list[int]] = field(default_factory=dict)
    """Size and time of the file when it last had the right hash."""
    samples: dict[str, list[str]] = field(default_factory=dict)
    adopted: dict[str, str] = field(default_factory=dict)
    """Where the links that gpurig has made lead."""
    problems: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> FolderState:
        record = read_record(folder / RECORD, dict) or {}
        if not isinstance(record.get("verified"), dict):  # The first form held `verified` alone.
            return cls(folder, record)
        return cls(folder, record["verified"], record.get("samples", {}), record.get("adopted", {}))

    def save(self) -> None:
        record = {"verified": self.verified, "samples": self.samples, "adopted": self.adopted}
        if not self.folder.is_symlink():
            write_record(self.folder / RECORD, record)

    def accept(self, name: str) -> None:
        """Note that this file has the right bytes now."""
        status = (self.folder / name).stat()
        self.verified[name] = [status.st_size, status.st_mtime_ns]
        self.problems.pop(name, None)
        if file_kinds.is_bulk(name):
            self.samples[name] = file_kinds.samples(self.folder / name)

    def is_adopted(self, name: str) -> bool:
        path = self.folder / name
        return path.is_symlink() and os.readlink(path) == self.adopted.get(name)

    @property
    def edited(self) -> list[str]:
        return [name for name, problem in self.problems.items() if problem == EDITED]

    def wanted(self, files: Iterable[LockedFile], repair: bool) -> list[LockedFile]:
        """Those of `files` that must be put in place."""
        left = (None,) if repair else (None, EDITED)
        return [file for file in files if self.problems.get(file["path"]) not in left]

    def _problem(self, file: LockedFile, deep: bool) -> str | None:
        name = file["path"]
        try:
            status = os.stat(f"{self.folder}/{name}")
        except OSError as error:
            if not isinstance(error, (FileNotFoundError, NotADirectoryError)) and not self.is_adopted(name):
                raise
            return MISSING
        has_not_moved = self.verified.get(name) == [status.st_size, status.st_mtime_ns]
        if has_not_moved and not deep:
            return None
        path, is_bulk = self.folder / name, file_kinds.is_bulk(name)
        if not stat.S_ISREG(status.st_mode):
            return EDITED
        if is_bulk and not has_not_moved and not self.is_adopted(name) and self._is_own_work(file, status.st_size):
            return EDITED
        if matches(path, file):
            self.accept(name)
            return None
        known = self.verified.pop(name, None)
        is_cut = is_cut_short(str(path), status, file["size"] or 0, known[1] if known else None)
        if status.st_size and not (is_bulk or has_not_moved or is_cut or self.is_adopted(name)):
            return EDITED
        return TRUNCATED if status.st_size < (file["size"] or 0) else CORRUPT

    def _is_own_work(self, file: LockedFile, size: int) -> bool:
        path, before = self.folder / file["path"], self.samples.get(file["path"], [])
        return file_kinds.is_whole(path) and (file["size"] not in (size, None) or file_kinds.is_retrained(path, before))


def examine(folder: Path, files: Iterable[LockedFile], deep: bool = False) -> FolderState:
    """Writes nothing. Unless `deep`, it hashes only the files that have moved since they were verified."""
    state = FolderState.read(folder)
    for file in files:
        if problem := state._problem(file, deep):
            state.problems[file["path"]] = problem
    return state


def _begins_with(whole: Path, start: Path) -> bool:
    with whole.open("rb") as one, start.open("rb") as other:
        while block := other.read(1 << 20):
            if one.read(len(block)) != block:
                return False
    return True


def _set_aside(path: Path) -> Path:
    kept = path.with_name(f"{path.name}.differs-{time.strftime('%Y%m%d-%H%M%S')}")
    while os.path.lexists(kept):
        kept = kept.with_name(kept.name + "+")
    return path.rename(kept)


@dataclass
class FileReplacer:
    """Puts good files in place, and keeps whatever it cannot prove to be worthless."""

    root: Root
    notes: list[str]
    _shelves: dict[Path, Path] = field(default_factory=dict)

    def put(self, state: FolderState, name: str, good: Path) -> None:
        """Move the file or link `good` to its place."""
        path, problem = state.folder / name, state.problems.get(name)
        is_cut_off = problem == TRUNCATED and _begins_with(good, path)
        if path.exists() and not state.is_adopted(name) and not is_cut_off:
            # Weights stay on their disk. Anything else would be read along with the files beside it.
            is_weights = self.root.models in path.parents and problem != EDITED and file_kinds.is_bulk(name)
            kept = _set_aside(path) if is_weights else self._keep(state.folder, name)
            self.notes.append(f"{path} was {problem or 'in the way'} and has been restored; the old file is {kept}")
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(good, path)
        state.adopted.pop(name, None)
        if path.is_symlink():
            state.adopted[name] = os.readlink(path)
        state.accept(name)

    def _keep(self, folder: Path, name: str) -> Path:
        if folder not in self._shelves:
            parent = self.root.path / "edits" / "_downloads"
            parent.mkdir(parents=True, exist_ok=True)
            prefix = f"{folder.name}-{time.strftime('%Y%m%d-%H%M%S')}-"
            self._shelves[folder] = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        kept = self._shelves[folder] / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / name, kept)
        return kept
