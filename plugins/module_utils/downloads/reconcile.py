"""Brings a lock's models or datasets to their wanted state: adopts, fetches, unpacks and prepares."""

from __future__ import annotations

import shutil
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..base import mutex
from ..base.errors import GpurigError
from ..base.files import human_size, point_link
from ..base.progress import Progress
from ..contract import download_items, locked_files
from ..contract.context import Change, Context
from ..contract.lock import LockedFile
from ..probe import collect
from ..root_state.offline_inbox import Inbox, MissingOfflineFiles
from . import compare, derived_folders, disk_space, planted_links, reuse_local, short_links, transfer, unpacking
from .compare import Comparison
from .folder_state import TRUNCATED, FileReplacer, FolderState, matches

_SHOWN_EDITS = 5


def lacking(context: Context, kind: str) -> list[str]:
    return [each.item.subject for each in compare.of(context, kind) if each.standing() is not None]


def unobtainable(context: Context) -> list[str]:
    """The models and datasets that the host cannot make whole without a download."""
    return [each.item.subject for each in compare.of(context) if each.flaws or each.to_fetch]


def faults(context: Context, kind: str, deep: bool) -> list[compare.DownloadFault]:
    return [fault for each in compare.of(context, kind, deep) for fault in each.faults()]


def converge(context: Context, kind: str, progress: Progress | None = None) -> Change:
    """A repair hashes every file, since damage need not move a file's size or time."""
    work = _Work(context, progress or Progress())
    surveys = compare.of(context, kind, deep=bool(context.settings.get("repair")))
    if not context.check_mode and (inbox := Inbox.of(context)):
        # All at once and before any change, since the result of a call that lacks something is dropped.
        inbox.require([locked_files.download(each.item, file) for each in surveys for file in each.to_come()])
        surveys = [replace(each) for each in surveys]
    # A step may read the images of a dataset that has none.
    for each in sorted(surveys, key=lambda each: each.item.prepared is not None):
        if other := mutex.holder(context.root.mutex(each.item.mutex)):
            work.progress.begin(f"waiting for {other}, which works on the {each.item.subject}")
        with context.exclusive(each.item.mutex):
            work.progress.begin(f"checking the {each.item.subject}")
            work.tend(each)
    return work.change


def download(context: Context, kind: str, progress: Progress) -> Change:
    """Only the part of `converge` that needs the network, and no environment."""
    work = _Work(context, progress)
    for each in compare.of(context, kind):
        with context.exclusive(each.item.mutex):
            if not each.flaws:
                if each.to_fetch:
                    work.note(each)
                work.download(planted_links.out_of_the_way(each, work.change.warnings))
    return work.change


def _existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists()).resolve()


