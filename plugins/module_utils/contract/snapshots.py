"""A working tree on its way from the controller to a host, and one call of the module `local_source`."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from typing import TypedDict

from ..base.files import digest
from .requests import Module
from .results import Answer

Manifest = dict[str, str]
"""For each path, `f:SHA256` for a file, `x:SHA256` for an executable one, or `l:TARGET` for a symbolic link."""


class Snapshot(TypedDict):
    """A working tree of the controller, as it was when it was sent."""

    id: str
    """The same for the same files."""
    origin: str
    """Its folder on the controller."""
    commit: str | None
    files: int
    bytes: int


class Upload(TypedDict):
    snapshot: Snapshot
    base: str | None
    """The id of a manifest that the host is thought to have."""
    changes: str
    """Packed JSON: the entries that differ from the base, with null for those that are gone."""
    sizes: list[int]
    contents: str
    """Packed: the files of these sizes, one after the other."""


class Lack(TypedDict):
    """What a host needs before it has the whole of a tree."""

    base: bool
    contents: list[str]


class UploadAnswer(Answer, total=False):
    lacks: dict[str, Lack]
    """By the names of the uploads. With this key, the call has only stored what it was sent."""


class LocalSourceRequest(TypedDict):
    stack: str
    owner: str
    take_over: bool
    uploads: str
    """JSON, by the names of the sources."""


LOCAL_SOURCE: Module[LocalSourceRequest, UploadAnswer] = Module("local_source")
REDIRECT_VARIABLE = "GPURIG_RUN_IMPORTS"
"""In a run with `local` sources: a script that makes Python import the run's own copies."""


def local_path(stack: str, source: str) -> str:
    """Where a `local` source is installed, relative to the root. A lock has it as the source's `path`."""
    return f"local/{stack}/{source}"


def manifest_id(manifest: Manifest) -> str:
    return digest(manifest, 32)


def hashes(manifest: Mapping[str, str]) -> set[str]:
    return {entry[2:] for entry in manifest.values() if entry[0] != "l"}


def packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 3)).decode()


def unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def changes_between(base: Manifest, manifest: Manifest) -> str:
    differing = {path: entry for path, entry in manifest.items() if base.get(path) != entry}
    return packed(json.dumps({**dict.fromkeys(base.keys() - manifest.keys()), **differing}).encode())


def with_changes(base: Manifest, changes: str) -> Manifest:
    return {path: entry for path, entry in {**base, **json.loads(unpacked(changes))}.items() if entry}
