"""Compiles a package's bytecode once, links it into every later generation, and mends what has been cut short.

The files stay timestamp-checked, so that Python notices an edited source. It then replaces the link, not its bytes.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..base import own_code
from ..base.files import building, digest, read_json, scratch, write_json
from ..base.root_paths import state_folder
from ..contract.context import Context
from ..contract.manifests import Manifest, Unit
from ..probe import collect
from . import compile_main

_SIZES = "sizes.json"
# The Python that judges bytecode must not start from it.
_FROM_SOURCE = ("-B", "-X", "pycache_prefix=/dev/null")


def _compiled_name(source: str, tag: str) -> str:
    folder, __, name = source.rpartition("/")
    return f"{folder}/__pycache__/{name[:-3]}.{tag}.pyc"


def source_of(compiled: str) -> str:
    folder, __, name = compiled.rpartition("/__pycache__/")
    return f"{folder}/{name.rsplit('.', 2)[0]}.py"


def _record_path(prefix: Path, name: str) -> Path:
    return state_folder(prefix) / "bytecode" / f"{name}.json"


def _sources(context: Context, files: Iterable[str]) -> list[str]:
    """Packages' own tests are a good part of their code, and are hardly ever imported."""
    library = str(context.site.parent.relative_to(context.prefix)) + "/"
    return [path for path in files if path.endswith(".py") and path.startswith(library) and "/tests/" not in path]


def recorded(context: Context, manifest: Manifest) -> dict[str, int]:
    """The size of each of a package's compiled files. It raises an error if their record is lost."""
    path = _record_path(context.prefix, manifest.unit.name)
    return dict(json.loads(path.read_bytes())) if _sources(context, manifest.files) else {}


def adopt(old: Context, new: Context, manifests: Sequence[Manifest], lacking: Collection[str]) -> None:
    """Compile what is `lacking` of the files that `old` has recorded, and record them all for `new`."""
    _compile(new, [source_of(path) for path in lacking])
    fresh = _sizes(new.prefix, lacking)
    for manifest in manifests:
        if sizes := read_json(_record_path(old.prefix, manifest.unit.name)):
            sizes.update((path, fresh[path]) for path in fresh.keys() & sizes.keys())
            write_json(_record_path(new.prefix, manifest.unit.name), sizes, sync=False)


