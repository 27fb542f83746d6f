"""Adds to and takes from a stack file's lists by changing only those characters, so that comments and layout stay."""

from __future__ import annotations

import json
import re
from typing import cast

import yaml

from ..config.documents import compose
from ..config.values import requirement_name


def _written(requirement: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.=-]*", requirement) and yaml.safe_load(requirement) == requirement
    return requirement if is_plain else json.dumps(requirement)


def _list_at(root: yaml.MappingNode, key: str) -> tuple[yaml.Node | None, list[yaml.Node]]:
    """The value of `key`, and its items. One value stands for a list of one."""
    node = next((value for name, value in root.value if name.value.lower() == key), None)
    if node is None or node.tag.endswith(":null"):
        return node, []
    return node, node.value if isinstance(node, yaml.SequenceNode) else [node]


def with_package(text: str, requirement: str, key: str = "packages") -> str:
    """`text`, a valid stack, with `requirement` in the list `key`. In `packages` it replaces any other of its name."""
    newline = "\r\n" if "\r\n" in text else "\n"
    root = cast(yaml.MappingNode, compose(text, "the stack"))
    word = _written(requirement)

    def splice(start: int, end: int, new: str) -> str:
        return text[:start] + new + text[end:]

    def after_line(index: int, line: str) -> str:
        end = text.find(newline, index)
        return text + newline + line + newline if end < 0 else splice(end, end, newline + line)

    node, items = _list_at(root, key)
    if node is None and root.flow_style:
        return splice(root.start_mark.index + 1, root.start_mark.index + 1, f'"{key}": [{json.dumps(requirement)}], ')
    if node is None:
        indent = " " * root.start_mark.column
        return after_line(len(text[: root.end_mark.index].rstrip()), f"{indent}{key}:{newline}{indent}  - {word}")
    for item in items if key == "packages" else ():
        if requirement_name(item.value) == requirement_name(requirement):
            return splice(item.start_mark.index, item.end_mark.index, word)
    start, end = node.start_mark.index, node.end_mark.index
    if not items:
        return splice(start, end, f"{'' if end > start else ' '}[{word}]")
    if not isinstance(node, yaml.SequenceNode):
        return splice(start, end, f"[{_written(node.value)}, {word}]")
    last = items[-1].end_mark.index
    if node.flow_style:
        return splice(last, last, f", {word}")
    return after_line(last, f"{' ' * node.start_mark.column}- {word}")


def _cut(text: str, start: int, end: int) -> str:
    """Without these characters, and without their line if nothing else is on it."""
    line = text.rfind("\n", 0, start) + 1
    blank = re.compile(r"[ \t]*(\r?\n|\Z)").match(text, end)
    if text[line:start].strip():
        return text[:start] + text[end:]
    return text[:line] + text[blank.end() :] if blank else text[:start] + text[end:].lstrip(" \t")


def _without_item(text: str, node: yaml.Node, item: yaml.Node) -> str:
    start, end = item.start_mark.index, item.end_mark.index
    if not isinstance(node, yaml.SequenceNode):
        return f"{text[:start]}[]{text[end:]}"
    if not node.flow_style:
        dashes = re.finditer(r"^[ \t]*(-)\s", text[:start], re.M)
        rest = _cut(text, max((each.start(1) for each in dashes), default=start), end)
        if len(node.value) > 1:
            return rest
        keys = re.finditer(r"^[ \t\ufeff]*[\"']?packages[\"']?[ \t]*:", text[: node.start_mark.index], re.M | re.I)
        colon = max((each.end() for each in keys), default=0)
        return f"{rest[:colon]} []{rest[colon:]}"
    if after := re.compile(r"\s*,(?:[ \t]*(?![ \t#]))?").match(text, end):
        return _cut(text, start, after.end())
    previous = [each.end_mark.index for each in node.value if each.end_mark.index <= start]
    is_bare = previous and text[previous[-1] : start].strip() == ","
    return _cut(text, previous[-1] if is_bare else start, end)


def without_package(text: str, name: str) -> str:
    """`text`, a valid stack, without the requirements for `name` among its packages. Every comment stays."""
    node, items = _list_at(cast(yaml.MappingNode, compose(text, "the stack")), "packages")
    item = next((each for each in items if requirement_name(each.value) == name), None)
    return without_package(_without_item(text, node, item), name) if node and item else text
