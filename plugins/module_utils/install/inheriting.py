"""Starts a generation with the packages that stay, linked from the one before it, so that only the rest is installed.

It makes what the installers would make. Files that are as they were first unpacked are linked. The others are copied,
with the new generation's name in place of the old one's, which is as long. No file without a record is taken.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ..base import dists
from ..base.files import building, read_json
from ..contract import manifests, units
from ..contract.context import Context
from ..contract.manifests import Manifest, Stamp
from . import bytecode, cuda_home

# Where the disk has no hard links, or the caches are gone, the installers copy better.
_MOST_COPIED = 1 << 30


def _staying(new: Context, installed: Mapping[str, Manifest]) -> list[Manifest]:
    """A wheel that shares a path with something that goes is installed anew, since the file may be the other's."""
    wanted = set(units.wanted_units(new.lock))
    staying = [each for each in installed.values() if each.unit in wanted and each.unit.kind in ("conda", "python")]
    going = [installed[subject] for subject in installed.keys() - {each.unit.subject for each in staying}]
    while going:
        paths = {path for each in going for path in each.files}
        going = [each for each in staying if each.unit.kind == "python" and not paths.isdisjoint(each.files)]
        staying = [each for each in staying if each not in going]
    return staying


def _is_like(old: Context, new: Context) -> bool:
    """A conda package's script may have made files that no record lists."""
    return (
        old.lock["conda"] == new.lock["conda"]
        and not (old.lock["archives"] or new.lock["archives"] or manifests.private_units(old.prefix))
        and len(old.prefix.name) == len(new.prefix.name)
        and b" --prefix %s " % os.fsencode(old.prefix) in (old.prefix / "conda-meta/history").read_bytes()
        and not any(old.prefix.glob("bin/.*-link.sh"))
    )


def _record_form(sha256: str) -> bytes:
    return base64.urlsafe_b64encode(bytes.fromhex(sha256)).rstrip(b"=")


class _Plan(NamedTuple):
    manifest: Manifest
    own: list[str]
    """Its files that did not come from a cache as they are."""
    unrecorded: list[str]


class _Copy:
    """Paths are relative to both prefixes."""

    def __init__(self, old: Path, name: str, folder: Path) -> None:
        self.old, self.folder, self.old_name, self.name = old, folder, os.fsencode(old.name), os.fsencode(name)
        self.done: dict[str, Stamp | None] = {}
        """The stamps of the files that are the new generation's own."""
        self._folders = {""}

    def make_folder(self, path: str) -> None:
        if path not in self._folders:
            self.make_folder(path.rpartition("/")[0])
            with contextlib.suppress(FileExistsError):
                os.mkdir(f"{self.folder}/{path}")
            self._folders.add(path)

    def link(self, paths: Iterable[str]) -> list[str]:
        """Returns those that are not there. Paths from open folders spare the kernel half its look-ups."""
        source, target, absent = os.open(self.old, os.O_RDONLY), os.open(self.folder, os.O_RDONLY), []
        for path in paths:
            if path not in self.done:
                if (folder := path.rpartition("/")[0]) not in self._folders:
                    self.make_folder(folder)
                try:
                    os.link(path, path, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
                except FileNotFoundError:
                    absent.append(path)
                self.done[path] = None
        os.close(source)
        os.close(target)
        return absent

    def copy(self, path: str, more: Iterable[tuple[bytes, bytes]] = (), sha256: str | None = None) -> None:
        """`more` are other words to replace. A shared file without any, such as one that two wheels ship, is linked."""
        if path in self.done:
            return
        self.make_folder(path.rpartition("/")[0])
        source, target = f"{self.old}/{path}", f"{self.folder}/{path}"
        if stat.S_ISLNK((status := os.lstat(source)).st_mode):
            os.symlink(os.readlink(os.fsencode(source)).replace(self.old_name, self.name), target)
            self.done[path] = manifests.stamp(target)
            return
        before = data = Path(source).read_bytes()
        for old, new in ((self.old_name, self.name), *more):
            data = data.replace(old, new)
        if data == before and status.st_nlink > 1 and not status.st_mode & stat.S_IWUSR:
            self.link([path])
            return
        # The copy gets a new record, which would hide damage that has kept the size and the time.
        if sha256 and sha256 != hashlib.sha256(before).hexdigest():
            raise ValueError(f"{source} is not as it was recorded")
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode)), "wb") as stream:
            stream.write(data)
        self.done[path] = len(data), os.lstat(target).st_mtime_ns, hashlib.sha256(data).hexdigest()

    def take(self, manifest: Manifest, own: list[str], unrecorded: list[str]) -> None:
        """The installer's own list of the files holds their hashes, and so comes last."""
        unit, changed = manifest.unit, list[tuple[str, str]]()
        for path in sorted(own, key=lambda path: path.endswith(".dist-info/RECORD")):
            is_list = path.endswith(".dist-info/RECORD")
            hashes = [(_record_form(old), _record_form(new)) for old, new in changed] if is_list else ()
            self.copy(path, hashes, manifest.files[path][2])
            if (stamp := self.done[path]) and (old := manifest.files[path][2]) != stamp[2] and old[:3] != "-> ":
                changed.append((old, stamp[2]))
        if unit.kind == "conda":
            key = b'"sha256_in_prefix": "%s"'
            self.copy(_conda_record(manifest), [(key % old.encode(), key % new.encode()) for old, new in changed])
        for path in unrecorded:
            if os.path.isdir(f"{self.old}/{path}"):
                self.make_folder(path)
        files = {path: self.done.get(path) or stamp for path, stamp in manifest.files.items()}
        manifests.write(self.folder, Manifest(unit, files))


