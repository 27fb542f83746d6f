"""Asks each source that an install will need for one of its files, and transfers none of them.

A source that answers wrongly gets the patience of a real download, so that nothing is refused that would have worked.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from ..base.errors import GpurigError
from ..base.network import Interrupted, Network, Rejected, SourceFailed
from ..contract import locked_files
from ..contract.context import Context
from ..contract.lock import LockedFile as DataFile
from ..contract.lock import PythonPackage
from ..contract.locked_files import LockedFile
from ..downloads.disk_space import candidates
from ..downloads.hub_client import Source, from_address, patiently
from ..downloads.modelscope_client import copies
from ..downloads.origins import from_repository
from ..install import prefetch, uv
from ..install.git import GITHUB, is_on_github
from ..root_state.offline_inbox import Inbox
from .remaining_work import RemainingWork

_TIMEOUT = "HF_HUB_DOWNLOAD_TIMEOUT"
_FIRST_SECONDS, _SECOND_SECONDS = 10, 30
_FIRST_BYTE = {"Range": "bytes=0-0"}
_AT_ONCE = 8


def _ask(network: Network, url: str, token: str | None, method: str, seconds: float) -> int:
    hasty = replace(network, env={**network.env, _TIMEOUT: str(int(seconds))})
    try:
        reply = hasty.open(url, _FIRST_BYTE, method, token)
    except Rejected as error:
        if error.status in (416, 429):  # An empty file, or a server that is only busy.
            return 0
        raise
    with reply:
        told = (reply.headers.get("Content-Range") or reply.headers.get("Content-Length", "")).rpartition("/")[2]
    return int(told) if told.isdecimal() else 0


def touch(network: Network, url: str, token: str | None = None) -> int:
    """The file's size, or 0 if the server does not tell it. Raises SourceFailed."""
    seconds = network.stall_seconds if _TIMEOUT in network.env else _SECOND_SECONDS
    try:
        return _ask(network, url, token, "HEAD", _FIRST_SECONDS)
    except Interrupted:
        time.sleep(1)
        return _ask(network, url, token, "GET", seconds)
    except Rejected:
        return patiently(lambda: _ask(network, url, token, "GET", seconds), lambda wait, why: time.sleep(wait))


def release_file(network: Network, want: LockedFile) -> int:
    """The size of a prebuilt wheel or of a release's asset. One short try, since the controller can step in."""
    path = want.entry.get("github") or want.entry.get("path")

    def attempt(url: str, token: str | None) -> int:
        try:
            return _ask(network, url, token, "HEAD", _FIRST_SECONDS)
        except Rejected:
            return _ask(network, url, token, "GET", _FIRST_SECONDS)

    return from_address(network, f"reach {want.label}", GITHUB + path if path else want.entry["url"], attempt)


def _repository(network: Network, want: LockedFile) -> int:
    """Any answer will do: git has logins of its own. This only spares it minutes of waiting on a silent GitHub."""

    def attempt(base: str) -> int:
        if base.startswith("http"):
            with contextlib.suppress(Rejected):
                url = f"{base}/{want.entry['git']}.git/info/refs?service=git-upload-pack"
                _ask(network, url, None, "GET", _FIRST_SECONDS)
        return 0

    return network.through("github", f"reach {want.label}", attempt) if is_on_github(want.entry["git"]) else 0


def _at_mirrors(network: Network, label: str, what: str, path: str) -> int:
    return network.through(label, f"reach {what}", lambda base: touch(network, f"{base}/{path}"))


def _package(want: LockedFile) -> PythonPackage:
    """A build requirement names no index."""
    return cast(PythonPackage, {"index": "pypi", **want.entry})


def _index(context: Context, label: str, want: LockedFile) -> int:
    def attempt(address: str) -> int:
        return touch(uv.for_index_files(context.network), uv.locate(context, label, address, _package(want)))

    return context.network.through(label, f"reach the Python packages from {label}", attempt, context.log)


