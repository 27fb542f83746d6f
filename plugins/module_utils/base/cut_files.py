"""Tells a file that a power cut or a failing disk has cut short from one that a person has edited."""

from __future__ import annotations

import os
import stat
import struct
import warnings

_BLOCK = 4096
_LARGEST_TEXT = 32 << 20


def is_cut_program(path: str) -> bool:
    """True for a 64-bit ELF file that ends before its tables do."""
    with open(path, "rb") as stream:
        head, size = stream.read(64), os.fstat(stream.fileno()).st_size
        if len(head) < 64 or not head.startswith(b"\x7fELF\x02\x01"):
            return len(head) < 64 and b"\x7fELF".startswith(head[:4])
        programs, sections, entry, count, section_entry, section_count = struct.unpack("<32xQQ6xHHHH2x", head)
        if max(programs + entry * count, sections + section_entry * section_count) > size:
            return True
        stream.seek(programs)
        segments = [struct.unpack("<8xQ16xQ16x", stream.read(56)) for __ in range(count if entry == 56 else 0)]
    return any(start + length > size for start, length in segments)


def _parses(source: bytes) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(source, "", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            return False
    return True


def is_cut_short(path: str, status: os.stat_result, size: int, time: int | None = None) -> bool:
    """For a file whose bytes are known to be wrong. `size` and `time` (in nanoseconds) are those of the right one."""
    if not stat.S_ISREG(status.st_mode) or status.st_size > size:
        return False
    with open(path, "rb") as stream:
        stream.seek(max(0, status.st_size - _LARGEST_TEXT))
        data = stream.read()
    if status.st_size == size:
        # Some file systems write a file's size before its blocks.
        return data.endswith(b"\0") if path.endswith((".py", ".json")) else not data.strip(b"\0")
    # No editor keeps the time.
    if not data or status.st_mtime_ns == time:
        return True
    with open(path, "rb") as stream:
        if stream.read(4) == b"\x7fELF":
            return is_cut_program(path)
    if data.endswith(b"\n"):
        return False
    # It ends inside a line. An editor would have made it writable or replaced it, and people write code that parses.
    is_untouched = status.st_nlink > 1 and not status.st_mode & stat.S_IWUSR
    signs = is_untouched, b"\n" in data, path.endswith(".py") and not _parses(data)
    return status.st_size % _BLOCK == 0 or sum(signs) >= 2


def is_start_of(cut: str | os.PathLike[str], whole: str | os.PathLike[str]) -> bool:
    """Whether `cut` holds nothing that `whole` lacks. Zeros stand for blocks that were never written."""
    with open(cut, "rb") as one, open(whole, "rb") as other:
        while block := one.read(_BLOCK):
            if not other.read(_BLOCK).startswith(block.rstrip(b"\0")):
                return False
    return True
