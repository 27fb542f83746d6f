"""Fetches a model's or dataset's files into a folder. A file appears under its name only with the locked hash.

The transfer is plain HTTP with ranges, and so never Xet. huggingface_hub is not used for it because it throws away
the bytes of a download that is interrupted, and trusts the server's word for a file's content.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..base.errors import GpurigError
from ..base.files import digest
from ..base.network import Network
from ..base.process import redact
from ..base.progress import Progress, Stopped
from ..base.retries import Interrupted, Rejected, SourceFailed
from ..contract.download_items import MODELSCOPE, DownloadItem
from ..contract.lock import LockedFile
from .folder_state import matches
from .hub_client import Source, from_address
from .modelscope_client import copies
from .origins import from_repository

PARTS = ".gpurig-parts"
_AT_ONCE = 4


def part_of(folder: Path, file: LockedFile) -> Path:
    return folder / PARTS / digest([file["path"], file.get("sha256") or file["git_blob"]], 24)


def _part_of_copy(folder: Path, file: LockedFile) -> Path:
    """What ModelScope sends in the Hub's place may be other bytes, and so is never joined with the Hub's."""
    return part_of(folder, file).with_suffix(f".{MODELSCOPE}")


def _size(part: Path) -> int:
    try:
        return part.stat().st_size
    except OSError:
        return 0


def received(folder: Path, file: LockedFile) -> int:
    """The bytes that earlier tries have left."""
    return max(_size(part_of(folder, file)), _size(_part_of_copy(folder, file)))


def drop_parts(folder: Path, file: LockedFile) -> None:
    """For a file that is in its place."""
    for part in (part_of(folder, file), _part_of_copy(folder, file)):
        part.unlink(missing_ok=True)


def tidy(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / PARTS).rmdir()


def _move(folder: Path, file: LockedFile, part: Path) -> None:
    (folder / file["path"]).parent.mkdir(parents=True, exist_ok=True)
    os.replace(part, folder / file["path"])


def _side_by_side(files: Sequence[LockedFile], take: Callable[[LockedFile], None]) -> None:
    """No more files are begun after a failure."""
    failed = threading.Event()

    def take_unless_failed(file: LockedFile) -> None:
        try:
            if not failed.is_set():
                take(file)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(take_unless_failed, files))


@dataclass
class _Transfer:
    network: Network
    item: DownloadItem
    left: dict[str, LockedFile]
    folder: Path
    progress: Progress
    put: Callable[[LockedFile, Path], None]
    guard: Callable[[], None]
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def _take(self, file: LockedFile, part: Path, network: Network, url: str, token: str | None = None) -> None:
        def watch(have: int) -> None:
            if self.progress.stop.is_set():
                raise Stopped
            self.progress.advance(file["path"], have)
            self.guard()

        size, pause = file["size"], self.progress.pause
        network.receive(url, part, lambda path: matches(path, file), token=token, size=size, watch=watch, pause=pause)
        with self._turn:
            self.put(file, part)
            drop_parts(self.folder, file)
            del self.left[file["path"]]

    def _from_source(self, source: Source) -> None:
        def take(file: LockedFile) -> None:
            self._take(file, part_of(self.folder, file), source.network, source.url(file["path"]), source.token)

        _side_by_side(list(self.left.values()), take)

    def _from_copy(self, source: Source, paths: dict[str, str]) -> None:
        """Other bytes cost that one file. A server that is down or busy is given up for all."""

        def take(file: LockedFile) -> None:
            try:
                self._take(file, _part_of_copy(self.folder, file), source.network, source.url(paths[file["path"]]))
            except SourceFailed as error:
                self.progress.note(f"not from ModelScope: {redact(str(error), self.network.secrets)}")
                if isinstance(error, Interrupted) or (isinstance(error, Rejected) and error.may_pass):
                    raise

        before = len(self.left)
        with contextlib.suppress(SourceFailed):
            _side_by_side([file for name, file in self.left.items() if name in paths], take)
        self.progress.note(f"{before - len(self.left)} of {before} files came from {source.url('').partition('?')[0]}")

    def _from_copies(self, files: list[LockedFile]) -> None:
        found = copies(self.network, self.item.kind, self.item.entry["repo"], files, self.progress.note)
        while any(file["path"] in self.left for file in files) and (copy := next(found, None)):
            self._from_copy(*copy)

    def _is_begun_at_hub(self, file: LockedFile) -> bool:
        return _size(part_of(self.folder, file)) > _size(_part_of_copy(self.folder, file))

    def run(self) -> None:
        item, what, files = self.item, f"download the {self.item.subject}", list(self.left.values())
        if not item.is_on_hub:
            take = partial(self._take, files[0], part_of(self.folder, files[0]), self.network)
            from_address(self.network, what, item.entry["url"], take)
            return
        # A file goes on where most of it came from, so ModelScope is the last resort for one that the Hub has begun.
        begun = [file for file in files if not item.is_on_modelscope and self._is_begun_at_hub(file)]
        self._from_copies([file for file in files if not item.is_on_modelscope and not self._is_begun_at_hub(file)])
        try:
            if self.left:
                from_repository(self.network, what, item, self._from_source)
        except GpurigError:
            self._from_copies(begun)
            if self.left:
                raise


def fetch(
    network: Network,
    item: DownloadItem,
    files: Sequence[LockedFile],
    folder: Path,
    progress: Progress | None = None,
    put: Callable[[LockedFile, Path], None] | None = None,
    guard: Callable[[], None] = lambda: None,
) -> None:
    """`put` moves a verified file to its place, one at a time. `guard` runs often, and may raise to stop the work."""
    if not files:
        return
    report, have = progress or Progress(), {file["path"]: received(folder, file) for file in files}
    report.begin(f"downloading the {item.subject}", sum(file["size"] or 0 for file in files), have)
    left = {file["path"]: file for file in files}
    try:
        _Transfer(network, item, left, folder, report, put or partial(_move, folder), guard).run()
    finally:
        tidy(folder)
