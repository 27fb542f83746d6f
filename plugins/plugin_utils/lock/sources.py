"""Locks a stack's sources to commits, and reads what they require. That includes other repositories and folders."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.network import ORIGINS
from ...module_utils.contract.lock import Checkout, Lock, LockedSource
from ...module_utils.contract.snapshots import local_path
from ...module_utils.install.git import GITHUB, Git, short_name
from ..config.values import requirement_name
from ..planner.catalog import load_catalog
from ..planner.releases import COMPANIONS, marker_environment
from ..planner.versions import allows, pinned
from ..stack.load import LoadedStack
from ..stack.schema import Repository, Source
from ..transport.controller import Controller
from .links import Link, from_uv_source, parse_line
from .path_sources import copy_local
from .project import Project, declared_name, read_project, read_static, uv_settings, with_marker
from .trees import Tree, checkout

TreeCopier = Callable[[str, Path], None]
"""Copies the small files of a folder on the host to a folder on the controller."""

TORCH_FAMILY = ("torch", *COMPANIONS)
# The plan picks torch's index, and these options say nothing about what to install.
_IDLE_OPTION = re.compile(rf"-[\w-]+[ =]+{re.escape(ORIGINS['pytorch'])}\S*|--(no-build-isolation|prefer-binary)")


@dataclass
class SourceProject:
    entry: LockedSource
    tree: Tree
    project: Project | None = None
    """None where it is not installed, or where the stack declares its requirements."""
    own: list[str] = field(default_factory=list)
    """What its metadata asks for, with the extras in use."""
    listed: list[str] = field(default_factory=list)
    """What its requirements files and `requires` ask for."""
    labels: dict[str, str] = field(default_factory=dict)
    """The index that it names for a package. `pytorch` stands for the plan's folder there."""
    assets: dict[str, str] = field(default_factory=dict)
    """The path on GitHub of a wheel that it names."""

    @property
    def folder(self) -> Path:
        return self.tree.at(self.entry["subdirectory"])

    @property
    def needs(self) -> list[str]:
        """No line has an address: a repository or a folder has become a source of its own."""
        return [*self.listed, *self.own]

    @property
    def requires_python(self) -> str:
        return self.project.requires_python if self.project else ""


def pin_repository(
    controller: Controller, loaded: LoadedStack, name: str, repository: Repository, old: Checkout | None
) -> Checkout:
    """A branch stays at its locked commit until the lock is upgraded."""
    git = short_name(repository.git or "")
    if old and (old.get("git"), old.get("ref")) == (git, repository.ref):
        commit = old["commit"]
    else:
        with controller.scratch("git") as work:
            commit = Git("git", controller.network).resolve(git, repository.ref, work)
    patches = [patch for patch in loaded.patches if patch.get("source") == name]
    pinned: Checkout = {"name": name, "git": git, "ref": repository.ref, "commit": commit}
    return {**pinned, "submodules": repository.submodules, "patches": patches}


def index_addresses(loaded: LoadedStack, lock: Lock) -> dict[str, list[str]]:
    """Those that the stack and its sources give for their own indexes."""
    theirs = {name: [url] for entry in lock["sources"] for name, url in entry.get("indexes", {}).items()}
    return theirs | {name: index.url for name, index in loaded.stack.indexes.items()}


