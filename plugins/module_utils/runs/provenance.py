"""Records which code a run starts with: each source's commit, and how its files differ from that commit."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from ..base import permissions
from ..base.files import write_file, write_json
from ..base.process import redact

_LARGEST_NEW_FILE = 1 << 20
_MOST_NEW_FILES = 200
_SECONDS = 120


def _git(program: str, folder: Path, *arguments: str) -> str | None:
    """Only commands that never write to the repository, which may be a person's own, or another user's."""
    argv = [program, "--no-optional-locks", "--no-pager", "-c", f"safe.directory={folder.resolve()}", *arguments]
    try:
        done = subprocess.run(
            argv, cwd=folder, env={"PATH": os.defpath}, capture_output=True, timeout=_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    # `diff --no-index` ends with 1 when it finds a difference.
    return os.fsdecode(done.stdout) if done.returncode <= ("--no-index" in arguments) else None


def _is_small_text(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size <= _LARGEST_NEW_FILE and b"\0" not in path.read_bytes()
    except OSError:
        return False


def _names(program: str, folder: Path, *arguments: str) -> list[str]:
    return list(filter(None, (_git(program, folder, *arguments) or "").split("\0")))


def _diff(program: str, folder: Path, base: str) -> tuple[str, list[str], list[str]]:
    """The diff, new files included; the files in it; and those left out as private, too many, too large or not text."""
    changed = _names(program, folder, "diff-index", "-z", "--name-only", "--relative", base, "--")
    withheld = [name for name in changed if permissions.is_private(folder, name)]
    paths = [".", *(f":(exclude,literal){name}" for name in withheld)]
    text = _git(program, folder, "diff-index", "--patch", "--binary", "--relative", base, "--", *paths) or ""
    new = _names(program, folder, "ls-files", "-z", "--others", "--exclude-standard")
    new = [name for name in new if "__pycache__" not in name and ".egg-info/" not in name]
    # Code before data, where there are too many.
    ranked = sorted(new, key=lambda name: not name.endswith((".py", ".sh", ".yaml", ".yml", ".jinja")))
    taken = [name for name in ranked[:_MOST_NEW_FILES] if _is_small_text(folder / name)]
    taken = [name for name in taken if not permissions.is_private(folder, name)]
    for name in taken:
        text += _git(program, folder, "diff", "--no-index", "--", os.devnull, name) or ""
    inside = [name for name in changed if name not in withheld] + taken
    return text, inside, withheld + [name for name in new if name not in taken]


class SourceTree(TypedDict):
    folder: str
    commit: str | None
    """The locked one, unless it is a person's own tree."""


def record(run: Path, prefix: Path, sources: Mapping[str, SourceTree], secrets: Sequence[str]) -> None:
    program = shutil.which("git", path=f"{prefix}/bin:{os.defpath}") or "git"
    found: dict[str, dict[str, object]] = {}
    for name, source in sources.items():
        folder = Path(source["folder"])
        head = (_git(program, folder, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip()
        found[name] = {"folder": str(folder), "commit": (source["commit"] or head) if head else None, "diff": None}
        if not head:
            continue
        text, inside, left_out = _diff(program, folder, source["commit"] or head)
        diff = run / "diffs" / f"{name}.diff"
        mode = 0o666 & permissions.allowed([folder, *(folder / each for each in inside)], diff)
        write_file(diff, os.fsencode(redact(text, secrets)), mode)
        found[name].update(diff=f"diffs/{name}.diff", new_files_left_out=left_out[:_MOST_NEW_FILES])
    write_json(run / "sources.json", found)
