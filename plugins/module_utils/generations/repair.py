"""`apply --repair`: saves people's edits, then undoes them wherever hard links have carried them."""

from __future__ import annotations

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..base import ownership
from ..base.files import scratch, sync_disk
from ..base.root_paths import Root
from ..base.terminal import summary
from ..contract import manifests
from ..contract.context import Change, Context
from . import checkouts, edits, integrity
from .pristine_files import PristineFiles

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def unmask(prefix: Path) -> None:
    """Move the time of each file that changed without it. Then every comparison sees it, that of the cache too."""
    deep, quick = integrity.examine(prefix, None, deep=True), integrity.examine(prefix, None)
    for path in {*deep.edited, *deep.cut} - {*quick.edited, *quick.cut}:
        if ownership.lies_in(prefix, prefix / path):
            os.utime(prefix / path, follow_symlinks=False)


def take_back_checkouts(context: Context, change: Change) -> None:
    """Before anything is built from them, or checked with them."""
    saved = edits.SavedEdits.of(context)
    for checkout in checkouts.present(context):
        if not (fault := checkout.fault()):
            continue
        change.note(f"checkout {fault['name']}", fault["actual"], fault["expected"])
        if not context.check_mode:
            saved.checkout(checkout)
            if checkout.folder.is_symlink():
                # It leads to someone's own tree. The apply makes a fresh checkout in its place.
                saved.take_link(checkout.folder)
            else:
                checkout.restore(f"gpurig-saved/{saved.folder.name}")
    change.warnings += saved.notes()


def undo(
    old: Context, candidate: Context, findings: integrity.IntegrityReport, left: Collection[checkouts.Checkout]
) -> list[str]:
    """Save all that a switch to `candidate` leaves behind in `old`, and restore the edited files. Returns notes."""
    saved = edits.SavedEdits.of(old)
    behind_links = [path for path in findings.owners if not ownership.lies_in(old.prefix, old.prefix / path)]
    with scratch(old.root.tmp, "repair") as work:
        owners = {path: findings.owners[path] for path in findings.edited}
        originals = PristineFiles(old, work).gather(owners, candidate)
        saved.files(old, findings, originals)
        saved.packages(findings)
        saved.links(old.prefix, {_way_out(old.prefix, path) for path in behind_links})
        for checkout in left:
            saved.checkout(checkout)
        sync_disk(saved.folder)
        _restore(old, candidate.prefix, originals)
    for path in set(findings.created) - set(behind_links):
        (old.prefix / path).unlink()
    notes = saved.notes()
    if kept := [f"{old.prefix}/{path}" for path in findings.edited if path not in originals]:
        notes.append(f"no good copy is in reach, so these stay edited in the old generation:\n{summary(kept)}")
    return notes


def _way_out(prefix: Path, path: str) -> str:
    """The link among the folders of `path` that leaves the prefix."""
    return next(
        str(each) for each in reversed(Path(path).parents) if not ownership.lies_in(prefix, prefix / each / "x")
    )


def _restore(old: Context, candidate: Path, originals: Mapping[str, Path]) -> None:
    """By renames, so that a job which has a library loaded keeps it. `old` comes last: its edits lead to the others."""
    places = defaultdict(list)
    for path, place in _sharers(old.root, old.prefix, originals):
        places[path].append(place)
    for path, original in originals.items():
        if places[path] and not original.is_symlink():
            original.chmod(stat.S_IMODE(original.stat().st_mode) & ~_WRITABLE)
        own = [old.prefix / path] if ownership.lies_in(old.prefix, old.prefix / path) else []
        for place in (*places[path], *own):
            _replace(place, original)
    _restamp(candidate, {path for path in originals if candidate / path in places[path]})


def _sharers(root: Root, prefix: Path, paths: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Every other link to each of `paths`, in the generations of all stacks and in the package caches."""
    statuses = {path: os.lstat(prefix / path) for path in paths}
    shared = {(status.st_dev, status.st_ino): path for path, status in statuses.items() if status.st_nlink > 1}
    names = {os.path.basename(path) for path in paths}
    tops = (root.path / "generations", root.path / "toolchains", root.cache("uv"), root.cache("conda"))
    for top in tops if shared else ():
        for parent, __, files in os.walk(top):
            for place in (Path(parent, name) for name in names.intersection(files)):
                status = place.lstat()
                if (path := shared.get((status.st_dev, status.st_ino))) and place != prefix / path:
                    yield path, place


def _replace(place: Path, original: Path) -> None:
    part = place.with_name(f".gpurig-{place.name}.part")
    part.unlink(missing_ok=True)
    try:
        os.link(original, part, follow_symlinks=False)
    except OSError:
        shutil.copy2(original, part, follow_symlinks=False)
    os.replace(part, place)


def _restamp(candidate: Path, paths: set[str]) -> None:
    """A file that two packages ship is not compared with its first unpack, so the candidate had recorded the edit."""
    for manifest in manifests.read_all(candidate).values() if paths else ():
        if own := paths & set(manifest.files):
            manifest.files.update({path: manifests.stamp(candidate / path) for path in own})
            manifests.write(candidate, manifest)
