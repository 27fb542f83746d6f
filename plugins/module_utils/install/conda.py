"""Installs a lock's conda packages with micromamba, from an explicit list: nothing is resolved on the host."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base import meter, mutex, permissions
from ..base.error_hints import local_hint
from ..base.errors import GpurigError
from ..base.files import read_json, remove_tree, scratch, sha256_file
from ..base.network import SourceFailed, succeeded
from ..base.root_paths import STATE_FOLDER
from ..contract import locked_files, manifests
from ..contract.context import Change, Context
from ..contract.lock import CondaPackage
from ..contract.units import conda_unit, lacks, note_missing
from ..root_state import offline_inbox
from . import bytecode, unpacked_caches

MICROMAMBA_FLAGS = ("--yes", "--no-rc", "--no-pyc")
# curl's codes for a partial file, a failure to receive, a broken HTTP/2 stream, and a stall.
_BROKEN_OFF = re.compile(r"Download error \((?:18|56|92|28(?=.*\s+Operation too slow))\) .*/([^/\s]+)\]")


def explicit_list(entries: Sequence[CondaPackage], channel: str, others: Mapping[str, str] | None = None) -> str:
    """`others` gives another channel for some, by their files' names."""
    lines = [
        f"{(others or {}).get(entry['file'], channel)}/{entry['subdir']}/{entry['file']}#{entry['sha256']}"
        for entry in entries
    ]
    return "\n".join(["@EXPLICIT", *lines, ""])


def converge(context: Context, role: str) -> Change:
    names = set(context.lock["roles"]["conda"].get(role, ()))
    installed = {} if _is_moved_toolchain(context) else manifests.read_all(context.prefix, "conda")
    missing = [entry for entry in context.lock["conda"] if entry["name"] in names]
    missing = [entry for entry in missing if lacks(installed, conda_unit(entry))]
    change = Change()
    note_missing(change, installed, map(conda_unit, missing))
    if not missing:
        return change
    _require_own_prefix(context.prefix)
    if context.check_mode:
        return change
    # micromamba's own locks are not safe on NFS, and an eviction must not meet another install.
    with mutex.hold(context.root.mutex("conda-cache")):
        unpacked_caches.evict_damaged_conda(context.root, missing)
        sealed = _install_and_seal(context, missing, may_evict=True)
        permissions.close_to_others(context.prefix, context.root.cache("conda"))
    bytecode.provide(context, sealed)
    for manifest in sealed:
        manifests.write(context.prefix, manifest)
    return change


def is_complete(context: Context) -> bool:
    """Whether the prefix has all that conda and NVIDIA's archives are to bring."""
    installed = manifests.read_all(context.prefix, "conda")
    return not (context.lock["archives"] or any(lacks(installed, conda_unit(each)) for each in context.lock["conda"]))


def _is_moved_toolchain(context: Context) -> bool:
    """Nobody works in one of those, so all its packages are installed again where it now lies."""
    if not (origin := manifests.moved_from(context.prefix)):
        return False
    if context.prefix.parent != context.root.path / "toolchains":
        cause = f"it was installed at {origin}, and an environment works at one path only"
        raise GpurigError(f"will not install into {context.prefix}", cause, "name a new or empty folder")
    for manifest in () if context.check_mode else manifests.read_all(context.prefix).values():
        manifests.forget(context.prefix, manifest.unit)
    return True


def _require_own_prefix(prefix: Path) -> None:
    if prefix.is_dir() and any(prefix.iterdir()) and not (prefix / STATE_FOLDER).is_dir():
        cause = "the folder holds files that gpurig did not put there"
        raise GpurigError(f"will not install into {prefix}", cause=cause, hint="name a new or empty folder")


def _records(prefix: Path) -> dict[str, dict[str, Any]]:
    found = (read_json(path) for path in (prefix / "conda-meta").glob("*.json"))
    return {record["name"]: record for record in found if record}


def _micromamba(context: Context, verb: str, *arguments: str | Path) -> list[str | Path]:
    place = ["--root-prefix", str(context.root.cache("conda")), "--prefix", str(context.prefix)]
    return [context.tool("micromamba"), verb, *place, *arguments]


