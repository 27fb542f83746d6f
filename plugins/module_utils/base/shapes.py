"""Compares JSON with the TypedDict that it should be, where there is no pydantic to do that."""

from __future__ import annotations

import functools
import itertools
import math
import typing
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin

# A record may list every file of a package, and each apply reads it. Another program's file differs from the start.
_SAMPLE = 40


@functools.cache
def _fields(kind: Any) -> Mapping[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except (TypeError, NameError):
        # Python 3.9 cannot evaluate `A | B`, nor any Python a name imported for mypy alone. Only keys are checked then.
        return {}


def _has_required(value: Mapping[str, object], kind: Any) -> bool:
    # Under `from __future__ import annotations`, a TypedDict does not see its own `NotRequired`.
    lacking = (key for key in getattr(kind, "__required_keys__", ()) if key not in value)
    return all("NotRequired" in str(kind.__annotations__[key]) for key in lacking)


def fits(value: Any, kind: Any) -> bool:
    """Unknown keys fit, and so does any word in place of a Literal's, since a later gpurig may add both."""
    origin, inner = get_origin(kind), get_args(kind)
    if hasattr(kind, "__required_keys__"):
        is_whole = isinstance(value, dict) and _has_required(value, kind)
        return is_whole and all(fits(value[key], each) for key, each in _fields(kind).items() if key in value)
    if origin is Union or getattr(origin, "__name__", "") == "UnionType":
        return any(fits(value, each) for each in inner)
    if origin is Literal:
        return isinstance(value, tuple(map(type, inner)))
    if origin in (dict, Mapping):
        sample = itertools.islice(value.values(), _SAMPLE) if isinstance(value, dict) else None
        return sample is not None and all(fits(each, inner[1]) for each in sample)
    if origin is tuple:
        return isinstance(value, list) and (inner[-1] is ... or len(value) == len(inner))
    if origin is list:
        return isinstance(value, list) and all(fits(each, inner[0]) for each in value[:_SAMPLE])
    if kind in (int, float):
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return isinstance(value, kind) if kind in (str, bool, dict, list, type(None)) else True


def sound_part(value: Mapping[str, Any], kind: Any) -> dict[str, Any] | None:
    """`value` without the keys that do not fit. None if `kind` requires one of those, or another that is missing."""
    fields = _fields(kind)
    kept = {key: each for key, each in value.items() if key not in fields or fits(each, fields[key])}
    return kept if _has_required(kept, kind) else None