@dataclass
class _Work:
    context: Context
    progress: Progress
    change: Change = field(default_factory=Change)
    _guarded_at: float = 0

    def __post_init__(self) -> None:
        self.keeper = FileReplacer(self.context.root, self.change.warnings)

    def note(self, found: Comparison) -> None:
        if (standing := found.standing()) is not None:
            self.change.note(found.item.subject, standing or None, found.item.entry["revision"][:12])

    def tend(self, found: Comparison) -> None:
        item = found.item
        self.note(found)
        if not self.context.check_mode:
            if found.flaws:
                hint = "complete the folder, or correct `path`; gpurig never writes to it"
                raise GpurigError(f"cannot use {item.folder} as the {item.subject}", "\n".join(found.flaws), hint)
            found = planted_links.out_of_the_way(found, self.change.warnings)
            self.download(found)
            self._unpack(found)
            self._prepare(found)
            for link, target in short_links.due(item, self.context.lock).items():
                point_link(link, target)
        self._warn_of_edits(found)

    def _warn_of_edits(self, found: Comparison) -> None:
        edited = [] if found.repair else [state.folder / name for state in found.states() for name in state.edited]
        lines = [f"{path} was edited, and is left as it is" for path in edited[:_SHOWN_EDITS]]
        if len(edited) > _SHOWN_EDITS:
            lines.append(f"so are {len(edited) - _SHOWN_EDITS} more files of the {found.item.subject}")
        if found.is_held_back:
            lines.append(
                f"the {found.item.subject} is not prepared again for its new input, as that would undo the edit"
            )
        if lines:
            self.change.warnings.append("\n".join([*lines, "--repair saves such edits and restores the files"]))

    def _require_room(self, folder: Path, size: int, files: int) -> None:
        place = str(_existing(folder))
        root = collect(place)["root"] if size else None
        disk_space.require(
            disk_space.DiskNeed(size, files), root and root["disk"], place, self.context.settings["disk_reserve"]
        )

    def _guard(self, folder: Path) -> None:
        """Neighbours fill the disk too, and a server need not say how much it will send."""
        if time.monotonic() - self._guarded_at > 0.5:
            self._guarded_at = time.monotonic()
            free, reserve = shutil.disk_usage(_existing(folder)).free, self.context.settings["disk_reserve"]
            if free < reserve:
                cause = f"{human_size(free)} are free, less than the reserve of {human_size(reserve)}"
                hint = "free some space and apply again; a download goes on from where it stopped"
                raise GpurigError(f"not enough space under {_existing(folder)}", cause, hint)

    def download(self, found: Comparison) -> None:
        item, state = found.item, found.downloaded
        if not item.files or not found.needs_files:
            return

        def put(file: LockedFile, part: Path) -> None:
            self.keeper.put(state, file["path"], part)

        try:
            self._adopt(found)
            files = found.to_fetch
            if files and (inbox := Inbox.of(self.context)):
                self._take_delivery(found, inbox)
            elif files:
                self._require_room(item.folder, found.bytes_to_fetch(files), len(files))
                for file in files:
                    self._start_from_remains(found, file)
                guard = partial(self._guard, item.folder)
                transfer.fetch(self.context.network, item, files, item.folder, self.progress, put, guard)
        finally:
            transfer.tidy(item.folder)
            if state.verified and item.folder.is_dir():
                state.save()

    def _take_delivery(self, found: Comparison, inbox: Inbox) -> None:
        files = found.to_fetch
        wanted = [locked_files.download(found.item, file) for file in files]
        parts = [transfer.part_of(found.item.folder, file) for file in files]
        inbox.move(wanted, parts)
        damaged = []
        for file, want, part in zip(files, wanted, parts):
            if matches(part, file):
                self.keeper.put(found.downloaded, file["path"], part)
                transfer.drop_parts(found.item.folder, file)
            else:
                part.unlink()
                damaged.append(want)
        if damaged:
            raise MissingOfflineFiles(damaged)

    def _start_from_remains(self, found: Comparison, file: LockedFile) -> None:
        """A cut-off file is most likely a good start. It is copied, since only the hash at the end can prove that."""
        folder, state = found.item.folder, found.downloaded
        if state.problems[file["path"]] == TRUNCATED and not transfer.received(folder, file):
            transfer.part_of(folder, file).parent.mkdir(exist_ok=True)
            shutil.copyfile(folder / file["path"], transfer.part_of(folder, file))

    def _adopt(self, found: Comparison) -> None:
        item, files, sources = found.item, found.to_fetch, set()
        if not files:
            return
        for name in reuse_local.unreadable(self.context.settings.get("model_dirs") or ()):
            note = f"{name}, which `gpurig_model_dirs` lists, does not exist or cannot be read"
            self.change.warnings += [] if note in self.change.warnings else [note]
        offers = [(file, paths) for file in files if (paths := reuse_local.candidates(file, found.shelves))]
        if offers:
            total = sum(file["size"] or 0 for file, __ in offers)
            self.progress.begin(f"verifying the files of the {item.subject} that are on the disk already", total)
        for file, paths in offers:
            watch = partial(self.progress.advance, file["path"])
            if source := next((path for path in paths if matches(path, file, watch)), None):
                # Not under the name of a partial download, which would be written to.
                borrowed = transfer.part_of(item.folder, file).with_suffix(".adopted")
                reuse_local.borrow(item, file, source, borrowed)
                self.keeper.put(found.downloaded, file["path"], borrowed)
                transfer.drop_parts(item.folder, file)
                if found.downloaded.is_adopted(file["path"]):
                    sources.add(str(source.parent))
        if sources:
            self.change.warnings.append(
                f"the {item.subject} uses the files in {', '.join(sorted(sources)[:3])}, which are only read"
            )

    def _unpack(self, found: Comparison) -> None:
        item, state = found.item, found.unpacked
        if not found.must_unpack:
            if state:
                state.save()
            return
        if edited := found.downloaded.edited:
            hint = "apply with --repair, which saves it and fetches the locked file"
            raise GpurigError(f"will not unpack the {item.subject}", f"{item.folder / edited[0]} was edited", hint)
        names = [file["path"] for file in item.files]
        archives = [name for name in names if name.lower().endswith(download_items.ARCHIVES)]
        self.progress.begin(f"reading the archives of the {item.subject}")
        with unpacking.opened(item.folder, archives, [name for name in names if name not in archives]) as members:
            members = unpacking.without_top_folder(members) if item.kind == download_items.MODEL else members
            if state:
                wanted = {file["path"] for file in state.wanted(found.unpacked_files or (), found.repair)}
                members = [member for member in members if member.path in wanted]
            total = sum(member.size for member in members)
            self._require_room(item.content, total, len(members))
            self.progress.begin(f"unpacking the {item.subject}", total)

            def watch(done: int) -> None:
                self.progress.advance("", done)
                self._guard(item.content)

            with derived_folders.workshop(item.content, [item.folder / name for name in names]) as work:
                files = unpacking.write(members, work, watch)
                if state:
                    derived_folders.refill(work, state, files, self.keeper)
                else:
                    derived_folders.fill(work, item.content, {"files": files}, self.keeper, found.repair)
        found.unpacked_files = found.unpacked_files or files
        found.unpacked = state or FolderState.read(item.content)

    def _prepare(self, found: Comparison) -> None:
        if found.preparation is None:
            return
        if found.must_prepare:
            self.progress.begin(f"preparing the {found.item.subject}")
            found.preparation.run(found.prepared, self.keeper, found.repair)
        elif found.prepared and not found.is_held_back:
            found.prepared.save()
            found.preparation.refresh_record()
