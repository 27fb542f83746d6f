"""`lock --upgrade-package`: frees some pins of a lock and keeps the rest. And what has moved between two locks."""

from __future__ import annotations

import copy
import difflib
import re
from collections.abc import Sequence
from typing import TypedDict

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...module_utils.base.errors import InputError
from ...module_utils.contract import units
from ...module_utils.contract.lock import Lock

_PLANNED = ("torch", "vllm", "sglang", "flash-attn")
_MOST_SHOWN = 40


class Move(TypedDict):
    subject: str
    before: str | None
    after: str | None


def moves(old: Lock, new: Lock) -> list[Move]:
    before, after = units.contents(old), units.contents(new)
    subjects = [each for each in sorted({*before, *after}) if before.get(each) != after.get(each)]
    found: list[Move] = [{"subject": each, "before": before.get(each), "after": after.get(each)} for each in subjects]
    return sorted(found, key=lambda move: move["subject"].startswith("conda "))


def described(moved: Sequence[Move]) -> list[str]:
    lines = [
        f"{move['subject'].removeprefix('python ')} {move['before'] or '(new)'} -> {move['after'] or '(removed)'}"
        for move in moved
    ]
    return lines if len(lines) <= _MOST_SHOWN else [*lines[:_MOST_SHOWN], f"{len(lines) - _MOST_SHOWN} more"]


def name_of(wanted: str) -> str:
    """`wanted` is a package, with or without a bound, a source, a model or a dataset."""
    try:
        asked = Requirement(wanted)
    except InvalidRequirement:
        return canonicalize_name(wanted)
    if asked.url or asked.marker or (asked.specifier and canonicalize_name(asked.name) in _PLANNED):
        raise InputError(f"cannot upgrade to {asked.name}{asked.specifier} in this form", hint="write it in the stack")
    return canonicalize_name(asked.name)


def _names(lock: Lock) -> set[str]:
    names = [subject.partition(" ")[2] for subject in units.contents(lock)]
    return {canonicalize_name(name) for name in (*names, *(each["package"] or "" for each in lock["sources"])) if name}


def held_by(lock: Lock, wanted: Sequence[str]) -> list[str]:
    return [each for each in wanted if name_of(each) in _names(lock)]


def not_held(locks: Sequence[Lock], wanted: Sequence[str]) -> InputError | None:
    known = sorted({name for lock in locks for name in _names(lock)})
    if not locks or not (strays := [name for name in map(name_of, wanted) if name not in known]):
        return None
    close = difflib.get_close_matches(strays[0], known, n=1)
    hint = f"did you mean {close[0]}?" if close else "to install it, use `gpurig add`"
    return InputError(f"no lock holds {strays[0]}", hint=hint)


def freed(wanted: Sequence[str]) -> dict[str, str]:
    """Each name with its bound. An engine's release fixes its torch, and torch its companions."""
    bounds = {name_of(each): "".join(re.findall(r"[<>=!~].*", each)) for each in wanted}
    moves_torch = bounds.keys() & {"torch", "vllm", "sglang"}
    return dict.fromkeys(("torch", "torchvision", "torchaudio") if moves_torch else (), "") | bounds


def loosened(lock: Lock, wanted: Sequence[str]) -> Lock:
    """What a new lock may keep of this one."""
    names, kept = freed(wanted), copy.deepcopy(lock)

    def stays(*own: str | None) -> bool:
        return names.keys().isdisjoint(canonicalize_name(name) for name in own if name)

    kept["python"] = [each for each in kept["python"] if stays(each["name"])]
    kept["sources"] = [each for each in kept["sources"] if stays(each["name"], each["package"])]
    kept["extensions"] = [each for each in kept["extensions"] if stays(each["name"])]
    kept["models"] = [each for each in kept["models"] if stays(each["repo"])]
    kept["datasets"] = [each for each in kept.get("datasets", []) if stays(each["name"])]
    kept["conda"] = [each for each in kept["conda"] if stays(each["name"])]
    kept["inputs"]["python"] = ""
    if kept["conda"] != lock["conda"]:
        kept["inputs"]["conda"] = ""
    for part in ("torch", "vllm", "sglang", "flash_attn"):
        if not stays(part):
            kept["plan"][part] = None
    return kept
