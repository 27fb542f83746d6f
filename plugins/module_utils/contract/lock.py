"""A lock, as it is stored and as a host receives it. Format 1.

Hosts may run Python 3.9, which has no NotRequired. So the keys that may be absent stand in a base with `total=False`.
"""

from __future__ import annotations

from typing import Literal, TypedDict, cast

FORMAT = 1


class Platform(TypedDict):
    arch: str
    glibc: str


class TorchBuild(TypedDict):
    version: str
    cuda: str
    index: str
    cxx11_abi: bool


class EngineBuild(TypedDict):
    version: str
    cuda: str
    assets: list[str]


class FlashAttnBuild(TypedDict):
    version: str
    install: Literal["wheel", "source"]
    archs: str
    wheel: str | None


class Toolchain(TypedDict):
    cuda: str | None
    gcc: str
    sysroot: str
    origin: Literal["conda-forge", "nvidia"]


class LockedPlan(TypedDict):
    """The part of the planner's Plan that is read from a lock by key."""

    python: str
    platform: Platform
    torch: TorchBuild | None
    vllm: EngineBuild | None
    sglang: EngineBuild | None
    flash_attn: FlashAttnBuild | None
    toolchain: Toolchain | None
    capabilities: list[str]
    bf16: bool
    constraints: dict[str, str]
    conda: dict[str, list[str]]
    left_out: dict[str, str]
    warnings: list[str]


class CondaPackage(TypedDict):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    size: int
    requires: list[str]


class HashedPackage(TypedDict):
    name: str
    version: str
    hashes: list[str]


class _PythonExtras(TypedDict, total=False):
    build: list[HashedPackage]
    """The build requirements of a package that has no wheel."""
    path: str
    """Where a wheel of the index `github` lies there."""
    instead_of: str
    """The withdrawn version that was asked for."""


class PythonPackage(HashedPackage, _PythonExtras):
    index: str
    size: int
    requires: list[str]


class NvidiaArchive(TypedDict):
    name: str
    version: str
    path: str
    sha256: str
    size: int


LockedPatch = TypedDict(
    "LockedPatch",
    {
        "label": str,
        "source": str,
        "package": str,
        "diff": str,
        "file": str,
        "replace": str,
        "with": str,
        "count": int,
        "optional": bool,
    },
    total=False,
)


class Checkout(TypedDict, total=False):
    """A repository at a commit. Of a source with a `path`, it has only the name."""

    name: str
    git: str
    ref: str
    commit: str
    submodules: bool
    patches: list[LockedPatch]


class LockedSource(Checkout, total=False):
    path: str
    package: str | None
    subdirectory: str
    editable: bool
    build: list[HashedPackage]
    import_paths: list[str]
    indexes: dict[str, str]
    """The addresses of the indexes that its [tool.uv] takes packages from."""
    required_by: str
    """A source that asks for it by an address."""
    instead_of: str
    """Another source's bound on its package, which it is not known to meet."""


class SourceArchive(TypedDict):
    index: str
    sha256: str
    requires: list[str]


class WheelCandidate(TypedDict, total=False):
    """A prebuilt wheel: at `url` with its `sha256`, or at a path on `github`."""

    label: str
    url: str
    sha256: str
    github: str


class KernelChoice(TypedDict, total=False):
    head_dims: list[int]
    dtypes: list[str]
    dropout: bool
    alibi: bool
    softcap: bool


class ExtensionOrigin(TypedDict, total=False):
    repository: Checkout
    sdist: SourceArchive


class _ExtensionExtras(ExtensionOrigin, total=False):
    adapt: bool


class LockedExtension(_ExtensionExtras):
    name: str
    version: str
    subdirectory: str
    requires: list[str]
    imports: list[str]
    env: dict[str, str]
    capabilities: list[str]
    install: str
    kernels: KernelChoice | None
    candidates: list[WheelCandidate]


class _FileHash(TypedDict, total=False):
    sha256: str
    git_blob: str


class LockedFile(_FileHash):
    path: str
    size: int | None


class Preparation(TypedDict, total=False):
    step: str
    files: list[str]
    rows: int
    images: str
    skip_bad: bool


class _DownloadExtras(TypedDict, total=False):
    hub: str
    """`modelscope`. It is left out for Hugging Face's."""
    url: str
    path: str
    unpack: bool


class DownloadOrigin(_DownloadExtras):
    revision: str
    files: list[LockedFile]


class LockedDownload(DownloadOrigin):
    request: dict[str, object]
    """What the stack asked for. The files are looked up again only when this changes."""


class LockedModel(LockedDownload):
    repo: str


class _Images(TypedDict, total=False):
    images: str


class LockedDataset(LockedDownload, _Images):
    name: str
    repo: str | None
    prepare: Preparation | None


class LockedOverride(TypedDict):
    package: str
    reason: str
    drop: bool
    requires: list[str] | None


class LockedCheck(TypedDict):
    name: str
    imports: list[str]
    python: str | None
    builtin: str | None
    engine: str
    model: str | None
    gpus: int
    needs: list[str]
    timeout: int


class LockedSmokeRun(TypedDict):
    model: str
    steps: int
    timeout: int


class RolePackages(TypedDict):
    conda: dict[str, list[str]]
    python: dict[str, list[str]]


class Inputs(TypedDict):
    """Hashes of what each part was resolved from."""

    stack: str
    trees: str
    conda: str
    archives: str
    python: str


class _Datasets(TypedDict, total=False):
    datasets: list[LockedDataset]


class Lock(_Datasets):
    format: int
    digest: str
    stack: str
    variant: str
    inputs: Inputs
    plan: LockedPlan
    conda: list[CondaPackage]
    archives: list[NvidiaArchive]
    python: list[PythonPackage]
    sources: list[LockedSource]
    extensions: list[LockedExtension]
    models: list[LockedModel]
    patches: list[LockedPatch]
    roles: RolePackages
    packages: list[str]
    overrides: list[LockedOverride]
    env: dict[str, str]
    checks: list[LockedCheck]
    smoke_run: LockedSmokeRun | None


# For work that belongs to no stack.
NO_LOCK = cast(Lock, {})
