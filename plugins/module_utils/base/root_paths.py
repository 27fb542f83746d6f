"""Where things lie under a host's root."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

ROOT_MARKER = ".gpurig-root"
STATE_FOLDER = ".gpurig"
OWN_CERTIFICATES = "gpurig-ca.pem"
"""Under tools, only where someone had a ca.pem there before gpurig came."""


@dataclass(frozen=True)
class Root:
    path: Path

    def env(self, stack: str) -> Path:
        return self.path / "envs" / stack

    def generations(self, stack: str) -> Path:
        return self.path / "generations" / stack

    def cache(self, *names: str) -> Path:
        return self.path.joinpath("cache", *names)

    def log(self, *names: str) -> Path:
        return self.path.joinpath("logs", *names)

    def mutex(self, name: str) -> Path:
        return self.path / "mutex" / name

    @property
    def tools(self) -> Path:
        return self.path / "tools"

    @property
    def certificates(self) -> Path:
        return own if (own := self.tools / OWN_CERTIFICATES).exists() else self.tools / "ca.pem"

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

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
