"""What an environment holds after each step of installing by hand, where a later step wins over an earlier one."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ....module_utils.install.git import short_name
from ...planner.catalog import by_version, load_catalog
from ...planner.versions import both
from ...stack.data import SourceData
from ...stack.modules import package_for
from ..found import FoundPackages
from ..pip_files import holds_on_linux, read_line
from ..translate import NAMES
from . import wording
from .checkout import Checkout, letters
from .projects import LocalProject, project_in, projects_in

PYTORCH_INDEX = re.compile(r".*(?:/whl|/pytorch[\w-]*)(?:/nightly|/test)?/(cu\d{2,3})(?:/.*)?")
_PYPI_MIRROR = re.compile(r"https?://(pypi\.(org|python\.org|tuna|mirrors|doubanio|douban)|mirrors?\.[^/]+/.*pypi).*")
_LISTS = r"requirements\.txt|environment\.ya?ml"
_MISNAMED = {
    "pytorch": "torch",
    **{name.lower(): package_for(name) for name in ("sklearn", "skimage", "PIL", "cv2", "yaml")},
}
_ENGINES = {"vllm", "sglang"}


def can_both_hold(first: SpecifierSet, second: SpecifierSet) -> bool:
    """Where two ranges meet, they do so at one of their ends or just above it."""
    both = SpecifierSet(re.sub(r"\+[\w.]+", "", str(first & second)))
    tried = [Version("0")]
    for each in both:
        try:
            end = Version(each.version.removesuffix(".*"))
        except InvalidVersion:
            return True
        tried += [end, Version(f"{end.base_version}.0.0.1")]
    return any(both.contains(version, prereleases=True) for version in tried)


def is_exact(requirement: Requirement) -> bool:
    return any(each.operator in ("==", "===") for each in requirement.specifier)


def has_ceiling(requirement: Requirement) -> bool:
    return any(each.operator not in (">", ">=", "!=") for each in requirement.specifier)


@dataclass
class Wanted:
    requirement: Requirement
    place: str
    step: int
    by: str | None = None
    """The project that declares it, and so brings it without a line in the stack."""


@dataclass
class Installed:
    project: LocalProject
    extras: list[str] = field(default_factory=list)
    with_requirements: bool = False


class Installation:
    def __init__(self, checkout: Checkout, extras: list[str] | None = None) -> None:
        self.checkout, self.found = checkout, checkout.found
        self.given_extras = extras
        self.given_python = self.found.python
        self.wanted: dict[str, list[Wanted]] = {}
        self.projects: dict[Path, Installed] = {}
        self.files: list[Path] = []
        """Those that something was taken from."""
        self.step = 0
        self.is_declared = False
        """Whether a step took the repository's own list of requirements, in any form."""
        self.under_way: set[Path] = set()
        self.overridden: dict[str, str] = {}
        self.without_requirements: dict[str, str] = {}
        self.main = project_in(checkout.top, checkout)

    @property
    def is_empty(self) -> bool:
        return not (self.wanted or self.projects or self.found.sources or self.is_declared)

    def part(self) -> FoundPackages:
        """For reading one step. What it leaves out is listed with the rest."""
        found = self.found
        return FoundPackages("", found.python, left_out=found.left_out, changes=found.changes, top=found.top)

    def used(self, path: Path) -> None:
        self.files += [path] * (path not in self.files)

    def use_python(self, version: str, place: str) -> None:
        if not self.given_python:
            self.found.python, self.found.origins["python"] = version, self.found.short(place)

    def read_python_version(self, folder: Path) -> None:
        path = folder / ".python-version"
        if not self.found.python and (version := re.search(r"^\D*(3\.\d+)", self.checkout.text(path), re.M)):
            self.use_python(version[1], f"{path}:1")

    def take(self, part: FoundPackages, upgrade: bool = False, with_requirements: bool = True) -> None:
        """One command's packages."""
        self.step += 1
        found = self.found
        if part.python and part.python != found.python and (part.conda or not found.python):
            self.use_python(part.python, f"{found.top}/{part.origins.get('python', '')}")
        for path, __ in sorted(part.read):
            self.used(path)
        for package in part.conda:
            name = NAMES["renamed"].get(package.name, package.name)
            earlier = [each for each in found.conda if each.name == package.name]
            if package.version or not earlier:
                found.conda = [*(each for each in found.conda if each not in earlier), package]
                found.origins[name] = found.origins[package.name] = part.origins[package.name]
            if package.name in ("pytorch-cuda", "cudatoolkit"):
                found.origins["cuda"] = part.origins[package.name]
        for name, source in part.sources.items():
            self._source(name, source, part.origins[name], with_requirements)
        for each in part.requirements:
            name = canonicalize_name(each.name)
            if project := self._own_copy(each):
                self.install(project, sorted(each.extras), part.origins[name], with_requirements)
            elif not self._is_mistaken(each, part.origins[name]):
                self.want(Wanted(each, part.origins[name], self.step), upgrade)
        found.constraints += part.constraints
        found.env |= part.env
        for name in (*part.env, *(canonicalize_name(each.name) for each in part.constraints)):
            found.origins.setdefault(name, part.origins.get(name, ""))
        for address in part.indexes:
            self.use_index(address, next(iter(part.origins.values()), ""))

    def _own_copy(self, requirement: Requirement) -> LocalProject | None:
        """An export names a project that was installed from its folder as if PyPI had it."""
        name = canonicalize_name(requirement.name)
        if self.main and name == self.main.name:
            return self.main
        pins = [each.version for each in requirement.specifier if each.operator == "=="]
        for project in self.copies if pins else ():
            version = project.declared.version if project.declared else None
            if project.name == name and (version in (None, *pins) or "dev" in pins[0]):
                return project
        return None

    @cached_property
    def copies(self) -> list[LocalProject]:
        return projects_in(self.checkout)

    def _is_mistaken(self, requirement: Requirement, place: str) -> bool:
        """Lists that were written by hand name Python itself, its modules, and modules in place of their packages."""
        name = canonicalize_name(requirement.name)
        if name == "python" and (version := re.fullmatch(r"==(3\.\d+).*", str(requirement.specifier))):
            self.use_python(self.found.python or version[1], f"{self.found.top}/{place}")
        elif name == "python" or name in sys.stdlib_module_names:
            self.found.leave_out(f"{name} ({place})", "it comes with Python")
        elif name in _MISNAMED:
            self.found.changed(f"{_MISNAMED[name]} stands for {requirement} ({place}), which is not its name on PyPI")
            bound = requirement.specifier if name == "pytorch" else ""
            self.want(Wanted(Requirement(f"{_MISNAMED[name]}{bound}"), place, self.step))
        else:
            return False
        return True

    def use_index(self, address: str, place: str) -> None:
        if build := PYTORCH_INDEX.fullmatch(address):
            self.use_cuda(build[1], place)
        elif _PYPI_MIRROR.fullmatch(address):
            self.found.leave_out(address, "it is a mirror of PyPI; name yours under `gpurig_mirrors`")
        elif address not in self.found.indexes:
            self.found.indexes.append(address)

    def use_cuda(self, build: str, place: str) -> None:
        if self.found.cuda not in (None, build):
            self.found.changed(f"torch's build is {build} ({place}), which comes after {self.found.cuda}")
        self.found.cuda, self.found.origins["cuda"] = build, place

    def want(self, new: Wanted, upgrade: bool = False) -> None:
        requirement, name = new.requirement, canonicalize_name(new.requirement.name)
        if not holds_on_linux(requirement, self.found):
            if not new.by:
                self.found.leave_out(str(requirement), "it is for another system or Python")
            return
        if self._is_provided(name, new):
            return
        kept = []
        for old in self.wanted.get(name, []):
            is_rival = old.step < new.step and (not old.requirement.marker or not requirement.marker)
            is_raised = upgrade and not old.by and not requirement.specifier and has_ceiling(old.requirement)
            if not is_rival or (can_both_hold(old.requirement.specifier, requirement.specifier) and not is_raised):
                kept.append(old)
                continue
            why = f"{new.place} installs {_plain(requirement)} after {old.place} asks for {_plain(old.requirement)}"
            self.found.changed(f"{why}; the later one is taken")
            if old.by:
                self.overridden[name] = why
            if name == "torch" and self.found.origins.get("cuda") == old.place:
                self.found.cuda = None
                del self.found.origins["cuda"]
        self.wanted[name] = [*kept, new]
        self._replace_conda(name, new)
        if name in _ENGINES:
            self._replace_torch(name, new)

    def _replace_torch(self, engine: str, new: Wanted) -> None:
        """An engine is built for one torch, which pip puts in place of an earlier one."""
        rows = by_version(load_catalog().vllm if engine == "vllm" else load_catalog().sglang)
        row = rows.get(str(new.requirement.specifier).removeprefix("=="))
        earlier = [each for each in self.wanted.get("torch", []) if each.step < new.step]
        if not row or all(can_both_hold(e.requirement.specifier, SpecifierSet(f"=={row.torch}")) for e in earlier):
            return
        self.want(Wanted(Requirement(f"torch=={row.torch}"), new.place, new.step))
        for name in ("torchvision", "torchaudio", "xformers"):
            for old in self.wanted.get(name, []):
                if old.step < new.step and has_ceiling(old.requirement):
                    why = f"{new.place} installs {_plain(new.requirement)}, which brings another torch"
                    self.found.changed(f"{_plain(old.requirement)} ({old.place}) has no version now: {why}")
                    self.overridden |= {name: why} if old.by else {}
                    old.requirement = Requirement(name)

    def _is_provided(self, name: str, new: Wanted) -> bool:
        """pip keeps a project that was installed from its source, unless a version rules it out."""
        local = next((each.project for each in self.projects.values() if each.project.name == name), None)
        if name in self.found.sources and has_ceiling(new.requirement) and not new.by:
            self.found.changed(f"{new.place} installs {_plain(new.requirement)} in place of its repository")
            del self.found.sources[name]
        elif (local or name in self.found.sources) and new.by and has_ceiling(new.requirement):
            self.overridden[name] = f"{name} comes from its source, whatever version {new.place} asks for"
        return local is not None or name in self.found.sources

    def _replace_conda(self, name: str, new: Wanted) -> None:
        """conda's version stays where it satisfies pip."""
        for package in list(self.found.conda):
            if canonicalize_name(NAMES["renamed"].get(package.name, package.name)) != name:
                continue
            self.found.conda.remove(package)
            if version := re.fullmatch(r"(==?)(\d+(?:\.\d+)*)(\.?\*)?", package.version):
                is_prefix = version[3] or (version[1] == "=" and version[2].count(".") < 2)
                pin = Requirement(f"{name}=={version[2]}{'.*' if is_prefix else ''}")
                place = self.found.origins[package.name]
                if can_both_hold(pin.specifier, new.requirement.specifier):
                    self.wanted[name].insert(0, Wanted(pin, place, 0))
                else:
                    self.found.changed(f"{new.place} installs {_plain(new.requirement)} in place of {pin} ({place})")

    def remove(self, name: str) -> None:
        name = canonicalize_name(name)
        if name in self.wanted:
            self.wanted[name] = [each for each in self.wanted[name] if each.by]

    def _source(self, name: str, source: SourceData, place: str, with_requirements: bool) -> None:
        folder = Path(source["path"]) if "path" in source else None
        if folder is None and self.is_own(source["git"]):
            folder = self.checkout.top / (source.get("subdirectory") or ".")
        if folder is None:
            self._repository(name, source if with_requirements else source | {"requires": []}, place)
        elif project := project_in(folder, self.checkout):
            self.install(project, source.get("extras", []), place, with_requirements)
        else:
            self.found.leave_out(f"{name} ({place})", "there is no project in that folder")

    def is_own(self, address: str) -> bool:
        name = letters(short_name(address).rstrip("/").rpartition("/")[2].removesuffix(".git"))
        return name in (letters(self.found.name), letters(self.main.name) if self.main else None)

    def _repository(self, name: str, source: SourceData, place: str) -> None:
        earlier = self.wanted.get(name, [])
        same = f"{source['git']}@{source.get('ref', '')}".rstrip("@").lower()
        if any(each.by and _address(each.requirement).endswith(same) for each in earlier):
            return
        for old in self.wanted.pop(name, []):
            if has_ceiling(old.requirement) or old.requirement.url:
                why = f"{place} installs {name} from {source['git']} after {old.place} asks for another"
                self.found.changed(f"{why}; the later one is taken")
                self.overridden |= {name: why} if old.by else {}
        self.found.sources[name], self.found.origins[name] = source, place

    def install(
        self, project: LocalProject, extras: list[str], place: str, with_requirements: bool = True, build: bool = True
    ) -> None:
        """Without `build`, its requirements alone."""
        if project.folder in self.under_way:
            return
        self.under_way.add(project.folder)
        self._install(project, extras, place, with_requirements, build)
        self.under_way.remove(project.folder)

    def _install(
        self, project: LocalProject, extras: list[str], place: str, with_requirements: bool, build: bool
    ) -> None:
        for path in project.texts:
            self.used(path)
        for old in self.wanted.pop(project.name, []):
            if old.by and has_ceiling(old.requirement):
                self.overridden[project.name] = f"{place} installs it from its folder, whatever {old.place} asks for"
        self.found.sources.pop(project.name, None)
        installed = self.projects.get(project.folder, Installed(project))
        if build:
            self.projects[project.folder] = installed
            self.found.origins.setdefault(project.name, place)
        if not with_requirements:
            return
        before = {str(each) for each in project.needs(installed.extras)} if installed.with_requirements else set()
        installed.with_requirements = True
        is_main = project.folder == (self.main.folder if self.main else next(iter(self.projects), None))
        if is_main and self.given_extras is not None:
            installed.extras = [canonicalize_name(each) for each in self.given_extras]
        else:
            for extra in map(canonicalize_name, extras):
                self._add_extra(installed, extra, place)
        needs = project.needs(installed.extras)
        self.is_declared |= (bool(needs) or not project.declared) and (is_main or not self.checkout.matching(_LISTS))
        self.step += 1
        for each in needs:
            if str(each) in before:
                continue
            origin = self.found.short(project.place_of(each.name))
            if build or not (line := project.address_of(each)):
                self.want(Wanted(each, origin, self.step, project.name if build else None))
            else:
                self.take_line(line, f"{self.found.top}/{origin}")

    def take_line(self, line: str, place: str) -> None:
        part = self.part()
        read_line(line, place, self.checkout.top / "-", part)
        self.take(part)

    def _add_extra(self, installed: Installed, extra: str, place: str) -> None:
        project, why = installed.project, wording.other_hardware(extra)
        if extra in installed.extras:
            return
        if project.declared and extra not in project.declared.extras:
            why = "the project has no such extra"
        elif extra in _ENGINES and _ENGINES & set(installed.extras):
            why = "it is another engine, and the first was taken"
        elif not all(
            can_both_hold(old.specifier, new.specifier)
            for old in project.needs(installed.extras)
            for new in project.needs([extra])
            if canonicalize_name(old.name) == canonicalize_name(new.name) and old.marker == new.marker
        ):
            why = "it conflicts with an extra that came before it"
        if why:
            self.found.leave_out(f"the extra {extra} ({place})", why)
        else:
            installed.extras.append(extra)

    def finish(self) -> None:
        found = self.found
        for name, wishes in self.wanted.items():
            own = [each for each in wishes if not each.by]
            found.requirements += {str(each.requirement): each.requirement for each in own}.values()
            found.declared += [each.requirement for each in wishes if each.by and not each.requirement.url]
            if wishes:
                found.origins[name] = max(own or wishes, key=lambda each: is_exact(each.requirement)).place
        for name, why in self.overridden.items():
            bounds = (
                [] if name in found.sources else [str(each.requirement.specifier) for each in self.wanted.get(name, [])]
            )
            found.overrides.append({"package": f"{name}{SpecifierSet(','.join(bounds))}", "reason": why})
        for name, place in self.without_requirements.items():
            if name in self.wanted and name not in self.overridden:
                found.overrides.append({"package": name, "requires": [], "reason": f"{place} has --no-deps"})
        declared = [each.project.declared for each in self.projects.values()]
        found.pythons = both(*(each.requires_python for each in declared if each))
        local: dict[str, SourceData] = {}
        for each in self.projects.values():
            source = local[each.project.name] = {"path": str(each.project.folder)}
            if each.extras:
                source["extras"] = each.extras
            if not each.with_requirements:
                source["requires"] = []
        found.sources = local | found.sources


def _plain(requirement: Requirement) -> str:
    return f"{requirement.name}{requirement.specifier}"


def _address(requirement: Requirement) -> str:
    return (requirement.url or "").partition("#")[0].replace(".git@", "@").removesuffix(".git").lower()