def _link(source: str, target: str) -> bool:
    try:
        try:
            os.link(source, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.link(source, target)
    except FileExistsError:
        return True
    except OSError:
        return False
    return True


def _statuses(folder: str | Path, names: Iterable[str]) -> dict[str, os.stat_result]:
    found = {}
    with contextlib.suppress(OSError):
        top = os.open(folder, os.O_RDONLY)
        for name in names:
            try:
                found[name] = os.lstat(name, dir_fd=top)
            except OSError:
                continue
        os.close(top)
    return found


def _sizes(folder: str | Path, names: Iterable[str]) -> dict[str, int]:
    return {name: status.st_size for name, status in _statuses(folder, names).items()}


def _unreadable(prefix: Path, paths: Collection[str]) -> list[str] | None:
    """Those of the compiled files that the prefix's Python cannot read. None if it does not run. It writes nothing."""
    if not paths:
        return []
    argv = [str(prefix / "bin/python"), "-I", "-S", "-X", "utf8", *_FROM_SOURCE, "-c", inspect.getsource(compile_main)]
    try:
        done = subprocess.run(argv, input=os.fsencode("\0".join(paths)), cwd=prefix, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return [os.fsdecode(path) for path in done.stdout.split(b"\0") if path]


def _cut_in_store(context: Context, store: Path, count: int) -> set[int]:
    """Drop the stored files that are not as they were compiled, and return their numbers."""
    found, known = _sizes(store, map(str, range(count))), read_json(store / _SIZES)
    if known is None:
        cut = _unreadable(context.prefix, [f"{store}/{name}" for name in found]) or ()
        write_json(store / _SIZES, known := {**found, **{os.path.basename(path): -1 for path in cut}}, sync=False)
    wrong = [name for name, size in known.items() if found.get(name) != size]
    for name in wrong:
        (store / name).unlink(missing_ok=True)
    return set(map(int, wrong))


def provide(context: Context, manifests: Sequence[Manifest]) -> None:
    provide_for(context, {manifest.unit: manifest.files for manifest in manifests})


def provide_for(context: Context, packages: Mapping[Unit, Iterable[str]]) -> None:
    """`packages` has the paths of each unit's files, which need not be sealed yet."""
    tag = "cpython-" + "".join(context.lock["plan"]["python"].split(".")[:2])
    prefix = str(context.prefix)
    to_store: dict[Path, dict[int, str]] = {}
    to_compile: list[str] = []
    compiled: dict[str, list[str]] = {}
    for unit, files in packages.items():
        sources = _statuses(prefix, sorted(_sources(context, files)))
        compiled[unit.name] = [_compiled_name(path, tag) for path in sources]
        shared = [path for path, status in sources.items() if status.st_nlink > 1]
        to_compile += set(sources) - set(shared)
        # Bytecode is tied to its source's time, which is new whenever the package is unpacked anew.
        key = digest([tag, [(path, sources[path].st_mtime_ns) for path in shared]])
        store = context.root.cache("bytecode", f"{unit.cache_key}-{key}")
        lacking = dict(enumerate(shared))
        if store.is_dir():
            stored, cut = str(store), _cut_in_store(context, store, len(shared))
            for number in set(lacking) - cut:
                _link(f"{stored}/{number}", f"{prefix}/{_compiled_name(lacking.pop(number), tag)}")
        if lacking:
            to_store[store] = lacking
            to_compile += lacking.values()
    _compile(context, to_compile)
    for store, lacking in to_store.items():
        # Another apply may have stored the same package meanwhile.
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            folder = store if store.is_dir() else stack.enter_context(building(store, sync=False))
            for number, path in lacking.items():
                _link(f"{prefix}/{_compiled_name(path, tag)}", f"{folder}/{number}")
            sizes = {**(read_json(folder / _SIZES) or {}), **_sizes(folder, map(str, lacking))}
            write_json(folder / _SIZES, sizes, sync=False)
    for name, paths in compiled.items():
        if paths:
            write_json(_record_path(context.prefix, name), _sizes(prefix, paths), sync=False)


def broken(prefix: Path, sources: Iterable[str], deep: bool) -> list[str]:
    """The compiled files that an import would die on. Unless `deep`, only those that have shrunk are read."""
    known: dict[str, int] = {}
    for record in (state_folder(prefix) / "bytecode").glob("*.json"):
        known.update(read_json(record) or {})
    shrunk = [path for path, size in _sizes(prefix, known).items() if size < known[path]]
    suspects = set(shrunk)
    for folder in {os.path.dirname(path) for path in sources if path.endswith(".py")} if deep else ():
        with contextlib.suppress(OSError):
            names = os.listdir(f"{prefix}/{folder}/__pycache__")
            suspects.update(f"{folder}/__pycache__/{name}" for name in names if name.endswith(".pyc"))
    found = _unreadable(prefix, suspects)
    return sorted(shrunk if found is None else found)


def mend(context: Context, paths: Collection[str]) -> None:
    """Remove broken files, from the cache too, and compile them again. Bytecode is nobody's work."""
    statuses = [os.lstat(context.prefix / path) for path in paths]
    shared = {status.st_ino for status in statuses if status.st_nlink > 1}
    for store in context.root.cache("bytecode").glob("*") if shared else ():
        with contextlib.suppress(OSError), os.scandir(store) as entries:
            for entry in entries:
                if entry.inode() in shared:
                    os.unlink(entry)
    for path in paths:
        (context.prefix / path).unlink()
    _compile(context, [source_of(path) for path in paths])


def _compile(context: Context, paths: Sequence[str]) -> None:
    if not paths:
        return
    jobs = max(1, min(16, int(collect(str(context.root.path))["cpus"] or 1))) if len(paths) > 200 else 1
    with scratch(context.root.tmp, "bytecode") as folder:
        listing = folder / "files"
        listing.write_text("\n".join(f"{context.prefix}/{path}" for path in paths), encoding="utf-8")
        flags = ["-I", "-S", "-X", "utf8", "-W", "ignore"]
        argv = own_code.script_command(context.python, folder, compile_main, flags=flags)
        context.must_run("compile the bytecode", [*argv, listing, str(jobs)], context.tool_env())
