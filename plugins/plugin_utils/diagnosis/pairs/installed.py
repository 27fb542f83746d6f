"""Reads what the environment of a traceback holds, and what its project pins. It runs none of their code."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from ....module_utils.base.dists import normal_name
from ...planner.versions import both
from ...transport.remote import Shell
from .traceback_pair import Pair

_SCRIPT = r"""
IFS='
'
for site in "$@" $(grep -hx '/.*-packages' "$1"/*.pth 2>/dev/null); do (
    cd "$site" || exit
    grep -HE '^(Version|Requires-Dist): ' -- *.dist-info/METADATA *.egg-info/PKG-INFO
    grep -HoE '"(dir|vcs)_info"' -- *.dist-info/direct_url.json
    [ -f ../../../.gpurig/lock.json ] && printf 'lock:' && tr -d '\n' <../../../.gpurig/lock.json
    echo; echo "site:"
) done 2>/dev/null
[ -n "$project" ] && cd "$project" 2>/dev/null && for level in 1 2 3 4 5; do
    grep -H '[<>=~]' -- requirements.txt pyproject.toml setup.py environment.y*ml 2>/dev/null |
        sed 's/^/pin:/' | grep . && break
    [ -e .git ] || [ "$PWD" = "$HOME" ] && break
    cd ..
done
"""
_PIN = re.compile(r"""(?:^|["']|^\s*- )\s*([A-Za-z][\w.-]*)(?:\[[^]]*\])? ?((?:(?:[<>=!~]=|[<>]) ?\d[\w.*]*,? ?)+)""")


@dataclass
class Distribution:
    version: Version
    requires: list[str] = field(default_factory=list)
    is_checkout: bool = False


@dataclass
class Installed:
    python: str
    packages: dict[str, Distribution] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    """The bounds of the user's project: in its files, its installed checkouts or its stack."""
    stack: str = ""
    """Its name, if gpurig built the environment."""

    def bounds(self, lines: Iterable[str], with_extras: bool = False) -> Iterator[tuple[str, str]]:
        """The names and ranges of those requirements that apply here."""
        here = {"python_version": self.python, "python_full_version": f"{self.python}.99", "sys_platform": "linux"}
        for line in lines:
            with suppress(InvalidRequirement):
                need = Requirement(line)
                extras = re.findall(r"""extra == ["'](.+?)["']""", line) if with_extras else []
                values = {**here, "platform_system": "Linux", "extra": [*extras, ""][0]}
                if not need.marker or need.marker.evaluate(values):
                    yield normal_name(need.name), str(need.specifier)

    def pin(self, lines: Iterable[str]) -> None:
        for name, bound in self.bounds(lines):
            self.pins[name] = both(self.pins.get(name, ""), bound if bound != self.pins.get(name) else "")

    def below(self, package: str) -> set[str]:
        """All that it needs, directly or not."""
        found, waiting = set[str](), [package]
        while waiting:
            entry = self.packages.get(waiting.pop())
            new = {name for name, __ in self.bounds(entry.requires if entry else ())} - found
            found |= new
            waiting += new
        return found


def read_installed(host: Shell, pair: Pair) -> Installed:
    """Of two packages with one name, that of the earlier site counts. A site that a .pth file adds comes last."""
    script = f"project={shlex.quote(pair['project'])}\nset -- {shlex.join(pair['sites'])}\n{_SCRIPT}"
    python = re.search(r"/python(3\.\d+)/", " ".join(pair["sites"]))
    found, site = Installed(python[1] if python else "3.11"), dict[str, Distribution]()
    for line in host.shell("/bin/sh", os.fsencode(script))[1].splitlines():
        file, __, rest = line.partition(":")
        name, (key, __, value) = normal_name(file.partition("-")[0]), rest.partition(": ")
        with suppress(ValueError, LookupError):
            if file == "site":
                found.packages, site = site | found.packages, {}
            elif file == "lock":
                found.stack = json.loads(rest)["stack"]
            elif file == "pin" and not found.stack:
                text = rest.partition(":")[2].partition("#")[0]
                found.pin(package + bound.strip(", ") for package, bound in _PIN.findall(text))
            elif key == "Version":
                site.setdefault(name, Distribution(Version(Version(value).public)))
            elif key == "Requires-Dist":
                site[name].requires.append(value)
            elif file.endswith("direct_url.json"):
                site[name].is_checkout = True
    for each in found.packages.values():
        found.pin(each.requires if each.is_checkout else ())
    return found
