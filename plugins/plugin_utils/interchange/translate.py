"""Turns what was found into the keys of a stack, without network."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import TypeAdapter, ValidationError

from ...module_utils.base.errors import InputError
from ..config.values import Env, PackageName
from ..lock.extensions import FLASH_ATTN, TABLE
from ..planner.catalog import load_catalog
from ..stack.data import COMPONENT_KEYS, ImportedStack, SourceData
from ..stack.schema import CondaSpec, Repository, Source
from .found import CondaPackage, FoundPackages
from .pip_files import marker_verdicts

NAMES = yaml.safe_load(Path(__file__).with_name("names.yml").read_text())
_PUBLISHED = {*COMPONENT_KEYS, "torchvision", "torchaudio"}
_HAVE_WHEELS = {"vllm", "xformers", "sgl-kernel", "sglang-kernel", FLASH_ATTN}
_EXTENSIONS = {*TABLE["compiled"], *TABLE["declared"]} - _HAVE_WHEELS
_NOT_ON_PYPI = {"apex", "flash-attn-3", "deep-ep"}
_TOOLKITS = ("cuda-nvcc", "cuda-toolkit", "cuda-compiler", "cudatoolkit-dev", "cuda")
_COMPILERS = r"(gcc|gxx)(_.*)?|c(xx)?-compiler"
_BUILD = re.compile(r"cpu|cu\d{3}")
_PYTORCH_INDEX = re.compile(r".*/(?:whl|pytorch-wheels)(?:/nightly|/test)?(?:/(cpu|cu\d{3}))?(?:/torch_stable\.html)?")


def _reason(rows: list[dict[str, str]], name: str) -> str | None:
    return next((row["why"] for row in rows if re.fullmatch(row["names"], name, re.X)), None)


def _problem(kind: Any, value: Any) -> str | None:
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        return error.errors()[0]["msg"].removeprefix("Value error, ")
    return None


def exact(requirement: Requirement) -> Version | None:
    pins = [each.version for each in requirement.specifier if each.operator in ("==", "===")]
    try:
        return Version(pins[0]) if pins else None
    except InvalidVersion:
        return None


def as_requirement(package: CondaPackage) -> Requirement:
    name = NAMES["renamed"].get(package.name, package.name)
    bound = package.version
    if prefix := re.fullmatch(r"=([\d.]*\d)(\.?\*)?", bound):
        bound = f"=={prefix[1]}" if prefix[1].count(".") > 1 and not prefix[2] else f"=={prefix[1]}.*"
    try:
        return Requirement(name + re.sub(r"^=(?!=)", "==", bound))
    except InvalidRequirement:
        if _problem(PackageName, name) or not name[-1].isalnum():
            hint = "correct its name, or put a # before it"
            raise InputError(f"the conda package {name!r:.80} has no name that pip could take", hint=hint) from None
        return Requirement(name)


def _is_python(package: CondaPackage) -> bool:
    if package.build == "native" or package.name in ("python", "python_abi", "numpy-base", "pytorch-cuda"):
        return False
    known = {*NAMES["same"], *load_catalog().dependents.torch}
    named = package.name in NAMES["renamed"] or canonicalize_name(package.name) in known
    return named or re.search(r"(^|_|cuda\d+)py(\d|h|_|pi)", package.build) is not None


def _cuda_of(packages: list[CondaPackage]) -> str | None:
    for package in packages:
        in_build = re.search(r"cuda(1\d)\.?(\d)", package.build) if package.name.startswith("pytorch") else None
        named = (
            re.match(r"=+(\d\d)\.(\d)", package.version) if package.name in ("pytorch-cuda", "cudatoolkit") else None
        )
        if version := in_build or named:
            return f"cu{version[1]}{version[2]}"
    return "cpu" if any(package.name in ("cpuonly", "pytorch-cpu") for package in packages) else None


def _from_conda(found: FoundPackages, data: ImportedStack) -> list[Requirement]:
    """Fills in the conda packages, and returns those that are to come from PyPI."""
    found.cuda = found.cuda or _cuda_of(found.conda)
    is_export = any(package.name in ("ca-certificates", "openssl") for package in found.conda)
    by_pip = {canonicalize_name(each.name) for each in found.requirements} | set(found.sources)
    requirements = []
    for package in found.conda:
        if package.name in _TOOLKITS:
            version = re.match(r"=+(\d\d\.\d+)", package.version)
            data["cuda_toolkit"] = version[1] if version else data.get("cuda_toolkit", "auto")
        elif package.name in ("python", "pip"):
            continue
        elif _is_python(package) or (not package.build and _reason(NAMES["python"], canonicalize_name(package.name))):
            requirement = as_requirement(package)
            if package.version and not requirement.specifier:
                found.changed(f"{requirement.name} has no bound: pip has no way to write conda's {package.version}")
            # conda installs its own first, and pip then replaces them.
            requirements += [requirement] * (canonicalize_name(requirement.name) not in by_pip)
        elif why := _reason(NAMES["conda"], package.name):
            found.leave_out(package.name, why)
        elif is_export and re.fullmatch(NAMES["libraries"], package.name, re.X):
            found.leave_out(package.name, "it served other conda packages, and returns if one of them needs it")
        else:
            spec = package.name + package.version
            data["conda_packages"].append(package.name if _problem(CondaSpec, spec) else spec)
    return requirements


def _merged(requirements: list[Requirement], found: FoundPackages) -> list[Requirement]:
    """One for each name and marker, without those that no host would install."""
    merged: dict[tuple[str, str], Requirement] = {}
    for each in requirements:
        name, verdicts = canonicalize_name(each.name), marker_verdicts(each, found)
        if verdicts == {False}:
            found.leave_out(str(each), "it is for another system or Python")
        elif why := _reason(NAMES["python"], name):
            found.leave_out(name, why)
        else:
            each.name, each.marker = name, None if verdicts == {True} else each.marker
            first = merged.setdefault((name, str(each.marker)), each)
            first.specifier &= each.specifier
            first.extras |= each.extras
            first.url = first.url or each.url
    return list(merged.values())


def _without_build(requirement: Requirement, found: FoundPackages) -> None:
    """torch's build is a key of its own, and the planner picks the builds that go with it."""
    version = exact(requirement)
    if version and requirement.name in _PUBLISHED and (version.is_devrelease or (version.pre or " ")[0] == "a"):
        # A nightly build, or that of NVIDIA's image. vLLM calls itself 0.1 where its clone had no tags.
        release = "" if version.release == (0, 1) else version.base_version
        found.changed(f"{requirement.name} {version} is a build between releases, and is now {release or 'open'}")
        requirement.specifier = SpecifierSet(f"=={release}" * bool(release))
        return
    if not version or not version.local:
        return
    if requirement.name.startswith("torch") and requirement.name in _PUBLISHED and _BUILD.fullmatch(version.local):
        found.cuda = version.local
    elif requirement.name in _PUBLISHED | _EXTENSIONS | _HAVE_WHEELS:
        found.changed(f"{requirement.name} {version} is now {version.public}, in the build that fits each host")
    else:
        return
    requirement.specifier = SpecifierSet(f"=={version.public}")


