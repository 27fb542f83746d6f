"""A bundle as a supplier. docs/reference/formats.md has the format."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, GetPydanticSchema, NonNegativeInt, ValidationError

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import expanded, sha256_file
from ...module_utils.contract import locked_files
from ...module_utils.contract.lock import CondaPackage, Lock
from ...module_utils.contract.locked_files import LockedFile
from ..lock import host_tools
from ..lock.shape import first_fault, for_pydantic
from .parcels import Parcel, Supply

FORMAT = 1
MANIFEST = "bundle.json"
FILES = "files"
MEND = "copy the bundle again; or run the `gpurig bundle` command that made it, which fetches only what is wrong"


def _inside(path: str) -> str:
    if not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
        raise ValueError("it is not a path inside the bundle")
    return path


class BundleFile(BaseModel):
    path: Annotated[str, AfterValidator(_inside)]
    """From the top of the bundle."""
    size: NonNegativeInt
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class BuiltWheel(BaseModel):
    file: BundleFile
    how: str


class Tools(BaseModel):
    """What a bare host of one architecture gets."""

    micromamba: BundleFile
    uv: BundleFile
    runtime: Annotated[list[CondaPackage], GetPydanticSchema(lambda kind, build: build(for_pydantic(kind)))]
    supplies: dict[str, BundleFile]
    gpurig: list[BundleFile] = []
    """gpurig itself, if that was asked for: a script and the wheels that it installs."""


class Contents(BaseModel):
    """All that belongs to one lock."""

    stack: str
    lock: BundleFile
    stack_files: Annotated[list[BundleFile], Field(min_length=1)]
    """The stack itself, and then its patches."""
    supplies: dict[str, BundleFile]
    unavailable: dict[str, str] = {}
    wheels: dict[str, BuiltWheel] = {}
    """From the lab's store, by their keys there."""

    def files(self) -> list[BundleFile]:
        return [self.lock, *self.stack_files, *self.supplies.values(), *(each.file for each in self.wheels.values())]


class BundleManifest(BaseModel):
    format: int = FORMAT
    tool_names: dict[str, Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]] = {}
    tools: dict[str, Tools] = {}
    locks: dict[str, Contents] = {}
    """By STACK@VARIANT."""

    def files(self) -> Iterator[BundleFile]:
        for each in self.tools.values():
            yield from (each.micromamba, each.uv, *each.supplies.values(), *each.gpurig)
        for contents in self.locks.values():
            yield from contents.files()


