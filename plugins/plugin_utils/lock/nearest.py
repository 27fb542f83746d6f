"""Finds the nearest stack for a refusal that only the resolved packages showed, and that the planner cannot mend."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from packaging.requirements import Requirement

from ...module_utils.base.errors import GpurigError
from ..config.values import requirement_name
from ..planner.audit import Resolved
from ..planner.model import Refusal
from ..stack.data import DumpedStack, OverrideData
from ..stack.schema import Stack

_REASON = "the declared requirement cannot be met on this host"


def _users(packages: Mapping[str, Resolved], culprit: str) -> list[str]:
    """It, and all that need it, the nearest first."""
    found = [culprit]
    for name in found:
        found += [user for user, each in packages.items() if name in each.requires and user not in found]
    return found


def _edited(data: DumpedStack, name: str, *, keep: bool, is_declared: bool) -> tuple[DumpedStack, str]:
    data = copy.deepcopy(data)
    data["constraints"] = [line for line in data.get("constraints", ()) if requirement_name(line) != name]
    own = [Requirement(line) for line in data.get("packages", ()) if requirement_name(line) == name]
    data["packages"] = [line for line in data.get("packages", ()) if requirement_name(line) != name]
    data["packages"] += [f"{name}[{','.join(sorted(each.extras))}]".removesuffix("[]") for each in own if keep]
    data["overrides"] = [each for each in data.get("overrides", ()) if requirement_name(each["package"]) != name]
    if not is_declared:
        return data, f"remove the bounds on `{name}`" if keep else f"remove `{name}`"
    entry: OverrideData = {"package": name, "reason": _REASON}
    data["overrides"].append(entry if keep else {**entry, "drop": True})
    return data, f"add an entry for `{name}` to `overrides`" + ", with `drop: true`" * (not keep)


def _candidates(stack: Stack, declared: Sequence[str], users: Sequence[str]) -> Iterator[tuple[DumpedStack, str]]:
    """Another version comes before doing without."""
    dumped = stack.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"extends", "pins"})
    lines = [*stack.packages, *stack.constraints, *declared]
    bounded = {requirement_name(line) for line in lines if Requirement(line).specifier}
    named = set(map(requirement_name, (*stack.packages, *declared)))
    for keep, names in ((True, bounded), (False, named)):
        for name in [each for each in users if each in names][:2]:
            is_declared = name in map(requirement_name, declared)
            yield _edited(cast(DumpedStack, dumped), name, keep=keep, is_declared=is_declared)


def with_nearest(
    refusal: Refusal,
    stack: Stack,
    declared: Sequence[str],
    packages: Mapping[str, Resolved],
    culprit: str,
    settle: Callable[[Stack], object],
) -> Refusal:
    """`declared` is what the sources require. `settle` raises for a stack that does not lock."""
    for data, words in _candidates(stack, declared, _users(packages, culprit)):
        try:
            settle(other := Stack.model_validate(data))
        except GpurigError:
            continue
        nearest = other.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return refusal.model_copy(update={"nearest": nearest, "hint": words})
    return refusal