def _data(network: Network, wanted: Sequence[LockedFile]) -> int:
    """The largest file is asked for: only a large one is gated, or lies in a hub's storage."""
    item = wanted[0].entry["item"]
    what, left = f"reach the {item.subject}", [cast(DataFile, want.entry) for want in wanted]
    if not item.is_on_hub:
        return from_address(network, what, item.entry["url"], partial(touch, network))
    if not (left := sorted((file for file in left if file["size"]), key=lambda file: -(file["size"] or 0))):
        return 0

    def at(source: Source, path: str) -> int:
        return touch(source.network, source.url(path), source.token)

    for source, paths in () if item.is_on_modelscope else copies(network, item.kind, item.entry["repo"], left):
        with contextlib.suppress(SourceFailed):
            if held := [file["path"] for file in left if file["path"] in paths]:
                at(source, paths[held[0]])
            if not (left := [file for file in left if file["path"] not in paths]):
                return 0
    return from_repository(network, what, item, lambda source: at(source, left[0]["path"]))


def _label(want: LockedFile) -> str:
    return str(want.entry.get("index", "pypi"))


@dataclass
class Reachability:
    errors: list[GpurigError] = field(default_factory=list)
    """The sources without which the stack cannot be installed."""
    unreachable: dict[str, str] = field(default_factory=dict)
    """What must come from the controller or from uv's cache, and why, by the id of each want."""
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Probe:
    wanted: Sequence[LockedFile]
    ask: Callable[[], int]
    has_way_round: Callable[[], bool] = lambda: False


def _probes(context: Context, left: RemainingWork) -> Iterator[_Probe]:
    network, folder = context.network, Inbox.at(context).folder
    built = [locked_files.extension_source(each) for each in left.extensions if not candidates(each)]
    sdists = [each for each in built if each.kind == "python"]
    is_cached = {each.id: context.root.cache("sdists", each.hashes[0][:16]).is_dir() for each in sdists}
    wanted = [*left.wants, *built, *(each for entry in left.extensions for each in candidates(entry))]
    wanted = [each for each in wanted if not each.find(folder) and not is_cached.get(each.id)]
    groups: dict[tuple[str, str], list[LockedFile]] = {}
    for want in (*wanted, *(each for group in left.builders for each in group)):
        if want.kind == "git":
            yield _Probe([want], partial(_repository, network, want), lambda: True)
        elif want.kind == "prebuilt" or _label(want) == "github":
            yield _Probe([want], partial(release_file, network, want), lambda: True)
        else:
            source = want.entry["item"].subject if want.kind == "data" else _label(want)
            groups.setdefault((want.kind, source), []).append(want)
    for (kind, source), group in groups.items():
        # A mirror may fetch a file before it answers.
        one = min(group, key=lambda each: each.size or 1 << 40)
        if kind == "python":
            batches = [[each for each in wanted if each in group], *(left.builders if source == "pypi" else ())]
            yield _Probe(group, partial(_index, context, source, one), partial(_are_cached, context, batches))
        elif kind == "conda":
            path = f"{one.entry['subdir']}/{one.entry['file']}"
            yield _Probe(group, partial(_at_mirrors, network, "conda", "the conda packages", path))
        elif kind == "nvidia":
            yield _Probe(group, partial(_at_mirrors, network, "nvidia", "NVIDIA's archives", one.entry["path"]))
        else:
            yield _Probe(group, partial(_data, network, group))


def _are_cached(context: Context, batches: Sequence[Sequence[LockedFile]]) -> bool:
    """uv may hold what gpurig has no record of: build requirements, and the downloads of an apply that was cut off."""
    return all(prefetch.is_cached(context, [_package(want) for want in each]) for each in batches)


def examine(stacks: Sequence[tuple[Context, RemainingWork]]) -> list[Reachability]:
    """All sources of all stacks are asked side by side."""
    found = [Reachability() for __ in stacks]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        asked = [(reach, probe) for reach, each in zip(found, stacks) for probe in _probes(*each)]
        for (reach, probe), job in zip(asked, [pool.submit(probe.ask) for __, probe in asked]):
            try:
                size = job.result()
            except GpurigError as error:
                if probe.has_way_round():
                    reach.unreachable.update({want.id: error.cause for want in probe.wanted})
                else:
                    reach.errors.append(error)
            else:
                reach.sizes.update({want.id: size for want in probe.wanted if want.kind == "prebuilt"})
    return found
