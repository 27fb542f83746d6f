"""Divides a generation into parts, and gives each a digest that is the same in another generation with the same files.

    module NAME    a top-level module or package in site-packages, with no shared library but its extension modules
    package NAME   a package's metadata
    group NAME     the entry points of one group
    program NAME   a file in bin

Only Python looks for these, or a program that it starts. The dynamic loader and Python's start may take any other part.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..base.dists import normal_name
from ..base.root_paths import STATE_FOLDER
from ..contract import manifests
from ..contract.manifests import Manifest

LOOKED_UP = ("module", "package", "group", "program")
RECORDS = (STATE_FOLDER, "conda-meta", ".lock")
"""The installers' own files, which are in no part."""
_REST = "rest of the environment"
_LIBRARY = re.compile(r"\.so(\.|$)")
_EXTENSION_MODULE = re.compile(r"\.(abi3|cpython-[\w-]+)\.so$")
_SMALL = 1 << 20


def part_of(path: str, site: str) -> str:
    """Both are relative to the prefix."""
    if path.startswith("bin/"):
        return "program " + path.split("/")[1]
    if not path.startswith(site + "/"):
        return _REST
    top = path[len(site) + 1 :].removeprefix("__pycache__/").partition("/")[0]
    if top.endswith((".dist-info", ".egg-info")):
        return "package " + normal_name(top.rpartition(".")[0].partition("-")[0])
    return f"start-up file {top}" if top.endswith((".pth", ".egg", ".egg-link")) else "module " + top.partition(".")[0]


def _walk(prefix: Path) -> Iterator[tuple[str, list[tuple[str, os.stat_result]]]]:
    """Each folder, with a slash at its end, and its entries."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        descriptor = os.open(f"{prefix}/{folder}", os.O_RDONLY)
        try:
            names = [name for name in os.listdir(descriptor) if folder or name not in RECORDS]
            entries = [(name, os.lstat(name, dir_fd=descriptor)) for name in names]
        finally:
            os.close(descriptor)
        waiting += [f"{folder}{name}/" for name, status in entries if stat.S_ISDIR(status.st_mode)]
        yield folder, entries


def _own_file(prefix: Path, path: str, status: os.stat_result, owners: Mapping[str, Manifest]) -> object:
    """What stands for the bytes of a file that is not shared, and so may hold the generation's name."""
    if stat.S_ISLNK(status.st_mode):
        target = os.path.normpath(os.path.join(prefix, os.path.dirname(path), os.readlink(prefix / path)))
        # What lies behind a link out of the prefix is unknown, so no two generations agree on it.
        return os.path.relpath(target, prefix) if target.startswith(f"{prefix}/") else prefix.name
    owner = owners.get(path)
    if owner and tuple(owner.files[path][:2]) == (status.st_size, status.st_mtime_ns):
        if owner.unit.kind == "conda" or path.endswith(".dist-info/RECORD"):
            return owner.unit.identity
        if owner.unit.kind != "settings" and not path.startswith("bin/"):
            return owner.files[path][2]
    if status.st_size > _SMALL or not stat.S_ISREG(status.st_mode):
        return prefix.name
    return hashlib.sha256((prefix / path).read_bytes().replace(os.fsencode(prefix.name), b"")).hexdigest()


def _entry_points(path: Path) -> Iterator[tuple[str, str]]:
    group = ""
    for line in filter(None, map(str.strip, path.read_text(encoding="utf-8", errors="replace").splitlines())):
        if line.startswith("[") and line.endswith("]"):
            group = line.strip("[]")
        yield f"group {group}", f"{path.parent.name} {line}"


def digests(prefix: Path, site: str) -> dict[str, str]:
    """From the disk, so that an edit or a stray file counts. A shared file is known by its inode, size and time."""
    owners = {path: each for each in manifests.read_all(prefix).values() for path in each.files}
    lines: dict[str, list[str]] = defaultdict(list)
    with_libraries = set()
    for folder, entries in _walk(prefix):
        is_bytecode = folder.endswith("__pycache__/")
        common = None if folder in ("bin/", f"{site}/", f"{site}/__pycache__/") else part_of(folder, site)
        for name, status in entries:
            path = folder + name
            if stat.S_ISDIR(status.st_mode):
                line = "" if name == "__pycache__" else path
            elif status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                line = f"{path} {status.st_mode} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
            elif is_bytecode:
                continue  # Python has made it from a source of this generation.
            else:
                line = f"{path} {status.st_mode & 0o170500} {_own_file(prefix, path, status, owners)}"
            if not line:
                continue
            part = common or part_of(path, site)
            lines[part].append(line)
            if stat.S_ISLNK(status.st_mode) or (
                ".so" in name and _LIBRARY.search(name) and not _EXTENSION_MODULE.search(name)
            ):
                with_libraries.add(part)
            if name == "entry_points.txt" and part.startswith("package "):
                for group, entry in _entry_points(prefix / path):
                    lines[group].append(entry)
    return {
        (f"library in {part}" if part in with_libraries and part.startswith("module ") else part): hashlib.sha256(
            os.fsencode("\0".join(sorted(each)))
        ).hexdigest()[:16]
        for part, each in lines.items()
    }
