"""Which entries of gpurig's caches may go. What a generation that stays needs for a repair is kept.

People may keep their own caches in the same folders. So an entry goes only if a lock or a record of hashes names it.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..base import dists, mutex, ownership
from ..base.files import digest, read_json, sha256_file
from ..base.root_paths import Root
from ..contract import locked_files, units
from ..contract.context import Context
from ..contract.lock import Lock
from ..root_state import offline_inbox, running_applies
from . import offline_files
from .environments import Locks
from .plan import CleanPlan, is_aside
from .usage import Usage

_UNUSED = "packages that no generation which stays has"
# Below uv's `sdists-vN`, the folders that hold one source's builds.
_BUILT = ("pypi/*/*", "index/*/*/*", "path/*", "editable/*", "url/*")
_OWN_STORE = re.compile(r"\.?(conda|python|source|extension)-.+-[0-9a-f]{12}(\.[0-9a-f]{8}\.part)?")
_IN_STORE = re.compile(r"\d+|sizes\.json")
_HEX = "[0-9a-f]"
Records = Mapping[Path, Collection[str]]
"""The files that each record of hashes lists, for the packages that no lock needs."""


def review(context: Context, usage: Usage, locks: Locks, plan: CleanPlan) -> None:
    root = context.root
    records = _spare_records(root, locks.staying)
    # Before the records, which show whose they are.
    _review_inbox(root, locks, records, plan)
    staying = _review_uv(root, usage, locks, records, plan) | _review_conda(root, locks, records, plan)
    plan.finish_earlier(root.cache(), *(root.cache(name) for name in ("hashes", "bytecode", "nvidia", "sdists")))
    # A record must go with its package, since the estimate of space takes it to mean that the cache has that.
    spare = [path for path, files in records.items() if not staying & {path.stem, *map(_dist_info, files)}]
    plan.free("cache", root.cache("hashes"), _UNUSED, spare)
    stores = [each for each in root.cache("bytecode").glob("*") if _OWN_STORE.fullmatch(each.name)]
    stores = [
        each
        for each in stores
        if not plan.is_linked_elsewhere(each) and plan.is_pure("cache", each, _IN_STORE.fullmatch)
    ]
    plan.free("cache", root.cache("bytecode"), _UNUSED, stores)
    _review_archives(root, locks, plan)
    _review_prebuilt(root, locks, plan)
    review_snapshots(root, plan)


def _spare_records(root: Root, locks: Collection[Lock]) -> Records:
    needed = {units.wheel_unit(lock, entry).cache_key for lock in locks for entry in lock["python"]}
    needed |= {units.conda_unit(entry).cache_key for lock in locks for entry in lock["conda"]}
    paths = (path for path in root.cache("hashes").glob(f"*-{_HEX * 16}.json") if path.stem not in needed)
    return {path: list(found) for path in paths if (found := _own_json(path)) is not None and _are_stamps(found)}


def _own_json(path: Path) -> Mapping[str, object] | None:
    return read_json(path) if offline_files.is_plain(path) else None


def _are_stamps(record: Mapping[str, object]) -> bool:
    return all(isinstance(each, list) and len(each) == 3 for each in record.values())


def _dist_info(file: str) -> str:
    return os.path.basename(os.path.dirname(file))


def _folders(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder of an installer's own structure with its names, but none that a package has unpacked."""
    for parent, folders, files in os.walk(top):
        yield Path(parent), [*folders, *files]
        packed = [name for name in folders if name == "src" or os.path.isdir(f"{parent}/{name}/info")]
        folders[:] = [name for name in folders if name not in packed and not is_aside(Path(name))]


def _wheels(locks: Collection[Lock]) -> set[tuple[str, str]]:
    entries = [entry for lock in locks for entry in (*lock["python"], *lock["sources"])]
    named = {(entry["name"], entry["version"]) for lock in locks for entry in lock["python"]}
    return named | {(tool["name"], tool["version"]) for entry in entries for tool in entry.get("build", ())}


def _pointers(top: Path, plan: CleanPlan) -> dict[Path, list[Path]]:
    """uv's links to each unpacked wheel."""
    found = defaultdict(list)
    buckets = (*top.glob("wheels-v[0-9]*"), *top.glob("sdists-v[0-9]*"))
    for folder, names in (each for bucket in buckets for each in _folders(bucket)):
        plan.finish_earlier(folder)
        for link in (folder / name for name in names if (folder / name).is_symlink()):
            found[Path(os.path.realpath(link))].append(link)
    return found


