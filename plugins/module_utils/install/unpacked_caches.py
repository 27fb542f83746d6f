"""Compares what uv and micromamba have unpacked with the publisher's own lists, since both believe their caches.

A power cut leaves the newest of those files empty or cut short.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base import dists
from ..base.files import read_json, remove_tree, sha256_file
from ..base.root_paths import Root
from ..contract import manifests
from ..contract.lock import CondaPackage
from ..contract.units import conda_unit


def unusable_wheels(root: Root) -> list[str]:
    """The packages in uv's cache that have lost the files by which an install finds and checks the others."""

    def is_whole(dist: dists.Dist) -> bool:
        try:
            with (dist.folder / "RECORD").open("rb") as stream:
                lists_metadata = b"METADATA" in stream.read()
            return lists_metadata and all((dist.folder / name).stat().st_size for name in ("METADATA", "WHEEL"))
        except FileNotFoundError:
            return False

    found = (dist for archive in root.cache("uv").glob("archive-v*/*") for dist in dists.all_dists(archive))
    return sorted({dist.name for dist in found if dist.folder.suffix == ".dist-info" and not is_whole(dist)})


def _conda_folders(root: Root, entries: Sequence[CondaPackage]) -> Iterator[tuple[CondaPackage, Path]]:
    """micromamba keeps a folder for each channel that a package has come from."""
    by_name = {entry["file"].removesuffix(".conda").removesuffix(".tar.bz2"): entry for entry in entries}
    for parent, folders, __ in os.walk(root.cache("conda", "pkgs")):
        yield from ((by_name[name], Path(parent, name)) for name in folders if name in by_name)
        folders[:] = [name for name in folders if name not in by_name and not os.path.isdir(f"{parent}/{name}/info")]


def has_published_files(folder: Path, by_hash: bool) -> bool:
    """Whether an unpacked conda package is as its own paths.json says."""
    if not read_json(folder / "info/index.json"):
        return False
    listed = read_json(folder / "info/paths.json")
    if listed is None:
        # The oldest packages have none.
        return not (folder / "info/paths.json").exists()
    for entry in listed.get("paths", ()):
        path = f"{folder}/{entry['_path']}"
        if entry.get("path_type") != "hardlink" or "size_in_bytes" not in entry:
            continue
        try:
            if os.stat(path).st_size != entry["size_in_bytes"]:
                return False
            if by_hash and "sha256" in entry and sha256_file(path) != entry["sha256"]:
                return False
        except OSError:
            return False
    return True


def evict_damaged_conda(root: Root, entries: Sequence[CondaPackage]) -> None:
    """micromamba then unpacks each again, from an archive that it checks against the lock."""
    for entry, folder in _conda_folders(root, entries):
        by_hash = not manifests.has_reliable_hashes(root, conda_unit(entry))
        if not (read_json(folder / "info/repodata_record.json") and has_published_files(folder, by_hash)):
            remove_tree(folder)
