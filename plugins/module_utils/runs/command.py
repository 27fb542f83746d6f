"""Makes a run's command line from its definition, the user's extra arguments and the placeholders' values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from ..base.errors import GpurigError
from ..contract.runs import RunDefinition

SCALARS = ("run", "name", "gpus", "cpus", "steps", "port", "entity", "project")
TABLES = ("models", "datasets", "sources")
PLACEHOLDER = re.compile(rf"(?<!\$)\{{(?:({'|'.join(SCALARS)})|({'|'.join(TABLES)})\[([^\]]+)\])\}}")
_HYDRA_ITEM = re.compile(rf"(?:{PLACEHOLDER.pattern}|[^,\[\]])+")
_HYDRA_PLAIN = re.compile(r"[\w/+.$%*@?|: -]*", re.ASCII)
_OVERRIDE = re.compile(r"(\+{0,2})([A-Za-z_][\w./@-]*)=(.*)", re.DOTALL)
_FLAG = re.compile(r"--([A-Za-z_][\w.-]*)(?:=(.*))?", re.DOTALL)


class Values(TypedDict, total=False):
    """What the placeholders stand for. The last three hold folders by name."""

    run: str
    name: str
    gpus: int
    cpus: int
    steps: int | str
    port: int | str
    entity: str
    project: str
    models: dict[str, str]
    datasets: dict[str, str]
    sources: dict[str, str]


def key_of(name: str) -> str:
    """The name by which two spellings of a parameter are one, and by which a rule reads it."""
    return name.lstrip("+").replace("-", "_")


def merged(*layers: Mapping[str, str | None]) -> dict[str, str]:
    """Later layers win, and None removes. A key keeps the `+` that an earlier layer gave it."""
    found: dict[str, tuple[str, str | None]] = {}
    for layer in layers:
        for name, value in layer.items():
            earlier = found.get(key_of(name), (name, None))
            found[key_of(name)] = (earlier[0] if earlier[1] is not None and name[0] != "+" else name, value)
    return {name: value for name, value in found.values() if value is not None}


def expand(text: str, known: Values) -> str:
    values: Mapping[str, Any] = known  # The text chooses the key.

    def value(match: re.Match[str]) -> str:
        if match[1]:
            return str(values[match[1]])
        if match[3] not in values[match[2]]:
            what = f"the run needs {match[3]}, which is not among the {match[2]} of the installed stack"
            raise GpurigError(what, hint=f"list it under `{match[2]}`, and apply the stack")
        return str(values[match[2]][match[3]])

    return PLACEHOLDER.sub(value, text)


def _for_hydra(text: str, values: Values) -> str:
    """Hydra's grammar takes a path with Chinese letters or brackets only in quotes."""

    def item(match: re.Match[str]) -> str:
        expanded = expand(match[0], values)
        is_plain = expanded == match[0] or _HYDRA_PLAIN.fullmatch(expanded) or "${" in match[0]
        return expanded if is_plain else "'" + expanded.replace("'", "\\'") + "'"

    return expand(text, values) if re.search("['\"]", text) else _HYDRA_ITEM.sub(item, text)


def given(style: str, arguments: Sequence[str]) -> dict[str, str]:
    """The parameters that the user's extra arguments set."""
    if style == "hydra":
        return {found[1] + found[2]: found[3] for word in arguments if (found := _OVERRIDE.fullmatch(word))}
    words: dict[str, list[str]] = {}
    current: list[str] = []
    for word in arguments:
        if flag := _FLAG.fullmatch(word):
            current = words[flag[1]] = [] if flag[2] is None else [flag[2]]
        else:
            current.append(word)
    return {name: " ".join(each) for name, each in words.items()}


def without(style: str, arguments: Sequence[str], newer: Sequence[str]) -> list[str]:
    """`arguments`, less the parameters that `newer` sets again."""
    replaced, kept, dropping = set(map(key_of, given(style, newer))), [], False
    for word in arguments:
        if style == "hydra" or _FLAG.fullmatch(word):
            dropping = not replaced.isdisjoint(map(key_of, given(style, [word])))
        kept += [] if dropping else [word]
    return kept


def parameters(definition: RunDefinition, values: Values, arguments: Sequence[str] = ()) -> dict[str, str]:
    """What the framework will be given, by `key_of`."""
    params = merged(definition["params"], given(definition["style"], arguments))
    is_literal = definition.get("submitted")
    return {key_of(name): value if is_literal else expand(value, values) for name, value in params.items()}


def _flags(name: str, value: str, values: Values) -> Iterator[str]:
    yield f"--{name}"
    is_list = re.fullmatch(r"\[[^'\"]*\]", value)
    items = [match[0].strip() for match in _HYDRA_ITEM.finditer(value)] if is_list else [value] if value else []
    yield from (expand(item, values) for item in items)


def argv(definition: RunDefinition, values: Values, arguments: Sequence[str] = ()) -> list[str]:
    """The command, the parameters that the user has not set, and then the user's arguments as they were typed."""
    if definition.get("submitted"):
        return list(arguments)
    style, params = definition["style"], merged(definition["params"])
    theirs = set(map(key_of, given(style, arguments)))
    words = [expand(word, values) for word in definition["command"]]
    own = {name: value for name, value in params.items() if key_of(name) not in theirs}
    if style != "hydra":
        words += [word for name, value in own.items() for word in _flags(name, value, values)]
        return words + [expand(word, values) for word in arguments]
    words += [f"{name}={_for_hydra(value, values)}" for name, value in own.items()]
    spelt = {key_of(name): name for name in params}
    for word in arguments:
        if found := _OVERRIDE.fullmatch(word):
            name = found[1] + found[2] if found[1] else spelt.get(key_of(found[2]), found[2])
            word = f"{name}={_for_hydra(found[3], values)}"
        words.append(word)
    return words


def with_params(definition: RunDefinition, *layers: Mapping[str, str | None]) -> RunDefinition:
    return {**definition, "params": merged(definition["params"], *layers)}
