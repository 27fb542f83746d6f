"""Reads a checked-out repository as a careful person would, and runs nothing of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ....module_utils.base.errors import InputError
from ..found import FoundPackages
from . import instructions, projects
from .checkout import Checkout, git_text
from .dating import date_by
from .declarations import sync, take_list
from .docker_pins import take_docker_pins
from .installation import Installation, can_both_hold, is_exact
from .instructions import Guide, follow, take_dockerfile, take_usual_files
from .modules import Modules
from .terminal import Terminal

_PROJECT_FILE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry)\.lock|.*\.(sh|bash|md|rst)|.*dockerfile.*|readme.*", re.I
)
_MANY = 20
"""So many exact versions are an export of a whole environment."""
_ENOUGH = 8
"""So many packages, named by commands, are a whole installation."""


def is_project_file(path: Path) -> bool:
    """Whether it makes sense only with the folder round it, as a list of requirements does not."""
    return _PROJECT_FILE.fullmatch(path.name) is not None


def top_of(path: Path) -> Path:
    """The top of the git work tree that tracks this file, or else its folder."""
    folder = path.resolve().parent
    is_tracked = git_text(folder, "ls-files", "--", path.resolve().name)
    return Path(git_text(folder, "rev-parse", "--show-toplevel")) if is_tracked else folder


def date_file(path: Path, found: FoundPackages) -> None:
    """For a list of requirements that is read alone. Exact versions need no date."""
    if (
        found.conda
        or not all(map(is_exact, found.requirements))
        or git_text(path.resolve().parent, "ls-files", path.name)
    ):
        date_by([path.resolve(), *sorted(each for each, __ in found.read)], path.resolve().parent, found)


def read_repository(
    top: Path,
    *,
    only: Path | None = None,
    extras: Sequence[str] | None = None,
    python: str | None = None,
    address: str | None = None,
) -> FoundPackages:
    """With `only`, that file says what to install. `extras` replace those that the authors install."""
    top = top.resolve()
    checkout = Checkout(top, FoundPackages(top.name, top=top), address)
    name = re.split(r"[/:]", checkout.address.rstrip("/"))[-1].removesuffix(".git") or top.name

    def start() -> Installation:
        checkout.found = FoundPackages(name, python, top=top)
        return Installation(checkout, None if extras is None else list(extras))

    only = only and only.parent.resolve() / only.name
    installation = start()
    guides = instructions.guides(checkout, only if only and _is_page(only) else None)
    if only and not _is_page(only):
        _take_file(only, Terminal(installation))
    else:
        installation, guide = _by_instructions(guides, start)
        has_no_commands = installation.is_empty
        if not installation.is_declared:
            installation = _with_usual_files(installation, guide, start())
        take_dockerfile(Terminal(docker := start()))
        take_docker_pins(installation, docker, has_no_commands)
    found = checkout.found = installation.found
    _choose_python(installation)
    Modules(installation).find(guides)
    _check_extras(installation)
    installation.finish()
    if not (found.requirements or found.sources or found.conda or found.undeclared):
        cause = "; ".join(f"{each['what']}: {each['why']}" for each in found.left_out[:5])
        looked = "its README, install scripts, Dockerfile, project files, requirements files and conda files name none"
        hint = "name the file that lists its requirements, or write a stack with `gpurig init`"
        raise InputError(
            f"{only.name if only else name} names no package to import", cause or ("" if only else looked), hint
        )
    if not only:
        _list_unread(installation)
    date_by(installation.files or [top / each.partition(":")[0] for each in found.origins.values()][:5], top, found)
    return found


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".rst") or path.name.lower().startswith("readme")


def _take_file(path: Path, terminal: Terminal) -> None:
    installation, checkout = terminal.installation, terminal.checkout
    if not checkout.is_file(path):
        raise InputError(f"cannot read {path}", "it is no file of the repository", "check the path")
    if path.name in projects.FILES or path.suffix == ".lock":
        project = installation.main = projects.project_in(path.parent, checkout)
        if not project:
            cause = "there is no pyproject.toml with a [project] table and no setup.py that calls setup()"
            raise InputError(f"{path} belongs to no project that can be read", cause, "check the file for mistakes")
        place, extras = installation.found.short(project.place), instructions.default_extras(project)
        if path.suffix == ".lock" or project.is_virtual:
            sync(project, extras, [], place, installation)
        else:
            installation.install(project, extras, place)
    elif "dockerfile" in path.name.lower():
        take_dockerfile(terminal, path)
    elif is_project_file(path):
        terminal.cwd = path.parent if projects.project_in(path.parent, checkout) else checkout.top
        terminal.run_script(path)
    else:
        take_list(path, installation)


def _by_instructions(guides: list[Guide], start: Callable[[], Installation]) -> tuple[Installation, Guide | None]:
    """By the first page that leads to the repository's own requirements, or else the one that installs most."""
    tried = []
    for guide in guides:
        follow(guide, Terminal(installation := start()))
        if installation.is_declared:
            return installation, guide
        tried.append((installation, guide))
    return max(tried, key=lambda each: len(each[0].wanted) + len(each[0].found.sources), default=(start(), None))


def _with_usual_files(by_commands: Installation, guide: Guide | None, installation: Installation) -> Installation:
    """The files go first, so that the commands win. An export of an environment has no need of clones."""
    terminal = Terminal(installation)
    mentioned = installation.checkout.text(guide.path) if guide else ""
    take_usual_files(terminal, mentioned)
    pins = sum(is_exact(each[0].requirement) and not each[0].by for each in installation.wanted.values() if each)
    is_whole = len(by_commands.wanted) >= _ENOUGH
    if pins >= _MANY and is_whole and not any(path.name in mentioned for path in installation.files):
        return by_commands
    if not installation.is_declared and not is_whole:
        take_dockerfile(terminal)
    if guide:
        installation.is_declared = False
        follow(guide, Terminal(installation, with_clones=pins < _MANY))
    return installation


def _choose_python(installation: Installation) -> None:
    found = installation.found
    for folder in (installation.checkout.top, *list(installation.projects)[:1]):
        installation.read_python_version(folder)
    for each in installation.projects.values():
        bound = each.project.declared.requires_python if each.project.declared else ""
        if installation.given_python or not found.python:
            return
        if not can_both_hold(SpecifierSet(bound), SpecifierSet(f"=={found.python}.*")):
            why = f"{each.project.name} needs Python {bound}"
            found.leave_out(f"Python {found.python} ({found.origins.pop('python')})", why)
            found.python, found.conda = None, [package for package in found.conda if package.name != "python"]


def _check_extras(installation: Installation) -> None:
    main = installation.main or next((each.project for each in installation.projects.values()), None)
    known = main.declared.extras if main and main.declared else None if main else {}
    for extra in installation.given_extras or ():
        if known is not None and canonicalize_name(extra) not in known:
            hint = f"choose among {', '.join(known)}" if known else "leave --extras out: it has none"
            raise InputError(f"{installation.found.name} has no extra {extra!r}", hint=hint)


def _list_unread(installation: Installation) -> None:
    checkout = installation.checkout
    kinds = (instructions.REQUIREMENTS, instructions.CONDA_FILES, instructions.DOCKERFILES, r"(uv|poetry)\.lock")
    for path in checkout.matching("|".join(kinds)):
        if path not in installation.files:
            installation.found.leave_out(checkout.name_of(path), "the main way to install does not use it")
