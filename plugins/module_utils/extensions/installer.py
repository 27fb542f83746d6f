"""Installs one CUDA extension of a lock: from the wheel store, a prebuilt wheel that fits, or a source build."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast
from urllib.parse import unquote, urlsplit

from .. import wheel_build
from ..activation import activate
from ..base.errors import GpurigError, certain
from ..base.files import digest, scratch, sha256_file
from ..base.network import SourceFailed
from ..checks import verification
from ..contract import locked_files, manifests
from ..contract.builds import ExtensionRequest, ExtensionSpec, ExtensionStep, WheelOffer, WheelRecord
from ..contract.context import Change, Context
from ..contract.lock import Lock, LockedExtension, WheelCandidate
from ..contract.units import extension_unit, lacks
from ..install import nvidia_archives, python_packages, uv
from ..install.git import GITHUB
from ..install.sources import host_git
from ..probe import collect
from ..probe.facts import Facts
from ..root_state.offline_inbox import Inbox, MissingOfflineFiles, direct_or_relayed


def specification(entry: LockedExtension) -> ExtensionSpec:
    """A lock's entry as the build machinery takes it."""
    repository = entry.get("repository")
    origin = digest([repository["commit"], repository["submodules"], repository["patches"]], 32) if repository else None
    return {**entry, "origin": origin or entry["sdist"]["sha256"]}


def _for_build(context: Context, facts: Facts) -> Facts:
    """A login node's own cores and memory do not limit a job."""
    return (
        facts
        if context.slurm is None
        else {**facts, "cpus": None, "memory_bytes": None, "memory_available_bytes": None}
    )


def without_prebuilt(context: Context, entry: LockedExtension, facts: Facts) -> GpurigError | None:
    """Why this host cannot have the extension without a prebuilt wheel: none is stored, and it cannot compile."""
    name = entry["name"]
    if name in context.settings.get("offered", ()) or any(context.root.wheels.glob(f"{name}-*/*.whl")):
        return None
    return wheel_build.cannot_build(specification(entry), _for_build(context, facts))


def require_buildable(context: Context, lock: Lock, facts: Facts) -> None:
    """Refuse before any download where an extension can only be compiled, and this host cannot compile it."""
    for entry in lock["extensions"]:
        if not entry["candidates"] and (refusal := without_prebuilt(context, entry, facts)):
            raise refusal


