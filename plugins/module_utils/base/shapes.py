"""Compares JSON with the TypedDict that it should be, where there is no pydantic to do that."""

from __future__ import annotations

import functools
import itertools
import math
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Union, get_args, get_origin

_SAMPLE = 200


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


def _all_fit(items: Iterable[Any], kind: Any) -> bool:
    # Tuples are the stamps of all files of a package, which each apply reads. So the first stands for the rest.
    return all(made_to_fit(each, kind) for each in itertools.islice(items, 1 if get_origin(kind) is tuple else _SAMPLE))


def made_to_fit(value: Any, kind: Any) -> bool:
    """Removes, at any depth, the keys whose values are of a wrong type. False if `value` is not a `kind` even then.

    Unknown keys fit, and so does any word in place of a Literal's, since a later gpurig may add both.
    """
    origin, inner = get_origin(kind), get_args(kind)
    if hasattr(kind, "__required_keys__"):
        if not isinstance(value, dict):
            return False
        for key, each in _fields(kind).items():
            if key in value and not made_to_fit(value[key], each):
                del value[key]
        return _has_required(value, kind)
    if origin is Union or getattr(origin, "__name__", "") == "UnionType":
        return any(made_to_fit(value, each) for each in inner)
    if origin is Literal:
        return isinstance(value, tuple(map(type, inner)))
    if origin in (dict, Mapping):
        return isinstance(value, dict) and _all_fit(value.values(), inner[1])
    if origin is tuple:
        return isinstance(value, list) and (inner[-1] is ... or len(value) == len(inner))
    if origin is list:
        return isinstance(value, list) and _all_fit(value, inner[0])
    if kind in (int, float):
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return isinstance(value, kind) if kind in (str, bool, dict, list, type(None)) else True
