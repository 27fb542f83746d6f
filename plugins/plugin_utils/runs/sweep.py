"""Turns `--sweep KEY=A,B` into the arguments of one run for each combination."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from ...module_utils.base.errors import InputError
from ...module_utils.contract.runs import RunDefinition, Variant
from ...module_utils.runs import command

_MOST_RUNS = 100
_KEY = re.compile(r"\+{0,2}[A-Za-z_][\w./@-]*")
_ASSIGNMENT = re.compile(rf"({_KEY.pattern})=.*", re.DOTALL)
_PIECE = re.compile(r"\\,|.", re.DOTALL)


def _split(text: str) -> list[str]:
    """At commas, except in brackets and after a backslash."""
    values, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth = max(0, depth + (piece in "[{(") - (piece in "]})"))
        if piece == "," and not depth:
            values.append("")
        else:
            values[-1] += piece[-1]
    return values


def parse(sweep: Sequence[str] | Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    if isinstance(sweep, Mapping):
        pairs = [(key, _split(each) if isinstance(each, str) else list(map(str, each))) for key, each in sweep.items()]
    else:
        pairs = [(key, _split(values)) for key, __, values in (each.partition("=") for each in sweep)]
    found: dict[str, list[str]] = {}
    for written, values in pairs:
        key, values = written.strip().lstrip("-"), [each.strip() for each in values]
        if not _KEY.fullmatch(key) or not values or not all(values):
            what = f"cannot sweep {written!r:.80} over {','.join(values)!r:.80}"
            raise InputError(what, hint="write KEY=A,B with no empty value, such as lr=1e-5,3e-5")
        if command.key_of(key) in map(command.key_of, found) or len(set(values)) < len(values):
            raise InputError(f"the sweep has {key} or one of its values twice", hint="give each once")
        found[key] = values
    if (count := math.prod(map(len, found.values()))) > _MOST_RUNS:
        raise InputError(f"the sweep has {count} combinations", hint=f"give at most {_MOST_RUNS} at a time")
    return found


def _in_command(words: Sequence[str], key: str, value: str) -> list[str]:
    """In place of the value that the command has, or else at its end, in the manner of its other arguments."""
    for at, word in reversed(list(enumerate(words))):
        name, equals, __ = word.partition("=")
        if at and command.key_of(name.removeprefix("--")) == command.key_of(key):
            if equals:
                return [*words[:at], f"{name}={value}", *words[at + 1 :]]
            if word.startswith("--"):
                has_value = any(not each.startswith("--") for each in words[at + 1 : at + 2])
                return [*words[: at + 1], value, *words[at + 1 + has_value :]]
    ends_with_override = _ASSIGNMENT.fullmatch(words[-1]) and not words[-2:][0].startswith("-")
    return [*words, f"{key}={value}"] if ends_with_override else [*words, f"--{key}", value]


def _submitted(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    places = re.compile(rf"(?<!\$)\{{({'|'.join(map(re.escape, values))})\}}")
    placed = {key for word in words for key in places.findall(word)}
    found = [places.sub(lambda match: values[match[1]], word) for word in words]
    for key, value in values.items():
        found = found if key in placed else _in_command(found, key, value)
    return found


def _arguments(definition: RunDefinition, arguments: Sequence[str], values: Mapping[str, str]) -> list[str]:
    if definition.get("submitted"):
        return _submitted(arguments, values)
    style = definition["style"]
    own = [
        word for key, each in values.items() for word in ([f"{key}={each}"] if style == "hydra" else [f"--{key}", each])
    ]
    return [*command.without(style, arguments, own), *own]


def variants(
    definition: RunDefinition, arguments: Sequence[str], sweep: Mapping[str, Sequence[str]], sweep_id: str
) -> list[Variant]:
    """The last key changes fastest."""
    if not sweep:
        return [{"arguments": list(arguments), "sweep": None}]
    points = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    return [
        {"arguments": _arguments(definition, arguments, point), "sweep": {"id": sweep_id, "values": point}}
        for point in points
    ]
