"""Which revisions of models may go. Weights are costly to fetch again, so any doubt keeps them."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base import ownership
from ..base.root_paths import Root
from ..contract import download_items
from ..contract.download_items import DownloadItem
from ..contract.lock import Lock
from ..downloads import transfer
from ..downloads.folder_state import RECORD, FolderState
from .environments import Locks
from .plan import NOT_MADE, CleanPlan
from .usage import Usage

_KEY = "[0-9a-f]" * 12
_FOLDERS = (f"*@{_KEY}", f"*/*@{_KEY}", f"*/*@{download_items.MODELSCOPE}--{_KEY}", f"_unpacked/*--{_KEY}")
# Where people's short names for a model are likely to lie.
_LINKS = ("*", "models/*", "models/*/*", "models/*/*/*")


def review(root: Root, usage: Usage, locks: Locks, plan: CleanPlan, downloader: str | None) -> None:
    plan.finish_earlier(root.models, *root.models.glob("*/"))
    shelf = _Shelf(root, usage, locks)
    for folder in shelf.folders:
        if folder in shelf.needed:
            continue
        links = shelf.short_links(folder)
        if downloader:
            plan.keep("model", folder, f"{downloader} is downloading")
        elif reason := shelf.reason_to_keep(folder, links):
            plan.keep("model", folder, reason)
        elif plan.is_pure("model", folder, _Contents(folder).is_known):
            plan.free("model", folder, "no generation that stays uses it", [*links, folder])


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


@dataclass
class _Contents:
    folder: Path

    @cached_property
    def state(self) -> FolderState:
        return FolderState.read(self.folder)

    def is_known(self, name: str) -> bool:
        """Whether the file is gpurig's own, or still what gpurig has verified."""
        if name.startswith(".gpurig-") or self.state.is_adopted(name):
            return True
        status = (self.folder / name).lstat()
        return self.state.verified.get(name) == [status.st_size, status.st_mtime_ns]


@dataclass
class _Shelf:
    root: Root
    usage: Usage
    locks: Locks

    def _items(self, locks: list[Lock]) -> list[DownloadItem]:
        return [item for lock in locks for item in download_items.of(lock, self.root, download_items.MODEL)]

    @cached_property
    def folders(self) -> list[Path]:
        found = sorted(folder for pattern in _FOLDERS for folder in self.root.models.glob(pattern))
        return [each for each in found if any(os.path.exists(each / name) for name in (RECORD, transfer.PARTS))]

    @cached_property
    def needed(self) -> set[Path]:
        return {folder for item in self._items(self.locks.staying) for folder in (item.folder, item.content)}

    @cached_property
    def _links(self) -> dict[Path, Path]:
        """Where each link leads. Those that lie in a revision stand for weights that it has adopted."""
        found = [path for pattern in _LINKS for path in self.root.path.glob(pattern) if path.is_symlink()]
        found += [folder / name for folder in self.folders for name in FolderState.read(folder).adopted]
        return {link: _real(link) for link in found}

    def _short_name(self, folder: Path) -> Path | None:
        """Where gpurig puts the link to a revision of this model."""
        if folder.parent.name != "_unpacked":
            return folder.with_name(folder.name.rpartition("@")[0])
        items = self._items([*self.locks.going, *self.locks.staying])
        name = folder.name.rpartition("--")[0]
        return next((item.base / item.name for item in items if item.name.rpartition("/")[2] == name), None)

    def short_links(self, folder: Path) -> list[Path]:
        """gpurig's own link to the folder, if it goes too, since the model leaves the root."""
        link, staying = self._short_name(folder), {item.base / item.name for item in self._items(self.locks.staying)}
        is_own = link and link not in staying and self._links.get(link) == _real(folder)
        return [link] if link and is_own and not os.path.isabs(os.readlink(link)) and self._was_locked(folder) else []

    def _was_locked(self, folder: Path) -> bool:
        return any(
            folder in (item.folder, item.content) and not item.own_path for item in self._items(self.locks.going)
        )

    @cached_property
    def _mentions(self) -> dict[str, str]:
        """The texts that may name a revision's folder, by whose they are."""
        found = {f"stack {lock['stack']} at {lock['digest'][:8]}": json.dumps(lock) for lock in self.locks.staying}
        for run, record in self.usage.open_runs.items():
            found[f"run {run.name}"] = json.dumps(record)
            with contextlib.suppress(OSError):
                found[f"run {run.name}"] += (run / "command.sh").read_text(errors="replace")
        return found

    def reason_to_keep(self, folder: Path, own_links: list[Path]) -> str | None:
        real, short = _real(folder), self._short_name(folder)
        # Once its generations are gone, the short name's link shows that gpurig has kept this model here.
        if not self._was_locked(folder) and not (short and short.is_symlink()):
            return NOT_MADE
        if not self.locks.are_whole:
            return "a generation stays whose lock cannot be read"
        if user := self.usage.process_in(folder) or self.usage.guests.here(folder.name[-12:]):
            return f"{user} uses it"
        if user := next((who for who, text in self._mentions.items() if folder.name in text), None):
            return f"{user} names it"
        places = self._links | {item.folder: _real(item.folder) for item in self._items(self.locks.staying)}
        for link, target in places.items():
            if link not in own_links and target.is_relative_to(real) and not ownership.lies_in(real, link):
                return f"{link} leads to it"
        return None
