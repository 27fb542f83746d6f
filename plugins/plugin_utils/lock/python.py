"""Locks all the Python packages of a stack in one resolution: the plan's, the stack's, its sources' and extensions'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.requirements import Requirement

from ...module_utils.base.network import SourceFailed
from ...module_utils.base.retries import patiently
from ...module_utils.contract.lock import LockedExtension, PythonPackage
from ..config.values import requirement_name
from ..planner.model import Plan
from ..stack.load import LoadedStack
from ..transport.controller import Controller
from . import artifacts, extensions, incremental, withdrawn
from .dating import resolve_near
from .project import Project
from .resolver import DeclaredMetadata, Package, ProjectTable, ResolveRequest
from .sources import TORCH_FAMILY, SourceProject


def base_request(loaded: LoadedStack, plan: Plan, preferred: Mapping[str, str]) -> ResolveRequest:
    stack = loaded.stack
    labels = {package: f"index/{name}" for name, index in stack.indexes.items() for package in index.packages}
    if plan.torch and plan.torch.index != "pypi":
        labels = dict.fromkeys(TORCH_FAMILY, plan.torch.index) | labels
    forced = [each for each in stack.overrides if not each.drop and each.requires is None]
    lifted = {requirement_name(each.package) for each in forced}
    bounds = [*(name + specifier for name, specifier in plan.constraints.items()), *stack.constraints]
    bounds += [name + bound for name, bound in loaded.upgrading.items() if bound]
    return ResolveRequest(
        python=plan.python,
        platform=plan.platform,
        requirements=["pip", "setuptools", "wheel", *plan.requirements, *stack.packages],
        constraints=[each for each in bounds if requirement_name(each) not in lifted],
        overrides=[each.package for each in forced],
        excludes=[*(requirement_name(each.package) for each in stack.overrides if each.drop), *plan.left_out],
        prereleases=stack.prereleases,
        never_build=extensions.TABLE["compiled"],
        metadata=[_declared(each.package, each.requires) for each in stack.overrides if each.requires is not None],
        labels=labels,
        preferred=preferred,
        as_of=stack.as_of,
    )


def _declared(package: str, requires: Sequence[str]) -> DeclaredMetadata:
    exact = [each.version for each in Requirement(package).specifier if each.operator == "=="]
    declared: DeclaredMetadata = {"name": requirement_name(package), "requires-dist": list(requires)}
    return {**declared, "version": exact[0]} if exact else declared


def _release_asset(controller: Controller, what: str, paths: Sequence[str]) -> tuple[str, str]:
    """The path and the address of a wheel on GitHub. An engine's tag changes between releases, so each is tried."""

    def attempt(base: str) -> tuple[str, str]:
        failures = []
        for path in paths:
            try:
                patiently(partial(controller.network.open, f"{base}/{path}", {"Range": "bytes=0-0"})).close()
            except SourceFailed as failure:
                failures.append(str(failure))
            else:
                return path, controller.network.signed(f"{base}/{path}")
        raise SourceFailed("\n".join(failures))

    return controller.network.through("github", f"find {what}", attempt)


@dataclass(frozen=True)
class Resolution:
    packages: dict[str, Package]
    request: ResolveRequest
    assets: dict[str, str]
    """Where each wheel that comes from no index lies on GitHub."""


def _table(source: SourceProject, project: Project) -> ProjectTable:
    table: ProjectTable = {"name": project.name, "dependencies": source.own}
    # Another package may ask for one of its extras.
    table["optional-dependencies"] = {
        extra: [each.name if (each := Requirement(line)).url else line for line in lines]
        for extra, lines in project.extras.items()
    }
    if project.requires_python:
        table["requires-python"] = project.requires_python
    return {**table, "version": project.version} if project.version else table


def _with_sources(request: ResolveRequest, plan: Plan, projects: Sequence[SourceProject]) -> ResolveRequest:
    requirements, excludes, tables = list(request.requirements), list(request.excludes), {}
    labels: dict[str, str] = {}
    torch_index = plan.torch.index if plan.torch else "pypi"
    for source in projects:
        requirements += source.listed
        labels |= {name: torch_index if label == "pytorch" else label for name, label in source.labels.items()}
        requirements += [line for line in source.own if requirement_name(line) in {*source.labels, *source.assets}]
        if source.project:
            requirements.append(source.project.name)
            tables[source.project.name] = _table(source, source.project)
        elif name := source.entry["package"]:
            excludes.append(name)
    labels = {name: label for name, label in labels.items() if label != "pypi"} | dict(request.labels)
    return replace(request, requirements=requirements, excludes=excludes, projects=tables, labels=labels)


def resolve_python(
    controller: Controller,
    plan: Plan,
    request: ResolveRequest,
    projects: Sequence[SourceProject],
    compiled: Sequence[LockedExtension],
    known: Mapping[str, PythonPackage],
) -> Resolution:
    typed = set(map(requirement_name, (*request.requirements, *request.constraints)))
    request = _with_sources(request, plan, projects)
    # An extension's needs are asked for directly, so uv never meets the extension itself, whoever else wants it.
    needs = [line for each in compiled for line in (*each["requires"], *extensions.build_tools(each))]
    found = {
        name: _release_asset(controller, f"the wheel of {name}", [path])
        for source in projects
        for name, path in source.assets.items()
    }
    for name, engine in (("vllm", plan.vllm), ("sglang", plan.sglang)):
        if engine and engine.assets:
            what = f"the {engine.cuda} wheel of version {engine.version}"
            found[name] = _release_asset(controller, what, engine.assets)
    request = replace(
        request,
        requirements=[*request.requirements, *needs],
        excludes=[*request.excludes, *(each["name"] for each in compiled)],
        origins={name: {"url": url} for name, (__, url) in found.items()},
    )
    locked = {name: entry["version"] for name, entry in known.items()}
    reaching = _reaching(controller, projects)

    def resolve(mended: ResolveRequest) -> dict[str, Package]:
        return incremental.beside(reaching, mended, locked) or resolve_near(reaching, mended)

    packages = withdrawn.resolve_mended(controller, request, typed, resolve)
    for name in found.keys() & packages.keys():
        packages[name].index = "github"
    return Resolution(packages, request, {name: path for name, (path, __) in found.items()})


def _reaching(controller: Controller, projects: Sequence[SourceProject]) -> Controller:
    own = {name: [url] for source in projects for name, url in source.entry.get("indexes", {}).items()}
    return controller.with_indexes(own) if own else controller


def lock_python(
    controller: Controller,
    loaded: LoadedStack,
    resolution: Resolution,
    projects: Sequence[SourceProject],
    known: Mapping[str, PythonPackage],
) -> list[PythonPackage]:
    """The entries of the packages that come from indexes. Each project's entry gains its build requirements."""
    request, assets = resolution.request, resolution.assets
    listed = [each for each in resolution.packages.values() if each.name not in request.projects]
    entries = artifacts.entries(controller, listed, known)
    request = replace(request, preferred={**request.preferred, **{each.name: each.version for each in listed}})
    extra = loaded.stack.build_packages
    for package, entry in zip(listed, entries, strict=True):
        if package.name in assets:
            entry["path"] = assets[package.name]
        if package.sdist and not package.wheels and (extra or "build" not in entry):
            read = artifacts.archive_reader(artifacts.fetch(controller, package.sdist))
            entry["build"] = artifacts.build_requirements(controller, request, package.name, read, extra)
    for project in projects:
        if project.entry["package"]:
            read = artifacts.folder_reader(project.folder)
            project.entry["build"] = artifacts.build_requirements(
                controller, request, project.entry["name"], read, extra
            )
    return entries
