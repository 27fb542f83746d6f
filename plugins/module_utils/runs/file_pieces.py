"""The host's side of `gpurig pull`: writes pieces of files, and their hashes, to standard output."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from typing import BinaryIO, Literal, TypedDict

MARK = b"\n@gpurig-pieces@\n"
"""A login shell may print something first."""
_GROWTH = 1 << 16

Piece = tuple[str, int, int, Literal["middle", "end", "hash"]]
"""A path, an offset and a length. An `end` goes on to the file's end, if that has moved only a little."""


class Head(TypedDict, total=False):
    """A line of JSON, which `length` bytes follow."""

    length: int
    sha256: str
    """Of the file up to the piece's end. A `middle` has none."""
    size: int
    modified: int
    error: str


def _hash(stream: BinaryIO, length: int) -> str:
    hasher = hashlib.sha256()
    stream.seek(0)
    while length and (block := stream.read(min(length, 1 << 20))):
        hasher.update(block)
        length -= len(block)
    return hasher.hexdigest()


def _read(path: str, offset: int, length: int, kind: str) -> tuple[Head, bytes]:
    with open(path, "rb") as stream:
        stream.seek(offset)
        data = stream.read(length + _GROWTH * (kind == "end"))
        digest = "" if kind == "middle" else _hash(stream, offset + len(data))
        status = os.fstat(stream.fileno())
    return {"length": len(data), "sha256": digest, "size": status.st_size, "modified": status.st_mtime_ns}, data


def send(pieces: Sequence[Piece]) -> None:
    output = sys.stdout.buffer
    output.write(MARK)
    for piece in pieces:
        try:
            head, data = _read(*piece)
        except OSError as error:
            head, data = {"length": 0, "error": str(error.strerror)}, b""
        output.write(json.dumps(head).encode() + b"\n")
        output.write(data)
    output.flush()