class _Reader:
    def __init__(
        self, controller: Controller, loaded: LoadedStack, previous: Sequence[LockedSource], compiled: Collection[str]
    ) -> None:
        self.controller, self.loaded, self.stack = controller, loaded, loaded.stack
        self.previous = {entry["name"]: entry for entry in previous}
        self.found: list[SourceProject] = []
        self.seen: set[tuple[str, str]] = set()
        self.built = {*compiled, *TORCH_FAMILY, *self.stack.live_extensions}
        self.settled = {requirement_name(each.package) for each in self.stack.overrides if each.requires is None}
        self.settled |= {
            requirement_name(each) for each in self.stack.packages if pinned(str(Requirement(each).specifier))
        }
        python = load_catalog().preferences.pythons[0] if self.stack.python == "auto" else self.stack.python
        self.environment = marker_environment(python, "x86_64")

    def holds(self, marker: str | None) -> bool:
        return not marker or Marker(marker).evaluate(self.environment)

    def by_package(self, name: str | None) -> SourceProject | None:
        return next((each for each in self.found if name and each.entry["package"] == name), None)

    def fetch(self, name: str, source: Source) -> tuple[LockedSource, Tree]:
        pin = pin_repository(self.controller, self.loaded, name, source, self.previous.get(name))
        return {**pin}, Tree(self.controller, checkout(self.controller, pin), pin)

    def open(self, entry: LockedSource, tree: Tree, source: Source) -> SourceProject:
        if not tree.at(source.subdirectory).is_dir():
            what = f"the source {entry['name']} has no folder {source.subdirectory}"
            raise GpurigError(what, hint="correct its `subdirectory`")
        entry = {**entry, "package": None, "subdirectory": source.subdirectory, "editable": source.editable}
        if source.import_paths:
            entry["import_paths"] = source.import_paths
        found = SourceProject(entry, tree)
        if source.install and source.requires is not None:
            entry["package"] = canonicalize_name(declared_name(found.folder, tree.top) or entry["name"])
        elif source.install:
            if not (project := read_static(found.folder, tree.top)):
                tree.complete()
                python, as_of = self.stack.python, self.stack.as_of
                project = read_project(self.controller, found.folder, tree.top, python=python, as_of=as_of)
            found.project, entry["package"] = project, project.name
        return found

    def want(self, source: SourceProject, extras: Collection[str]) -> None:
        if not source.project:
            return
        for line in source.project.needs(extras):
            if (source.entry["name"], line) not in self.seen:
                self.seen.add((source.entry["name"], line))
                source.own.extend(self.plain(source, line, source.project.file, extras))

    def plain(self, source: SourceProject, line: str, place: str, extras: Collection[str] = ()) -> list[str]:
        """The line as a requirement by name."""
        if _IDLE_OPTION.fullmatch(line):
            return []
        try:
            each = parse_line(line, source.entry["subdirectory"])
            each = self.redirected(source, each, extras) if isinstance(each, Requirement) else each
        except (ValueError, LookupError, TypeError):
            hint = "list this file's packages under `packages`, `indexes` or `sources` instead"
            shown = re.sub(r"://[^/]*@", "://", line)
            raise GpurigError(f"{place}: cannot lock the line {shown!r:.80}", hint=hint) from None
        if isinstance(each, Link):
            return [self.follow(source, each)] if self.holds(each.marker) else []
        if (other := self.by_package(canonicalize_name(each.name))) and self.holds(str(each.marker or "")):
            self.want(other, each.extras)
            version = other.project and other.project.version
            if other.project and each.specifier and not (version and allows(str(each.specifier), version)):
                other.entry["instead_of"] = str(each.specifier)
                self.controller.say(f"the source {other.entry['name']} takes the place of {line}")
            return [str(other.entry["package"])]
        return [line]

    def redirected(self, source: SourceProject, each: Requirement, extras: Collection[str]) -> Requirement | Link:
        """Where the project's [tool.uv.sources] takes it from."""
        settings, name = uv_settings(source.folder), canonicalize_name(each.name)
        given = {canonicalize_name(key): value for key, value in settings.get("sources", {}).items()}.get(name, [])
        for choice in given if isinstance(given, list) else [given]:
            is_chosen = (
                "group" not in choice and choice.get("extra") in (None, *extras) and self.holds(choice.get("marker"))
            )
            if not is_chosen or name in TORCH_FAMILY:
                continue
            if "index" in choice:
                self.note_index(
                    source, name, next((i for i in settings["index"] if i.get("name") == choice["index"]), {})
                )
                break
            if choice.get("workspace"):
                choice = {"path": self.member(source, name, settings), "editable": True}
            return from_uv_source(each, choice, source.entry["subdirectory"])
        return each

    def member(self, source: SourceProject, name: str, settings: dict[str, Any]) -> str:
        patterns = settings.get("workspace", {}).get("members", [])
        folders = [folder for pattern in patterns for folder in sorted(source.folder.glob(pattern)) if folder.is_dir()]
        named = {canonicalize_name(declared_name(folder, source.tree.top) or ""): folder for folder in folders}
        return named[canonicalize_name(name)].relative_to(source.folder).as_posix()

    def note_index(self, source: SourceProject, package: str, index: dict[str, Any]) -> None:
        url = re.sub(r"://[^/]*@", "://", index["url"]).rstrip("/")
        if url.startswith(ORIGINS["pytorch"]):
            source.labels[package] = "pytorch"
        elif not url.startswith(("https://", "http://")):
            raise ValueError(url)
        elif not index.get("default") and index["name"] != "pypi":
            source.labels[package] = f"index/{index['name']}"
            source.entry.setdefault("indexes", {})[index["name"]] = url

    def follow(self, asker: SourceProject, link: Link) -> str:
        """Makes a source of what the link names, unless the stack has its own word on that package."""
        name = link.name or (canonicalize_name(posixpath.basename(link.git).removesuffix(".git")) if link.git else None)
        pin = ""
        if not (other := self.by_package(name)):
            is_asset = link.wheel and link.wheel.startswith(GITHUB) and name not in self.built
            if name in self.settled or name in self.built or link.wheel:
                pin = f"=={link.version}" if link.version and name not in self.settled else ""
                if is_asset and pin:
                    asker.assets[str(name)] = str(link.wheel).removeprefix(GITHUB)
                else:
                    where = link.wheel or link.git or link.subdirectory
                    self.controller.say(f"{name}{pin} is not taken from {where}, which {asker.entry['name']} names")
            else:
                other = self.add(asker, link, name)
        if other:
            if other is not asker:
                other.entry.setdefault("required_by", asker.entry["name"])
            self.want(other, link.extras)
            return str(other.entry["package"])
        extras = f"[{','.join(sorted(link.extras))}]" if link.extras else ""
        return with_marker(f"{name}{extras}{pin}", link.marker)

    def add(self, asker: SourceProject, link: Link, name: str | None) -> SourceProject:
        source = Source.model_construct(
            git=link.git, ref=link.ref, subdirectory=link.subdirectory, editable=link.editable
        )
        for each in self.found if not link.name else ():
            is_same = each.entry.get("git") == link.git if link.git else each.tree is asker.tree
            if (
                is_same
                and each.entry["package"]
                and posixpath.normpath(each.entry["subdirectory"]) == link.subdirectory
            ):
                return each
        label = name or canonicalize_name(posixpath.basename(link.subdirectory).strip(".") or asker.entry["name"])
        label = re.sub(r"[^\w.-]", "-", label)
        while label in self.stack.live_sources or any(each.entry["name"] == label for each in self.found):
            label += "-required"
        if link.git:
            try:
                entry, tree = self.fetch(label, source)
            except GpurigError as error:
                what = f"{error.what}, which the source {asker.entry['name']} requires"
                hint = f"{error.hint}; or pin a release of {name} under `packages`"
                raise GpurigError(what, error.cause, hint) from None
        else:
            tree = asker.tree
            entry = {**tree.entry, "name": label} if tree.entry else {"name": label, "path": asker.entry["path"]}
        added = self.open(entry, tree, source)
        if known := self.by_package(added.entry["package"]):
            return known
        self.found.append(added)
        return added

    def read_listed(self, found: SourceProject, source: Source) -> None:
        lines: Iterable[tuple[str, str]] = (
            each for file in source.requirements for each in found.tree.requirement_lines(file)
        )
        for line, place in lines:
            found.listed += self.plain(found, line, place, source.extras)
        found.listed += source.requires or []
        self.want(found, source.extras)


def read_sources(
    controller: Controller,
    loaded: LoadedStack,
    previous: Sequence[LockedSource],
    copy_tree: TreeCopier,
    work: Path,
) -> list[SourceProject]:
    """The stack's sources, and then one for each repository or folder that those require."""
    reader = _Reader(controller, loaded, previous, compiled_packages())
    for name, source in loaded.stack.live_sources.items():
        if source.path:
            copy_tree(source.path, work / name)
            reader.found.append(reader.open({"name": name, "path": source.path}, Tree(controller, work / name), source))
        elif source.local:
            copy_local(source.local, work / name)
            entry: LockedSource = {"name": name, "path": local_path(loaded.stack.name, name)}
            reader.found.append(reader.open(entry, Tree(controller, work / name), source))
        else:
            reader.found.append(reader.open(*reader.fetch(name, source), source))
    for found, source in zip(list(reader.found), loaded.stack.live_sources.values(), strict=True):
        reader.read_listed(found, source)
    return reader.found


def compiled_packages() -> list[str]:
    """Those whose sdist compiles CUDA code."""
    return list(yaml.safe_load(Path(__file__).with_name("extensions.yml").read_text())["compiled"])
