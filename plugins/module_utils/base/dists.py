"""Reads which Python distributions a site-packages folder holds, and their files."""

from __future__ import annotations

import base64
import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_SIZE = re.compile(r"[0-9]{1,15}")
_SHA256 = re.compile(r"sha256=([A-Za-z0-9_-]{43})=?")


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Dist:
    name: str
    version: str
    folder: Path

    def record(self, prefix: Path) -> dict[str, list[str]]:
        """The rows of its RECORD, by each file's path relative to `prefix`."""
        site = os.path.relpath(self.folder.parent, prefix)
        try:
            with (self.folder / "RECORD").open(newline="", encoding="utf-8") as stream:
                return {os.path.normpath(f"{site}/{row[0]}"): row for row in csv.reader(stream) if row}
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def files(self, prefix: Path) -> list[str]:
        return list(self.record(prefix))


def stated_files(record: Mapping[str, list[str]]) -> dict[str, tuple[int, str]]:
    """The size and SHA-256 that a RECORD states for each file."""
    found = {}
    for path, row in record.items():
        if len(row) == 3 and _SIZE.fullmatch(row[2]) and (stated := _SHA256.fullmatch(row[1])):
            found[path] = int(row[2]), base64.urlsafe_b64decode(stated[1] + "=").hex()
    return found


def all_dists(site: Path) -> list[Dist]:
    found = []
    for entry in sorted(os.listdir(site)) if site.is_dir() else ():
        stem, suffix = os.path.splitext(entry)
        if suffix in (".dist-info", ".egg-info", ".egg-link"):
            name, __, rest = stem.partition("-") if suffix != ".egg-link" else (stem, "", "")
            found.append(Dist(normal_name(name), rest.partition("-")[0], site / entry))
    return found


def by_name(site: Path) -> dict[str, Dist]:
    return {dist.name: dist for dist in all_dists(site)}