def _is_pure_wheel(archive: Path, found: Collection[dists.Dist], listed: Collection[str], plan: CleanPlan) -> bool:
    known = {path.partition("/site-packages/")[2] for path in listed}
    known.update(path for dist in found for path in dist.files(archive))
    own = tuple(f"{dist.folder.name}/RECORD" for dist in found)  # Also its signatures, which it does not list.
    return plan.is_pure("cache", archive, lambda path: path in known or path.startswith(own))


def _review_uv(root: Root, usage: Usage, locks: Locks, records: Records, plan: CleanPlan) -> set[str]:
    """Returns the dist-info folders that stay in the cache."""
    top, needed, fetched = root.cache("uv"), _wheels(locks.staying), _wheels(locks.going)
    recorded: dict[str, list[str]] = defaultdict(list)
    projects = {entry["package"] for lock in (*locks.staying, *locks.going) for entry in lock["sources"]}
    for files in records.values():
        for folder in {folder for folder in map(_dist_info, files) if folder.endswith(".dist-info")}:
            recorded[folder] += files
    pointers = _pointers(top, plan)
    plan.finish_earlier(top, *top.glob("archive-v*"), *top.glob("builds-v*"))
    staying: set[str] = set()
    used: list[Path] = []
    freed: list[Path] = []
    for archive in sorted(each for each in top.glob("archive-v*/*") if not is_aside(each)):
        found, links = dists.all_dists(archive), pointers[Path(os.path.realpath(archive))]
        names, places = {(dist.name, dist.version) for dist in found}, [link.relative_to(top).parts for link in links]
        listed = [path for dist in found for path in recorded[dist.folder.name]]
        is_project = any(place[1] in ("path", "editable") for place in places) and projects & dict(names).keys()
        # Notes on where the wheel came from lie beside each link to it.
        wheels = [top.joinpath(*place) for place in places if place[0].startswith("wheels")]
        notes = [Path(f"{link}{end}") for link in wheels for end in (".http", ".rev", "")]
        if (
            (listed or names & fetched or is_project)
            and not names & needed
            and not plan.is_linked_elsewhere(archive)
            and _is_pure_wheel(archive, found, listed, plan)
            and plan.free("cache", top, _UNUSED, [*notes, archive])
        ):
            freed += links
        else:
            staying |= {dist.folder.name for dist in found}
            used += links
    built = {each for pattern in _BUILT for each in top.glob(f"sdists-v*/{pattern}") if not is_aside(each)}
    own = {each for each in built if each.parts[-2:] in fetched - needed}
    own |= built & {folder for link in freed for folder in link.parents}
    plan.free("cache", top, _UNUSED, sorted(own - {folder for link in used for folder in link.parents}))
    if (top / "CACHEDIR.TAG").is_file():
        # What a killed uv was unpacking, in a folder that uv has marked as its cache.
        halves = (*top.glob(".tmp??????"), *top.glob("builds-v*/.tmp??????"))
        plan.free("cache", top, _UNUSED, [each for each in halves if not (each.is_symlink() or usage.process_in(each))])
    return staying


def _is_pure_package(package: Path, listed: Collection[str], plan: CleanPlan) -> bool:
    known = {*listed, *(each.get("_path") for each in (read_json(package / "info/paths.json") or {}).get("paths", ()))}
    return plan.is_pure("cache", package, lambda path: path in known or path.startswith("info/"))


def _review_conda(root: Root, locks: Locks, records: Records, plan: CleanPlan) -> set[str]:
    """Returns the keys of the packages that stay in the cache."""
    top, staying = root.cache("conda"), set()
    needed = {entry["sha256"] for lock in locks.staying for entry in lock["conda"]}
    fetched = {entry["sha256"] for lock in locks.going for entry in lock["conda"]}
    recorded = {path.stem: files for path, files in records.items()}
    for folder, names in _folders(top / "pkgs"):
        plan.finish_earlier(folder)
        for package in (folder / name for name in sorted(names) if not is_aside(Path(name))):
            record = read_json(package / "info" / "repodata_record.json") or {}
            if not {"name", "sha256"} <= set(record):
                continue
            key = f"conda-{record['name']}-{record['sha256'][:16]}"
            if not (
                (key in recorded or record["sha256"] in fetched)
                and record["sha256"] not in needed
                and not plan.is_linked_elsewhere(package)
                and _is_pure_package(package, recorded.get(key, ()), plan)
                and plan.free("cache", top, _UNUSED, [Path(f"{package}{end}") for end in (".conda", ".tar.bz2", "")])
            ):
                staying.add(key)
    return staying


