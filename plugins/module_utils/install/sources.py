"""Installs a lock's sources: checkouts at a commit, and people's own working trees."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection
from functools import partial
from pathlib import Path

from ..base import dists, mutex, permissions
from ..base.errors import GpurigError
from ..base.files import scratch, sha256_file, write_file
from ..contract import locked_files, manifests
from ..contract.context import Change, Context
from ..contract.lock import Checkout, LockedSource
from ..contract.snapshots import REDIRECT_VARIABLE, local_path
from ..contract.units import lacks, note_missing, source_unit
from ..root_state.offline_inbox import Inbox, direct_or_relayed
from . import bytecode, uv
from .git import Git, checkout_name
from .python_packages import require_python

_LARGEST_COPIED = 20 << 20
_NEVER_COPIED = {"__pycache__", ".venv", "wandb", "node_modules"}
# A run imports its own copy of a `local` source: see runs/local_sources.py. The file's name makes it the last one read.
_REDIRECT = f"import os, io; _ = os.getenv({REDIRECT_VARIABLE!r}); _ and exec(io.FileIO(_).read(), {{}})\n"


def folder_of(context: Context, entry: LockedSource) -> Path:
    if entry.get("path"):
        # That of a `local` source is relative.
        return context.root.path / context.root.expanded(entry["path"])
    return context.root.src / context.lock["stack"] / checkout_name(entry)


def host_git(context: Context) -> Git:
    own = context.prefix / "bin" / "git"
    return Git(own if own.exists() else "git", context.network, context.log, relay=partial(direct_or_relayed, context))


def is_missing(context: Context, installed: dict[str, manifests.Manifest], entry: LockedSource) -> bool:
    return lacks(installed, source_unit(entry)) or not folder_of(context, entry).is_dir()


def converge(context: Context) -> Change:
    installed = manifests.read_all(context.prefix, "source")
    missing = [entry for entry in context.lock["sources"] if is_missing(context, installed, entry)]
    change = Change()
    note_missing(change, {}, map(source_unit, missing))
    for entry in [] if context.check_mode else missing:
        require_python(context)
        _install(context, entry)
    return change


def _mutex(context: Context, entry: LockedSource) -> Path:
    return context.root.mutex(f"source-{context.lock['stack']}-{entry['name']}")


def fetch(context: Context, extensions: Collection[str]) -> Change:
    """Only check out the sources, and put the repositories of these extensions where their builds will look."""
    change = Change()
    for entry in context.lock["sources"]:
        if not entry.get("path") and not (folder := folder_of(context, entry)).is_dir():
            change.note(f"checkout {entry['name']}", None, entry["commit"][:12])
            if not context.check_mode:
                with mutex.hold(_mutex(context, entry)):
                    host_git(context).checkout(entry, folder.parent)
    for extension in context.lock["extensions"]:
        if extension["name"] in extensions and not context.check_mode:
            want = locked_files.repository(extension["repository"])
            direct_or_relayed(context, want, partial(_keep_packed, context, extension["repository"]))
    return change


def _keep_packed(context: Context, repository: Checkout) -> None:
    want = locked_files.repository(repository)
    with scratch(context.root.tmp, "source") as work:
        archive = host_git(context).pack(repository, work)
        target = Inbox.at(context).folder / want.path(sha256_file(archive), archive.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(archive, target)


def _install(context: Context, entry: LockedSource) -> None:
    folder = folder_of(context, entry)
    with mutex.hold(_mutex(context, entry)):
        if not entry.get("path"):
            host_git(context).checkout(entry, folder.parent)
        if not (folder / entry["subdirectory"]).is_dir():
            what = f"the source {entry['name']} has no folder {folder / entry['subdirectory']}"
            raise GpurigError(what, hint="correct its `path` or `subdirectory` in the stack")
        if not entry["package"]:
            manifests.record(context.prefix, source_unit(entry), _write_import_paths(context, entry))
            return
        if entry["editable"] and not entry.get("path"):
            uv.install_project(context, entry, folder / entry["subdirectory"], editable=True)
        else:
            _install_from_copy(context, entry, folder)
    dist = dists.by_name(context.site).get(entry["package"])
    if dist is None:
        cause = f"it did not install a distribution named {entry['package']}"
        raise GpurigError(f"cannot install the source {entry['name']}", cause, "name the source after its package")
    paths = [path for path in dist.files(context.prefix) if (context.prefix / path).is_file()]
    for path in paths:
        _free_of_locale(context.prefix / path)
    paths += _write_import_paths(context, entry)
    for path in paths:
        _unshare(context.prefix / path)
    if not entry["editable"] and permissions.restrict_copies(folder, [context.prefix / path for path in paths]):
        uv.evict(context, [entry["package"]])  # It holds the same code as a wheel.
    stamps = {path: manifests.stamp(context.prefix / path) for path in paths if not path.endswith(".pyc")}
    manifest = manifests.Manifest(source_unit(entry), stamps)
    bytecode.provide(context, [manifest])
    manifests.write(context.prefix, manifest)


def _write_import_paths(context: Context, entry: LockedSource) -> list[str]:
    """The files that were written, as paths in the prefix."""
    folders = [os.path.normpath(folder_of(context, entry) / each) for each in entry.get("import_paths", ())]
    if missing := [folder for folder in folders if not os.path.isdir(folder)]:
        raise GpurigError(f"the source {entry['name']} has no folder {missing[0]}", hint="correct its `import_paths`")
    texts = {f"gpurig-source-{entry['name']}.pth": "".join(f"{folder}\n" for folder in folders)} if folders else {}
    if entry.get("path") == local_path(context.lock["stack"], entry["name"]):
        texts[f"zzz-gpurig-local-{entry['name']}.pth"] = _REDIRECT
    for name, text in texts.items():
        write_file(context.site / name, text)
        _free_of_locale(context.site / name)
    return [str((context.site / name).relative_to(context.prefix)) for name in texts]


def _free_of_locale(path: Path) -> None:
    """Spell a source's folder as bytes. As text it is another folder under GBK, or keeps Python from starting."""
    is_finder = path.name.startswith("__editable__") and path.suffix == ".py"
    if not (is_finder or path.suffix == ".pth") or (data := path.read_bytes()).isascii():
        return
    if is_finder:
        data = re.sub(rb"'(/[^'\\\n]*)'", lambda found: b"__import__('os').fsdecode(%r)" % found[1], data)
    else:
        data = re.sub(rb"(?m)^/.*$", lambda found: b"import os, sys; sys.path.append(os.fsdecode(%r))" % found[0], data)
    write_file(path, data)


