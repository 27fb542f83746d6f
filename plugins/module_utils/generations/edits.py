"""People's work is theirs: finds what a switch would leave behind, and saves it before a repair."""

from __future__ import annotations

import difflib
import io
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..base import permissions
from ..base.errors import GpurigError
from ..base.files import write_file
from ..base.root_paths import Root
from ..base.terminal import summary
from ..contract.context import Context
from ..contract.lock import Lock
from ..install import sources
from ..install.git import checkout_name
from . import checkouts
from .integrity import IntegrityReport

_LARGEST_DIFFED = 8 << 20
FILES, BY_HAND, LINKS = "files", "installed-by-hand.txt", "links.txt"


def abandoned_checkouts(current: Context, lock: Lock) -> list[checkouts.Checkout]:
    """The edited checkouts of the current generation that `lock` no longer uses."""
    kept = {checkout_name(entry) for entry in lock["sources"] if not entry.get("path")}
    return [each for each in checkouts.present(current) if each.folder.name not in kept and each.changes()]


def not_taken_over(added: list[str], old: Lock | None, new: Lock) -> list[str]:
    """The hand-installed packages that `new` would lose: it lacks them, or puts another version back."""
    versions = {entry["name"]: entry["version"] for entry in new["python"]}
    newly_locked = set(versions) - {entry["name"] for entry in (old or new)["python"]}
    pins = (each.partition("==") for each in added)
    return ["".join(pin) for pin in pins if pin[0] not in newly_locked and versions.get(pin[0]) != pin[2]]


def conda_not_taken_over(added: list[str], new: Lock) -> list[str]:
    locked = {f"{entry['name']}={entry['version']}" for entry in new["conda"]}
    return [pin for pin in added if pin not in locked]


def refusal(stack: str, prefix: Path, lines: list[str]) -> GpurigError:
    return GpurigError(
        f"will not switch stack {stack} away from {prefix}, which holds someone's changes",
        cause=summary(lines),
        hint="keep them with `gpurig add` or `patches` in the stack; or apply with --repair "
        "(`-e gpurig_repair=true`), which saves them under the root and goes on",
    )


def diff(good: Path | None, edited: Path, name: str) -> str | None:
    """In git's form, with every line end as it is. `good` is None for a new file. None for what is not text."""
    paths = [path for path in (good, edited) if path]
    if any(path.is_symlink() or path.stat().st_size > _LARGEST_DIFFED for path in paths) or not name.isprintable():
        return None
    try:
        before, after = (path.read_bytes().decode() if path else "" for path in (good, edited))
    except UnicodeDecodeError:
        return None
    if "\0" in before + after:
        return None
    old, new = (json.dumps(f"{side}/{name}", ensure_ascii=False) for side in "ab")
    old, new = (quoted if set(name) & set(' "\\') else quoted[1:-1] for quoted in (old, new))
    first, second = (list(io.StringIO(text, "\n")) for text in (before, after))
    lines = difflib.unified_diff(first, second, old if good else "/dev/null", new)
    body = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
    return f"diff --git {old} {new}\n" + ("" if good else "new file mode 100644\n") + body


def _target(old: Context, subject: str, path: str) -> tuple[str, str, str] | None:
    """What a patch for a file names: the key, its value, and the file's path there. None where no patch can reach."""
    (kind, __, name), inner = subject.partition(" "), path.partition("/site-packages/")[2]
    if not inner or inner.partition("/")[0].endswith(".dist-info"):
        return None
    if kind == "python":
        return "package", name, inner
    for entry in old.lock["sources"]:
        if subject == f"source {entry['name']}" and not entry.get("path"):
            tried = (Path(entry["subdirectory"], top, inner) for top in (".", "src", "python"))
            found = next((each for each in tried if (sources.folder_of(old, entry) / each).parent.is_dir()), None)
            return ("source", name, str(found)) if found else None
    if any(subject == f"extension {entry['name']}" and "repository" in entry for entry in old.lock["extensions"]):
        return "source", name, inner
    return None


