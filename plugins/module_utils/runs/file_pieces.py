"""The host's side of `gpurig pull`: writes pieces of files, and their hashes, to standard output."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Sequence

MARK = b"\n@gpurig-pieces@\n"
"""A login shell may print something first."""


def _hash(path: str, length: int) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as stream:
        while length and (block := stream.read(min(length, 1 << 20))):
            hasher.update(block)
            length -= len(block)
    return hasher.hexdigest()


def send(pieces: Sequence[tuple[str, int, int, bool]]) -> None:
    """Each is a path, an offset, a length, and whether to hash the file up to the piece's end.

    For each comes a line of JSON, and then as many bytes as it says.
    """
    output = sys.stdout.buffer
    output.write(MARK)
    for path, offset, length, is_hashed in pieces:
        try:
            with open(path, "rb") as stream:
                stream.seek(offset)
                data = stream.read(length)
            head = {"length": len(data), "sha256": _hash(path, offset + length) if is_hashed else None}
        except OSError as error:
            data, head = b"", {"length": 0, "error": error.strerror}
        output.write(json.dumps(head).encode() + b"\n")
        output.write(data)
    output.flush()