def _conda_record(manifest: Manifest) -> str:
    return f"conda-meta/{manifest.unit.name}-{manifest.unit.version.replace(' ', '-')}.json"


def _unrecorded(old: Context, manifest: Manifest, wheels: Mapping[str, dists.Dist]) -> list[str]:
    """What the installer lists and the manifest does not: bytecode, empty folders, and files that a wheel replaced."""
    if manifest.unit.kind == "conda":
        listed = json.loads((old.prefix / _conda_record(manifest)).read_bytes())["files"]
    else:
        dist = wheels[manifest.unit.name]
        listed = dist.files(old.prefix) if b".pyc" in (dist.folder / "RECORD").read_bytes() else ()
    return [path for path in listed if path not in manifest.files]


def _own_files(old: Context, manifest: Manifest) -> list[str]:
    entry = next((each for each in old.lock["python"] if each["name"] == manifest.unit.name), None)
    unit = units.wheel_unit(old.lock, entry) if entry and manifest.unit.kind == "python" else manifest.unit
    first = read_json(manifests.first_hashes_path(old.root, unit)) or {}
    return [path for path, stamp in manifest.files.items() if first.get(path) != list(stamp)]


def _make(old: Context, new: Context, staying: list[Manifest]) -> list[str] | None:
    """Returns the bytecode that is yet to be compiled, or None if it has made nothing."""
    wheels = dists.by_name(old.site)
    plans = [_Plan(each, _own_files(old, each), _unrecorded(old, each, wheels)) for each in staying]
    unrecorded = [path for plan in plans for path in plan.unrecorded]
    # A conda package must get back what a wheel that goes has replaced.
    gone = {each["name"] for each in old.lock["python"]} - {each["name"] for each in new.lock["python"]}
    is_owed = gone and not all(path.endswith(".pyc") or os.path.isdir(old.prefix / path) for path in unrecorded)
    if is_owed or sum(plan.manifest.files[path][0] for plan in plans for path in plan.own) > _MOST_COPIED:
        return None
    known = [path for each in staying for path in bytecode.recorded(old, each)]
    own = {path for plan in plans for path in plan.own}
    with building(new.prefix, sync=False) as folder, ThreadPoolExecutor(1) as pool:
        copy = _Copy(old.prefix, new.prefix.name, folder)
        linking = pool.submit(copy.link, [path for each in staying for path in each.files if path not in own])
        for plan in plans:
            copy.take(*plan)
        copy.copy("conda-meta/history")
        stale = {path for path in known if copy.done.get(bytecode.source_of(path))}
        copy.link(path for path in unrecorded if path.endswith(".pyc") and path not in stale)
        lacking = [*stale, *copy.link(path for path in known if path not in stale)]
        if absent := linking.result():
            raise FileNotFoundError(absent[0])
    return lacking


def start_from(old: Context, new: Context) -> None:
    """`old` must have just been found whole and unedited. `new` appears by one rename, or else not at all."""
    lacking = None
    # The installers need none of the old generation's records, and they report a fault of the disk.
    with contextlib.suppress(OSError, ValueError, KeyError):
        if _is_like(old, new):
            lacking = _make(old, new, staying := _staying(new, manifests.read_all(old.prefix)))
    if lacking is not None:
        bytecode.adopt(old, new, staying, lacking)
        cuda_home.complete(new)
