"""A Dockerfile beside open requirements tells which versions its authors ran."""

from __future__ import annotations

import datetime
from pathlib import Path

from packaging.requirements import Requirement

from ...planner.requirements import ENGINES
from ...stack.modules import is_well_known
from ..found import FoundPackages
from ..translate import as_requirement, exact
from .dating import date_by
from .installation import Installation, Wanted, can_both_hold, has_ceiling, is_exact

_STALE = datetime.timedelta(days=180)


def _day(paths: list[Path], top: Path) -> datetime.date | None:
    date_by(paths, top, dated := FoundPackages(""))
    return dated.as_of


def _bounds(installation: Installation) -> dict[str, list[Wanted]]:
    """With torch and its companions where conda installs them, and without the labels of their builds."""
    wanted = {name: [each for each in wishes if not each.by] for name, wishes in installation.wanted.items()}
    for package in (each for each in installation.found.conda if "torch" in each.name and "cuda" not in each.name):
        requirement = as_requirement(package)
        wanted.setdefault(requirement.name, [Wanted(requirement, installation.found.origins[package.name], 0)])
    for name, wishes in wanted.items():
        for index, each in enumerate(wishes):
            bound = f"=={pin.public}" if (pin := exact(each.requirement)) else str(each.requirement.specifier)
            wishes[index] = Wanted(Requirement(name + bound), each.place, each.step)
    return {name: wishes for name, wishes in wanted.items() if wishes}


def take_docker_pins(main: Installation, docker: Installation, is_the_way: bool) -> None:
    """With `is_the_way`, no page says how to install by hand, so its well-known packages are needed too."""
    found, top = main.found, main.checkout.top
    files = [path for path in docker.files if path not in main.files]
    own, theirs = _bounds(main) | main.wanted, _bounds(docker)
    added = {name: each for name, each in theirs.items() if is_the_way and name not in own and is_well_known(name)}
    pins = {
        name: pin
        for name, wishes in theirs.items()
        for pin in wishes
        if has_ceiling(pin.requirement) and name not in found.sources
        if not any(is_exact(each.requirement) for each in own.get(name, ()))
    }
    # Beside a way that chooses its own torch, an image that does not install the project is another recipe.
    has_chosen = any(is_exact(each.requirement) for name in ("torch", *ENGINES) for each in own.get(name, ()))
    if not files or not (pins or added) or (has_chosen and not docker.is_declared):
        return
    for name, wishes in theirs.items():
        for one, other in ((one, other) for one in wishes for other in own.get(name, ())):
            if not can_both_hold(one.requirement.specifier, other.requirement.specifier):
                why = f"{one.place} installs {one.requirement}, against {other.place}"
                found.leave_out(f"the versions in {main.checkout.name_of(files[-1])}", why)
                return
    written, required = _day(files, top), _day(main.files, top)
    if written and required and required - written > _STALE:
        why = f"it was last changed on {written}, long before the requirements"
        found.leave_out(f"the versions in {main.checkout.name_of(files[-1])}", why)
        return
    for name, wishes in added.items():
        main.want(Wanted(Requirement(name), wishes[-1].place, main.step))
    for name in pins.keys() - {each.name for each in found.constraints}:
        found.suggested.add(name)
        found.origins[f"constraint {name}"] = pins[name].place
    found.constraints += [pin.requirement for name, pin in pins.items() if name in found.suggested]
    if docker.found.python and not found.python:
        main.use_python(docker.found.python, f"{top}/{docker.found.origins['python']}")
    main.files += files
