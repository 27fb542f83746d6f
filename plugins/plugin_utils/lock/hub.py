"""Locks models and datasets to a revision, and to the size and hash of each file."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NotRequired, TypedDict, TypeVar, cast
from urllib.parse import quote

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import digest, sha256_file
from ...module_utils.base.network import Rejected, SourceFailed
from ...module_utils.contract.download_items import ARCHIVES, DATASET, MODEL, MODELSCOPE
from ...module_utils.contract.lock import (
    DownloadOrigin,
    LockedDataset,
    LockedDownload,
    LockedFile,
    LockedModel,
    Preparation,
)
from ...module_utils.downloads.hub_client import (
    Gated,
    Source,
    checked_commit,
    from_address,
    from_hub,
    patiently,
    read_json,
)
from ...module_utils.downloads.modelscope_client import Entry, Repository, from_modelscope
from ..stack.downloads import Dataset, HubModel
from ..transport.controller import Controller

T = TypeVar("T")
_OWN = "own folder"
_ORIGIN = ("hub", "revision", "url", "path", "files")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_LARGEST_UNHASHED = 64 << 20


class _HubFile(TypedDict):
    path: str
    size: int
    oid: str
    lfs: NotRequired[dict[str, str]]


def _pause(controller: Controller, seconds: float, reason: str) -> None:
    controller.say(f"waiting {seconds:.0f} s to ask again ({reason})")
    time.sleep(seconds)


def _patiently(controller: Controller, attempt: Callable[[], T]) -> T:
    return patiently(attempt, partial(_pause, controller))


def _get(controller: Controller, url: str, token: str | None) -> tuple[Any, str | None]:
    """A JSON reply, and the query of the next page if there is one."""
    data, links = _patiently(controller, lambda: read_json(controller.network, url, token))
    # A mirror may pass on the origin's own address in the link, so only the query is followed.
    return data, links.partition("?")[2].partition(">")[0] if 'rel="next"' in links else None


def _inner_path(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0].startswith(".gpurig"):
        raise SourceFailed(f"it lists a file that has no place in the folder: {name!r}")
    return name


def _chosen(wanted: HubModel | Dataset, listed: list[T], path_of: Callable[[T], str]) -> list[T]:
    from huggingface_hub.utils import filter_repo_objects

    patterns = {"allow_patterns": wanted.include or None, "ignore_patterns": wanted.exclude or None}
    if chosen := list(filter_repo_objects(listed, **patterns, key=path_of)):
        return chosen
    cause = f"it has {len(listed)}, such as {', '.join(map(path_of, listed[-5:]))}"
    raise GpurigError(f"no file of {wanted.repo} is left", cause, "correct its `include` and `exclude` patterns")


def _locked_file(item: _HubFile) -> LockedFile:
    path = _inner_path(item["path"])
    if "*" in (item["lfs"]["oid"] if item.get("lfs") else item["oid"]):
        raise Gated(f"it hides the hash of {item['path']}")
    file: LockedFile = {"path": path, "size": int(item["size"])}
    return {**file, "sha256": item["lfs"]["oid"]} if item.get("lfs") else {**file, "git_blob": item["oid"]}


def _commit_and_files(
    controller: Controller, endpoint: str, name: str, revision: str, token: str | None
) -> tuple[str, list[_HubFile]]:
    """`name` is models/OWNER/NAME or datasets/OWNER/NAME."""
    base, ref = f"{endpoint}/api/{name}", quote(revision, safe="")

    def files_at(tree: str) -> list[_HubFile]:
        listed: list[_HubFile] = []
        query: str | None = "recursive=true"
        while query:
            page, query = _get(controller, f"{base}/tree/{tree}?{query}", token)
            listed += [item for item in page if item["type"] == "file"]
        return listed

    if _COMMIT.fullmatch(revision):
        return revision, files_at(revision)
    commit = checked_commit(_get(controller, base if revision == "main" else f"{base}/revision/{ref}", token)[0]["sha"])
    try:
        return commit, files_at(commit)
    except Rejected as error:
        is_short_commit = commit.startswith(revision.lower())
        if error.status != 404 or is_short_commit:
            raise
    # A mirror's description can be out of step with the files that it holds, and those name their own commit.
    # Large files do not do for this, since they come from a storage server that leaves the header out.
    smallest = min(files_at(ref), key=lambda item: (bool(item.get("lfs")), item["size"]))
    url = f"{endpoint}/{name.removeprefix('models/')}/resolve/{ref}/{quote(smallest['path'])}"
    with _patiently(controller, lambda: controller.network.open(url, method="HEAD", token=token)) as reply:
        commit = checked_commit(reply.headers.get("X-Repo-Commit", ""))
    return commit, files_at(commit)


def _from_hub(controller: Controller, kind: str, wanted: HubModel | Dataset, revision: str) -> DownloadOrigin:
    def listing(endpoint: str, token: str | None) -> DownloadOrigin:
        try:
            commit, listed = _commit_and_files(controller, endpoint, f"{kind}s/{wanted.repo}", revision, token)
            files = list(map(_locked_file, _chosen(wanted, listed, lambda item: item["path"])))
        except (KeyError, TypeError, ValueError) as error:
            raise SourceFailed(f"the reply is not the Hub's: {error!r}") from None
        return {"revision": commit, "files": files}

    return from_hub(controller.network, f"look up the {kind} {wanted.repo}", kind, str(wanted.repo), listing)


def _hashed(controller: Controller, source: Source, entry: Entry) -> LockedFile:
    """ModelScope lists some files without a hash. A small one gets that of the bytes which it serves."""
    path, size = _inner_path(entry["Path"]), entry["Size"]
    if re.fullmatch(r"[0-9a-f]{64}", sha256 := str(entry["Sha256"]).lower()):
        return {"path": path, "size": size, "sha256": sha256}
    if size > _LARGEST_UNHASHED:
        hint = "leave it out with `exclude`, or give the file by `url` and `sha256`"
        raise GpurigError(f"cannot lock {path}", "ModelScope tells no hash of it, and it is large", hint)
    with controller.scratch("unhashed") as work:
        pause = partial(_pause, controller)
        source.network.receive(source.url(path), work / "file", lambda whole: True, size=size, pause=pause)
        return {"path": path, "size": size, "sha256": sha256_file(work / "file")}


def _from_modelscope(controller: Controller, kind: str, wanted: HubModel | Dataset, revision: str) -> DownloadOrigin:
    def listing(repository: Repository) -> DownloadOrigin:
        commit = repository.commit(revision)
        if not (listed := repository.files(commit)):
            raise SourceFailed(f"it has no files at {revision}")
        source, chosen = repository.source(commit), _chosen(wanted, listed, lambda entry: entry["Path"])
        return {"hub": MODELSCOPE, "revision": commit, "files": [_hashed(controller, source, each) for each in chosen]}

    what, pause = f"look up the {kind} {wanted.repo}", partial(_pause, controller)
    return from_modelscope(controller.network, what, kind, str(wanted.repo), listing, pause)


def _from_address(controller: Controller, wanted: HubModel | Dataset) -> DownloadOrigin:
    def size_at(url: str, token: str | None) -> int | None:
        # Signed addresses often allow GET alone.
        reply = _patiently(controller, lambda: controller.network.open(url, {"Range": "bytes=0-0"}, token=token))
        with reply:
            told = reply.headers.get("Content-Range") or reply.headers.get("Content-Length", "")
        return int(size) if (size := told.rpartition("/")[2]).isdecimal() else None

    size = wanted.size
    if size is None:
        try:
            size = from_address(controller.network, f"ask for the size of {wanted.file_name}", str(wanted.url), size_at)
        except GpurigError as error:
            hint = f"{error.hint}; if only the hosts reach the address, give its `size` in bytes"
            raise GpurigError(error.what, error.cause, hint) from None
    file: LockedFile = {"path": wanted.file_name, "size": size, "sha256": str(wanted.sha256)}
    return {"revision": file["sha256"], "url": str(wanted.url), "files": [file]}


def _request(wanted: HubModel | Dataset) -> dict[str, object]:
    """What decides the files. For the Hub it has the keys that it always had, on which digests depend."""
    others = wanted.model_dump(include={"hub", "url", "sha256", "size", "path"}, exclude_defaults=True)
    return {"repo": wanted.repo} | wanted.model_dump(include={"revision", "include", "exclude"}) | others


def _lock(controller: Controller, kind: str, wanted: HubModel | Dataset, old: LockedDownload | None) -> LockedDownload:
    """An earlier lock's commit stays when only the patterns have changed."""
    request = _request(wanted)
    if old and old["request"] == request:
        origin = cast(DownloadOrigin, {key: value for key, value in old.items() if key in _ORIGIN})
    elif wanted.path:
        origin = {"revision": _OWN, "path": wanted.path.rstrip("/") or "/", "files": []}
    elif wanted.url:
        origin = _from_address(controller, wanted)
    else:
        keys = ("hub", "repo", "revision", "url", "path")
        same = old and all(old["request"].get(key) == request.get(key) for key in keys)
        look_up = _from_modelscope if wanted.hub == MODELSCOPE else _from_hub
        origin = look_up(controller, kind, wanted, old["revision"] if old and same else wanted.revision)
    if wanted.unpack and not any(file["path"].lower().endswith(ARCHIVES) for file in origin["files"]):
        what = f"{wanted.repo or wanted.file_name} has nothing to unpack"
        raise InputError(what, f"no file ends in {', '.join(ARCHIVES)}", "remove `unpack`, or correct `include`")
    if wanted.unpack:
        origin["unpack"] = True
    return {**origin, "request": request}


