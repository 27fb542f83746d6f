"""Findings about what an installed stack holds, from the comparison that an apply makes too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from ...module_utils.contract.results import InstalledStack
from ...module_utils.generations.integrity import IntegrityReport
from .findings import DriftFinding, finding

_REPAIR = "`gpurig apply --repair`"
_LISTED_FILES = 20
# Another version of one of these no longer matches what was compiled against it.
_COMPILED_AGAINST = {"python", "torch", "torchvision", "torchaudio", "triton", "vllm", "sglang", "flash-attn"}
_NOT_LOADED = (".h", ".hpp", ".cuh", ".pyi", ".md", ".rst", ".html")


def examine(info: InstalledStack, deep: bool) -> list[DriftFinding]:
    files = IntegrityReport(**info["files"])
    # A plain apply mends damage by leaving the generation, which it will not do while that holds someone's changes.
    mend = f"{_REPAIR}, which also saves and undoes the edits" if files.edits else "`gpurig apply`"
    # Nor does it read a file whose size and time are right.
    mend = _REPAIR if deep and (files.cut or files.bytecode) and not files.edits else mend
    if not info["digest"]:
        return [finding("file_missing", ".gpurig/lock.json", "the record of the lock", "unreadable", mend)]
    if files.moved_from:
        return [finding("stack_moved", info["generation"], info["prefix"], files.moved_from, mend, True)]
    found = [*_packages(files, info["contents"], mend), *_files(files, mend), *_downloads(info["downloads"], deep)]
    for each in info["checkouts"]:
        fix = f"put that in the stack; or {_REPAIR} saves it as a patch, and takes {each['folder']} back"
        found.append(finding(each["kind"], each["name"], each["expected"], each["actual"], fix))
    for subject in info["due"]:
        kind, __, name = subject.partition(" ")
        if kind == "source" and subject not in files.absent:
            fix = "`gpurig apply` checks it out again; a folder of your own, you must put back"
            found.append(finding("source_missing", name, info["contents"][subject], None, fix, True))
        elif kind in ("model", "dataset") and all(each["subject"] != subject for each in info["downloads"]):
            found.append(finding(f"{kind}_damaged", subject, "its link", None, "`gpurig apply`"))
        elif kind == "settings" and name not in files.missing + files.cut:
            found.append(finding("settings", name, "the inventory's settings", "older ones", "`gpurig apply`"))
    for check in info["checks"]:
        if check["status"] == "failed":
            fix = "`gpurig verify` runs it again, and names its log"
            found.append(finding("check_failed", check["name"], "passed", f"failed: {check['detail']}", fix, True))
    return found


def _packages(files: IntegrityReport, locked: Mapping[str, str], mend: str) -> Iterator[DriftFinding]:
    for pin in files.added:
        name, __, version = pin.partition("==")
        kinds = (f"{kind} {name}" for kind in ("python", "extension", "source"))
        expected = next((locked[subject] for subject in kinds if subject in locked), None)
        yield _by_hand(name, expected, version, f"`gpurig add {quote(pin)}`")
    for pin in files.added_conda:
        name, __, version = pin.partition("=")
        yield _by_hand(name, locked.get(f"conda {name}"), version, f"`{pin}` under the stack's `conda_packages`")
    for unit in files.removed:
        yield finding("package_removed", unit.partition(" ")[2], locked.get(unit), None, mend, True)
    for unit in files.absent:
        yield finding("package_incomplete", unit.partition(" ")[2], locked.get(unit), "no complete install", mend, True)


def _by_hand(name: str, expected: str | None, version: str, keep: str) -> DriftFinding:
    kind, fix = "package_changed" if expected else "package_added", f"{keep} keeps it; {_REPAIR} undoes it"
    return finding(kind, name, expected, version or "installed", fix, bool(expected) and name in _COMPILED_AGAINST)


def _grouped(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, list[str]]]:
    """A subject for each file of (owner, file), or the owner as the subject for all of them where they are many."""
    by_owner = defaultdict(list)
    for owner, path in pairs:
        by_owner[owner].append(path)
    for owner, paths in by_owner.items():
        yield from [(owner, paths)] if len(paths) > _LISTED_FILES else [(path, [path]) for path in paths]


def _count(paths: Sequence[str], state: str) -> str:
    return state if len(paths) == 1 else f"{len(paths)} files {state}, such as {paths[0]}"


def _files(files: IntegrityReport, mend: str) -> Iterator[DriftFinding]:
    def groups(paths: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        return _grouped([(files.owners[path], path) for path in paths if files.owners[path] not in files.removed])

    undo = f"{_REPAIR} saves it as a patch for the stack, and undoes it"
    for subject, paths in groups(files.missing):
        breaks = any(not path.endswith(_NOT_LOADED) and not path.startswith(("man/", "share/man/")) for path in paths)
        yield finding("file_missing", subject, "present", _count(paths, "missing"), mend, breaks)
    for subject, paths in [*groups(files.cut), *_grouped([("bytecode", path) for path in files.bytecode])]:
        yield finding("file_damaged", subject, "whole", _count(paths, "empty or cut short"), mend, True)
    for subject, paths in groups(files.edited):
        is_binary = any(path.endswith(".so") or ".so." in path for path in paths)
        yield finding("file_edited", subject, "as installed", _count(paths, "edited"), undo, is_binary)
    for subject, paths in groups(files.created):
        yield finding("file_added", subject, None, _count(paths, "added"), undo)


def _downloads(faults: Sequence[Mapping[str, str]], deep: bool) -> Iterator[DriftFinding]:
    for kind in ("model", "dataset"):
        own = [each for each in faults if each["subject"].startswith(kind)]
        problems = {each["path"]: each["problem"] for each in own}
        for subject, paths in _grouped(
            [(each["subject"], each["path"]) for each in own if each["problem"] == "edited"]
        ):
            fix = f"{_REPAIR} saves it, and puts the locked file back"
            yield finding(f"{kind}_edited", subject, "as locked", _count(paths, "edited"), fix)
        for subject, paths in _grouped(
            [(each["subject"], each["path"]) for each in own if each["problem"] != "edited"]
        ):
            found = sorted({problems[path] for path in paths})
            # A plain apply does not hash a file whose size and time are right.
            fix = _REPAIR if deep and found != ["missing"] else "`gpurig apply`"
            yield finding(
                f"{kind}_damaged", subject, "as locked", _count(paths, " or ".join(found)), fix, found != ["stale"]
            )
