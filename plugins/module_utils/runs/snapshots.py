"""Receives working trees from the controller, and makes copies of them.

ROOT/cache/snapshots has each file once, under its hash. It is only a cache: a run has a copy of its own, since a
script may write over the files that it came with.
"""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..base import ownership
from ..base.errors import GpurigError
from ..base.files import read_json, write_json
from ..base.root_paths import Root
from ..contract.snapshots import Lack, Manifest, Snapshot, Upload, hashes, manifest_id, unpacked, with_changes

MUTEX = "snapshots"


class Incomplete(Exception):
    """The controller must send more, and ask again."""

    def __init__(self, lacks: dict[str, Lack]) -> None:
        super().__init__(lacks)
        self.lacks = lacks


@dataclass(frozen=True)
class ReceivedTree:
    name: str
    snapshot: Snapshot
    manifest: Manifest
    store: Path

    def content(self, sha256: str) -> bytes:
        with open(f"{self.store}/{sha256}", "rb", buffering=0) as stream:
            data = stream.read()
        if hashlib.sha256(data).hexdigest() == sha256:
            return data
        # A power cut damages many files at once.
        stored = {each: (self.store / each).read_bytes for each in sorted(hashes(self.manifest))}
        damaged = [each for each, read in stored.items() if hashlib.sha256(read()).hexdigest() != each]
        for each in damaged:
            (self.store / each).unlink()
        raise Incomplete({self.name: {"base": False, "contents": damaged}})

    def make(self, entry: str, target: str) -> None:
        """One file or link, where there is none."""
        if entry[0] == "l":
            os.symlink(entry[2:], target)
            return
        data, mode = self.content(entry[2:]), 0o777 if entry[0] == "x" else 0o666
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            stream.write(data)

    def copy_to(self, folder: Path) -> None:
        """Into a new folder, which only its owner can read: nothing here tells who could read the original."""
        folder.mkdir(0o700, parents=True)
        for parent in set(map(os.path.dirname, self.manifest)):
            os.makedirs(f"{folder}/{parent}", exist_ok=True)
        for path, entry in self.manifest.items():
            self.make(entry, f"{folder}/{path}")


def _manifest(folder: Path, upload: Upload) -> Manifest | None:
    base = read_json(folder / f"{upload['base']}.json") if upload["base"] else {}
    if base is None or manifest_id(manifest := with_changes(base, upload["changes"])) != upload["snapshot"]["id"]:
        if not upload["base"]:
            raise GpurigError("the list of the code's files was damaged on its way", hint="run the command again")
        return None
    write_json(folder / f"{upload['snapshot']['id']}.json", manifest)
    return manifest


def receive(root: Root, uploads: Mapping[str, Upload]) -> dict[str, ReceivedTree]:
    """Stores what was sent. The caller holds MUTEX for as long as it uses the trees."""
    store, trees = root.cache("snapshots", "objects"), {}
    lacks: dict[str, Lack] = {}
    for name, upload in uploads.items():
        ownership.claim(store.parent)
        store.parent.mkdir(0o700, exist_ok=True)
        store.mkdir(exist_ok=True)
        contents = io.BytesIO(unpacked(upload["contents"]))
        for data in map(contents.read, upload["sizes"]):
            # No rename is needed, since every reader compares the bytes with the name.
            (store / hashlib.sha256(data).hexdigest()).write_bytes(data)
        if (manifest := _manifest(root.cache("snapshots", "manifests"), upload)) is None:
            lacks[name] = {"base": True, "contents": []}
        elif missing := hashes(manifest).difference(os.listdir(store)):
            lacks[name] = {"base": False, "contents": sorted(missing)}
        else:
            trees[name] = ReceivedTree(name, upload["snapshot"], manifest, store)
    if lacks:
        raise Incomplete(lacks)
    return trees


def entry_of(path: Path) -> str | None:
    """What a manifest would say of it. None where there is nothing."""
    if path.is_symlink():
        return f"l:{os.readlink(path)}"
    if not path.is_file():
        return "another kind of file" if path.exists() else None
    return f"{'x' if path.stat().st_mode & 0o100 else 'f'}:{hashlib.sha256(path.read_bytes()).hexdigest()}"