def read_manifest(folder: Path) -> BundleManifest:
    path = folder / MANIFEST
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise InputError(f"the bundle {folder} has format {data['format']}, not {FORMAT}", hint="upgrade gpurig")
        return BundleManifest.model_validate(data)
    except OSError as error:
        hint = "name the folder that `gpurig bundle --output` wrote"
        raise InputError(f"{folder} is not a bundle", f"{MANIFEST}: {error.strerror}", hint) from None
    except ValidationError as error:
        cause = f"{MANIFEST}: {first_fault(error)}"
    except ValueError as error:
        cause = f"{MANIFEST}: {error}"
    raise InputError(f"the bundle {folder} is damaged", cause, "copy it again, or make it anew in an empty folder")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: BundleManifest

    @classmethod
    def open(cls, folder: str | Path) -> Bundle:
        path = expanded(folder).absolute()
        manifest = read_manifest(path)
        if not manifest.locks:
            hint = "run the same `gpurig bundle` command again; it goes on where it stopped"
            raise InputError(f"the bundle {path} was never finished", hint=hint)
        return cls(path, manifest)

    @property
    def stacks(self) -> list[str]:
        return sorted({each.stack for each in self.manifest.locks.values()})

    def stack_file(self, name: str) -> Path:
        files = next(each for each in self.manifest.locks.values() if each.stack == name).stack_files
        stack, *__ = map(self.sound, files)
        return stack

    def _damaged(self, cause: str) -> GpurigError:
        return GpurigError(f"the bundle {self.folder} is damaged", cause, MEND)

    def require_present(self, files: Sequence[BundleFile]) -> None:
        """Sizes only, which finds a copy that was cut short at no cost. Hashes are checked as each file is used."""
        faults = {}
        for file in files:
            path = self.folder / file.path
            if not path.is_file():
                faults[file.path] = f"{file.path} is missing"
            elif path.stat().st_size != file.size:
                faults[file.path] = f"{file.path} has {path.stat().st_size} bytes of {file.size}"
        if faults:
            more = [f"and {len(faults) - 5} more"] * (len(faults) > 5)
            cause = "\n".join([*list(faults.values())[:5], *more])
            raise GpurigError(f"the bundle {self.folder} is incomplete", cause, MEND)

    def require_complete(self, contents: Contents, lock: Lock) -> None:
        own = self._tools(lock["plan"]["platform"]["arch"])
        self.require_present([*contents.files(), own.micromamba, own.uv, *own.supplies.values()])
        self.supply([*locked_files.of_lock(lock).values(), *map(locked_files.conda, own.runtime)], lock)

    def sound(self, file: BundleFile) -> Path:
        self.require_present([file])
        if sha256_file(self.folder / file.path) != file.sha256:
            raise self._damaged(f"{file.path} does not have its recorded hash")
        return self.folder / file.path

    def in_use(self) -> AbstractContextManager[None]:
        return nullcontext()

    def supply(self, wanted: Sequence[LockedFile], lock: Lock) -> Supply:
        parts: list[Tools | Contents] = [*self.manifest.tools.values(), *self.manifest.locks.values()]
        files = {key: file for part in parts for key, file in part.supplies.items()}
        reasons = {key: why for each in self.manifest.locks.values() for key, why in each.unavailable.items()}
        supply = Supply()
        for want in wanted:
            if file := files.get(want.id):
                path = file.path.removeprefix(FILES + "/")
                supply.parcels[want.id] = Parcel(self.folder / file.path, path, file.size, file.sha256)
            elif want.optional:
                supply.unavailable[want.id] = f"it is not in the bundle: {reasons.get(want.id, 'it was not asked for')}"
            else:
                hint = "make the bundle again for this stack and host, with `gpurig bundle`"
                raise GpurigError(f"the bundle {self.folder} does not hold {want.label}", hint=hint)
        return supply

    def discard(self, parcel: Parcel) -> None:
        raise self._damaged(f"{parcel.file.relative_to(self.folder)} does not have its recorded hash")

    def _tools(self, arch: str) -> Tools:
        if not (found := self.manifest.tools.get(arch)):
            cause = f"it is for {', '.join(self.manifest.tools)}"
            raise GpurigError(f"the bundle {self.folder} has no tools for {arch}", cause, "make one for this host")
        names = self.manifest.tool_names
        if (names.get("python"), names.get("micromamba")) != (host_tools.RUNTIME, host_tools.MICROMAMBA):
            hint = "use the release of gpurig that made it, or run `gpurig bundle` again with this one"
            raise GpurigError(f"the tools in the bundle {self.folder} are those of another gpurig", hint=hint)
        return found

    @property
    def tool_names(self) -> dict[str, str]:
        """uv is the release that made the bundle, whichever this controller has."""
        return {tool: name for tool, name in self.manifest.tool_names.items() if tool == "uv"}

    def micromamba(self, arch: str) -> Path:
        return self.sound(self._tools(arch).micromamba)

    def uv_wheel(self, arch: str) -> Path:
        return self.sound(self._tools(arch).uv)

    def runtime_packages(self, arch: str) -> list[CondaPackage]:
        return self._tools(arch).runtime

    @property
    def wheels(self) -> dict[str, BuiltWheel]:
        return {key: wheel for each in self.manifest.locks.values() for key, wheel in each.wheels.items()}
