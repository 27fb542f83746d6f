"""The wheel store: ROOT/wheels/KEY holds one accepted wheel and a record of it."""

from __future__ import annotations

import os
import platform
import re
import shutil
from pathlib import Path
from typing import cast

from ..base import files, mutex
from ..base.dists import normal_name
from ..base.errors import InputError
from ..base.root_paths import Root
from ..contract.builds import BuildCost, ExtensionSpec, WheelRecord
from ..contract.lock import LockedExtension
from .acceptance import TooNew, UnfitWheel, examine
from .adaptation import Patchelf, adapt
from .elf import number
from .recipes import may_adapt, recipe_for, settings
from .target import Target, host_glibc

BUILT = "built from source"
PREBUILT = "prebuilt"
ADAPTED = "prebuilt and adapted"
_RECORD = "record.json"


def checked_key(key: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", key):
        raise InputError(f"{key!r:.80} is not the key of a wheel", hint="keys are the folder names in ROOT/wheels")
    return key


def _inputs(extension: ExtensionSpec, target: Target) -> dict[str, object]:
    kernels = extension.get("kernels")
    if kernels:
        # Kernels come in steps of 32, so models with head dimensions 80 and 96 share a wheel.
        sizes = sorted({-(-size // 32) * 32 for size in kernels["head_dims"]})
        kernels = {**kernels, "head_dims": sizes, "dtypes": sorted(kernels["dtypes"])}
    return {
        "name": normal_name(extension["name"]),
        "version": extension.get("version"),
        "origin": extension["origin"],
        "subdirectory": os.path.normpath(extension.get("subdirectory") or "."),
        "recipe": recipe_for(extension).revision,
        "settings": {name: value for name, value in settings(extension).items() if name != "MAX_JOBS"},
        "kernels": kernels or None,
        "torch": target.survey["torch"],
        "python": target.survey["abi"],
        "machine": platform.machine(),
        **target.toolchain,
    }


def wheel_key(extension: ExtensionSpec, target: Target) -> str:
    """A name for all that affects the wheel. It holds no path, so like hosts agree on it."""
    return checked_key(f"{normal_name(extension['name'])}-{files.digest(_inputs(extension, target), 16)}")


def record(root: Root, key: str) -> WheelRecord:
    """Empty if the store has no such wheel."""
    return record_in(root.wheels / checked_key(key))


def record_in(folder: Path) -> WheelRecord:
    return cast(WheelRecord, files.read_json(folder / _RECORD) or {})


def is_allowed(how: str, extension: LockedExtension) -> bool:
    """Whether the stack takes a wheel that came to be in this way."""
    if extension.get("install") == "source":
        return not how.startswith(PREBUILT)
    return may_adapt(extension) or not how.startswith(ADAPTED)


def stored(root: Root, key: str) -> Path | None:
    """The wheel, if it is whole. On a shared root it may be a prebuilt one that only a newer host can load."""
    known = record(root, key)
    if not known or number(known.get("glibc") or "0")[:2] > number(host_glibc()):
        return None
    wheel = root.wheels / key / known.get("file", "")
    return wheel if wheel.is_file() and files.sha256_file(wheel) == known.get("sha256") else None


def admit(
    root: Root,
    key: str,
    wheel: Path,
    extension: ExtensionSpec,
    target: Target,
    how: str,
    cost: BuildCost | None = None,
    patchelf: Patchelf | None = None,
) -> str | None:
    """Copy the wheel into the store if it works for the target, adapted if it must be. Otherwise say why not."""
    is_prebuilt = how.startswith(PREBUILT)
    with files.scratch(root.tmp, "admit") as scratch:
        try:
            try:
                findings = examine(wheel, scratch / "first", extension, target, prebuilt=is_prebuilt)
            except TooNew as fault:
                if not (is_prebuilt and patchelf and may_adapt(extension)):
                    raise
                wheel, how = adapt(wheel, fault, scratch, patchelf), f"{ADAPTED}: {how.partition(': ')[2]}"
                files.remove_tree(scratch / "first")
                findings = examine(wheel, scratch / "adapted", extension, target, prebuilt=True)
        except UnfitWheel as reason:
            return f"after adaptation, {reason}" if (scratch / "adapted").exists() else str(reason)
        _keep(root, key, wheel, {"how": how, "build": cost, **findings, "inputs": _inputs(extension, target)})
    return None


def _keep(root: Root, key: str, wheel: Path, about: WheelRecord) -> None:
    folder = root.wheels / checked_key(key)
    with mutex.hold(root.mutex(f"wheel-{key}")), files.scratch(folder, ".new") as scratch:
        copy = Path(shutil.copyfile(wheel, scratch / wheel.name))
        entry = {"format": 1, "file": wheel.name, "sha256": files.sha256_file(copy)}
        files.write_json(scratch / _RECORD, {**entry, **about})
        copy.chmod(0o444)
        former = Path(record_in(folder).get("file") or wheel.name).name
        for name in (wheel.name, _RECORD):
            # The build's objects are removed next, so this must be on the disk first.
            with (scratch / name).open("rb") as stream:
                os.fsync(stream.fileno())
            os.replace(scratch / name, folder / name)
        if former != wheel.name:
            (folder / former).unlink(missing_ok=True)
