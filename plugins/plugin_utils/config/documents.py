"""Reads files as people write them, keeps every YAML value as text, and blames errors on a line."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ...module_utils.base.errors import InputError
from ...module_utils.base.process import redact
from .encodings import decode

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_NODES = 100_000

Location = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)


class Model(BaseModel):
    """A mapping that people write: keys in any letter case, and no unknown ones."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    SHORT_FOR: ClassVar[tuple[str, ...]] = ()
    """The keys that a bare value gives, where it may stand for the mapping."""

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, value: Any) -> Any:
        if isinstance(value, str) and cls.SHORT_FOR:
            value = dict.fromkeys(cls.SHORT_FOR, value)
        if not isinstance(value, dict):
            return value
        keys = {_fold(key): item for key, item in value.items()}
        if len(keys) != len(value):
            raise ValueError("a key appears twice, in different letter case; keep one")
        return keys


def _fold(key: object) -> str:
    return str(key).lower().replace("-", "_")


def read_text(path: Path) -> tuple[str, str]:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(
                f"{path}: the file is larger than {MAX_BYTES} bytes", hint="check that it is the right file"
            )
        return decode(data)
    except OSError as error:
        raise InputError(f"cannot read {path}", cause=str(error.strerror), hint="check the path") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: the file is not UTF-8, UTF-16, GBK or Latin-1 text", hint="save it as UTF-8"
        ) from None


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those of a requirements file, each with its number: without comments, and joined after a backslash."""
    held, first = "", 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        first = first if held else number
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line.endswith("\\"):
            held += line[:-1] + " "
        elif whole := (held + line).strip():
            held = ""
            yield first, whole


@dataclass
class Document:
    """Plain data, and where it came from: a file with line numbers, or a variable."""

    origin: str
    data: Any
    lines: dict[Location, int] = field(default_factory=dict)

    def error(self, location: Location, problem: str, hint: str) -> InputError:
        folded: Location = tuple(_fold(part) if isinstance(part, str) else part for part in location)
        line = next((self.lines[folded[:n]] for n in range(len(folded), -1, -1) if folded[:n] in self.lines), None)
        place = f"{self.origin}:{line}" if line else self.origin
        return InputError(f"{place}: {redact(problem)}", hint=hint)

    def parse(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            faults = error.errors()
            # A misspelt key also makes the right one missing; the spelling is the cause.
            fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
            raise self._explain(model, fault) from None

    def _explain(self, model: type[BaseModel], fault: ErrorDetails) -> InputError:
        location: Location = tuple(part for part in fault["loc"] if part != "[key]")
        name = ".".join(str(part) for part in location if isinstance(part, str)) or "the file"
        kind = fault["type"]
        if kind == "extra_forbidden":
            known = _keys_at(model, location[:-1])
            close = difflib.get_close_matches(str(location[-1]), known, n=1)
            hint = f"did you mean `{close[0]}`?" if close else "remove it; the keys here are " + ", ".join(known)
            return self.error(location, f"unknown key `{name}`", hint)
        if kind == "missing":
            return self.error(location, f"`{name}` is missing", f"add `{location[-1]}:` with a value")
        if kind == "value_error":
            problem, __, hint = str(fault["ctx"]["error"]).partition("; ")
            return self.error(location, f"{name}: {problem}", hint)
        wanted = _WANTED.get(kind) or fault["msg"].removeprefix("Input should be ")
        return self.error(location, f"{name}: {redact(repr(fault['input'])):.80} cannot stand here", f"write {wanted}")


_MAPPING = "a mapping of `key: value` lines"
_LIST = "a list, such as [a, b]"
_WANTED = {"model_type": _MAPPING, "dict_type": _MAPPING, "list_type": _LIST, "tuple_type": _LIST}
_WANTED |= {"string_type": "one value, not a list or a mapping", "bool_parsing": "true or false"}


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    for part in location:
        if isinstance(part, str) and part in model.model_fields:
            model = next(iter(_models_in(model.model_fields[part].annotation)), model)
    return [info.alias or name for name, info in model.model_fields.items()]


class _Reader:
    def __init__(self, origin: str) -> None:
        self.document = Document(origin, None)
        self.nodes = 0

    def fail(self, node: yaml.Node, problem: str, hint: str) -> InputError:
        return InputError(f"{self.document.origin}:{node.start_mark.line + 1}: {problem}", hint=hint)

    def convert(self, node: yaml.Node, location: Location) -> Any:
        self.nodes += 1
        if len(location) > MAX_DEPTH or self.nodes > MAX_NODES:
            problem = f"more than {MAX_DEPTH} levels or {MAX_NODES} values, with aliases expanded"
            raise self.fail(node, problem, "look for an alias that repeats itself")
        self.document.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, location)
        return None if node.tag.endswith(":null") else node.value

    def mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.fail(key, "a key must be plain text", "put quotes around a value that starts with `{`")
            if key.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
                merged |= self.convert(value, (*location, "<<"))
                continue
            if key.value in own:
                raise self.fail(key, f"the key `{key.value}` appears twice", "keep one of them")
            place = (*location, _fold(key.value))
            self.document.lines[place] = key.start_mark.line + 1
            own[key.value] = self.convert(value, place)
        return merged | own


def compose(text: str, origin: str) -> yaml.Node | None:
    try:
        return yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark] or [1]
        started = f" ({error.context} that starts on line {marks[-1]})" if error.context and len(marks) > 1 else ""
        raise InputError(
            f"{origin}:{marks[0]}: broken YAML",
            cause=f"{error.problem}{started}",
            hint="indent with spaces, close every bracket and quote, and quote values that hold `: `, `#` or `>`",
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{origin}:{line}: broken YAML", cause=error.reason, hint="remove that character") from None
    except RecursionError:
        raise InputError(f"{origin}: more than {MAX_DEPTH} levels", hint="check that it is the right file") from None


def read_document(path: Path) -> Document:
    return parse_document(read_text(path)[0], str(path))


def parse_document(text: str, origin: str) -> Document:
    """Scalars stay text, so `3.10` and `530.30` keep their zeros. The schema converts them."""
    reader = _Reader(origin)
    node = compose(text, origin)
    reader.document.data = {} if node is None else reader.convert(node, ())
    reader.document.lines.setdefault((), 1)
    return reader.document
