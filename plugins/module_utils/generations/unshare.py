"""`gpurig edit`: gives a package files of its own, so that an edit reaches no other generation and no cache."""

from __future__ import annotations

import difflib
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..base import ownership
from ..base.dists import normal_name
from ..base.errors import GpurigError
from ..base.terminal import summary
from ..contract import manifests
from ..contract.context import Change, Context
from ..contract.manifests import Manifest
from ..downloads import disk_space
from ..install import sources
from ..probe.facts import Disk
from . import integrity


def unshare(context: Context, packages: Sequence[str], disk: Disk | None) -> tuple[Change, dict[str, list[str]]]:
    """Also returns, for each package, the folders and modules to edit."""
    installed, change, places = manifests.read_all(context.prefix), Change(), {}
    chosen = {name: _find(context, installed, name) for name in packages}
    shared = {name: _shared(context.prefix, manifest) for name, manifest in chosen.items()}
    sizes = [(context.prefix / path).stat().st_size for paths in shared.values() for path in paths]
    disk_space.require(
        disk_space.DiskNeed(sum(sizes), len(sizes)), disk, str(context.root.path), context.settings["disk_reserve"]
    )
    edited = set(integrity.examine(context.prefix, context.lock).edited) if sizes else set()
    for name, manifest in chosen.items():
        places[name] = _places(context, manifest)
        if shared[name]:
            change.note(manifest.unit.subject, f"{len(shared[name])} shared or read-only files", "private")
        if spread := [path for path in shared[name] if path in edited and (context.prefix / path).stat().st_nlink > 1]:
            what = f"files of {name} were edited while shared, so other generations and the cache hold the edits too"
            hint = "`gpurig apply --repair` saves them as a patch and undoes them; then run this again"
            raise GpurigError(what, summary(spread), hint)
    for name, manifest in {} if context.check_mode else chosen.items():
        for path in shared[name]:
            _make_private(context.prefix / path)
        manifests.note_private(context.prefix, manifest.unit.subject)
    return change, places


def _find(context: Context, installed: Mapping[str, Manifest], name: str) -> Manifest:
    """A Python package wins over a conda package of its name, as it does in site-packages."""
    packages = {f"source {entry['name']}": entry["package"] for entry in context.lock["sources"]}
    in_order = sorted(installed.values(), key=lambda manifest: manifest.unit.kind != "conda")
    by_name = {normal_name(packages.get(each.unit.subject) or each.unit.name): each for each in in_order}
    if normal_name(name) not in by_name:
        close = difflib.get_close_matches(normal_name(name), by_name, n=1)
        hint = f"did you mean {close[0]}?" if close else "give its name as `pip list` shows it"
        raise GpurigError(f"gpurig has installed no package {name} in stack {context.lock['stack']}", hint=hint)
    return by_name[normal_name(name)]


def _shared(prefix: Path, manifest: Manifest) -> list[str]:
    statuses = {path: os.lstat(prefix / path) for path in manifest.files if os.path.lexists(prefix / path)}
    regular = {path: status for path, status in statuses.items() if stat.S_ISREG(status.st_mode)}
    shared = [path for path, status in regular.items() if status.st_nlink > 1 or not status.st_mode & stat.S_IWUSR]
    return [path for path in shared if ownership.lies_in(prefix, prefix / path)]


def _make_private(path: Path) -> None:
    """The copy keeps the file's time, so that it is no drift, and its bytecode stays valid."""
    part = path.with_name(f".gpurig-{path.name}.part")
    part.unlink(missing_ok=True)
    try:
        shutil.copy2(path, part)
        part.chmod(stat.S_IMODE(part.stat().st_mode) | stat.S_IWUSR)
        os.replace(part, path)
    finally:
        part.unlink(missing_ok=True)


def _places(context: Context, manifest: Manifest) -> list[str]:
    for entry in context.lock["sources"]:
        if manifest.unit.subject == f"source {entry['name']}" and (entry["editable"] or not entry["package"]):
            return [str(sources.folder_of(context, entry))]
    tops = {path.partition("/site-packages/")[2].partition("/")[0] for path in manifest.files}
    code = sorted(top for top in tops if top and not top.endswith((".dist-info", ".egg-info")))
    return [str(context.site / top) for top in code] or [str(context.prefix)]
