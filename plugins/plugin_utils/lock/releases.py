"""Asks PyPI, through its mirrors, which releases of a package there are."""

from __future__ import annotations

import re
from contextlib import suppress

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.network import DEFAULT, SourceFailed
from ..planner.catalog import load_catalog
from ..planner.metadata import list_files
from ..planner.model import Plan, Platform
from ..planner.releases import ReleaseLookup
from ..planner.requirements import COMPONENTS, component_of
from ..stack.schema import Stack
from ..transport.controller import Controller
from .resolver import ResolveRequest, Unsatisfiable, resolve_once

_MOST_NEWER = 3


def published(controller: Controller, name: str) -> dict[Version, list[str]]:
    """The files of each final release."""

    def attempt(address: str) -> dict[Version, list[str]]:
        url = None if address == DEFAULT else controller.network.signed(address)
        try:
            return list_files(name, index_url=url, env=controller.environment(address))
        except GpurigError as error:
            raise SourceFailed(error.cause) from None

    files = controller.network.through("pypi", f"list the releases of {name}", attempt)
    return {version: names for version, names in files.items() if not (version.is_prerelease or version.local)}


def newer_than_tables(
    controller: Controller, stack: Stack, arch: str, keep: Plan | None = None
) -> list[tuple[str, str]]:
    """For a `latest` that `keep` lacks: the newest few releases beyond the tables, as of the stack's date."""
    catalog, found = load_catalog(), []
    platform = Platform(arch=arch, glibc=catalog.platforms.glibc_levels[-1])
    python = catalog.preferences.pythons[0] if stack.python == "auto" else stack.python
    for name in COMPONENTS:
        component, last = component_of(stack, name), ReleaseLookup(catalog, arch).versions(name)[0]
        if not component or component.version != "latest" or getattr(keep, name.replace("-", "_"), None):
            continue
        bound = f">{last}"
        with suppress(Unsatisfiable):
            for __ in range(_MOST_NEWER):
                request = ResolveRequest(
                    python, platform, [name + bound], metadata=[{"name": name}], as_of=stack.as_of, no_deps=True
                )
                version = Version(resolve_once(controller, request)[name].version)
                if version.is_prerelease:
                    break
                found.append((name, version.public))
                bound = f">{last},<{version.public}"
    return found


def tabled_neighbour(name: str, version: str) -> str | None:
    rows = (row for row in load_catalog().withdrawn if row.package == name and row.version)
    return next((row.instead for row in rows if Version(str(row.version)) == Version(version)), None)


def nearest_version(controller: Controller, name: str, version: str) -> str | None:
    """What can take the place of a release that is gone. None if its series has no other, or if the name is lost.

    One with a wheel comes first, then the next patch release, then an earlier one. A version above the newest has no
    neighbour: it is a slip, or the mirror is stale.
    """
    name, wanted = canonicalize_name(name), Version(version)
    is_lost = any(row.package == name and not row.version for row in load_catalog().withdrawn)
    if (tabled := tabled_neighbour(name, version)) or is_lost:
        return tabled
    try:
        files = published(controller, name)
    except GpurigError:
        return None
    if wanted in files or not any(each > wanted for each in files):
        return None
    series = 1 if wanted.major else 2
    alike = [each for each in files if each.release[:series] == wanted.release[:series]]
    above = sorted(each for each in alike if each > wanted)
    below = sorted((each for each in alike if each < wanted), reverse=True)
    close = [each for each in (*above, *below) if each.minor == wanted.minor]
    order = [*close, *below[:1], *above[:1]]
    with_wheels = [each for each in order if any(file.endswith(".whl") for file in files[each])]
    return next(map(str, (*with_wheels, *order)), None)


def nearest_with_wheel(controller: Controller, name: str, version: str, python: str, arch: str) -> str | None:
    """The next release that has a wheel for this Python on Linux, or else the last before it."""
    wanted, numbers = Version(version), Version(python).release[:2]
    usable = {
        (tag.interpreter, tag.abi) for tag in (*cpython_tags(numbers, platforms=["any"]), *compatible_tags(numbers))
    }

    def fits(file: str) -> bool:
        tags = parse_wheel_filename(file)[3] if file.endswith(".whl") else ()
        here = (tag for tag in tags if tag.platform == "any" or re.fullmatch(rf"manylinux.*{arch}", tag.platform))
        return any((tag.interpreter, tag.abi) in usable for tag in here)

    having = [each for each, files in published(controller, name).items() if each != wanted and any(map(fits, files))]
    near = min((each for each in having if each > wanted), default=None) or max(having, default=None)
    return str(near) if near else None
