"""Tells whether the code that a run started with is still what lies there. Python reads a file when it needs it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..base.files import read_json, sha256_file, write_json
from ..base.terminal import printable
from ..contract.runs import SUBMITTED
from .folder import RunFolder

_CODE = (".py", ".sh", ".yaml", ".yml", ".toml", ".jinja", ".cu", ".cuh", ".cpp", ".h")
_NOT_CODE = {"__pycache__", "site-packages", "node_modules", "wandb", "outputs", "checkpoints"}
# A person's tree may hold a dataset of a million images.
_MOST_FILES_IN_A_FOLDER, _MOST_FOLDERS = 5000, 5000


def _file(folder: RunFolder) -> Path:
    return folder.path / ".gpurig" / "code.json"


def _code_in(top: str, kinds: tuple[str, ...] = _CODE) -> Iterator[str]:
    folders = [""]
    for parent in folders:
        with contextlib.suppress(OSError), os.scandir(f"{top}/{parent}") as entries:
            for __, entry in zip(range(_MOST_FILES_IN_A_FOLDER), entries):
                if entry.name.endswith(kinds) and entry.is_file():
                    yield parent + entry.name
                elif entry.is_dir(follow_symlinks=False) and len(folders) < _MOST_FOLDERS:
                    folders += [] if entry.name[0] == "." or entry.name in _NOT_CODE else [f"{parent}{entry.name}/"]


def _hashes(top: str, paths: Iterable[str]) -> dict[str, str]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            found[path] = sha256_file(f"{top}/{path}")
    return found


def hashes_in(top: str, paths: Iterable[str] | None = None) -> dict[str, str]:
    """Short ones, of the code and the JSON files among `paths`, or else of all in the folder."""
    kinds = (*_CODE, ".json")
    found = _hashes(top, _code_in(top, kinds) if paths is None else (each for each in paths if each.endswith(kinds)))
    return {path: sha256[:12] for path, sha256 in found.items()}


def remember(folder: RunFolder, trees: Mapping[str, str]) -> None:
    """At a run's first start, the folders of its sources by name. A snapshot has its manifest."""
    if trees and not _file(folder).exists():
        write_json(_file(folder), {name: [top, _hashes(top, _code_in(top))] for name, top in trees.items()})


def warnings(folder: RunFolder) -> list[str]:
    """Only the files that were there at the start count, since a run may write new ones."""
    known = read_json(_file(folder)) or {}
    for name, snapshot in (folder.record.get("snapshots") or {}).items():
        manifest = read_json(folder.path / snapshot["manifest"]) or {}
        code = {path: entry[2:] for path, entry in manifest.items() if path.endswith(_CODE) and entry[0] != "l"}
        known[name] = [str(folder.path / snapshot["folder"]), code]
    found = []
    for name, (top, before) in known.items():
        now = _hashes(top, before)
        if changed := [printable(path) for path in sorted(before) if now.get(path) != before[path]]:
            names = ", ".join(changed[:3]) + f" and {len(changed) - 3} more" * (len(changed) > 3)
            what = "its code" if name == SUBMITTED else f"the code of its source {name}"
            found.append(f"{what} has changed since its start: {names} in {top}")
    return found
