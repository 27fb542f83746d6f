"""Installs NVIDIA's own archives of a toolkit that conda-forge lacks (CUDA 11.8), and of cuDNN."""

from __future__ import annotations

import os
import tarfile
from pathlib import Path

from ..base.errors import GpurigError
from ..base.files import scratch, sha256_file
from ..contract import locked_files, manifests
from ..contract.context import Change, Context
from ..contract.lock import NvidiaArchive
from ..contract.units import archive_unit, lacks, note_missing
from ..root_state.offline_inbox import Inbox


def converge(context: Context) -> Change:
    installed = manifests.read_all(context.prefix, "nvidia")
    missing = [entry for entry in context.lock["archives"] if lacks(installed, archive_unit(entry))]
    change = Change()
    note_missing(change, installed, map(archive_unit, missing))
    for entry in [] if context.check_mode else missing:
        _install(context, entry)
    return change


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack a tar file that holds one top folder, refusing members that lead outside. Returns that folder."""
    try:
        with tarfile.open(archive) as stream:
            stream.extractall(folder, filter="data")
    except tarfile.TarError as error:
        raise GpurigError(f"cannot unpack {archive.name}", cause=str(error)) from None
    tops = list(folder.iterdir())
    return tops[0] if len(tops) == 1 and tops[0].is_dir() else folder


def _obtain(context: Context, entry: NvidiaArchive) -> Path:
    cached = context.root.cache("nvidia", entry["path"].rpartition("/")[2])
    if inbox := Inbox.of(context):
        is_here = cached.is_file() and sha256_file(cached) == entry["sha256"]
        return cached if is_here else inbox.sound(locked_files.nvidia(entry))
    return context.network.through(
        "nvidia",
        f"download {entry['name']} {entry['version']}",
        lambda base: context.network.download(f"{base}/{entry['path']}", cached, entry["sha256"]),
    )


def _install(context: Context, entry: NvidiaArchive) -> None:
    cached = _obtain(context, entry)
    placed = []
    with scratch(context.prefix, ".unpack") as work:
        top = unpack(cached, work)
        for path in sorted(top.rglob("*")):
            relative = path.relative_to(top)
            # Each archive has its own LICENSE at the top, and static cuDNN is a gigabyte that nothing links.
            is_static_cudnn = path.name.startswith("libcudnn") and path.suffix == ".a"
            if (path.is_dir() and not path.is_symlink()) or len(relative.parts) == 1 or is_static_cudnn:
                continue
            (context.prefix / relative).parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, context.prefix / relative)
            placed.append(str(relative))
    # nvcc's profile looks for the runtime in lib64, and the archives put it in lib.
    if not os.path.lexists(context.prefix / "lib64"):
        (context.prefix / "lib64").symlink_to("lib")
    manifests.record(context.prefix, archive_unit(entry), placed)
