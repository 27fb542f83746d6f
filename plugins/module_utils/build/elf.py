"""Reads the symbol versions that a shared library needs and offers, as the dynamic loader does."""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_STRTAB, _DT_VERDEF, _DT_VERNEED = 5, 0x6FFFFFFC, 0x6FFFFFFE
_VER_FLG_WEAK = 2


@dataclass
class Versions:
    needed: set[str] = field(default_factory=set)
    offered: set[str] = field(default_factory=set)


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def versions(path: Path) -> Versions:
    """Raises ValueError for a damaged file. One that no supported host can load has no versions."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:6] != b"\x7fELF\x02\x01":
            return Versions()
        try:
            return _read(data)
        except (struct.error, OverflowError, KeyError) as error:
            raise ValueError("it is cut short or damaged") from error


def _read(data: mmap.mmap) -> Versions:
    (table,) = struct.unpack_from("<Q", data, 32)
    size, count = struct.unpack_from("<HH", data, 54)
    segments = [struct.unpack_from("<I4xQQ8xQ", data, table + size * index) for index in range(count)]

    def locate(address: int) -> int:
        for kind, offset, start, length in segments:
            if kind == _PT_LOAD and start <= address < start + length:
                return offset + address - start
        raise KeyError(address)

    tags: dict[int, int] = {}
    for kind, offset, __, length in segments:
        if offset + length > len(data):
            raise KeyError(offset)
        if kind == _PT_DYNAMIC:
            tags.update(struct.iter_unpack("<qQ", data[offset : offset + length]))

    def text(offset: int) -> str:
        start = locate(tags[_DT_STRTAB]) + offset
        return data[start : data.find(b"\0", start)].decode(errors="replace")

    def chain(at: int, layout: str) -> Iterable[tuple[int, ...]]:
        """The entries of a linked list, each as its place and its fields. The last field leads to the next."""
        while True:
            *fields, step = struct.unpack_from(layout, data, at)
            yield at, *fields
            if not step:
                return
            at += step

    found = Versions()
    if _DT_VERNEED in tags:
        for at, first in chain(locate(tags[_DT_VERNEED]), "<8xII"):
            entries = chain(at + first, "<4xH2xII")
            found.needed.update(text(name) for __, flags, name in entries if not flags & _VER_FLG_WEAK)
    if _DT_VERDEF in tags:
        for at, first in chain(locate(tags[_DT_VERDEF]), "<12xII"):
            found.offered.add(text(struct.unpack_from("<I", data, at + first)[0]))
    return found


def number(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def newest(names: Iterable[str], family: str) -> str | None:
    """The highest version of a family, such as 2.32 of GLIBC."""
    found = [match[1] for name in names if (match := re.fullmatch(family + r"_(\d[\d.]*)", name))]
    return max(found, key=number, default=None)