def saved_from(root: Root, prefix: Path) -> list[Path]:
    """The folders in which repairs have saved a generation's edits, the oldest first."""
    return sorted((root.path / "edits" / prefix.parent.name).glob(f"{prefix.name}-*/"))


def by_hand_lines(findings: IntegrityReport) -> dict[str, str]:
    """For each package that was installed by hand, the line that brings it back."""
    lines = {pin: "gpurig add '" + pin.replace("'", "'\\''") + "'" for pin in findings.added}
    return lines | {pin: f"conda_packages: ['{pin}']" for pin in findings.added_conda}


def link_line(prefix: Path, path: str) -> str:
    return json.dumps(f"{path} -> {os.readlink(prefix / path)}")[1:-1]


@dataclass
class SavedEdits:
    """One folder under ROOT/edits. It is made only once there is something to put in it."""

    folder: Path
    _patches: list[str] = field(default_factory=list)
    _lines: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, old: Context) -> SavedEdits:
        name = f"{old.prefix.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        return cls(old.root.path / "edits" / old.prefix.parent.name / name)

    def _make_for(self, sources: Collection[Path]) -> None:
        """The folder has no more readers than what is saved in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        permissions.restrict(self.folder, permissions.allowed(sources, self.folder))

    def _patch(self, key: str, target: str, file: str, text: str | bytes) -> None:
        write_file(self.folder / file, text)
        self._patches.append(f"  - {{{key}: {json.dumps(target)}, diff: {json.dumps(file)}}}")
        listing = self.folder / "patches.yml"
        write_file(listing, (listing.read_text() if listing.is_file() else "patches:\n") + self._patches[-1] + "\n")

    def files(self, old: Context, findings: IntegrityReport, originals: Mapping[str, Path]) -> None:
        """Each file whole, and a diff for each package."""
        diffs, whole = defaultdict(list), []
        if paths := findings.edited + findings.created:
            self._make_for([old.prefix / path for path in paths])
        for path in paths:
            (self.folder / FILES / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(old.prefix / path, self.folder / FILES / path, follow_symlinks=False)
            target = _target(old, findings.owners[path], path) if path in (*originals, *findings.created) else None
            if target and (text := diff(originals.get(path), old.prefix / path, target[2])):
                diffs[target[:2]].append(text)
            else:
                whole.append(path)
        for (key, name), texts in diffs.items():
            self._patch(key, name, f"{key}-{name}.diff", "".join(texts))
        if together := "".join(text for (key, __), texts in diffs.items() if key == "package" for text in texts):
            write_file(self.folder / "site-packages.diff", together)
        if whole:
            self._lines.append(f"no patch can hold these, so they are only under files/:\n{summary(whole)}")

    def checkout(self, checkout: checkouts.Checkout) -> None:
        if changes := checkout.changes():
            self._make_for([checkout.folder, *(checkout.folder / path for path in checkout.changed_paths())])
            self._patch("source", checkout.entry["name"], f"{checkout.folder.name}.diff", changes)

    def packages(self, findings: IntegrityReport) -> None:
        if lines := list(by_hand_lines(findings).values()):
            write_file(self.folder / BY_HAND, "\n".join([*lines, ""]))
            self._lines += ["to keep what was installed by hand:", *(f"  {line}" for line in lines)]

    def links(self, prefix: Path, paths: Collection[str]) -> None:
        """Links to people's own trees, which stay as they are."""
        if lines := [link_line(prefix, path) for path in sorted(paths)]:
            listing = self.folder / LINKS
            write_file(listing, (listing.read_text() if listing.is_file() else "") + "\n".join([*lines, ""]))
            self._lines += ["these links are no longer used; nothing behind them was changed:", summary(lines)]

    def take_link(self, link: Path) -> None:
        self.links(link.parent, [link.name])
        link.unlink()

    def notes(self) -> list[str]:
        if not self._patches and not self._lines:
            return []
        how = ["to keep them, copy the diffs beside the stack's file, and add to its `patches`:", *self._patches]
        return ["\n".join([f"the edits are saved in {self.folder}", *(how if self._patches else []), *self._lines])]
