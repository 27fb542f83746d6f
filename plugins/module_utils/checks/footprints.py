"""Turns a check's trace into its footprint: what must stay as it is for the check to end as it did."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from ..base.dists import normal_name
from ..base.files import digest
from ..base.root_paths import state_folder
from . import prefix_parts

# They tell about the host or about a library, and start nothing by name.
_ASKING_PROGRAMS = ("ldd", "ldconfig", "uname", "lscpu", "getconf", "file", "nvidia-smi")
_STEERS_COMPILERS = re.compile(r"CC|CXX|CPATH|\w+_INCLUDE_PATH|(LIBRARY|COMPILER)_PATH|GCC_\w+|NVCC_\w+")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_LOADER = ("/etc/ld.so.cache", "/etc/ld.so.preload")
_OF_THE_BOOT = ("/proc/", "/sys/", "/dev/")
_PATH = re.compile(r"/[^\s:,'\"]+")


class Trace(TypedDict):
    """What scripts/tracing.py writes."""

    host: str
    paths: list[str]
    mapped: list[str]
    listed: list[str]
    indexed: list[str]
    modules: list[str]
    dists: list[str]
    groups: list[str]
    programs: list[str]
    doubts: list[str]


class Footprint(TypedDict):
    parts: list[str]
    """The parts of the prefix that it has looked for. `*` stands for every name."""
    outside: dict[str, str]
    """The stamp of each other path. A slash at the end means the folder with its entries."""
    doubts: list[str]
    """What it did that cannot be followed."""


@dataclass
class Surroundings:
    """A prefix, and what lies outside of it now."""

    prefix: Path
    site: str
    tmp: Path
    env: Mapping[str, str]
    _known: dict[str, tuple[str, int]] = field(default_factory=dict)

    def stamp(self, path: str) -> tuple[str, int]:
        """It differs after any change of what is there. With it comes the time of the last change."""
        if path not in self._known:
            self._known[path] = self._stamp(os.path.join(self.prefix, path))
        return self._known[path]

    def _stamp(self, path: str) -> tuple[str, int]:
        try:
            status = os.stat(path)
            names = sorted(os.listdir(path)) if path.endswith("/") else None
        except (OSError, ValueError) as error:
            return type(error).__name__, 0
        if names is not None:
            entries = {name: self._stamp(path + name) for name in names if name != "__pycache__"}
            return digest(entries), max([status.st_mtime_ns, *(time for __, time in entries.values())])
        if stat.S_ISDIR(status.st_mode):
            return "folder", 0
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", status.st_ctime_ns

    def _is_own(self, path: str) -> bool:
        """In the prefix, or in a check's scratch folder."""
        return os.path.normpath(path).startswith((f"{self.prefix}/", f"{self.tmp}/check-"))

    def _unfollowed(self, programs: Iterable[str], compiles: bool) -> Iterable[str]:
        for program in programs:
            found = shutil.which(program, path=self.env.get("PATH")) or program
            is_compiler = compiles and (self._is_own(found) or program.startswith("./"))
            if not is_compiler and (os.path.basename(program) not in _ASKING_PROGRAMS or self._is_unknown(found)):
                yield f"it started {program}"
        for name, value in self.env.items() if compiles else ():
            if _STEERS_COMPILERS.fullmatch(name) and not all(map(self._is_own, _PATH.findall(value))):
                yield f"{name} leads the compiler out of the environment"

    def _is_unknown(self, program: str) -> bool:
        """Only the system's own programs are known to do what their names say."""
        return os.path.exists(program) and not program.startswith(("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"))

    def footprint(self, traces: Sequence[Trace], compiles: bool, began: int) -> Footprint:
        """`compiles` is for gpurig's own checks of the compilers. `began` is when the check started."""
        named = [path for value in self.env.values() for path in _PATH.findall(value)]
        named = [path for path in named if not path.startswith(str(state_folder(self.prefix)))]
        searched = [path for name in _SEARCH_PATHS for path in self.env.get(name, "").split(":") if path[:1] == "/"]
        parts, doubts, paths, folders = set[str](), set[str](), {*_LOADER, *named}, set(searched)
        for trace in traces:
            # A look-up of entry points opens this file of every package. It counts as its groups.
            paths.update(path for path in trace["paths"] if not path.endswith("-info/entry_points.txt"))
            paths.update(trace["mapped"], (path for path in trace["programs"] if path.startswith("/")))
            paths.update(filter(self._is_own, trace["modules"]), trace["listed"])
            folders.update(trace["listed"], trace["indexed"], map(os.path.dirname, trace["modules"]))
            folders.update(os.path.dirname(path) for path in trace["mapped"] if ".so" in os.path.basename(path))
            parts.update(f"package {normal_name(name)}" for name in trace["dists"])
            parts.update(f"group {name}" for name in trace["groups"])
            listed = {os.path.relpath(path, self.prefix) for path in trace["listed"]}
            parts.update(["module *", "package *"] if listed & {self.site, f"{self.site}/__pycache__"} else [])
            parts.update(["program *"] if trace["programs"] or "bin" in listed else [])
            doubts.update(trace["doubts"], self._unfollowed(trace["programs"], compiles))
        outside = {os.path.normpath(path).rstrip("/") + "/" for path in folders if not self._is_own(path)}
        for path in map(os.path.normpath, paths):
            inner = path.removeprefix(f"{self.prefix}/") if path != str(self.prefix) else "."
            if inner.partition("/")[0] in (*prefix_parts.RECORDS, ".") or not self._is_own(path):
                outside.add(inner)
            else:
                parts.add(prefix_parts.part_of(inner, self.site))
        stamps = {path: self.stamp(path) for path in outside if not f"{path}/".startswith(_OF_THE_BOOT)}
        doubts.update(f"{path} changed while it ran" for path, (__, time) in stamps.items() if time >= began)
        stamped = {path: stamp for path, (stamp, __) in stamps.items()}
        return {"parts": sorted(parts), "outside": stamped, "doubts": sorted(doubts)}

    def objection(self, footprint: Footprint, then: Mapping[str, str], now: Mapping[str, str]) -> str | None:
        """Why the check might end otherwise now, or None. `then` and `now` are the digests of the prefix's parts."""
        if footprint["doubts"]:
            return footprint["doubts"][0]
        for part in sorted({part for part, __ in then.items() ^ now.items()}):
            kind = part.partition(" ")[0]
            if kind not in prefix_parts.LOOKED_UP or part in footprint["parts"] or f"{kind} *" in footprint["parts"]:
                return f"the {part} differs"
        changed = (path for path, stamp in footprint["outside"].items() if self.stamp(path)[0] != stamp)
        return next((f"{path} has changed" for path in changed), None)
