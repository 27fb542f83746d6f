"""A lock's models and datasets, and their folders under a root. Equal locks give equal paths on every host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.files import digest
from ..base.root_paths import Root
from .lock import Lock, LockedFile

MODEL, DATASET = "model", "dataset"
MODELSCOPE, MODELSCOPE_BRANCH = "modelscope", "master"
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class DownloadItem:
    kind: str
    entry: Mapping[str, Any]
    root: Root

    @property
    def name(self) -> str:
        return str(self.entry["repo" if self.kind == MODEL else "name"])

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def files(self) -> list[LockedFile]:
        return list(self.entry["files"])

    @property
    def is_on_hub(self) -> bool:
        """On either hub."""
        return not (self.entry.get("url") or self.entry.get("path"))

    @property
    def is_on_modelscope(self) -> bool:
        return self.entry.get("hub") == MODELSCOPE

    def is_namesake_of(self, other: DownloadItem) -> bool:
        """Whether the two have one name on different hubs."""
        is_same = (self.kind, self.entry.get("repo")) == (other.kind, other.entry.get("repo"))
        return is_same and self.is_on_hub and other.is_on_hub and self.is_on_modelscope != other.is_on_modelscope

    @property
    def hub_path(self) -> str:
        """What follows the Hub's address for each of `files`."""
        return f"/{'datasets/' if self.kind == DATASET else ''}{self.entry['repo']}/resolve/{self.entry['revision']}"

    @property
    def base(self) -> Path:
        return self.root.path / f"{self.kind}s"

    @property
    def own_path(self) -> Path | None:
        """The user's folder, if that is the origin."""
        return self.root.expanded(self.entry["path"]) if self.entry.get("path") else None

    @property
    def folder(self) -> Path:
        """Where `files` lie. Items of one revision share it."""
        revision = (f"{MODELSCOPE}--" if self.is_on_modelscope else "") + self.entry["revision"][:12]
        if self.own_path:
            return self.own_path
        if self.kind == MODEL:
            return self.base / f"{self.name}@{revision}"
        # EasyR1 takes what follows an `@` in a path for the name of a split. No name on the Hub holds `--`.
        return self.base / (f"{self.entry['repo']}--{revision}" if self.is_on_hub else f"_files/{revision}")

    def _made(self, shelf: str, *identity: object) -> Path:
        key = digest([self.entry.get("path"), self.files, self.entry.get("unpack"), *identity])
        return self.base / shelf / f"{self.name.rpartition('/')[2]}--{key}"

    @property
    def unpacked(self) -> Path | None:
        return self._made("_unpacked") if self.entry.get("unpack") else None

    @property
    def content(self) -> Path:
        """The files as a preparation step reads them."""
        return self.unpacked or self.folder

    @property
    def prepared(self) -> Path | None:
        return (
            self._made("_prepared", self.entry["prepare"], self.entry.get("images"))
            if self.entry.get("prepare")
            else None
        )

    @property
    def place(self) -> Path:
        """What a run reads."""
        return self.prepared or self.content

    def stack_link(self, stack: str) -> Path:
        return self.base / "_stacks" / stack / self.name

    def links(self, stack: str) -> dict[Path, Path]:
        """Short names for people, and the folders that they lead to."""
        if self.kind == MODEL:
            return {self.base / self.name: self.place}
        named = {self.stack_link(stack): self.place}
        return {self.base / self.entry["repo"]: self.folder, **named} if self.is_on_hub else named

    @property
    def mutex(self) -> str:
        source = self.entry["repo"].replace("/", "--") if self.entry.get("repo") else self.entry["revision"][:12]
        return f"{self.kind}-{source}"


def of(lock: Lock, root: Root, kind: str | None = None) -> list[DownloadItem]:
    items = [DownloadItem(MODEL, entry, root) for entry in lock.get("models", [])]
    items += [DownloadItem(DATASET, entry, root) for entry in lock.get("datasets", [])]
    return [item for item in items if kind in (None, item.kind)]
