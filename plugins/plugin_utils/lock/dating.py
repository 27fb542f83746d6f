"""Keeps a resolution near its date: no later than it must be, and with no package that slid back by years."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...module_utils.base.errors import GpurigError
from ..config.values import requirement_name
from ..planner.versions import parse
from ..transport.controller import Controller
from .resolver import Package, ResolveRequest, TooEarly, Unsatisfiable, resolve, resolve_once

_DAYS_LATER = (7, 30, 90, 180, 365, 730)
_FAR_BEHIND = datetime.timedelta(days=180)
_MOST_TRIALS = 4


def newest(controller: Controller, request: ResolveRequest, names: Collection[str]) -> dict[str, Package]:
    """The newest release of each as of the date, within the stack's own bounds. A name without one is left out."""
    left = set(names)
    bounds = [each for each in (*request.requirements, *request.constraints, *request.overrides) if "[" not in each]
    while left:
        # With their metadata declared, uv reads the index's pages alone.
        alone = request.only(*sorted(left), metadata=[{"name": name} for name in left], no_deps=True, preferred={})
        alone = replace(alone, constraints=[each for each in bounds if requirement_name(each) in left], projects={})
        try:
            return resolve_once(controller, alone)
        except Unsatisfiable as error:
            if not (absent := left & set(re.findall(r"depends on ([\w.-]*\w)", error.cause))):
                break
            left -= absent
    return {}


def _open(request: ResolveRequest, packages: Mapping[str, Package]) -> dict[str, Package]:
    """Those that the resolver was free to choose."""
    return {name: each for name, each in packages.items() if each.uploaded and not request.settles(each)}


def resolve_dated(controller: Controller, request: ResolveRequest) -> dict[str, Package]:
    """Where the pins need packages from after `as_of`, those alone are later, and by as little as will do."""
    try:
        return resolve(controller, request)
    except TooEarly as error:
        day, packages = error.day, None
        for days in (*_DAYS_LATER, None):
            later = replace(request, as_of=day + datetime.timedelta(days) if days else None)
            with contextlib.suppress(TooEarly):
                packages = resolve(controller, later)
                break
        if packages is None:
            raise
    on_time = {name: each.version for name, each in newest(controller, request, _open(request, packages)).items()}
    packages = resolve(controller, replace(later, preferred={**on_time, **request.preferred}))
    late = [f"{name} {each.version}" for name, each in _open(request, packages).items() if each.is_after(day)]
    if late:
        controller.say(f"nothing as of {day} meets the stack, so these are later: {', '.join(late)}")
    return packages


def _has_new_prerelease(before: Mapping[str, Package], after: Mapping[str, Package]) -> bool:
    """uv takes one where nothing else meets a bound."""
    old = {(name, each.version) for name, each in before.items()}
    return any(
        parse(each.version or "0").is_prerelease for name, each in after.items() if (name, each.version) not in old
    )


def _is_newer(request: ResolveRequest, moved: str, before: Mapping[str, Package], after: Mapping[str, Package]) -> bool:
    """Whether the packages have become newer by their days in sum: all of them, or those that the stack names.

    What `moved` itself needs is not counted, since its authors set those bounds.
    """
    counted = before.keys() & after.keys() - set(after[moved].requires if moved in after else ())
    dates = {name: (before[name].uploaded, after[name].uploaded) for name in counted}
    gains = {name: (new - old).days for name, (old, new) in dates.items() if old and new}
    named = sum(gains.get(name, 0) for name in set(map(requirement_name, request.requirements)))
    return max(named, sum(gains.values())) > 0 and not _has_new_prerelease(before, after)


def _is_capped(controller: Controller, trial: ResolveRequest, name: str, undated: Collection[str]) -> bool:
    """Whether its users allow no newer one. Most are old for that reason, and uv's cache is enough to tell."""
    try:
        alone = replace(trial, metadata=[*trial.metadata, {"name": name}], offline=True)
        found = resolve_once(controller, alone, undated)
    except GpurigError as error:
        return isinstance(error, Unsatisfiable) and not re.search(r"network|cache", error.cause)
    return name not in found or parse(found[name].version).is_prerelease


def resolve_near(controller: Controller, request: ResolveRequest) -> dict[str, Package]:
    """uv keeps the newest of a dependency even if only an ancient release, which has no upper bounds, accepts it.

    So each package that is far behind is asked to be newer, while whatever needs it stays as it is.
    """
    packages = resolve_dated(controller, request)
    suspects = [name for name, each in _open(request, packages).items() if each.requires]
    named, trials = set(map(requirement_name, request.requirements)), 0
    latest = newest(controller, request, suspects)
    # The more a package needs, the likelier it is to have slid, and to hold others back in turn.
    for name in sorted(latest, key=lambda name: (name not in named, -len(packages[name].requires))):
        old, last = packages.get(name), latest[name]
        if not (old and old.uploaded and last.uploaded and last.uploaded - old.uploaded > _FAR_BEHIND):
            continue
        listed = [each for each in packages.values() if each.version and each.name not in request.projects]
        staying = [each for each in listed if name in each.requires or request.keeps(each)]
        bounds = [f"{name}>{old.version}", *(f"{each.name}=={each.version}" for each in staying)]
        trial = replace(
            request,
            constraints=[*request.constraints, *bounds],
            preferred={each.name: each.version for each in listed},
        )
        undated = [each.name for each in listed if request.settles(each) or each.is_after(request.as_of)]
        if _is_capped(controller, trial, name, undated):
            continue
        with contextlib.suppress(GpurigError):
            if _is_newer(request, name, packages, found := resolve_once(controller, trial, undated)):
                packages = found
        if (trials := trials + 1) == _MOST_TRIALS:
            break
    return packages
