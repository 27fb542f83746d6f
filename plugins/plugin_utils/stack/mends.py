"""The requirement that mends a failed import. The doctor gives those for pairs of versions."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .modules import package_for

# With a dot in its name, the package is there and of another version.
_MISSING = re.compile(r"No module named '(\w+)'")


@dataclass(frozen=True)
class Mend:
    requirement: str
    why: str


def for_missing_modules(failure: str) -> list[Mend]:
    """A module's package is never guessed: PyPI's project of that name may be anyone's."""
    known = ((module, package_for(module)) for module in dict.fromkeys(_MISSING.findall(failure)))
    return [
        Mend(package, f"the code imports {module}, which nothing installed") for module, package in known if package
    ]