def _install(context: Context, entries: Sequence[CondaPackage]) -> None:
    needed = [locked_files.conda(entry) for entry in entries]
    if offline := offline_inbox.Inbox.of(context):
        # Before anything is removed to make way.
        _adopt_archives(context, offline, entries)
        offline.require(needed)
    context.state.mkdir(parents=True, exist_ok=True)
    (context.prefix / "conda-meta").mkdir(exist_ok=True)
    (context.prefix / "conda-meta" / "history").touch()
    for path in (context.prefix / "conda-meta").glob("*.json"):
        if read_json(path) is None:
            path.unlink()
    present = _records(context.prefix)
    if stale := [entry["name"] for entry in entries if entry["name"] in present]:
        argv = _micromamba(context, "remove", "--yes", "--no-rc", "--force", *stale)
        # It downloads nothing and takes no --ssl-verify, yet gives up on a host that has no CA certificates.
        env = {**context.tool_env(), "MAMBA_SSL_VERIFY": str(context.network.ca_bundle)}
        context.must_run("remove conda packages", argv, env)

    own = offline_inbox.Inbox.at(context)
    local = (own.folder / locked_files.CHANNEL).as_uri()

    def install(channel: str, resumed: Sequence[CondaPackage] = ()) -> None:
        with scratch(context.root.tmp, "conda") as folder:
            listing = folder / "explicit.txt"
            listing.write_text(explicit_list(entries, channel, {entry["file"]: local for entry in resumed}))
            (folder / ".netrc").write_text(context.network.netrc(channel))
            trust = ["--ssl-verify", str(context.network.ca_bundle)]
            argv = _micromamba(context, "install", *MICROMAMBA_FLAGS, *trust, "--file", listing)
            succeeded(context.run(argv, {**context.tool_env(channel), "HOME": str(folder)}))

    def attempt(channel: str) -> None:
        held = [(entry, path) for entry in entries if (path := locked_files.conda(entry).find(own.folder))]
        resumed = [entry for entry, path in held if sha256_file(path) == entry["sha256"]]
        while True:
            try:
                return install(channel, resumed)
            except SourceFailed as failure:
                named = _BROKEN_OFF.findall(str(failure))
                if not (broken := [each for each in entries if each["file"] in named and each not in resumed]):
                    raise
            for entry in broken:
                own.fetch(
                    context, context.network, locked_files.conda(entry), f"{channel}/{entry['subdir']}/{entry['file']}"
                )
            resumed += broken

    if not offline:
        new = [each for each in entries if not manifests.first_hashes_path(context.root, conda_unit(each)).exists()]
        with meter.of_tool(context.root, context.settings, "the conda packages", sum(each["size"] for each in new)):
            context.network.through("conda", "install the conda packages", attempt, context.log)
        return
    with offline.using(needed):
        try:
            install(local)
        except SourceFailed as failure:
            cause = str(failure)
            hint = local_hint(cause) or ""
            raise GpurigError("cannot install the conda packages", cause, hint, str(context.log)) from None
    offline_inbox.mark(context)


def _adopt_archives(context: Context, offline: offline_inbox.Inbox, entries: Sequence[CondaPackage]) -> None:
    """micromamba keeps each archive that it has downloaded, so a host that once had a network need not be sent it."""
    paths = {entry["file"]: offline.folder / locked_files.conda(entry).path("", "") for entry in entries}
    lacking = {name: path for name, path in paths.items() if not path.exists()}
    hashes = {entry["file"]: entry["sha256"] for entry in entries}
    for parent, folders, names in os.walk(context.root.cache("conda")) if lacking else ():
        folders[:] = [each for each in folders if not os.path.isdir(f"{parent}/{each}/info")]
        for name in lacking.keys() & names:
            if sha256_file(archive := Path(parent, name)) == hashes[name]:
                lacking[name].parent.mkdir(parents=True, exist_ok=True)
                os.link(archive, lacking.pop(name))


def _install_and_seal(context: Context, entries: Sequence[CondaPackage], may_evict: bool) -> list[manifests.Manifest]:
    _install(context, entries)
    records = _records(context.prefix)
    claims = Counter(path for record in records.values() for path in record["files"])
    contested = [path for path, count in claims.items() if count > 1]
    sealed, damaged = [], []
    for entry in entries:
        record = records[entry["name"]]
        try:
            sealed.append(manifests.seal(context, conda_unit(entry), record["files"], contested))
        except manifests.SharedFilesDamaged as damage:
            unpacked = Path(record["extracted_package_dir"]).resolve()
            if context.root.cache("conda").resolve() not in unpacked.parents:
                what = f"the files of {entry['name']} in {unpacked} have changed"
                raise GpurigError(what, cause=str(damage), hint="delete that folder, and apply again") from None
            if may_evict:
                remove_tree(unpacked)
                damaged.append(entry)
                continue
            # These bytes were just unpacked from an archive with the lock's hash: it is the record that is wrong.
            manifests.first_hashes_path(context.root, conda_unit(entry)).unlink()
            sealed.append(manifests.seal(context, conda_unit(entry), record["files"], contested))
    return sealed + (_install_and_seal(context, damaged, may_evict=False) if damaged else [])