def _place(requirement: Requirement, found: FoundPackages, data: ImportedStack) -> None:
    name, version, address = requirement.name, exact(requirement), requirement.url
    requirement.url = None
    if address and name not in _PUBLISHED | _EXTENSIONS | _HAVE_WHEELS:
        # PyPI's package of this name may be someone else's.
        if not address.startswith("http"):
            why = "it is a local file or folder; put it on an index, or its name under `packages` if PyPI has it"
            found.leave_out(f"{name} @ {address}", why)
            return
        found.files[name] = address
    if name in _NOT_ON_PYPI:
        found.leave_out(str(requirement), "it is built from its repository: name that under `extensions`")
    elif name in _EXTENSIONS and version:
        data["extensions"][name] = {"version": str(version)}
    elif name in _EXTENSIONS and name not in TABLE["source_only"]:
        found.leave_out(str(requirement), "it compiles against torch: give it an exact version under `extensions`")
    elif name in COMPONENT_KEYS and (version or not requirement.specifier) and not requirement.marker:
        data[COMPONENT_KEYS[name]] = str(version or "auto")
        data["packages"] += [str(requirement)] * bool(requirement.extras)
    else:
        data["packages"].append(str(requirement))


def _place_source(name: str, source: SourceData, found: FoundPackages, data: ImportedStack, compiles: bool) -> None:
    address = source.get("git") or source["path"]
    component = FLASH_ATTN if name == "flash-attention" and "subdirectory" not in source else name
    if problem := _problem(Source, source):
        found.leave_out(f"{name} @ {address}", problem)
    elif component in ("torch", "vllm", FLASH_ATTN):
        release = re.fullmatch(r"v?(\d+(\.\d+)+(\.post\d+)?)", source.get("ref", ""))
        data[COMPONENT_KEYS[component]] = release[1] if release else "auto"
        found.changed(f"{component} is a release, in place of the build from {address}")
    elif (compiles or name in _EXTENSIONS) and "git" in source:
        data["extensions"][name] = {key: value for key, value in source.items() if key in Repository.model_fields}
    elif name in _EXTENSIONS:
        found.leave_out(f"{name} @ {address}", "it compiles against torch: name its repository under `extensions`")
    else:
        data["sources"][name] = source


