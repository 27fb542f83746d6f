"""Compares a prefix with gpurig's records of it, and tells people's edits from damage."""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..activation.guesthook import HUB_FILES
from ..base import dists
from ..base.cut_files import is_cut_short, is_start_of
from ..base.files import read_json, sha256_file
from ..contract import manifests
from ..contract.lock import Lock
from ..contract.manifests import Manifest, Stamp
from ..contract.units import lacks, wanted_units
from ..install import bytecode

_THREADS = 4
# Nobody edits these by hand, so other bytes in them are damage.
_RECORDS = (HUB_FILES,)


@dataclass
class IntegrityReport:
    edited: list[str] = field(default_factory=list)
    """Files whose bytes differ, relative to the prefix."""
    created: list[str] = field(default_factory=list)
    """New Python files in a package that is being edited."""
    added: list[str] = field(default_factory=list)
    """Python packages installed by hand, as NAME==VERSION."""
    added_conda: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Files that are gone, other than those of a package that someone replaced."""
    absent: list[str] = field(default_factory=list)
    """Units of the lock that were never completed."""
    removed: list[str] = field(default_factory=list)
    """Units that someone uninstalled. Their files are among the missing."""
    owners: dict[str, str] = field(default_factory=dict)
    """The unit of each of these files."""
    cut: list[str] = field(default_factory=list)
    """Files that are empty or cut short, and records that were overwritten."""
    bytecode: list[str] = field(default_factory=list)
    """Compiled files that Python cannot read. They belong to no unit."""
    moved_from: str | None = None
    """Where the prefix was installed, if that is not where it lies."""

    @property
    def edits(self) -> list[str]:
        return [
            *(f"{name} was installed by hand" for name in self.added + self.added_conda),
            *(f"{path} was edited" for path in self.edited),
            *(f"{path} was added" for path in self.created),
        ]

    @property
    def damage(self) -> list[str]:
        return [
            *([f"it was installed at {self.moved_from}, and copied or moved since"] if self.moved_from else []),
            *(f"{path} is {'damaged' if path in _RECORDS else 'empty or cut short'}" for path in self.cut),
            *(f"{path} is empty or cut short" for path in self.bytecode),
            *(f"{unit} was removed" for unit in self.removed),
            *(f"{path} is missing" for path in self.missing if self.owners[path] not in self.removed),
            *(f"{unit} is incomplete" for unit in self.absent),
        ]


def examine(prefix: Path, lock: Lock | None, deep: bool = False) -> IntegrityReport:
    """Stats every file, and hashes only those whose size or time has moved. With `deep`, hashes them all."""
    installed = manifests.read_all(prefix)
    stamps, owners = defaultdict(list), {}
    for subject, manifest in installed.items():
        for path, stamp in manifest.files.items():
            stamps[path].append(stamp)
            owners[path] = subject
    absent = [unit for unit in wanted_units(lock) if lacks(installed, unit)] if lock else []
    findings = IntegrityReport(absent=[unit.subject for unit in absent], moved_from=manifests.moved_from(prefix))

    unfinished = {unit.name for unit in absent}
    unfinished |= {each["package"] or "" for each in (lock["sources"] if lock else ()) if each["name"] in unfinished}
    if lock is None:
        unfinished = _own_by_their_marks(prefix) - {manifest.unit.name for manifest in installed.values()}
    replaced = _find_added(prefix, installed, set(stamps), unfinished, findings)
    paths = [path for path in stamps if path not in replaced]

    top, private = str(prefix), manifests.private_units(prefix)
    suspects = paths if deep else _with_other_stamps(prefix, paths, stamps)

    def look(start: int) -> list[tuple[str, str]]:
        own = suspects[start::_THREADS]
        states = ((path, _state(f"{top}/{path}", stamps[path], owners[path] in private)) for path in own)
        return [(path, state) for path, state in states if state != "sound"]

    with ThreadPoolExecutor(_THREADS if deep else 1) as pool:
        for path, state in sorted(pair for batch in pool.map(look, range(_THREADS)) for pair in batch):
            getattr(findings, "cut" if state == "edited" and path in _RECORDS else state).append(path)
            findings.owners[path] = owners[path]
    findings.bytecode = bytecode.broken(prefix, paths, deep)
    findings.removed = _find_removed(prefix, installed, findings)
    _find_created(prefix, installed, owners, findings)
    return findings


def _own_by_their_marks(prefix: Path) -> set[str]:
    """For when the records are gone: gpurig's wheels are read-only, and its conda packages name its cache."""
    names = set()
    for site in prefix.glob("lib/python3.*/site-packages"):
        for dist in dists.all_dists(site):
            if (metadata := dist.folder / "METADATA").is_file() and not metadata.stat().st_mode & stat.S_IWUSR:
                names.add(dist.name)
    for path in prefix.glob("conda-meta/*-*-*.json"):
        if "/cache/conda/" in str((read_json(path) or {}).get("extracted_package_dir")):
            names.add(path.stem.rsplit("-", 2)[0])
    return names


