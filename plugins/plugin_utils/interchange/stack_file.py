"""The text of an imported stack: what was left out or changed on top, and beside each line where it came from."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

import yaml
from packaging.utils import canonicalize_name

from ...module_utils.base.errors import certain
from ..config.documents import Document
from ..stack.data import ImportedStack
from ..stack.schema import Stack
from .found import FoundPackages
from .translate import NAMES

_BY_NAME = ("sources", "extensions", "env")
_BY_ITEM = ("packages", "constraints", "conda_packages", "prereleases")
_ALSO_FROM = {"cuda_toolkit": ("cuda-toolkit", "cuda-nvcc", "cuda"), "torch": ("cuda",)}
_COMMENT_COLUMN = 44
Subject = tuple[str, str, str]
"""A line's key of the stack, the name that it is about, and its value."""


class _Indenting(yaml.SafeDumper):
    """Indents lists, as people and `gpurig add` do."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


def remarks(found: FoundPackages) -> list[str]:
    by_reason = defaultdict(list)
    for each in found.left_out:
        by_reason[each["why"]].append(each["what"])
    left_out = [f"left out {', '.join(items)}: {why}" for why, items in by_reason.items()]
    return [*left_out, *(f"changed: {each}" for each in found.changes)]


def remark_lines(remark: str) -> str:
    lines = textwrap.wrap(f"- {remark}", 116, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


def commented(line: str, comment: str) -> str:
    shown = "".join(character for character in " ".join(comment.split()) if character.isprintable())
    return f"{line:{_COMMENT_COLUMN - 2}}  # {shown}"


def _body(data: ImportedStack) -> str:
    ordered = {key: value for key in Stack.model_fields if (value := data.get(key))}
    return yaml.dump(ordered, Dumper=_Indenting, sort_keys=False, width=1 << 20, allow_unicode=True)


def _field(node: yaml.Node, name: str) -> list[yaml.Node]:
    return [value for key, value in node.value if key.value == name] if isinstance(node, yaml.MappingNode) else []


def _name(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.+-]", line)[0])


def _subjects(body: str) -> Iterator[tuple[int, Subject]]:
    """By the line's number. A value that spans lines has no room for a comment."""
    for key, node in certain(yaml.compose(body)).value:
        about: list[tuple[yaml.Node, str]] = []
        if key.value in _BY_ITEM:
            about = [(item, _name(item.value)) for item in node.value]
        elif key.value in _BY_NAME:
            about = [(name, name.value) for name, value in node.value if "\n" not in value.value]
        elif key.value == "overrides":
            about = [(line, _name(line.value)) for item in node.value for line in _field(item, "package")]
        elif key.value == "indexes":
            lists = [names for __, index in node.value for names in _field(index, "packages")]
            about = [(name, name.value) for names in lists for name in names.value]
        elif key.value == "checks":
            lists = [modules for check in node.value for modules in _field(check, "imports")]
            about = [(module, f"import {module.value}") for modules in lists for module in modules.value]
        else:
            value = next(iter(_field(node, "version")), node).value
            yield key.start_mark.line, (key.value, key.value, value if isinstance(value, str) else "auto")
        yield from ((each.start_mark.line, (key.value, name, each.value)) for each, name in about)


def _origin(name: str, found: FoundPackages) -> str | None:
    in_conda = [conda for conda, pypi in NAMES["renamed"].items() if pypi == name]
    origins = {str(canonicalize_name(key)): place for key, place in found.origins.items()} | found.origins
    names = (name, canonicalize_name(name), *in_conda, *_ALSO_FROM.get(name, ()))
    return next((origins[each] for each in names if each in origins), None)


def stack_text(data: ImportedStack, found: FoundPackages, origin: str, as_read: ImportedStack | None = None) -> str:
    """`as_read` is the stack before its trial."""
    Document(f"the stack made of {origin}", data).parse(Stack)
    body = _body(data)
    lines, untouched = body.split("\n"), {subject for __, subject in _subjects(_body(as_read) if as_read else body)}
    for number, subject in _subjects(body):
        place = found.origins.get(f"constraint {subject[1]}") if subject[0] == "constraints" else None
        notes = [place or _origin(subject[1], found), None if subject in untouched else "from the trial, see above"]
        if any(notes):
            lines[number] = commented(lines[number], "; ".join(filter(None, notes)))
    head = f"# Imported from {' '.join(origin.split())}.\n" + "".join(map(remark_lines, remarks(found)))
    return head + "\n".join(lines)
