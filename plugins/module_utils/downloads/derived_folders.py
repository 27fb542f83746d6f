"""The folders that are made on the host, by unpacking or by a step. Each carries the list of its own files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from ..base import permissions
from ..base.files import remove_tree
from ..base.records import read_record, write_record
from ..contract.lock import LockedFile
from .folder_state import FileReplacer, FolderState, examine

_LIST = ".gpurig-made.json"


class Contents(TypedDict, total=False):
    """A folder's list. The keys after `files` are those of a prepared dataset."""

    files: list[LockedFile]
    key: str
    inputs: dict[str, list[int | str]]
    watched: dict[str, int | None]
    """The time of each folder of images. None for one that is not there."""
    revision: int


def read(folder: Path) -> Contents | None:
    """None until the folder is whole."""
    return read_record(folder / _LIST, Contents)


def write(folder: Path, record: Contents) -> None:
    write_record(folder / _LIST, record)


@contextmanager
def workshop(folder: Path, sources: Sequence[Path]) -> Iterator[Path]:
    """An empty folder beside `folder`. Its name is fixed, so that what a killed run has left is removed.

    Both get no more readers than `sources`, from which the files are made.
    """
    work = folder.with_name(f".{folder.name}.part")
    remove_tree(work)
    work.mkdir(parents=True)
    for each in filter(Path.exists, (work, folder)):
        permissions.restrict(each, permissions.allowed(sources, folder))
    try:
        yield work
    finally:
        remove_tree(work)


def first_fill(work: Path, folder: Path, record: Contents) -> None:
    """Make `work` the folder, by one rename."""
    state = FolderState(work)
    for file in record["files"]:
        state.accept(file["path"])
    state.save()
    write(work, record)
    work.rename(folder)


def refill(work: Path, state: FolderState, files: Sequence[LockedFile], keeper: FileReplacer) -> None:
    try:
        for file in files:
            keeper.put(state, file["path"], work / file["path"])
    finally:
        state.save()


def fill(work: Path, folder: Path, record: Contents, keeper: FileReplacer, repair: bool) -> None:
    """For a folder without its list. What someone has put or left there is treated like any other edit."""
    if not folder.exists():
        first_fill(work, folder, record)
        return
    state = examine(folder, record["files"], deep=True)
    refill(work, state, state.wanted(record["files"], repair), keeper)
    write(folder, record)
