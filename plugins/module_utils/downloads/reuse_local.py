"""Finds a download's files among those that are on the disk already. Those folders are only ever read."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..base import permissions
from ..contract.download_items import MODELSCOPE, DownloadItem
from ..contract.lock import LockedFile
from . import file_kinds
from .hub_client import hub_home

_LARGEST_COPY = 64 << 20


def _matching(*parts: str | Path) -> list[Path]:
    """The paths that match, where only the last part is a pattern."""
    return sorted(map(Path, glob.glob(os.path.join(glob.escape(os.path.join(*parts[:-1])), parts[-1]))))


def _within(top: Path, item: DownloadItem) -> list[Path]:
    """Where people and their tools keep this item under `top`, the locked revision first."""
    if not item.is_on_hub:
        return [
            top,
            top / item.name,
            *(base / item.folder.relative_to(item.base) for base in (top, top / item.base.name)),
        ]
    repo, found = item.entry["repo"], []
    owner, name = repo.split("/")
    for base in (top, top / item.base.name, top / "hub", top / "hub" / item.base.name):
        snapshots = base / f"{item.kind}s--{owner}--{name}" / "snapshots"
        found += [base / item.folder.relative_to(item.base), snapshots / item.entry["revision"], base / repo]
        found += [base / name, base / owner / name.replace(".", "___")]  # The second is ModelScope's spelling.
        found += [
            *_matching(snapshots, "*"),
            *_matching(base, f"{owner}--{name}", "snapshots", "*"),  # ModelScope's since 1.38.
            *_matching(base, owner, f"{name}@*"),
            *_matching(base, owner, f"{name}--*"),
        ]
    return [*found, top]


def folders(item: DownloadItem, listed: Iterable[str]) -> list[Path]:
    """The folders that may hold the item's files: in `gpurig_model_dirs`, the hubs' caches, and this root."""
    caches = [os.environ.get("HF_HUB_CACHE"), hub_home(), "~/.cache/huggingface", "~/.cache/modelscope"]
    caches += [os.environ.get("MODELSCOPE_CACHE"), item.root.cache("huggingface"), item.root.cache(MODELSCOPE)]
    tops = [*listed, *filter(None, caches), item.base]
    found = (folder for top in tops for folder in _within(Path(os.path.expanduser(top)), item))
    real = dict.fromkeys(Path(os.path.realpath(folder)) for folder in found if os.path.isdir(folder))
    return [folder for folder in real if folder != Path(os.path.realpath(item.folder))]


def candidates(file: LockedFile, places: Sequence[Path]) -> list[Path]:
    """The readable files of that name and size. Only a hash can tell whether one is the file."""
    found = []
    for folder in places:
        path = folder / file["path"]
        with contextlib.suppress(OSError):
            if path.is_file() and file["size"] in (path.stat().st_size, None) and os.access(path, os.R_OK):
                found.append(path.resolve())
    return list(dict.fromkeys(found))


def unreadable(listed: Iterable[str]) -> list[str]:
    return [name for name in listed if not os.access(os.path.expanduser(name), os.R_OK | os.X_OK)]


def borrow(item: DownloadItem, file: LockedFile, source: Path, target: Path) -> None:
    """Make `target` stand for `source`. What people edit is copied, so that an edit cannot reach the original."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if not file_kinds.is_bulk(file["path"]) and source.stat().st_size <= _LARGEST_COPY:
        permissions.copy(source, target)
        return
    # Another revision under this root may be cleaned away, so its file gets a second name instead of a pointer.
    if item.base.resolve() in source.parents:
        with contextlib.suppress(OSError):
            os.link(source, target)
            return
    target.symlink_to(source)
