"""An imported stack while its trial still changes it. Each change is said, and kept for the stack's head."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ..config.values import requirement_name
from ..planner.versions import pinned
from ..stack.data import COMPONENT_KEYS, ImportedStack, OverrideData, SourceData
from ..stack.modules import package_for
from ..stack.schema import Repository
from ..transport.controller import Controller
from .found import FoundPackages


@dataclass
class Draft:
    data: ImportedStack
    found: FoundPackages
    controller: Controller

    def changed(self, what: str) -> bool:
        self.controller.say(what)
        self.found.changed(what)
        return True

    def left_out(self, what: str, why: str) -> bool:
        self.controller.say(f"leaving out {what}: {why}")
        self.found.leave_out(what, why)
        return True

    @property
    def overrides(self) -> list[OverrideData]:
        return self.data.setdefault("overrides", [])

    @property
    def overridden(self) -> set[str]:
        return {requirement_name(each["package"]) for each in self.overrides if "requires" not in each}

    def override(self, name: str, entry: OverrideData | None) -> None:
        """In place of any earlier one on its version."""
        others = [each for each in self.overrides if requirement_name(each["package"]) != name or "requires" in each]
        self.data["overrides"] = [*others, entry] if entry else others

    def lists(self, name: str) -> bool:
        return name in map(requirement_name, (*self.data.get("constraints", ()), *self.data.get("packages", ())))

    def asked(self) -> dict[str, SpecifierSet]:
        """The bounds that the authors wrote: in the stack, and in the projects that it installs."""
        lines = [*self.data.get("constraints", ()), *self.data.get("packages", ())]
        for name, key in COMPONENT_KEYS.items():
            value = self.data.get(key)
            version = value.get("version") if isinstance(value, dict) else value
            lines += [f"{name}=={version}"] if version and version[0].isdigit() else []
        bounds: dict[str, SpecifierSet] = {}
        for each in (*map(Requirement, lines), *self.found.declared):
            name = canonicalize_name(each.name)
            bounds[name] = bounds.get(name, SpecifierSet()) & each.specifier
        for entry in (each for each in self.overrides if "requires" not in each):
            bounds[requirement_name(entry["package"])] = Requirement(entry["package"]).specifier
            if entry.get("drop"):
                del bounds[requirement_name(entry["package"])]
        return bounds

    def is_bound_by_project(self, name: str) -> bool:
        return any(each.specifier for each in self.found.declared if canonicalize_name(each.name) == name)

    def rebind(self, name: str, bound: str, reason: str) -> None:
        """A project's own bound can only be lifted by an override."""
        line = name + bound
        if (key := COMPONENT_KEYS.get(name)) and (value := self.data.get(key)):
            version = pinned(bound) or "auto"
            self.data[key] = {**value, "version": version} if isinstance(value, dict) else version
        for lines in (self.data.get("constraints", []), self.data.get("packages", [])):
            for index in (index for index, each in enumerate(lines) if requirement_name(each) == name):
                requirement = Requirement(lines[index])
                requirement.specifier = SpecifierSet(bound)
                line = lines[index] = str(requirement)
        self.override(name, {"package": line, "reason": reason} if self.is_bound_by_project(name) else None)

    def remove(self, name: str, reason: str) -> None:
        """It returns if another package needs it."""
        for lines in (self.data.get("constraints", []), self.data.get("packages", [])):
            lines[:] = [line for line in lines if requirement_name(line) != name]
        is_theirs = any(canonicalize_name(each.name) == name for each in self.found.declared)
        self.override(name, {"package": name, "drop": True, "reason": reason} if is_theirs else None)

    def compile(self, name: str) -> bool:
        """Makes an extension of a git source. Its checkout stays, for the scripts in it."""
        source = self.data["sources"][name]
        built = {key: value for key, value in source.items() if key in Repository.model_fields}
        self.data.setdefault("extensions", {})[name] = built
        del self.data["sources"][name]
        kept = {key: value for key, value in source.items() if key in ("git", "ref", "submodules", "import_paths")}
        self.data["sources"][f"{name}-code"] = cast(SourceData, {**kept, "install": False})
        return self.changed(f"{name} is an extension, since its setup.py imports torch")

    def do_without(self, name: str, reason: str) -> None:
        """Whatever needs it."""
        self.remove(name, reason)
        self.override(name, {"package": name, "drop": True, "reason": reason})
        self.data.get("extensions", {}).pop(name, None)
        if name in COMPONENT_KEYS:
            self.data.pop(COMPONENT_KEYS[name], None)
        self.stop_checking(name)
        self.found.undeclared = {module: each for module, each in self.found.undeclared.items() if each != name}
        self.found.leave_out(name, reason)

    def stop_checking(self, package: str) -> None:
        for check in self.data.get("checks", ()):
            check["imports"] = [
                each for each in check["imports"] if (package_for(each) or canonicalize_name(each)) != package
            ]
        self.data["checks"] = [check for check in self.data.get("checks", ()) if check["imports"]]
