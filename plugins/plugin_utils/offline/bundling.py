"""`gpurig bundle` for one host: adds its locks to a bundle, and mends or completes what is there."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from packaging.version import Version

from ...module_utils.base import permissions
from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import digest, expanded, read_json, remove_tree, sha256_file, write_file, write_json
from ...module_utils.contract import locked_files
from ...module_utils.contract.lock import NO_LOCK, Lock, Platform
from ...module_utils.contract.locked_files import LockedFile
from ..inventory import plan_and_lock
from ..inventory.project import Project
from ..lock import host_tools
from ..lock.sources import index_addresses
from ..lock.store import lock_text, read_lock
from ..stack.load import LoadedStack
from ..transport.controller import Controller
from ..transport.remote import Shell
from . import built, installer, not_bundled, stack_copy
from .bundle import FILES, MANIFEST, BuiltWheel, BundleFile, BundleManifest, Contents, Tools, read_manifest
from .downloads import Downloads
from .gather import PARTIAL, Gatherer
from .parcels import Meter, Parcel

SUMS = "SHA256SUMS"
_CLUTTER = {".DS_Store", "lost+found"}


class Bundled(TypedDict):
    bundle: dict[str, object]
    changed: bool
    warnings: list[str]


def bundle(host: Shell, project: Project, *, run: str, with_gpurig: bool = False) -> dict[str, Any]:
    if not project.settings.bundle:
        raise InputError("no folder is given for the bundle", hint="pass --output DIR, or set `gpurig_bundle`")
    folder = expanded(project.settings.bundle).absolute()
    controller = Controller.of(project.settings, host.is_local, host.say)
    with controller.once(folder):
        _claim(folder)
    locked = plan_and_lock.lock(host, project, write=True, run=run)

    def step(loaded: LoadedStack) -> dict[str, object]:
        entry = locked["stacks"][loaded.stack.name]
        if "lock" not in entry:
            return dict(entry)
        lock = read_lock(Path(entry["lock"]))
        own = controller.with_indexes(index_addresses(loaded, lock))
        writer = BundleWriter(own, folder, built.stores(project.settings, controller, host.is_local), with_gpurig)
        try:
            with controller.once(folder):
                added = writer.add_once(loaded, lock, run)
        except OSError as error:
            raise GpurigError(
                f"cannot write the bundle {folder}", str(error), "check its disk, and run again"
            ) from None
        return {**entry, **added, "warnings": [*entry["warnings"], *added["warnings"]]}

    report = plan_and_lock.for_each_stack(project, step)
    return {**report, "errors": [*locked["errors"], *report["errors"]]}


def _claim(folder: Path) -> None:
    try:
        if (folder / MANIFEST).exists():
            read_manifest(folder)
        elif folder.exists() and set(os.listdir(folder)) - _CLUTTER:
            cause = "it holds other files, and is no bundle"
            raise InputError(f"will not write a bundle into {folder}", cause, "name a new or empty folder")
        else:
            write_file(folder / MANIFEST, BundleManifest().model_dump_json())
    except OSError as error:
        raise InputError(f"cannot write a bundle into {folder}", str(error.strerror), "name another folder") from None


@dataclass
class BundleWriter:
    controller: Controller
    folder: Path
    wheel_stores: Sequence[Path] = ()
    with_gpurig: bool = False

    def add_once(self, loaded: LoadedStack, lock: Lock, run: str) -> Bundled:
        """Hosts of one kind share a lock, whose files need be verified only once in a run."""
        journal = self.controller.cache / "bundles" / digest(str(self.folder))
        done = (read_json(journal) or {}).get(run, {})
        stack = done.setdefault(lock["stack"], {"digest": loaded.digest, "locks": {}})
        if stack["digest"] != loaded.digest:
            what = f"the hosts have two different stacks named {lock['stack']}"
            raise GpurigError(what, hint="make a bundle for each group, with -l")
        if lock["variant"] not in stack["locks"]:
            stack["locks"][lock["variant"]] = self.add(loaded, lock)
            write_json(journal, {run: done})
        return stack["locks"][lock["variant"]]

    def add(self, loaded: LoadedStack, lock: Lock) -> Bundled:
        """The manifest names the lock only once all its files are there."""
        old, platform = read_manifest(self.folder), lock["plan"]["platform"]
        before, arch, stem = self._stamps(old), platform["arch"], f"{lock['stack']}@{lock['variant']}"
        held = {key: read_json(self.folder / each.lock.path) or {} for key, each in old.locks.items()}
        # The locks of an earlier version of this stack could no longer be installed, so they go.
        kept = {
            key: each
            for key, each in old.locks.items()
            if each.stack != lock["stack"] or held[key].get("inputs", {}).get("stack") == loaded.digest
        }
        platforms = [platform, *(held[key]["plan"]["platform"] for key in kept if "plan" in held[key])]
        with_gpurig = self.with_gpurig or any(each.gpurig for each in old.tools.values())
        # The oldest glibc of an architecture comes last, and stays: what runs there runs on all.
        oldest = {each["arch"]: each for each in sorted(platforms, key=lambda each: Version(each["glibc"]))[::-1]}
        own_tools = {name: self._tools(each, with_gpurig) for name, each in oldest.items()}
        contents = self._contents(loaded, lock, stem)
        names = host_tools.tool_names(self.controller.mirrors)
        del names["certificates"]
        new = BundleManifest(tool_names=names, tools=own_tools, locks={**kept, stem: contents})
        self._commit(old, new)
        sizes = {
            file.path: file.size
            for file in BundleManifest(tools={arch: own_tools[arch]}, locks={stem: contents}).files()
        }
        summary = {"path": str(self.folder), "variant": lock["variant"], "files": len(sizes)}
        summary["bytes"] = sum(sizes.values())
        summary["installer"] = next((str(self.folder / file.path) for file in own_tools[arch].gpurig), None)
        warnings = [*built.warnings(lock, contents.wheels, contents.unavailable), *not_bundled.not_bundled(lock)]
        warnings += not_bundled.still_online(lock)
        return {"bundle": summary, "changed": before != self._stamps(new), "warnings": warnings}

    def _contents(self, loaded: LoadedStack, lock: Lock, stem: str) -> Contents:
        supplies, unavailable = self._gather(list(locked_files.of_lock(lock).values()), lock)
        wheels = {
            key: BuiltWheel(file=self._copy(path, f"wheels/{key}/{path.name}"), how=how)
            for key, (path, how) in built.wheels_for(lock, self.wheel_stores).items()
        }
        built.require_installable(lock, wheels, unavailable)
        mode = permissions.file_mode(loaded.path, self.folder / MANIFEST)
        return Contents(
            stack=lock["stack"],
            lock=self._write(f"locks/{stem}.json", lock_text(lock), mode),
            stack_files=[self._write(path, text, mode) for path, text in stack_copy.files(loaded).items()],
            supplies=supplies,
            unavailable=unavailable,
            wheels=wheels,
        )

    def _stamps(self, manifest: BundleManifest) -> dict[str, int | None]:
        paths = {file.path: self.folder / file.path for file in manifest.files()}
        return {name: path.stat().st_mtime_ns if path.exists() else None for name, path in paths.items()}

    def _commit(self, old: BundleManifest, new: BundleManifest) -> None:
        files = {file.path: file.sha256 for file in new.files()}
        write_file(self.folder / MANIFEST, new.model_dump_json(indent=1) + "\n")
        files[MANIFEST] = sha256_file(self.folder / MANIFEST)
        write_file(self.folder / SUMS, "".join(f"{files[path]}  {path}\n" for path in sorted(files)))
        for path in {file.path for file in old.files()} - set(files):
            (self.folder / path).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs((self.folder / path).parent)
        with contextlib.suppress(OSError):
            (self.folder / FILES / PARTIAL).rmdir()

    def _file(self, path: str) -> BundleFile:
        return BundleFile(path=path, size=(self.folder / path).stat().st_size, sha256=sha256_file(self.folder / path))

    def _write(self, path: str, content: str | bytes, mode: int = 0o666) -> BundleFile:
        write_file(self.folder / path, content, mode)
        return self._file(path)

    def _copy(self, source: Path, path: str) -> BundleFile:
        target = self.folder / path
        if not target.is_file() or sha256_file(target) != sha256_file(source):
            part = self.folder / FILES / PARTIAL / "copy"
            for parent in (part.parent, target.parent):
                parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(source, part)).replace(target)
        return self._file(path)

    def _tools(self, platform: Platform, with_gpurig: bool) -> Tools:
        arch = platform["arch"]
        runtime, uv = host_tools.runtime_packages(self.controller, arch), host_tools.uv_wheel(self.controller, arch)
        own = Tools(
            micromamba=self._copy(host_tools.micromamba(self.controller, arch), f"tools/{arch}/micromamba"),
            uv=self._copy(uv, f"tools/{arch}/{uv.name}"),
            runtime=runtime,
            supplies=self._gather([locked_files.conda(entry) for entry in runtime], NO_LOCK)[0],
        )
        if with_gpurig:
            needs, (name, data) = installer.dependencies(self.controller, platform, runtime), installer.wheel()
            wheels = [*self._gather([locked_files.python(entry) for entry in needs["python"]], needs)[0].values()]
            wheels.append(self._write(f"tools/{name}", data))
            own.gpurig = [self._write(f"tools/{arch}/{installer.SCRIPT}", installer.script(own, wheels)), *wheels]
        return own

    def _gather(self, wanted: Sequence[LockedFile], lock: Lock) -> tuple[dict[str, BundleFile], dict[str, str]]:
        gatherer = Gatherer(self.controller, self.folder / FILES, lock)
        cache = Gatherer(self.controller, Downloads(self.controller).folder, lock)
        with Downloads(self.controller).in_use():
            for want in wanted:
                if not gatherer.found(want) and (cached := cache.found(want)):
                    self._copy(cached.file, f"{FILES}/{cached.path}")
        self._drop_damaged([parcel for want in wanted if (parcel := gatherer.found(want))])
        supply = gatherer.gather(wanted)
        files = {
            key: BundleFile(path=f"{FILES}/{each.path}", size=each.size, sha256=each.sha256)
            for key, each in sorted(supply.parcels.items())
        }
        return files, supply.unavailable

    def _drop_damaged(self, parcels: Sequence[Parcel]) -> None:
        meter = Meter(self.controller.say, "verifying", len(parcels), sum(each.size for each in parcels))
        for parcel in dict.fromkeys(parcels):
            meter.advance(parcel.size)
            if sha256_file(parcel.file) != parcel.sha256:
                self.controller.say(f"{parcel.file.name} is damaged, and is fetched again")
                remove_tree(parcel.file)
