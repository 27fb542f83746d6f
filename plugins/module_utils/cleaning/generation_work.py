"""Finds people's work in a generation, unless a repair has saved it."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base import dists, ownership
from ..base.files import read_json, sha256_file
from ..base.root_paths import STATE_FOLDER, Root
from ..contract import manifests
from ..generations import edits, integrity
from ..generations.lifecycle import Generation
from .plan import HOLDS_FOREIGN


def find(root: Root, generation: Generation) -> str | None:
    """Why the generation must stay, if it holds the only copy of something."""
    prefix, saved = generation.prefix, edits.saved_from(root, generation.prefix)
    findings = integrity.examine(prefix, generation.lock)
    findings = integrity.beside_whole_files(findings, prefix, root.env(prefix.parent.name))
    listed = _lines(saved, edits.BY_HAND)
    for pin, line in edits.by_hand_lines(findings).items():
        if line not in listed:
            return f"it holds someone's changes: {pin} was installed by hand"
    for dist in _dists(prefix) if findings.added else ():
        origin = read_json(dist.folder / "direct_url.json")
        # A repair saves only its version, and no index need have that. An editable one's code lies elsewhere.
        if (
            f"{dist.name}=={dist.version}" in findings.added
            and origin
            and not origin.get("dir_info", {}).get("editable")
        ):
            return f"it may hold the only copy of {dist.name}, which was installed by hand and from no index"
    for verb, paths in (
        ("edited", [*findings.edited, *_edited_by_hand(prefix, findings)]),
        ("added", findings.created),
    ):
        for path in paths:
            if ownership.lies_in(prefix, prefix / path) and not _is_saved(prefix, path, saved):
                return f"it holds someone's changes: {path} was {verb}"
    found = _foreign_file(prefix, set(findings.created), _lines(saved, edits.LINKS))
    return found and f"{HOLDS_FOREIGN}: {found}"


def _lines(saved: Sequence[Path], name: str) -> set[str]:
    paths = filter(Path.is_file, (folder / name for folder in saved))
    return {line for path in paths for line in path.read_text(errors="replace").splitlines()}


def _content(path: Path) -> str | None:
    return manifests.stamp(path)[2] if path.is_file() or path.is_symlink() else None


def _is_saved(prefix: Path, path: str, saved: Sequence[Path]) -> bool:
    """With the bytes that it has now."""
    return bool(saved) and _content(prefix / path) in [_content(folder / edits.FILES / path) for folder in saved]


def _dists(prefix: Path) -> list[dists.Dist]:
    sites = {path.resolve() for path in prefix.glob("lib/python3.*/site-packages")}
    return [dist for site in sorted(sites) for dist in dists.all_dists(site)]


def _edited_by_hand(prefix: Path, findings: integrity.IntegrityReport) -> Iterator[str]:
    """Of a package that was installed by hand a repair saves only the version, so its files must be the publisher's."""
    stated: dict[str, str] = {}
    for dist in (each for each in _dists(prefix) if f"{each.name}=={each.version}" in findings.added):
        rows = {path: row[1] for path, row in dist.record(prefix).items() if row[1:] and row[1].startswith("sha256=")}
        stated |= {path: value[7:].rstrip("=") for path, value in rows.items()}
    for path in prefix.glob("conda-meta/*-*-*.json"):
        if "=".join(path.stem.rsplit("-", 2)[:2]) in findings.added_conda:
            for each in (read_json(path) or {}).get("paths_data", {}).get("paths", ()):
                if value := each.get("sha256_in_prefix") or ("prefix_placeholder" not in each and each.get("sha256")):
                    stated[each["_path"]] = value
    for name, value in stated.items():
        if (prefix / name).is_file() and not (prefix / name).is_symlink() and not ownership.is_bytecode(name):
            found = sha256_file(prefix / name)
            if value not in (found, base64.urlsafe_b64encode(bytes.fromhex(found)).decode().rstrip("=")):
                yield name


def _made_by_installers(prefix: Path) -> set[str]:
    """A step that failed has files that only the installers' own records know."""
    known = {path for manifest in manifests.read_all(prefix).values() for path in manifest.files}
    for path in prefix.glob("conda-meta/*.json"):
        known.update([f"conda-meta/{path.name}", *(read_json(path) or {}).get("files", ())])
    for dist in _dists(prefix):
        known.update(dist.files(prefix), [os.path.relpath(dist.folder / "METADATA", prefix)])
    return known | {"conda-meta/history", ".lock"}


def _foreign_file(prefix: Path, saved_files: set[str], saved_links: set[str]) -> str | None:
    """A file that gpurig did not put into the prefix. Bytecode, and links that stay inside, are worth nothing alone."""
    known = _made_by_installers(prefix) | saved_files
    own = (STATE_FOLDER + "/", ".unpack-")

    def is_known(path: str) -> bool:
        if path in known or path.startswith(own) or ownership.is_bytecode(path) or "/.gpurig-" in f"/{path}":
            return True
        if not (prefix / path).is_symlink():
            return False
        return ownership.lies_in(prefix, prefix / path / "x") or edits.link_line(prefix, path) in saved_links

    return ownership.foreign_in(prefix, is_known)