def _unshare(path: Path) -> None:
    """A project is built anew for each generation, so its files have no first unpack to be compared with."""
    if path.stat().st_nlink > 1:
        shutil.copy2(path, f"{path}.part")
        os.replace(f"{path}.part", path)


def _skip_bulk(folder: str, names: list[str]) -> list[str]:
    def is_bulk(path: Path) -> bool:
        regular = path.is_file() and not path.is_symlink()
        return path.stat().st_size > _LARGEST_COPIED if regular else not (path.is_dir() or path.is_symlink())

    return [name for name in names if name in _NEVER_COPIED or name == ".git" or is_bulk(Path(folder, name))]


def _install_from_copy(context: Context, entry: LockedSource, folder: Path) -> None:
    """A build writes into its tree, so it gets a copy. An editable install is then pointed at the original."""
    with scratch(context.root.tmp, "source") as work:
        copy = work.resolve() / "tree"
        shutil.copytree(folder, copy, symlinks=True, ignore=_skip_bulk)
        if (folder / ".git").is_dir():
            # For projects that take their version from git. A clone, since even `git describe` writes to an index.
            git = host_git(context)
            git.run(work, "clone", "--quiet", "--shared", "--bare", "--", str(folder), str(copy / ".git"))
            git.run(copy, "config", "core.bare", "false")
            git.run(copy, "reset", "--quiet")
        uv.install_project(context, entry, copy / entry["subdirectory"], entry["editable"])
    dist = dists.by_name(context.site).get(entry["package"] or "")
    for path in (context.prefix / name for name in (dist.files(context.prefix) if dist else ())):
        if path.suffix in (".pth", ".py", ".json") and os.fsencode(copy) in (data := path.read_bytes()):
            write_file(path, data.replace(os.fsencode(copy), os.fsencode(folder)))
