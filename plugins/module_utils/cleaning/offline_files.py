"""gpurig's files in an offline host's inbox, and in the controller's cache, which has the same layout."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ..base.files import sha256_file
from ..contract import locked_files

_SHA256 = "[0-9a-f]" * 64
_KINDS = ("python", "nvidia", "git", "prebuilt", "tool", "data")
_PACKAGE = re.compile(r".+-.+\.(conda|tar\.bz2)")


def is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _hash_folders(top: Path) -> list[Path]:
    found = (
        folder for kind in _KINDS for pattern in (_SHA256, f"*/{_SHA256}") for folder in top.glob(f"{kind}/{pattern}")
    )
    return sorted(folder for folder in found if folder.is_dir() and not folder.is_symlink())


def folders(top: Path) -> list[Path]:
    """Where an earlier clean may have put something aside."""
    return sorted(top.glob("**/"))


def by_hash(top: Path, needed: Collection[Path | None] = ()) -> Iterator[Path]:
    """The files that lie under their hash, whole or begun. A folder stands for its file if it holds nothing else."""
    for folder in _hash_folders(top):
        paths = sorted(folder.iterdir())
        own = [path for path in paths if path not in needed and is_plain(path) and sha256_file(path) == folder.name]
        yield from [folder] if own == paths else own
    for pattern in (f".parts/{_SHA256}", f".parts/{_SHA256}.own", f"built/{_SHA256}.whl"):
        yield from filter(is_plain, sorted(top.glob(pattern)))


def conda_packages(top: Path) -> list[Path]:
    """gpurig writes no index, so a folder with one is someone's own channel."""
    subdirs = [each for each in top.glob(f"{locked_files.CHANNEL}/*/") if not any(each.glob("repodata*"))]
    return sorted(
        path for each in subdirs for path in each.glob("*") if _PACKAGE.fullmatch(path.name) and is_plain(path)
    )
