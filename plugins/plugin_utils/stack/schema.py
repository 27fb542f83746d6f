"""What a stack file may hold. docs/reference/stack-keys.md describes each key for users."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from ..config.documents import Model
from ..config.values import (
    ComponentVersion,
    Date,
    Env,
    ExactVersion,
    InnerPath,
    Listed,
    Name,
    PackageName,
    RequirementText,
    Sha256,
    Text,
    matching,
    one_of,
)
from .downloads import Dataset, HostFolder, HubModel, HubRepo, OpenUrl, Ref
from .runs import Run

Requirements = Annotated[list[RequirementText], Listed]
Words = Annotated[list[str], Listed]
PythonVersion = Annotated[Text, matching(r"auto|3\.\d{1,2}(\.\d+)?", "a Python version", "write 3.10", fold=True)]
CudaTag = Annotated[Text, matching(r"auto|cpu|cu\d{3}", "a torch build", "write auto, cpu or cu126", fold=True)]
ToolkitVersion = Annotated[
    Text, matching(r"auto|none|\d\d\.\d{1,2}", "a CUDA version", "write auto, none or a version like 12.6", fold=True)
]
CondaSpec = Annotated[
    str, matching(r"\w[\w.+-]*[\w.*=<>!,| +-]*", "a conda-forge package", 'write a name, or one like "rust>=1.90"')
]
GitUrl = Annotated[
    str,
    matching(
        r"\w[\w.-]*/[\w.-]+|(https?|file|git)://[^\s@]+|ssh://\w[^\s:@]*(@\w)?\S*|\w[\w.-]*@\w[\w.-]*:\S+|/\S+",
        "a repository",
        "write OWNER/NAME for GitHub, or an address without a password",
    ),
]


class Component(Model):
    version: ComponentVersion = "auto"

    SHORT_FOR = ("version",)


class Torch(Component):
    cuda: CudaTag = "auto"


class Engine(Component):
    """vLLM or SGLang."""

    wheel: Annotated[str, one_of("auto", "pypi")] = "auto"


class Toolkit(Model):
    version: ToolkitVersion = "auto"
    cudnn: ExactVersion | None = None

    SHORT_FOR = ("version",)


class Kernels(Model):
    """Which flash-attn kernels to compile: all, those that the stack's models use, or the listed ones.

    `auto` is `models`, except where a lock already has all kernels, or it is not known how to leave some out.
    """

    select: Annotated[str, one_of("all", "auto", "models", "listed")] = "listed"
    head_dims: Annotated[list[Annotated[int, Field(ge=1, le=256)]], Listed] = []
    dtypes: Annotated[list[Annotated[str, one_of("bf16", "fp16")]], Listed] = []

    SHORT_FOR = ("select",)

    @model_validator(mode="after")
    def _has_head_dims(self) -> Self:
        if self.select == "listed" and not self.head_dims:
            raise ValueError("no head dimension is listed; write all, models, or {head_dims: [64], dtypes: [bf16]}")
        return self


class WheelSource(Model):
    url: OpenUrl
    sha256: Sha256


class FlashAttn(Component):
    install: Annotated[str, one_of("auto", "wheel", "source")] = "auto"
    kernels: Kernels = Kernels(select="all")
    optional: bool = False
    wheels: list[WheelSource] = []
    adapt: bool = True


class Repository(Model):
    git: GitUrl | None = None
    ref: Ref = "HEAD"
    submodules: bool = True
    subdirectory: InnerPath = "."
    requires: Requirements | None = None


class Source(Repository):
    """A project from git, or from the user's own working tree: a `path` on the host, or `local` on the controller."""

    path: HostFolder | None = None
    local: Annotated[Text, Field(min_length=1)] | None = None
    editable: bool = True
    extras: Annotated[list[Name], Listed] = []
    requirements: Annotated[list[InnerPath], Listed] = []
    install: bool = True
    import_paths: Annotated[list[InnerPath], Listed] = []
    """Folders that Python imports from, for code that no install makes importable."""

    @model_validator(mode="after")
    def _runs_see_edits(self) -> Self:
        if self.local and not self.editable:
            raise ValueError("a `local` source is always editable, so that each run takes its edits; remove `editable`")
        return self


