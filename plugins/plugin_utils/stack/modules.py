"""Which package gives a module. A name that the table lacks is never guessed: on PyPI it may be a stranger's."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import yaml


@cache
def _table() -> dict[str, str]:
    return dict(yaml.load(Path(__file__).with_name("modules.yml").read_text(), yaml.BaseLoader))


def is_well_known(package: str) -> bool:
    return package in _table().values()


def package_for(module: str) -> str | None:
    """By the longest start of its dotted name that the table has."""
    parts = module.split(".")
    return next(filter(None, (_table().get(".".join(parts[:end])) for end in range(len(parts), 0, -1))), None)
