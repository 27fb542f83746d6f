"""Lays runs side by side, and keeps what differs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils.contract.run_results import CodeTree

_MOST_SHOWN = 20
_CODE = (".py", ".sh", ".yaml", ".yml", ".toml", ".jinja", ".json", ".cu", ".cpp")


def differing(tables: Sequence[Mapping[str, str]]) -> dict[str, list[str | None]]:
    """For each name that not all runs have alike, each run's value."""
    names = dict.fromkeys(name for table in tables for name in table)
    rows = {name: [table.get(name) for table in tables] for name in names}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def differing_files(code: Sequence[Mapping[str, CodeTree]]) -> dict[tuple[str, str], list[str | None]]:
    """By tree and path. Files are compared only among the runs that have the tree, and have it in the same form."""
    found: dict[tuple[str, str], list[str | None]] = {}
    for name in sorted({name for trees in code for name in trees}):
        having = [trees[name] for trees in code if name in trees]
        if len({tree["is_snapshot"] for tree in having}) == 1:
            for path in sorted(differing([tree["files"] for tree in having])):
                found[name, path] = [trees[name]["files"].get(path) if name in trees else None for trees in code]
    return found


def worth_showing(code: Sequence[Mapping[str, CodeTree]]) -> list[tuple[str, str]]:
    """Those whose lines are compared too: code before data, where there are many."""
    return sorted(differing_files(code), key=lambda each: not each[1].endswith(_CODE))[:_MOST_SHOWN]
