"""Installs a role's share of a lock's Python packages, resolving nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..base import dists, mutex
from ..base.errors import GpurigError
from ..contract import locked_files, manifests
from ..contract.context import Change, Context
from ..contract.lock import PythonPackage
from ..contract.manifests import Manifest, Unit
from ..contract.units import lacks, note_missing, package_patches, python_unit, wheel_unit
from ..root_state.offline_inbox import Inbox
from . import bytecode, cuda_home, patches, prefetch, unpacked_caches, uv


def converge(context: Context, role: str) -> Change:
    """The `packages` role takes whatever is still missing; the others take their package's dependency closure."""
    lock = context.lock
    names = set(lock["roles"]["python"].get(role, ()))
    installed = manifests.read_all(context.prefix)
    missing = [entry for entry in lock["python"] if role == "packages" or entry["name"] in names]
    missing = [entry for entry in missing if lacks(installed, python_unit(lock, entry))]
    change = Change()
    note_missing(change, installed, (python_unit(lock, entry) for entry in missing))
    if context.check_mode or not missing:
        return change
    require_python(context)
    if offline := Inbox.of(context):
        # All at once, and before anything is removed to make way.
        absent = [entry for entry in missing if not uv.may_be_cached(context, offline, entry)]
        offline.require(
            [want for entry in absent for want in (locked_files.python(entry), *locked_files.builders(entry))]
        )
    for entry in missing:
        manifests.forget(context.prefix, python_unit(lock, entry))
    entries = {entry["name"]: entry for entry in missing}
    units = {name: wheel_unit(lock, entry) for name, entry in entries.items()}
    with mutex.hold(prefetch.turn(context, role)):
        sealed = install_and_seal(context, units, lambda names: _install(context, [entries[name] for name in names]))
    cuda_home.complete(context)
    for manifest in sealed:
        installed[manifest.unit.subject] = patched = _patched(context, entries[manifest.unit.name], manifest)
        manifests.write(context.prefix, patched)
    manifests.disown(context.prefix, installed)
    return change


def require_python(context: Context) -> None:
    if not context.python.exists() or not context.state.is_dir():
        what = f"{context.prefix} is not an environment that gpurig made"
        raise GpurigError(what, hint="run the role gpurig.lab.conda_env on this prefix first")


def _install(context: Context, entries: Sequence[PythonPackage]) -> None:
    ready = [entry for entry in entries if "build" not in entry]
    uv.install_wheels(context, ready)
    for entry in entries:
        if "build" in entry:
            uv.install_sdist(context, entry)


def install_and_seal(
    context: Context, units: Mapping[str, Unit], install: Callable[[list[str]], None], may_evict: bool = True
) -> list[Manifest]:
    """Install the named distributions, with their bytecode.

    One whose cached files are not the publisher's is evicted, and fetched again.
    """
    if may_evict and (unusable := unpacked_caches.unusable_wheels(context.root)):
        uv.evict(context, unusable)
    uv.uninstall(context, units)
    install(list(units))
    files = {name: dist.record(context.prefix) for name, dist in dists.by_name(context.site).items()}
    if strays := [name for name in units if name not in files]:
        cause = "the installed distribution has another name"
        raise GpurigError(f"cannot find {strays[0]} after installing it", cause, "use that name in the stack")
    claims = Counter(path for paths in files.values() for path in paths)
    sealed, damaged = [], {}
    with ThreadPoolExecutor(1) as pool:
        # Bytecode is tied to its source's time, so that of a damaged file never serves the one that is fetched again.
        compiling = pool.submit(bytecode.provide_for, context, {unit: files[name] for name, unit in units.items()})
        for name, unit in units.items():
            contested = [path for path in files[name] if claims[path] > 1]
            try:
                sealed.append(manifests.seal(context, unit, files[name], contested, dists.stated_files(files[name])))
            except manifests.SharedFilesDamaged:
                if may_evict:
                    damaged[name] = unit
                    continue
                # These bytes were just fetched by hash, or built: it is the record that is out of date.
                manifests.first_hashes_path(context.root, unit).unlink(missing_ok=True)
                sealed.append(manifests.seal(context, unit, files[name], contested))
        compiling.result()
    if damaged:
        uv.evict(context, list(damaged))
        sealed += install_and_seal(context, damaged, install, may_evict=False)
    return sealed


def _patched(context: Context, entry: PythonPackage, manifest: Manifest) -> Manifest:
    files = dict(manifest.files)
    for patch in package_patches(context.lock, entry["name"]):
        for path in patches.apply(patch, context.site, context.prefix / "bin" / "git"):
            relative = str(path.relative_to(context.prefix))
            files.pop(relative, None)
            if path.exists():
                files[relative] = manifests.stamp(path)
    return Manifest(python_unit(context.lock, entry), files)