class Extension(Repository):
    """A CUDA extension that is compiled against the stack's torch: PyPI's `version` of it, or a repository."""

    version: ExactVersion | None = None
    imports: Words = []
    env: Env = {}
    min_capability: Annotated[Text, matching(r"\d{1,2}\.\d", "a compute capability", "write 8.0")] | None = None
    optional: bool = False
    wheels: list[WheelSource] = []
    adapt: bool = True


class Patch(Model):
    """A diff file, or one exact replacement, for a source or an installed package."""

    source: Name | None = None
    package: PackageName | None = None
    diff: str | None = None
    file: InnerPath | None = None
    replace: Annotated[str, Field(min_length=1)] | None = None
    with_: str | None = Field(None, alias="with")
    count: PositiveInt = 1
    optional: bool = False
    """It is left out where its text is not found, as in a fork or another release."""
    reason: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.source is None) == (self.package is None):
            raise ValueError("a patch needs one target; give either `source` or `package`")
        given = [part is not None for part in (self.file, self.replace, self.with_)]
        if any(given) if self.diff else not all(given):
            raise ValueError("a patch is a diff or a replacement; give `diff`, or `file`, `replace` and `with`")
        return self


class Override(Model):
    """A deliberate break of declared pins: force `package`, `drop` it, or replace what it `requires`."""

    package: RequirementText
    reason: Annotated[str, Field(min_length=1)]
    drop: bool = False
    requires: Requirements | None = None


class Index(Model):
    url: Annotated[list[OpenUrl], Listed, Field(min_length=1)]
    packages: Annotated[list[PackageName], Listed, Field(min_length=1)]


class CheckSpec(Model):
    """Modules to import, Python code to run, or one of gpurig's own checks."""

    name: Name
    imports: Annotated[list[Annotated[str, matching(r"\w+(\.\w+)*", "a module", "write a.b.c")]], Listed] = []
    python: str | None = None
    builtin: Annotated[str, one_of("fsdp", "rollout")] | None = None
    engine: Annotated[str, one_of("auto", "vllm", "sglang", "hf")] = "auto"
    model: HubRepo | None = None
    gpus: Annotated[int, Field(ge=0)] = 0
    needs: Annotated[list[PackageName], Listed] = []
    timeout: PositiveInt = 600

    SHORT_FOR = ("name", "builtin")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.imports, self.python, self.builtin))) != 1:
            raise ValueError(f"check {self.name} must do one thing; give `imports`, `python` or `builtin`")
        return self


class SmokeRun(Model):
    """A few real GRPO steps with TRL."""

    model: HubRepo
    steps: PositiveInt = 3
    timeout: PositiveInt = 900

    SHORT_FOR = ("model",)


class Stack(Model):
    name: Name
    description: str = ""
    extends: str | None = None
    without: Words = []
    as_of: Date | None = None
    pins: str | None = None
    python: PythonVersion = "auto"
    torch: Torch | None = None
    cuda_toolkit: Toolkit | None = None
    vllm: Engine | None = None
    sglang: Engine | None = None
    flash_attn: FlashAttn | None = None
    extensions: dict[PackageName, Extension | None] = {}
    packages: Requirements = []
    constraints: Requirements = []
    overrides: list[Override] = []
    prereleases: Annotated[list[PackageName], Listed] = []
    indexes: dict[Name, Index] = {}
    build_packages: Requirements = []
    conda_packages: Annotated[list[CondaSpec], Listed] = []
    sources: dict[Name, Source | None] = {}
    patches: list[Patch] = []
    models: Annotated[list[HubModel], Listed] = []
    datasets: Annotated[list[Dataset], Listed] = []
    env: Env = {}
    checks: Annotated[list[CheckSpec], Listed] = []
    smoke_run: SmokeRun | None = None
    runs: dict[Name, Run | None] = {}

    @field_validator("torch", "vllm", "sglang", "flash_attn", "smoke_run", mode="before")
    @classmethod
    def _none_removes(cls, value: Any) -> Any:
        return None if isinstance(value, str) and value.lower() == "none" else value

    @property
    def live_sources(self) -> dict[str, Source]:
        """The sources, less those that this stack removes from the one it extends."""
        return {name: source for name, source in self.sources.items() if source}

    @property
    def live_extensions(self) -> dict[str, Extension]:
        return {name: extension for name, extension in self.extensions.items() if extension}
