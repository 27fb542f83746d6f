"""Puts runs side by side: their curves, and what differs in their parameters, code and locks."""

from __future__ import annotations

import difflib
import string
from collections.abc import Mapping, Sequence
from typing import TypedDict

from ansible_collections.gpurig.lab.plugins.module_utils.contract.run_results import Curve, RunDetails
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import SUBMITTED, RunReport
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.differences import differing, differing_files

Table = dict[str, list[str | None]]
"""For each name, a value for each run. None where the run lacks it."""
Texts = Mapping[tuple[str, str], Sequence[str | None]]
_MOST_LINES = 400


class ComparedRun(RunReport):
    key: str
    """The letter that stands for it in tables and curves."""
    inventory_host: str
    curves: dict[str, Curve]
    notes: list[str]


class FileDiff(TypedDict):
    file: str
    before: str | None
    """The key of the run that it starts from. None for a source's commit."""
    after: list[str]
    lines: list[str]


class Comparison(TypedDict):
    runs: list[ComparedRun]
    parameters: Table
    shared_parameters: dict[str, str]
    code: Table
    lock: Table
    diffs: list[FileDiff]


def _key(number: int) -> str:
    return (_key(number // 26 - 1) if number >= 26 else "") + string.ascii_uppercase[number % 26]


def _file_name(tree: str, path: str) -> str:
    return path if tree == SUBMITTED else f"{tree}: {path}"


def _code(details: Sequence[RunDetails]) -> Table:
    """A file's versions are numbered, which shows at a glance which runs have the same."""
    origins = [
        {
            _file_name(name, "(commit)"): f"{(tree['commit'] or 'unknown')[:12]}{', local' * tree['is_snapshot']}"
            for name, tree in each["code"].items()
        }
        for each in details
    ]
    table = differing(origins)
    for (name, path), hashes in differing_files([each["code"] for each in details]).items():
        versions = list(dict.fromkeys(filter(None, hashes)))
        row = table[_file_name(name, path)] = []
        for each, content in zip(details, hashes, strict=True):
            is_checkout = name in each["code"] and not each["code"][name]["is_snapshot"]
            word, without = ("edit", "unedited") if is_checkout else ("version", None)
            row.append(f"{word} {versions.index(content) + 1}" if content else without)
    return table


def _diffs(details: Sequence[RunDetails], texts: Texts) -> list[FileDiff]:
    found: list[FileDiff] = []
    for (name, path), all_texts in texts.items():
        having = [number for number, each in enumerate(details) if name in each["code"]]
        groups: dict[str, list[str]] = {}
        for number in having:
            if (text := all_texts[number]) is not None:
                groups.setdefault(text, []).append(_key(number))
        is_snapshot, first = details[having[0]]["code"][name]["is_snapshot"], next(iter(groups), "")
        for text, keys in list(groups.items())[is_snapshot:]:
            if is_snapshot:
                lines = list(difflib.unified_diff(first.splitlines(), text.splitlines(), n=2, lineterm=""))[2:]
            else:
                lines = "".join(text.partition("\n@@")[1:]).splitlines()[1:]
            lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
            before = groups[first][0] if is_snapshot else None
            found += [{"file": _file_name(name, path), "before": before, "after": keys, "lines": lines}] * bool(lines)
    return found


def compare(hosts: Sequence[str], details: Sequence[RunDetails], texts: Texts) -> Comparison:
    parameters = differing([each["parameters"] for each in details])
    runs: list[ComparedRun] = [
        {**each["run"], "key": _key(number), "inventory_host": host, "curves": each["curves"], "notes": each["notes"]}
        for number, (host, each) in enumerate(zip(hosts, details, strict=True))
    ]
    shared = details[0]["parameters"] if details else {}
    return {
        "runs": runs,
        "parameters": parameters,
        "shared_parameters": {name: value for name, value in shared.items() if name not in parameters},
        "code": _code(details),
        "lock": dict(sorted(differing([each["lock"] for each in details]).items())),
        "diffs": _diffs(details, texts),
    }