def lock_model(controller: Controller, model: HubModel, previous: LockedModel | None) -> LockedModel:
    return {"repo": model.repo, **_lock(controller, MODEL, model, previous)}


def lock_models(
    controller: Controller, models: Sequence[HubModel], previous: Iterable[LockedModel]
) -> list[LockedModel]:
    old = {entry["repo"]: entry for entry in previous}
    return [lock_model(controller, model, old.get(model.repo)) for model in models]


def lock_datasets(
    controller: Controller, datasets: Sequence[Dataset], previous: Iterable[LockedDataset]
) -> list[LockedDataset]:
    old = {entry["name"]: entry for entry in previous}
    locked: dict[str, LockedDataset] = {
        dataset.label: {
            "name": dataset.label,
            "repo": dataset.repo,
            **_lock(controller, DATASET, dataset, old.get(dataset.label)),
            "prepare": cast(Preparation, dataset.prepare.model_dump(exclude_defaults=True))
            if dataset.prepare
            else None,
        }
        for dataset in datasets
    }
    for entry in locked.values():
        if entry["prepare"] and (images := locked.get(entry["prepare"].get("images", ""))):
            # Other images give another prepared folder, so the generation before keeps its own.
            entry["images"] = digest([images["files"], images.get("path")])
    return list(locked.values())


def read_config(controller: Controller, model: LockedModel) -> dict[str, Any]:
    """For a model from an address or a folder, that of the Hub's model of the same name."""
    repo = model["repo"]

    def from_repository(repository: Repository) -> dict[str, Any]:
        source = repository.source(model["revision"])
        return dict(_patiently(controller, lambda: read_json(source.network, source.url("config.json")))[0])

    if model.get("hub"):
        return from_modelscope(controller.network, f"read the config of {repo}", MODEL, repo, from_repository)
    path = f"{repo}/resolve/{'main' if model.get('url') or model.get('path') else model['revision']}/config.json"

    def attempt(endpoint: str, token: str | None) -> dict[str, Any]:
        return dict(_get(controller, f"{endpoint}/{path}", token)[0])

    return from_hub(controller.network, f"read the config of {repo}", MODEL, repo, attempt)
