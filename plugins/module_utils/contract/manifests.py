"""Records of what gpurig put into a prefix: one for each unit, such as a package, written when it is complete.

Generations share files with each other and with the caches through hard links, so an edit in place would spread.
Shared files are therefore read-only, and are compared with the hashes taken when their package was first unpacked.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from ..base.files import read_json, sha256_file, was_written_since_boot, write_json
from ..base.records import FORMAT, read_record, write_record
from ..base.root_paths import Root, state_folder
from .context import Context

Stamp = tuple[int, int, str]
"""A file's size, its time of last change in nanoseconds, and its SHA-256 (or a link's target)."""

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_LARGE = 1_000_000
_OWN_INSTALL = re.compile(rb"(?m)^# cmd: \S+/tools/micromamba\S* install --root-prefix \S+ --prefix (/\S+) --yes ")


@dataclass(frozen=True)
class Unit:
    """Something that a lock wants in a prefix. `identity` changes whenever its bytes may."""

    kind: str
    name: str
    version: str
    identity: str

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def cache_key(self) -> str:
        return f"{self.kind}-{self.name}-{self.identity}"


@dataclass
class Manifest:
    unit: Unit
    files: dict[str, Stamp] = field(default_factory=dict)


class _ManifestRecord(TypedDict):
    unit: dict[str, str]
    files: dict[str, Stamp]


class _PrivateRecord(TypedDict):
    units: list[str]


class SharedFilesDamaged(Exception):
    """Files that came from a cache are not what was first unpacked there."""


def _path(prefix: Path, unit: Unit) -> Path:
    return state_folder(prefix) / "units" / f"{unit.kind}-{unit.name}.json"


def _stamps(value: Any) -> dict[str, Stamp] | None:
    is_sound = isinstance(value, dict) and all(isinstance(each, list) and len(each) == 3 for each in value.values())
    return {path: tuple(each) for path, each in value.items()} if is_sound else None


def read_all(prefix: Path, kind: str = "*") -> dict[str, Manifest]:
    """The complete units in `prefix` by subject. One whose record is damaged counts as missing."""
    found = {}
    for path in sorted((state_folder(prefix) / "units").glob(f"{kind}-*.json")):
        with suppress(TypeError):
            if record := read_record(path, _ManifestRecord):
                manifest = Manifest(Unit(**record["unit"]), record["files"])
                found[manifest.unit.subject] = manifest
    return found


def write(prefix: Path, manifest: Manifest) -> None:
    record = _ManifestRecord(unit=asdict(manifest.unit), files=manifest.files)
    write_json(_path(prefix, manifest.unit), {**record, "format": FORMAT}, sync=False)


def moved_from(prefix: Path) -> str | None:
    """Where the prefix was installed, if it has been copied or moved since. Its scripts name that path."""
    try:
        made_at = os.fsdecode(_OWN_INSTALL.findall((prefix / "conda-meta/history").read_bytes())[-1])
    except (OSError, IndexError):
        return None
    with suppress(OSError):
        if prefix.samefile(made_at):
            return None
    return made_at


def forget(prefix: Path, unit: Unit) -> None:
    _path(prefix, unit).unlink(missing_ok=True)


def private_units(prefix: Path) -> list[str]:
    """The units that `gpurig edit` has given files of their own."""
    record = read_record(state_folder(prefix) / "private.json", _PrivateRecord)
    return record["units"] if record else []


def note_private(prefix: Path, subject: str) -> None:
    units = sorted({*private_units(prefix), subject})
    write_record(state_folder(prefix) / "private.json", _PrivateRecord(units=units))


def content(path: str, status: os.stat_result) -> str:
    return "-> " + os.readlink(path) if stat.S_ISLNK(status.st_mode) else sha256_file(path)


def stamp(path: str | Path) -> Stamp:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns, content(str(path), status)


def record(prefix: Path, unit: Unit, paths: Iterable[str]) -> None:
    """Mark a unit of the prefix's own, unshared files as complete."""
    write(prefix, Manifest(unit, {path: stamp(prefix / path) for path in paths}))


def first_hashes_path(root: Root, unit: Unit) -> Path:
    return root.cache("hashes", unit.cache_key + ".json")


def has_reliable_hashes(root: Root, unit: Unit) -> bool:
    """Whether the cached files that the first hashes describe have reached the disk, or no power cut has come since."""
    try:
        status = first_hashes_path(root, unit).stat()
    except FileNotFoundError:
        return False
    return status.st_size > 0 and (not status.st_mode & _WRITABLE or was_written_since_boot(status.st_mtime_ns))


