"""Finds the Python that a stack's versions were made for, by the wheels that the index has of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from .. import planner
from ..lock.dating import newest
from ..lock.resolver import ResolveRequest
from ..planner.catalog import load_catalog
from ..planner.model import Hardware, Plan, Platform
from ..planner.versions import allows, allows_python, parse, pinned
from ..stack.schema import Stack
from ..transport.controller import Controller

_ANY_LATER = "9999"


@dataclass(frozen=True)
class Fit:
    python: str
    absent: frozenset[str]
    """The packages of which this Python can take no version within the bounds."""
    built: frozenset[str]
    """Those that it gets only from an sdist."""

    def cost(self, counts_builds: bool) -> tuple[int, int]:
        return len(self.absent), len(self.built) * counts_builds


def _fit(controller: Controller, bounds: Mapping[str, str], python: str, platform: Platform, offline: bool) -> Fit:
    pins = {name: parse(pin).public for name, bound in bounds.items() if (pin := pinned(bound))}
    # uv ends at the first pin that it cannot meet. Below a ceiling, one answer tells of them all.
    lines = [f"{name}<={pins[name]}" if name in pins else name + bound for name, bound in bounds.items()]
    found = newest(controller, ResolveRequest(f"{python}.99", platform, lines, offline=offline), bounds)
    met = {name for name, each in found.items() if name not in pins or parse(each.version) == parse(pins[name])}
    built = {name for name in met if not found[name].wheels and not allows(bounds[name], _ANY_LATER)}
    return Fit(python, frozenset(bounds.keys() - met), frozenset(built))


@dataclass
class PythonChoice:
    controller: Controller
    stack: Stack
    hardware: Hardware
    allowed: str
    """The range that the projects declare."""

    def near(self, python: str, bound: str = "") -> list[str]:
        """The others that the projects allow, the nearest first."""
        known = [each for each in load_catalog().preferences.pythons if each != python]
        known = [each for each in known if allows_python(self.allowed, each) and allows_python(bound, each)]
        return sorted(known, key=lambda each: abs(parse(each).minor - parse(python).minor))

    def is_planned(self, python: str) -> bool:
        return isinstance(planner.plan(self.stack.model_copy(update={"python": python}), self.hardware), Plan)

    def better(self, plan: Plan, asked: Mapping[str, SpecifierSet], counts_builds: bool) -> tuple[str, str] | None:
        """A Python that suits more of these versions than the plan's, and why."""
        bounds = {name: str(bound) for name, bound in asked.items() if bound}
        current = ".".join(plan.python.split(".")[:2])
        if not allows_python(self.allowed, current):
            current = next(iter(self.near(current)), current)
        own = _fit(self.controller, bounds, current, plan.platform, offline=False)
        if not any(own.cost(counts_builds)):
            return None
        others = [_fit(self.controller, bounds, each, plan.platform, offline=True) for each in self.near(current)]
        for other in sorted(others, key=lambda each: each.cost(counts_builds)):
            if other.cost(counts_builds) < own.cost(counts_builds) and self.is_planned(other.python):
                gained = sorted(own.absent - other.absent) or sorted(own.built - other.built)
                names = ", ".join(name + bounds[name] for name in gained[:4]) + " and more" * (len(gained) > 4)
                return other.python, f"the index has no wheel of {names} for {current}"
        return None
