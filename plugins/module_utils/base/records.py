"""The JSON files in which gpurig keeps its state on a host. Each states its format, so that none is misread."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, cast

from .errors import GpurigError
from .files import read_json, write_json
from .shapes import made_to_fit

FORMAT = 1
T = TypeVar("T")


def read_record(path: Path, kind: type[T]) -> T | None:
    """Without the keys whose values are not of the types in the TypedDict `kind`.

    None if the file is missing, damaged or another program's, or is left without a key that `kind` requires.
    """
    record = read_json(path)
    if record is None or not isinstance(record.get("format", FORMAT), int):
        return None
    if record.get("format", FORMAT) > FORMAT:
        cause = f"{path} has format {record['format']}, and this gpurig reads {FORMAT}"
        raise GpurigError("a newer gpurig has worked on this root", cause=cause, hint="upgrade gpurig")
    return cast(T, record) if made_to_fit(record, kind) else None


def read_listed(path: Path, kind: type[T]) -> T | None:
    """For a list to show, which one record must not spoil: also None for one that is unreadable, or is newer.

    Nothing may be deleted because this finds no record.
    """
    try:
        return read_record(path, kind)
    except (OSError, GpurigError):
        return None


def write_record(path: Path, record: Mapping[str, object]) -> None:
    write_json(path, {**record, "format": FORMAT})
