"""A `local` source on a host: the copy that an apply installs, and how a run imports its own copy in place of that."""

from __future__ import annotations

import contextlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from ..base import ownership
from ..base.errors import GpurigError
from ..base.files import write_file
from ..base.records import read_record, write_record
from ..base.terminal import printable
from ..contract.context import Context
from ..contract.snapshots import LocalSourceRequest, Manifest, Upload, UploadAnswer, local_path, manifest_id
from . import snapshots

# Each of the run's interpreters executes this once its .pth files are read. install/sources.py sees to that.
# An editable install is a line in sys.path, or a table in a finder of setuptools or of the package `editables`.
_REDIRECT = """
import sys

def moved(place):
    if isinstance(place, list):
        return [moved(each) for each in place]
    for installed, own in COPIES.items():
        if (place + "/").startswith(installed + "/"):
            return own + place[len(installed):]
    return place

sys.path[:] = moved(sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith(("__editable__", "editables.redirector")):
        tables = [getattr(module, each, {}) for each in ("MAPPING", "NAMESPACES")]
        for table in [*tables, getattr(getattr(module, "RedirectingFinder", None), "_redirections", {})]:
            table.update({key: moved(place) for key, place in table.items()})
"""


class _Installed(TypedDict):
    owner: str
    manifest: Manifest


def write_redirect(file: Path, copies: Mapping[str, str]) -> None:
    """`copies` has the run's own folder for each installed one."""
    write_file(file, f"COPIES = {dict(copies)!a}\n{_REDIRECT}")


def _replace(tree: snapshots.ReceivedTree, folder: Path, path: str) -> None:
    target = folder / path
    if path not in tree.manifest:
        target.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in list(Path(path).parents)[:-1]:
                (folder / parent).rmdir()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".gpurig-{uuid.uuid4().hex}.part")
    try:
        tree.make(tree.manifest[path], str(part))
        os.replace(part, target)
    finally:
        part.unlink(missing_ok=True)


def _is_in_the_way(folder: Path, path: str) -> bool:
    """A file or a link where the tree has a folder."""
    parents = [folder / parent for parent in list(Path(path).parents)[:-1]]
    return any(parent.is_symlink() or parent.is_file() for parent in parents)


def _update(tree: snapshots.ReceivedTree, folder: Path, old: Manifest) -> tuple[Manifest, list[str], bool]:
    """What gpurig has now put there, the files that it has left since someone changed them, and whether any moved."""
    now, left, has_moved = dict(old), [], False
    # Removals come first, since a folder may take a file's name.
    for path in [*sorted(old.keys() - tree.manifest.keys()), *tree.manifest]:
        wanted = tree.manifest.get(path)
        if old.get(path) == wanted and os.path.lexists(f"{folder}/{path}"):
            continue
        found = snapshots.entry_of(folder / path)
        if found not in (None, old.get(path), wanted) or _is_in_the_way(folder, path):
            left.append(path)
            continue
        if found != wanted:
            _replace(tree, folder, path)
            has_moved = True
        now[path] = wanted or ""
    return {path: entry for path, entry in now.items() if entry}, left, has_moved


def _places(context: Context, stack: str, name: str) -> tuple[Path, Path]:
    """The copy, and the record of it."""
    folder = context.root.path / local_path(stack, name)
    return folder, folder.with_name(f".gpurig-{name}.json")


def _differs(context: Context, stack: str, name: str, upload: Upload) -> bool:
    record = read_record(_places(context, stack, name)[1], _Installed)
    return not record or manifest_id(record["manifest"]) != upload["snapshot"]["id"]


def _install(context: Context, request: LocalSourceRequest, tree: snapshots.ReceivedTree) -> tuple[bool, list[str]]:
    folder, file = _places(context, request["stack"], tree.name)
    before = read_record(file, _Installed) or {"owner": request["owner"], "manifest": {}}
    is_others = before["owner"] != request["owner"] and not request["take_over"]
    if is_others and before["manifest"] != tree.manifest:
        what = f"will not replace the code of the source {tree.name} that someone else applied to this account"
        cause = f"it belongs to {before['owner']}, and you are {request['owner']}"
        raise GpurigError(what, cause, "give your stack another name or root; or apply with --take-over")
    ownership.claim(folder)
    folder.mkdir(0o700, exist_ok=True)
    manifest, left, has_moved = _update(tree, folder, before["manifest"])
    write_record(file, {"owner": before["owner"] if is_others else request["owner"], "manifest": manifest})
    names = ", ".join(map(printable, left[:5])) + f" and {len(left) - 5} more" * (len(left) > 5)
    note = f"source {tree.name}: {names} in {folder} changed on the host and stayed; delete what yours should replace"
    return has_moved, [note] if left else []


def install(context: Context, request: LocalSourceRequest) -> UploadAnswer:
    """Brings each source's installed copy up to date. A file that was changed on the host stays."""
    uploads = json.loads(request["uploads"])
    if context.check_mode:
        return {"changed": any(_differs(context, request["stack"], *each) for each in uploads.items()), "notes": []}
    try:
        with context.exclusive(snapshots.MUTEX):
            trees = snapshots.receive(context.root, uploads)
            done = [_install(context, request, tree) for tree in trees.values()]
    except snapshots.Incomplete as incomplete:
        return {"changed": False, "lacks": incomplete.lacks}
    return {"changed": any(moved for moved, __ in done), "notes": [note for __, notes in done for note in notes]}
