"""Where things lie under a host's root. What a guest writes lies in their own folder, in the same layout."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import guests
from .files import digest

ROOT_MARKER = guests.MARKER
STATE_FOLDER = ".gpurig"
OWN_CERTIFICATES = "gpurig-ca.pem"
"""Under tools, only where someone had a ca.pem there before gpurig came."""


@dataclass(frozen=True)
class Root:
    path: Path

    @cached_property
    def key(self) -> str:
        """Names what belongs to this root, and lies outside it."""
        return digest(str(self.path), 8)

    @cached_property
    def owner(self) -> int | None:
        """The owner's uid, if this user is a guest here."""
        return guests.owner_of(str(self.path))

    @cached_property
    def own(self) -> Path:
        """Where this user writes."""
        if self.owner is None:
            return self.path
        real = Root(self.path.resolve())
        return Path(guests.place(str(real.path), real.key))

    def expanded(self, path: str) -> Path:
        """A path in a lock, where `~` is the owner's home."""
        is_owners = self.owner is not None and path.partition("/")[0] == "~"
        return Path(os.path.expanduser(f"~{guests.name_of(self.owner or 0)}{path[1:]}" if is_owners else path))

    def env(self, stack: str) -> Path:
        return self.path / "envs" / stack

    def generations(self, stack: str) -> Path:
        return self.path / "generations" / stack

    def cache(self, *names: str) -> Path:
        return self.own.joinpath("cache", *names)

    def log(self, *names: str) -> Path:
        return self.own.joinpath("logs", *names)

    def mutex(self, name: str) -> Path:
        return self.own / "mutex" / name

    @property
    def tools(self) -> Path:
        return self.path / "tools"

    @property
    def certificates(self) -> Path:
        tools = self.own / "tools"
        return tools / OWN_CERTIFICATES if (tools / OWN_CERTIFICATES).exists() else tools / "ca.pem"

    @property
    def tmp(self) -> Path:
        return self.own / "tmp"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def runs(self) -> Path:
        return self.own / "runs"

    @property
    def src(self) -> Path:
        return self.path / "src"

    @property
    def wheels(self) -> Path:
        return self.path / "wheels"


def state_folder(prefix: Path) -> Path:
    """gpurig's records about the environment at `prefix`."""
    return prefix / STATE_FOLDER


def site_packages(prefix: Path, python: str) -> Path:
    major, minor = python.split(".")[:2]
    return prefix / "lib" / f"python{major}.{minor}" / "site-packages"