def _review_archives(root: Root, locks: Locks, plan: CleanPlan) -> None:
    """NVIDIA's archives, and the sources of extensions."""
    needed, fetched = (
        {root.cache("nvidia", entry["path"].rpartition("/")[2]) for lock in each for entry in lock["archives"]}
        for each in (locks.staying, locks.going)
    )
    spare = [Path(f"{path}{end}") for path in sorted(fetched - needed) for end in ("", ".part")]
    plan.free("cache", root.cache("nvidia"), _UNUSED, [path for path in spare if not path.is_symlink()])
    extensions = [entry for lock in locks.staying for entry in lock["extensions"]]
    wanted = {entry["sdist"]["sha256"][:16] for entry in extensions if entry.get("sdist")}

    def is_sdist(folder: Path) -> bool:
        """The folder is named after its file's hash."""

        def has_hash(name: str) -> bool:
            return offline_files.is_plain(folder / name) and sha256_file(folder / name).startswith(folder.name)

        return plan.is_pure("cache", folder, lambda name: name.endswith(".tar.gz.part") or has_hash(name))

    folders = [each for each in root.cache("sdists").glob(_HEX * 16) if each.name not in wanted]
    plan.free("cache", root.cache("sdists"), _UNUSED, filter(is_sdist, folders))


def _review_prebuilt(root: Root, locks: Locks, plan: CleanPlan) -> None:
    top = root.cache("rejected-wheels")
    plan.finish_earlier(top, root.cache("prebuilt"))

    def has_verdicts(folder: Path) -> bool:
        return plan.is_pure("cache", folder, lambda name: "reason" in (_own_json(folder / name) or ()))

    notes = filter(has_verdicts, sorted(top.glob(f"*-{_HEX * 16}")))
    plan.free("cache", top, "notes on prebuilt wheels that did not fit", notes)
    if running_applies.unfinished(root):
        return
    entries = [entry for lock in (*locks.staying, *locks.going) for entry in lock["extensions"]]
    folders = {root.cache("prebuilt", digest(each, 16)) for entry in entries for each in entry["candidates"]}
    found = [each for each in sorted(folders) if each.exists() and plan.is_pure("cache", each, _is_wheel)]
    plan.free("cache", root.cache("prebuilt"), "unfinished downloads of prebuilt wheels", found)


def _is_wheel(name: str) -> bool:
    return name.endswith((".whl", ".whl.part"))


def review_snapshots(root: Root, plan: CleanPlan) -> None:
    """Each run has its own copy of its code. These files only spare a later `submit` the sending."""
    top = root.cache("snapshots")
    if not ownership.is_own(top):
        return
    if user := mutex.holder(root.mutex("snapshots")):
        plan.keep("cache", top, f"{user} uses it")
    elif plan.is_pure("cache", top, lambda path: re.search(_HEX + "{32}", path.replace("/", ""))):
        plan.free("cache", top, "code that was sent for runs, which have their own copies")


def _review_inbox(root: Root, locks: Locks, records: Records, plan: CleanPlan) -> None:
    top = root.path / offline_inbox.FOLDER
    if not top.is_dir():
        return
    # An apply holds no mutex while the controller sends it files.
    if running_applies.unfinished(root):
        plan.keep("cache", top, "an apply is under way, or was cut off")
        return
    needed = {want.find(top) for lock in locks.staying for want in locked_files.of_lock(lock).values()}
    fetched = {entry["file"] for lock in locks.going for entry in lock["conda"]}
    runtime, keys = (
        {path.stem for path in root.tools.glob("runtime-*/conda-meta/*.json")},
        {each.stem for each in records},
    )

    def is_own(package: Path) -> bool:
        stem = package.name.removesuffix(".conda").removesuffix(".tar.bz2")
        if package.name in fetched or stem in runtime:
            return True
        return f"conda-{stem.rsplit('-', 2)[0]}-{sha256_file(package)[:16]}" in keys

    packages = filter(is_own, sorted(set(offline_files.conda_packages(top)) - needed))
    plan.finish_earlier(*offline_files.folders(top))
    plan.free("cache", top, _UNUSED, [*packages, *offline_files.by_hash(top, needed)])
