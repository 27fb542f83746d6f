"""pip takes any package from any of its indexes, and a stack names each index's packages. This finds out which."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from ...module_utils.base.logins import encoded
from ...module_utils.base.network import Network, SourceFailed
from ...module_utils.base.process import redact
from ..config.values import requirement_name
from ..stack.data import ImportedStack
from .found import FoundPackages

_MAX_PAGE = 1 << 23
_FILE_NAME = re.compile(r"""href=["']?(?:[^"'>\s]*/)?([\w.-]+?)-\d[^"'>\s/]*\.(?:whl|tar\.gz|zip)""", re.I)


@dataclass
class PackageIndex:
    given: str
    network: Network
    failure: str | None = None
    """Why it does not answer. It is then asked no more, since each question could take a minute."""

    @property
    def address(self) -> str:
        return redact(self.given)

    @property
    def login(self) -> str | None:
        found = re.match(r"\w+://([^/@]+)@", encoded(self.given))
        return found[1] if found else None

    def _names_at(self, path: str) -> set[str]:
        if self.failure:
            return set()
        network = replace(self.network, logins={self.address: self.login}) if self.login else self.network
        try:
            with network.open(self.address + path, {"Accept": "text/html"}) as reply:
                page = unquote(reply.read(_MAX_PAGE).decode(errors="replace"))
        except (SourceFailed, OSError, ValueError) as error:
            # An object store answers 403 for what it does not have.
            if not re.search(r"HTTP Error 40[034]", str(error)):
                self.failure = str(error).lstrip(": ")
            return set()
        return set(map(canonicalize_name, _FILE_NAME.findall(page)))

    @cached_property
    def _flat(self) -> set[str]:
        return self._names_at("/")

    @cached_property
    def is_mirror(self) -> bool:
        return "pip" in self._names_at("/pip/")

    def has(self, name: str) -> bool:
        return name in (self._names_at(f"/{name}/") if self.is_mirror else self._flat or self._names_at(f"/{name}/"))

    def assign(self, name: str, data: ImportedStack, found: FoundPackages) -> None:
        listed = data.setdefault("indexes", {})
        label = next((label for label, index in listed.items() if index["url"] == self.address), None)
        if label is None:
            label = re.sub(r"[^a-z0-9]+", "-", urlsplit(self.address).hostname or "").strip("-")[:50] or "index"
            label += f"-{len(listed) + 1}" if label in listed else ""
        listed.setdefault(label, {"url": self.address, "packages": []})["packages"].append(name)
        if self.login:
            where = f"put the whole address under `gpurig_mirrors: {{indexes: {{{label}: ...}}}}`"
            found.leave_out(f"the login for {self.address}", where)


def remove_package(data: ImportedStack, name: str) -> list[str]:
    lines = [line for line in data.get("packages", ()) if requirement_name(line) == name]
    data["packages"] = [line for line in data.get("packages", ()) if line not in lines]
    return lines


def assign_packages(data: ImportedStack, found: FoundPackages, network: Network) -> list[PackageIndex]:
    """A package that a private index has comes from there alone, so that PyPI's of that name never takes its place."""
    indexes = [PackageIndex(address, network) for address in dict.fromkeys(found.indexes)]
    for name, address in found.files.items():
        if (folder := PackageIndex(address.rpartition("/")[0], network)).has(name):
            folder.assign(name, data, found)
            indexes.append(folder)
        else:
            leave_out_file(name, data, found)
    waiting = sorted({*map(requirement_name, data["packages"])} - set(found.files))
    for index in (each for each in indexes if each.given in found.indexes and not each.is_mirror):
        with ThreadPoolExecutor(8) as pool:
            first = [index.has(name) for name in waiting[:1]]
            answers = [*first, *pool.map(index.has, waiting[1:])]
        for name in (name for name, has in zip(waiting, answers, strict=True) if has):
            index.assign(name, data, found)
        waiting = [name for name, has in zip(waiting, answers, strict=True) if not has]
    return indexes


def leave_out_file(name: str, data: ImportedStack, found: FoundPackages) -> None:
    remove_package(data, name)
    why = "a stack takes wheels from an index or a list of files; name one under `indexes`"
    found.leave_out(f"{name} @ {found.files[name]}", why)


def note_unused(indexes: Iterable[PackageIndex], data: ImportedStack, found: FoundPackages) -> None:
    used = [index["url"] for index in data.get("indexes", {}).values()]
    for index in (each for each in indexes if each.address not in used):
        why = (
            "a mirror is a setting of the hosts: `gpurig_mirrors`" if index.is_mirror else "it has none of the packages"
        )
        if index.failure:
            why = f"it did not answer ({index.failure}), so name any package that only it has under `indexes`"
        found.leave_out(index.address, why)