def _take_pytorch_indexes(found: FoundPackages) -> None:
    for address in list(found.indexes):
        if index := _PYTORCH_INDEX.fullmatch(address):
            found.cuda = found.cuda or index[1]
            found.indexes.remove(address)


def _from_project(found: FoundPackages, data: ImportedStack) -> None:
    if found.as_of:
        data["as_of"] = found.as_of.isoformat()
    if found.overrides:
        data["overrides"] = list(found.overrides)
    # flash-attn has a check of its own, which knows where the plan leaves it out.
    if imports := [each for each in found.imports if each.partition(".")[0] != "flash_attn"]:
        data["checks"] = [{"name": "project", "imports": imports}]
    for module, package in found.undeclared.items():
        found.origins.setdefault(package, f"{found.origins.get(f'import {module}', 'the code')} imports it")


def translate(found: FoundPackages, any_build: bool = False, compiled: Collection[str] = ()) -> ImportedStack:
    """With `any_build`, torch's build is taken to speak of the authors' machine, and is left to the planner."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", found.name).strip("-_.")[:64] or "imported"
    data: ImportedStack = {
        "name": name,
        "packages": [],
        "extensions": {},
        "sources": {},
        "conda_packages": [],
        "env": {},
    }
    _take_pytorch_indexes(found)
    from_conda = _from_conda(found, data)
    requirements = _merged([*found.requirements, *from_conda], found)
    constraints = _merged(found.constraints, found)
    for each in (*constraints, *requirements):
        _without_build(each, found)
    has_torch = any(each.name == "torch" for each in requirements)
    for requirement in requirements:
        if has_torch and re.fullmatch(NAMES["with_torch"], requirement.name, re.X):
            found.leave_out(requirement.name, "torch brings the one for its build")
        elif requirement.name not in found.sources:
            _place(requirement, found, data)
    for key, source in found.sources.items():
        _place_source(key, source, found, data, key in compiled)
    if found.cuda and any_build:
        found.leave_out(f"torch's build {found.cuda}", "each host gets the build that fits it")
    elif found.cuda and (has_torch or "torch" in data or any(each.name.startswith("torch") for each in requirements)):
        data["torch"] = {"version": str(data.get("torch", "auto")), "cuda": found.cuda}
    if not has_torch and any(re.fullmatch(_COMPILERS, package.name) for package in found.conda):
        # This installs gcc alone. With torch, the planner does so by itself.
        data.setdefault("cuda_toolkit", "none")
    if any_build and data.get("cuda_toolkit", "none") not in ("none", "auto"):
        found.leave_out(f"the CUDA toolkit's version {data['cuda_toolkit']}", "each host gets the build that fits it")
        data["cuda_toolkit"] = "auto"
    if any_build:
        constraints = [each for each in constraints if not re.fullmatch(NAMES["with_torch"], each.name, re.X)]
    _from_project(found, data)
    data["constraints"] = [
        each.name + str(each.specifier) + f"; {each.marker}" * bool(each.marker) for each in constraints
    ]
    for variable, value in found.env.items():
        if problem := _problem(Env, {variable: value}):
            found.leave_out(f"the variable {variable}", problem)
        else:
            data["env"][variable] = value
    return {**data, "python": found.python} if found.python else data
