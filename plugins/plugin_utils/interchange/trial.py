"""Locks an imported stack on trial, and mends what keeps it from locking."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ...module_utils.base.errors import GpurigError
from ...module_utils.contract.lock import Checkout, Lock
from ...module_utils.contract.results import CheckResult
from .. import planner
from ..config.documents import Document
from ..config.values import requirement_name
from ..lock import path_sources, withdrawn
from ..lock.compose import closure
from ..lock.extensions import project_of
from ..lock.releases import published
from ..lock.resolver import Unsatisfiable
from ..lock.store import LockRequest, LockStore
from ..planner.model import Card, Hardware, Plan
from ..planner.refused import Refused
from ..stack.data import ImportedStack
from ..stack.load import LoadedStack
from ..stack.modules import is_well_known
from ..stack.schema import Stack
from ..transport.remote import Shell
from . import indexes
from .clone import NO_REPOSITORY
from .draft import Draft
from .found import CondaPackage
from .python_choice import PythonChoice
from .translate import NAMES, as_requirement
from .version_mends import FAILED_BUILD, VersionMends

_MAX_REPAIRS = 60
_NO_COMMIT = re.compile(r"has no (branch, tag or )?commit")
_UNRELEASED = re.compile(r"([\w-]+) (\d\S*) does not exist")
_UNREAD = re.compile(r"cannot read the requirements of (\S+)")
_NEWER_PYTHON = re.compile(r"does not satisfy Python ?(>=?[\d.]*\d)")
_OTHER_WHEELS = re.compile(r"only found wheels for `[^`]*`[^:]*ABI tags?: ([^.]*)")


def any_gpu_host(arch: str) -> Hardware:
    """A host that runs every CUDA build in use, so that the trial judges the stack and not a machine."""
    card = Card(name="GPU", compute_capability="8.6" if arch == "x86_64" else "9.0")
    return Hardware(cards=[card], driver="580.65.06", glibc="2.35", arch=arch)


def _conda_name(spec: str) -> str:
    return re.split(r"[^\w.+-]", spec)[0]


def _parsed(data: ImportedStack) -> Stack:
    return Document("the imported stack", data).parse(Stack)


class Trial:
    def __init__(self, draft: Draft, host: Shell, hardware: Hardware, folder: Path) -> None:
        """`folder` keeps the lock of each round, so that the next moves only what it must."""
        self.draft, self.found, self.controller = draft, draft.found, draft.controller
        self.host, self.hardware, self.folder = host, hardware, folder
        self.offered = indexes.assign_packages(draft.data, self.found, self.controller.network)
        self.versions = VersionMends(draft, self.offered)
        self.from_git: list[str] = []
        """The packages that take the place of a repository, and have no version yet."""
        self.pythons: set[str] = set()
        """Those that have been tried."""

    @property
    def data(self) -> ImportedStack:
        return self.draft.data

    def run(self) -> Lock:
        """Raises the error that it cannot mend."""
        try:
            for __ in range(_MAX_REPAIRS):
                try:
                    self._fit_python()
                    lock = self._lock(self.data)
                except GpurigError as error:
                    if not self._mend(error):
                        raise
                else:
                    is_moved = not self._free_of_condas_torch(lock) or self._take_next_release(lock)
                    if not (is_moved or self._compile_sources(lock)):
                        self._finish(lock)
                        break
            return self._lock(self.data)
        finally:
            indexes.note_unused(self.offered, self.data, self.found)

    def _finish(self, lock: Lock) -> None:
        lock = self._prefer_wheels(self._with_undeclared(lock))
        self._forget_suggested(self.found.suggested - {each["name"] for each in (*lock["python"], *lock["extensions"])})
        # What every lock mends by itself needs no line in the stack, but it is said like any other change.
        for each in withdrawn.overrides(lock["python"], lock["sources"]):
            if each["drop"]:
                self.draft.left_out(each["package"], each["reason"])
            else:
                self.draft.changed(f"the lock takes {each['package']}: {each['reason']}")

    def _lock(self, data: ImportedStack) -> Lock:
        signed = {index.address: index.given for index in self.offered if index.login}
        logins = {
            label: [signed[each["url"]]] for label, each in data.get("indexes", {}).items() if each["url"] in signed
        }
        controller = replace(self.controller.with_indexes(logins), say=self._pass_on)
        loaded, copy = LoadedStack(_parsed(data), Path(), []), partial(path_sources.copy_small_files, self.host)
        trees = path_sources.fingerprint(self.host, loaded.stack)
        applicant = LockRequest(self.host.name, self.hardware, trees=trees, copy_tree=copy)
        return LockStore(self.folder, loaded, controller).select(applicant, write=True).lock

    def _pass_on(self, line: str) -> None:
        """Only that a stranger's code runs cannot wait for the stack's head."""
        if line.startswith("running the build script"):
            self.controller.say(line)

    def _mend(self, error: GpurigError) -> bool:
        text = " ".join(error.cause.split())
        if "conda packages" in error.what:
            return "conda_packages" in error.hint and self._mend_conda(text)
        if "cannot resolve as of" in error.what:
            return self._without_date()
        if NO_REPOSITORY.search(text) or _NO_COMMIT.search(f"{error.what} {text}"):
            return self._take_release(error.what)
        if gone := _UNRELEASED.search(text):
            return self._give_up_suggested(self.found.suggested & {gone[1]}) or self.versions.unreleased(*gone.groups())
        if (unread := _UNREAD.fullmatch(error.what)) and "No module named 'torch'" in text:
            return any(self.draft.compile(name) for name in self._git_sources() if self._lies_in(name, unread[1]))
        if not isinstance(error, Refused | Unsatisfiable) and (is_out_of_reach(error) or not FAILED_BUILD.search(text)):
            return False
        if self._give_up_suggested({name for name in self.found.suggested if _mentions(text, name)}):
            return True
        if isinstance(error, Refused):
            is_mended = self._take_nearest(error)
        elif isinstance(error, Unsatisfiable):
            mends = (self.versions.missing, self.versions.conflict, self._other_python, self.versions.loosen)
            is_mended = any(mend(text) for mend in mends)
        else:
            is_mended = self._mend_build(text)
        return is_mended or self._give_up_suggested(set(self.found.suggested))

    def _forget_suggested(self, names: set[str]) -> list[str]:
        self.found.suggested -= names
        lines = [line for line in self.data.get("constraints", ()) if requirement_name(line) in names]
        self.data["constraints"] = [line for line in self.data.get("constraints", ()) if line not in lines]
        return lines

    def _give_up_suggested(self, names: set[str]) -> bool:
        lines = self._forget_suggested(names)
        return bool(lines) and self.draft.left_out(
            ", ".join(lines), "the stack does not lock with the Dockerfile's pin"
        )

    def _take_nearest(self, refused: Refused) -> bool:
        nearest = refused.refusal.nearest
        if not nearest or len(nearest) < 2:
            return False
        self.draft.data = cast(ImportedStack, nearest | {"indexes": self.data.get("indexes", {})})
        return self.draft.changed(f"{refused.cause}. Done: {refused.hint.partition('. Failing that')[0]}")

    def _without_date(self) -> bool:
        """A project depends on its date, and so does a user who gave one. A lone file can do without."""
        if self.found.top or self.found.origins.get("as_of") == "--as-of":
            return False
        return self.draft.left_out(f"as_of: {self.data.pop('as_of')}", "the index gives no upload dates")

    def _take_release(self, what: str) -> bool:
        """Only for a well-known package, since PyPI's project of another name may be anyone's."""
        named = re.search(r"[\w.-]+/([\w.-]+?)(?:\.git)?(?=,|$| has no)", what)
        name = canonicalize_name(named[1]) if named else ""
        if not named or not (name in NAMES["same"] or is_well_known(name)):
            return False
        if not self.data.get("sources", {}).pop(name, None) and name in self.draft.overridden:
            return False
        self.draft.override(name, {"package": name, "reason": f"the repository {named[0]} cannot be found"})
        self.data.setdefault("packages", []).append(name)
        self.from_git.append(name)
        return self.draft.changed(f"{name} is a release, in place of the build from {named[0]}, which cannot be found")

    def _git_sources(self) -> list[str]:
        return [
            name for name, each in self.data.get("sources", {}).items() if "git" in each and each.get("install", True)
        ]

    def _lies_in(self, name: str, folder: str) -> bool:
        inner = Path(self.data["sources"][name].get("subdirectory", "")).name
        return inner == folder if inner else re.fullmatch(rf"{re.escape(name)}-\w{{12}}-\w+", folder) is not None

    def _compile_sources(self, lock: Lock) -> bool:
        """A source is built apart from the environment, where there is no torch."""
        for entry in (each for each in lock["sources"] if each["name"] in self._git_sources()):
            project = project_of(self.controller, cast(Checkout, entry), entry["subdirectory"])
            if project and project.imports_torch and not self.data["sources"][entry["name"]].get("extras"):
                return self.draft.compile(entry["name"])
        return False

    def _take_next_release(self, lock: Lock) -> bool:
        """People install from git for what the release of their day lacks, and the next one has that."""
        waiting, self.from_git, moved = self.from_git, [], False
        for entry in (each for each in lock["python"] if each["name"] in waiting and "as_of" in self.data):
            name, series = entry["name"], Version(entry["version"]).release[:2]
            if later := [each for each in published(self.controller, name) if each.release[:2] > series]:
                indexes.remove_package(self.data, name)
                self.data["packages"].append(pin := f"{name}=={min(later)}")
                for override in (each for each in self.draft.overrides if each["package"] == name):
                    override["package"] = pin
                moved = self.draft.changed(f"{name} is {min(later)}, which came next after {self.data['as_of']}")
        return moved

    def _with_undeclared(self, lock: Lock) -> Lock:
        """Adds what the code imports, unless another package brings it."""
        entries = (*lock["python"], *lock["extensions"])
        held = {each["name"] for each in entries} | {each["package"] for each in lock["sources"]}
        lacking = [each for each in dict.fromkeys(self.found.undeclared.values()) if requirement_name(each) not in held]
        if not lacking:
            return lock
        with suppress(GpurigError):
            return self._adding(lacking)
        for package in lacking:
            try:
                lock = self._adding([package])
            except GpurigError as error:
                if is_out_of_reach(error):
                    raise
                self.draft.left_out(package, "the code imports it, but it does not lock beside the declared packages")
                self.draft.stop_checking(package)
        return lock

    def _adding(self, packages: list[str]) -> Lock:
        data: ImportedStack = {**self.data, "packages": [*self.data.get("packages", ()), *packages]}
        lock, self.draft.data = self._lock(data), data
        self.draft.changed(f"added {', '.join(packages)}, which the code imports and no file declares")
        return lock

    def _mend_conda(self, text: str) -> bool:
        """The solver names what it cannot have. That loses its version first, and only then its place."""
        specs = self.data.get("conda_packages", [])
        named = [spec for spec in specs if _mentions(text, _conda_name(spec))]
        for spec in sorted(named, key=lambda spec: spec == _conda_name(spec))[:1]:
            if spec != (name := _conda_name(spec)):
                specs[specs.index(spec)] = name
                return self.draft.changed(f"conda's {name} has no bound: {spec} does not resolve on conda-forge")
            specs.remove(spec)
            self.found.changes = [each for each in self.found.changes if not each.startswith(f"conda's {name} has")]
            return self.draft.left_out(name, "it does not resolve on conda-forge")
        return False

    def _free_of_condas_torch(self, lock: Lock) -> bool:
        """A conda package that needs torch would bring a second one, so it comes from PyPI instead."""
        specs = self.data.get("conda_packages", [])
        moved = [spec for spec in specs if "pytorch" in closure(lock["conda"], [_conda_name(spec)])]
        for spec in moved:
            specs.remove(spec)
            name = _conda_name(spec)
            self.data.setdefault("packages", []).append(str(as_requirement(CondaPackage(name, spec[len(name) :]))))
            self.draft.changed(f"{name} comes from PyPI, since conda's would bring a second torch")
        return not moved

    def _plan(self) -> Plan | None:
        plan = planner.plan(_parsed(self.data), self.hardware)
        return plan if isinstance(plan, Plan) else None

    @property
    def _choice(self) -> PythonChoice:
        return PythonChoice(self.controller, _parsed(self.data), self.hardware, self.found.pythons)

    def _use_python(self, python: str, why: str) -> bool:
        if python in self.pythons or self.found.origins.get("python") == "--python":
            return False
        self.pythons.add(python)
        self.data["python"] = python
        return self.draft.changed(
            f"Python is {python}" + f", not {self.found.python}" * bool(self.found.python) + f": {why}"
        )

    def _fit_python(self) -> None:
        """Before any pin is blamed or built. The authors' own Python moves only for versions that it cannot take."""
        if self.pythons or self.found.origins.get("python") == "--python" or not (plan := self._plan()):
            return
        private = {name for index in self.data.get("indexes", {}).values() for name in index["packages"]}
        asked = {name: bound for name, bound in self.draft.asked().items() if name not in private}
        self.pythons.add(plan.python)
        # What keeps the index from answering, the lock will tell.
        with suppress(GpurigError):
            if better := self._choice.better(plan, asked, counts_builds=not self.found.python):
                self._use_python(*better)

    def _other_python(self, text: str) -> bool:
        """For a package that the authors' packages need, and that has no release for this Python."""
        newer, wheels = _NEWER_PYTHON.search(text), _OTHER_WHEELS.search(text)
        if not (newer or wheels) or not (plan := self._plan()):
            return False
        choice = self._choice
        for python in choice.near(plan.python, newer[1] if newer else ""):
            has_wheel = not wheels or f"`cp{python.replace('.', '')}" in wheels[1]
            if has_wheel and python not in self.pythons and choice.is_planned(python):
                return self._use_python(python, f"a package that is needed has no release for {plan.python}")
        return False

    def _mend_build(self, text: str) -> bool:
        if not (failed := FAILED_BUILD.search(text)) or not (plan := self._plan()):
            return False
        asked = self.draft.asked() | {str(canonicalize_name(failed[1])): SpecifierSet(f"=={failed[2]}")}
        better = None if self.found.python else self._choice.better(plan, asked, counts_builds=True)
        is_moved = better and self._use_python(*better)
        return is_moved or self.versions.unbuildable(text, plan.python, plan.platform.arch)

    def _prefer_wheels(self, lock: Lock) -> Lock:
        """Where nothing says which Python the authors had."""

        def built(lock: Lock) -> dict[str, SpecifierSet]:
            return {each["name"]: SpecifierSet(f"=={each['version']}") for each in lock["python"] if "build" in each}

        if self.found.python or not built(lock):
            return lock
        with suppress(GpurigError):
            if better := self._choice.better(Plan.model_validate(lock["plan"]), built(lock), counts_builds=True):
                other = self._lock({**self.data, "python": better[0]})
                if len(built(other)) < len(built(lock)) and self._use_python(*better):
                    return other
        return lock


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text) is not None


def is_out_of_reach(error: GpurigError) -> bool:
    """Whether a source did not answer, which says nothing about the stack."""
    pattern = r"error sending request|Failed to fetch|urlopen error|Could not resolve|unable to access|timed out|HTTP"
    pattern += "|could not be queried"
    return not isinstance(error, Refused | Unsatisfiable) and re.search(pattern, error.cause) is not None


def outcome(error: GpurigError | None) -> CheckResult:
    if error is None:
        return {"name": "lock", "status": "passed", "detail": "it locked on trial"}
    return {"name": "lock", "status": "not_run" if is_out_of_reach(error) else "failed", "detail": str(error)}