def _with_other_stamps(prefix: Path, paths: list[str], stamps: Mapping[str, list[Stamp]]) -> list[str]:
    """This is most of an apply that has nothing to do. Paths from an open folder spare the kernel half its look-ups."""
    if not paths:
        return []
    found, top = [], os.open(prefix, os.O_RDONLY)
    for path in paths:
        try:
            status = os.lstat(path, dir_fd=top)
        except OSError:
            found.append(path)
            continue
        for stamp in stamps[path]:
            if stamp[0] == status.st_size and stamp[1] == status.st_mtime_ns:
                break
        else:
            found.append(path)
    os.close(top)
    return found


def _state(path: str, known: list[Stamp], is_private: bool) -> str:
    """The list of an IntegrityReport in which the file belongs, or "sound"."""
    try:
        status = os.lstat(path)
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return "missing"
        if manifests.content(path, status) in [stamp[2] for stamp in known]:
            return "sound"
        # Whoever has asked for `gpurig edit` may well empty a file.
        if is_private and status.st_mtime_ns not in [stamp[1] for stamp in known]:
            return "edited"
        return "cut" if any(is_cut_short(path, status, *stamp[:2]) for stamp in known) else "edited"
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return "missing"


def beside_whole_files(findings: IntegrityReport, prefix: Path, whole: Path) -> IntegrityReport:
    """What looked cut short is an edit, if the prefix `whole` has the right file and that begins otherwise."""
    installed = manifests.read_all(prefix) if findings.cut else {}
    edited = [
        path
        for path in findings.cut
        if (whole / path).is_file() and sha256_file(whole / path) == installed[findings.owners[path]].files[path][2]
        if path not in _RECORDS and not is_start_of(prefix / path, whole / path)
    ]
    return replace(findings, edited=findings.edited + edited, cut=[path for path in findings.cut if path not in edited])


def _find_removed(prefix: Path, installed: Mapping[str, Manifest], findings: IntegrityReport) -> list[str]:
    """An uninstaller takes the package's own record with it, which a slip of `rm` in its code does not."""
    removed = set()
    for path in findings.missing:
        unit = installed[findings.owners[path]].unit
        if unit.kind == "conda":
            gone = not (prefix / "conda-meta" / f"{unit.name}-{unit.version.replace(' ', '-')}.json").exists()
        else:
            folder = os.path.dirname(path)
            gone = folder.endswith(".dist-info") and _is_top(folder) and not (prefix / folder).exists()
        if gone:
            removed.add(unit.subject)
    return sorted(removed)


def _find_created(
    prefix: Path, installed: Mapping[str, Manifest], owned: Collection[str], findings: IntegrityReport
) -> None:
    """Only where someone is at work: other packages write generated code into their own folders."""
    at_work = {findings.owners[path] for path in findings.edited if path.endswith(".py")}
    at_work |= set(manifests.private_units(prefix))
    if at_work and findings.added:
        sites = prefix.glob("lib/python3.*/site-packages")
        owned = {*owned, *(path for site in sites for dist in dists.all_dists(site) for path in dist.files(prefix))}
    for subject in sorted(at_work & set(installed)):
        own = {os.path.dirname(path) for path in installed[subject].files if "/site-packages/" in path}
        shared = {os.path.dirname(path) for path in owned} - own
        for top in sorted(folder for folder in own if os.path.dirname(folder) not in own or _is_top(folder)):
            if top.endswith("/site-packages"):
                continue
            for parent, folders, names in os.walk(prefix / top):
                here = os.path.relpath(parent, prefix)
                folders[:] = [name for name in folders if name != "__pycache__" and f"{here}/{name}" not in shared]
                for path in (f"{here}/{name}" for name in names if name.endswith(".py")):
                    if path not in owned and path not in findings.owners:
                        findings.created.append(path)
                        findings.owners[path] = subject
    findings.created.sort()


def _is_top(folder: str) -> bool:
    return os.path.dirname(folder).endswith("/site-packages")


def _find_added(
    prefix: Path,
    installed: dict[str, manifests.Manifest],
    owned: set[str],
    unfinished: set[str],
    findings: IntegrityReport,
) -> set[str]:
    """Note the packages that gpurig did not install. Returns the files of those of its own that they replaced."""
    names = set()
    for site in {path.resolve() for path in prefix.glob("lib/python3.*/site-packages")}:
        for dist in dists.all_dists(site):
            folder = os.path.relpath(dist.folder, prefix.resolve())
            if dist.name not in unfinished and not {folder, folder + "/METADATA", folder + "/PKG-INFO"} & owned:
                findings.added.append(f"{dist.name}=={dist.version}" if dist.version else dist.name)
                names.add(dist.name)
    for path in prefix.glob("conda-meta/*-*-*.json"):
        name, version, build = path.stem.rsplit("-", 2)
        manifest = installed.get(f"conda {name}")
        if name not in unfinished and (manifest is None or manifest.unit.version != f"{version} {build}"):
            findings.added_conda.append(f"{name}={version}")
            names.add(name)
    return {path for manifest in installed.values() if manifest.unit.name in names for path in manifest.files}