@dataclass
class Installer:
    context: Context
    entry: LockedExtension

    @cached_property
    def target(self) -> wheel_build.Target:
        python_packages.require_python(self.context)
        env = activate.activated(self.context, self.context.tool_env())
        return wheel_build.Target(self.context.python, env, self.context.log)

    def is_installed(self) -> bool:
        return not lacks(
            manifests.read_all(self.context.prefix, "extension"), extension_unit(self.context.lock, self.entry)
        )

    def install(self, wheel: Path, sha256: str) -> None:
        context, name = self.context, self.entry["name"]
        as_built = manifests.Unit("python", name, self.entry["version"], sha256[:16])
        [sealed] = python_packages.install_and_seal(
            context, {name: as_built}, lambda names: uv.install_file(context, wheel)
        )
        manifests.write(context.prefix, manifests.Manifest(extension_unit(context.lock, self.entry), sealed.files))

    def step(self, request: ExtensionRequest) -> ExtensionStep:
        is_plain = self.context.slurm is None
        with wheel_build.for_glibc(None if is_plain else verification.for_work(self.context, collect())["glibc"]):
            return self._step(request)

    def _step(self, request: ExtensionRequest) -> ExtensionStep:
        change, root, spec, step = Change(), self.context.root, specification(self.entry), request["step"]
        if not self.is_installed():
            change.note(f"extension {self.entry['name']}", None, self.entry["version"])
        if not change or self.context.check_mode:
            return {**change.result(), "state": "ready"}
        if offer := request.get("offer"):
            self._admit(spec, offer, change)
        if step not in ("fetch", "build"):
            # `install: wheel` fails once no candidate is left, which a look at the store alone must not conclude.
            spec = {**spec, "candidates": [], "install": "auto" if spec["install"] == "wheel" else spec["install"]}
        state = wheel_build.advance(
            root,
            spec,
            self.target,
            download=self._download,
            unpack_source=self._unpack_source,
            may_build=step == "build",
            wait=request.get("wait", 0),
            facts=_for_build(self.context, collect(str(root.path))),
            fresh=request.get("fresh", False),
            # `fetch` has just tried them.
            retry_downloads=step == "fetch",
            patchelf=self._patchelf,
            slurm=self.context.slurm,
        )
        if state["state"] != "ready":
            return {**state, "changed": False, "notes": change.warnings}
        record = wheel_build.record(root, state["key"])
        with self.context.exclusive():
            if not self.is_installed():
                self.install(Path(certain(state["wheel"])), record["sha256"])
        change.warnings += state.pop("warnings")
        change.warnings += [f"did not use {each['label']}: {each['reason']}" for each in state["rejected"]]
        if adapted := record.get("adapted"):
            symbols = ", ".join(sorted({each["symbol"] for each in adapted["changes"]}))
            change.warnings.append(f"adapted the wheel of {spec['name']} to glibc {adapted['glibc']}: {symbols}")
        shared = {key: record.get(key) for key in ("file", "sha256", "how", "inputs", "adapted")}
        return {**state, **change.result(), "record": cast(WheelRecord, shared)}

    def _admit(self, spec: ExtensionSpec, offer: WheelOffer, change: Change) -> None:
        root, sent = self.context.root, self.context.root.path / offer["path"]
        with scratch(root.tmp, "offer") as work:
            wheel = Path(shutil.move(sent, work / Path(offer["file"]).name))
            reason = "it was damaged on the way" if sha256_file(wheel) != offer["sha256"] else None
            key = wheel_build.wheel_key(spec, self.target)
            try:
                reason = reason or wheel_build.admit(
                    root, key, wheel, spec, self.target, offer["how"], None, self._patchelf
                )
            except MissingOfflineFiles:
                shutil.move(wheel, sent)  # The same offer comes again, with the tool.
                raise
            except GpurigError as error:
                reason = f"{error.what}: {error.cause}"
            if reason:
                change.warnings.append(f"did not use {wheel.name} from the lab's store: {reason}")

    def _patchelf(self) -> Path:
        return Inbox.at(self.context).sound(locked_files.patchelf(self.context.lock))

    def _download(self, candidate: WheelCandidate, folder: Path) -> Path:
        network, sha256 = self.context.network, candidate.get("sha256")
        path = (candidate.get("github") or candidate["url"]).removeprefix(GITHUB)
        target = folder / Path(unquote(urlsplit(path).path)).name

        def direct() -> Path:
            if path != candidate.get("url"):
                return network.through(
                    "github", "download it", lambda base: network.download(f"{base}/{path}", target, sha256)
                )
            try:
                return network.download(path, target, sha256)
            except SourceFailed as failure:
                raise GpurigError("cannot download it", str(failure)) from None

        # It may be here from a step that then had to wait for patchelf.
        if not sha256 and target.is_file():
            return target
        return direct_or_relayed(self.context, locked_files.prebuilt(candidate), direct)

    def _unpack_source(self, folder: Path) -> None:
        if "repository" in self.entry:
            host_git(self.context).fill(self.entry["repository"], folder)
            return
        with scratch(folder.parent, "sdist") as work:
            for path in nvidia_archives.unpack(self._sdist(), work).iterdir():
                path.rename(folder / path.name)

    def _sdist(self) -> Path:
        """uv finds the file's address on each mirror. Declared metadata keeps it from running the build script."""
        context, name, version, locked = self.context, self.entry["name"], self.entry["version"], self.entry["sdist"]
        if inbox := Inbox.of(context):
            return inbox.sound(locked_files.extension_source(self.entry))

        def attempt(address: str) -> Path:
            options = ("--no-binary=:all:", f"--python={self.target.python}")
            env = uv.index_variables(context.network, address)
            listed = uv.listed_files(context, address, self.entry, env, *options)
            found = re.search(r'^sdist = \{.*?url = "([^"]+)"', listed, re.M)
            if not found:
                raise SourceFailed("it lists no source archive")
            cached = context.root.cache("sdists", locked["sha256"][:16], f"{name}-{version}.tar.gz")
            return uv.for_index_files(context.network).download(found[1], cached, locked["sha256"])

        return context.network.through(
            locked["index"], f"download the source of {name} {version}", attempt, context.log
        )
