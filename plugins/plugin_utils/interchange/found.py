"""What a file or an environment holds, before it becomes a stack."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement

from ...module_utils.base.process import redact
from ..stack.data import OverrideData, SourceData


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str = ""
    """As conda writes it after the name: `=1.2`, `==1.2.0` or `>=1,<2`."""
    build: str = ""
    """`native` where it is known not to be a Python package."""


@dataclass
class FoundPackages:
    name: str
    python: str | None = None
    arch: str = "x86_64"
    cuda: str | None = None
    """torch's build, where something other than its version says it."""
    requirements: list[Requirement] = field(default_factory=list)
    """Those with a `url` are wheels or archives."""
    constraints: list[Requirement] = field(default_factory=list)
    sources: dict[str, SourceData] = field(default_factory=dict)
    indexes: list[str] = field(default_factory=list)
    """Addresses of indexes and of plain lists of files. They may hold logins."""
    files: dict[str, str] = field(default_factory=dict)
    """The packages that were given by the address of a file."""
    conda: list[CondaPackage] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    left_out: list[dict[str, str]] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    read: set[tuple[Path, bool]] = field(default_factory=set)
    """The files that others include, and whether as constraints. Each is read once."""
    origins: dict[str, str] = field(default_factory=dict)
    """`FILE:LINE` in a repository, by a package's canonical name, a key of `sources` or `env`, `python`, `cuda` or
    `import MODULE`. For `as_of`, the commit and its files."""
    as_of: date | None = None
    imports: list[str] = field(default_factory=list)
    """The project's own modules, then those that its entry scripts import."""
    import_paths: list[str] = field(default_factory=list)
    """Folders of the repository that `imports` need on `sys.path`, since nothing installs them."""
    undeclared: dict[str, str] = field(default_factory=dict)
    """The package for each of `imports` that no file declares. Another package may bring it all the same."""
    overrides: list[OverrideData] = field(default_factory=list)
    """Where a later command replaces what an installed project asks for."""
    declared: list[Requirement] = field(default_factory=list)
    """What the installed projects ask for themselves, and the stack does not repeat."""
    pythons: str = ""
    """The range that those projects allow."""
    suggested: set[str] = field(default_factory=set)
    """The packages whose entry in `constraints` comes from a Dockerfile that is not the main way to install."""
    top: Path | None = None
    """The repository that is being read. No file outside it is opened, and a faulty line is left out."""

    def may_read(self, path: Path) -> bool:
        return self.top is None or Path(os.path.realpath(path)).is_relative_to(self.top)

    def short(self, place: str) -> str:
        """`FILE:LINE`, without the folders that lead to the repository, or to a file that is read alone."""
        return _shown(place.removeprefix(f"{self.top}/") if self.top else place.rpartition("/")[2])

    def came_from(self, name: str, place: str) -> None:
        self.origins.setdefault(name, self.short(place))

    def leave_out(self, what: str, why: str) -> None:
        item = {"what": _shown(what), "why": _shown(why)}
        self.left_out += [item] * (item not in self.left_out)

    def changed(self, what: str) -> None:
        self.changes += [_shown(what)] * (_shown(what) not in self.changes)


def _shown(text: str) -> str:
    """On one line, and without the login or the signature of an address."""
    words = [word.partition("?")[0] if "://" in word else word for word in redact(text).split()]
    return "".join(character for character in " ".join(words) if character.isprintable())