def note_synced(root: Root, units: Iterable[Unit]) -> None:
    """After a sync of the disk. A record of first hashes is read-only from then on."""
    for unit in units:
        if has_reliable_hashes(root, unit):
            path = first_hashes_path(root, unit)
            with suppress(OSError):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_WRITABLE)


def seal(
    context: Context,
    unit: Unit,
    paths: Iterable[str],
    contested: Iterable[str] = (),
    stated: Mapping[str, tuple[int, str]] | None = None,
) -> Manifest:
    """Check a freshly installed package against its first unpack, and make its shared files read-only.

    `contested` paths are shipped by several packages, so their bytes say nothing about this one's cache entry.
    `stated` is the publisher's size and hash of each file. A large one that was just unpacked at that size is not read.
    """
    first_path = first_hashes_path(context.root, unit)
    first = _stamps(read_json(first_path)) or {}
    skipped, is_reliable = set(contested), has_reliable_hashes(context.root, unit)
    stated = {path: each for path, each in (stated or {}).items() if path not in skipped and not path.endswith(".pyc")}

    def look(relative: str) -> tuple[str, Stamp | None, bool]:
        path = f"{context.prefix}/{relative}"
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return relative, None, False
        if stat.S_ISDIR(status.st_mode):
            return relative, None, False
        shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
        if shared and status.st_mode & _WRITABLE:
            os.chmod(path, stat.S_IMODE(status.st_mode) & ~_WRITABLE)
        shared = shared and relative not in skipped
        seen = status.st_size, status.st_mtime_ns
        known = first.get(relative) if shared and is_reliable else None
        is_large = shared and relative in stated and stated[relative][0] == status.st_size >= _LARGE
        if is_large and relative not in first and was_written_since_boot(status.st_mtime_ns):
            known = (*seen, stated[relative][1])
        return relative, known if known and known[:2] == seen else (*seen, content(path, status)), shared

    wanted = [path for path in paths if not path.endswith(".pyc")]
    # Threads gain only where files are read.
    threads = 1 if first and is_reliable else 4
    with ThreadPoolExecutor(threads) as pool:
        batches = pool.map(lambda start: [look(path) for path in wanted[start::threads]], range(threads))
        looked = [(path, found, shared) for batch in batches for path, found, shared in batch if found]
    files = {path: found for path, found, __ in looked}
    shared_files = {path: found for path, found, shared in looked if shared}
    damaged = [path for path, found in shared_files.items() if path in first and first[path][2] != found[2]]
    damaged += [path for path in first if path not in files and path not in skipped]
    damaged += _unlike_stated(files, stated, first)
    if damaged:
        raise SharedFilesDamaged(", ".join(sorted(damaged)[:3]))
    if not first or any(first.get(path) != found for path, found in shared_files.items()):
        write_json(first_path, {**first, **shared_files}, sync=False)
    elif not is_reliable:
        os.utime(first_path)
    return Manifest(unit, files)


def _unlike_stated(
    files: Mapping[str, Stamp], stated: Mapping[str, tuple[int, str]], first: Mapping[str, Stamp]
) -> list[str]:
    """The files that the publisher's list shows to be damaged.

    Vendors sometimes change a file after they have written the list. So one passes if an earlier install has accepted
    it, or if it is no shorter and has met no edit or power cut since it left an archive with the lock's hash.
    """
    differing = [path for path, each in stated.items() if path not in files or files[path][2] != each[1]]
    metadata = (stamp[1] for path, stamp in files.items() if path.endswith(".dist-info/WHEEL"))
    unpacked = max(metadata, default=0) + 10**9 if differing else 0

    def is_vendors(path: str) -> bool:
        if path not in files:
            return bool(first)
        size, time, __ = files[path]
        is_fresh = size >= stated[path][0] and time <= unpacked and was_written_since_boot(time)
        return is_fresh or (size > 0 and path in first)

    return [path for path in differing if not is_vendors(path)]


def disown(prefix: Path, manifests: Mapping[str, Manifest]) -> None:
    """Drop from conda's records the files that the lock's Python packages have replaced: the lock owns those."""
    python_files = {path for each in manifests.values() if each.unit.kind != "conda" for path in each.files}
    for manifest in manifests.values():
        if manifest.unit.kind == "conda" and any("/site-packages/" in path for path in manifest.files):
            kept = {
                path: found
                for path, found in manifest.files.items()
                if path not in python_files and os.path.lexists(prefix / path)
            }
            if kept != manifest.files:
                write(prefix, Manifest(manifest.unit, kept))
