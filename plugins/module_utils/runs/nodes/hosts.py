"""What an inventory host does for a run on several: it describes itself, or starts its worker."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from ...base.errors import GpurigError, certain
from ...base.files import digest
from ...base.records import FORMAT
from ...checks import verification
from ...contract.context import Context
from ...contract.nodes import NodeSurvey
from ...contract.runs import PublicRecord, RunRecord, RunReport
from ...generations import lifecycle
from ...ray import cluster, resources
from .. import launch
from ..folder import RunFolder
from ..preparation import Preparation, RunRequest
from ..snapshots import ReceivedTree
from . import agreement, launchers, worker

_LEAVE_SECONDS = 150
_JOIN_SECONDS = 120


def _require_whole_checkpoint(folder: RunFolder) -> None:
    record = folder.record
    is_split = launchers.splits_checkpoints(record["definition"], record.get("nodes") or [])
    if is_split and not folder.has_checkpoint and folder.has_shards:
        cause = "the nodes do not share their root, and this one has only its own part of a checkpoint"
        raise GpurigError(f"run {folder.path.name} cannot be resumed", cause, agreement.COPY_TOGETHER)


def survey(context: Context, request: RunRequest, resumed: RunFolder | None) -> NodeSurvey:
    """It only reads. `context` is the generation of a new run."""
    if resumed:
        _require_whole_checkpoint(resumed)
        context, record = launch.resumable(context, resumed)
        request = launch.again(record, request)
    folder = resumed.path if resumed else launch.folder_to_be(context, request)
    [checked] = Preparation(context, [request]).check(folder, is_resumed=bool(resumed))
    offer, wish, lock = checked.offer, checked.offer.wish, (context.state / "lock.json").stat()
    counts = [count for count in offer.counts if wish.cpus_needed(count) <= wish.cpus]
    free = len(offer.usable if request.share else offer.free)
    return {
        "host": {**cluster.as_peer(context, context.lock), "root": str(context.root.runs.parent)},
        "fingerprints": checked.job.fingerprints,
        "counts": counts[::-1] if request.share else counts,
        "free": free,
        "obstacle": offer.obstacle(offer.fewest) if free < offer.fewest else "",
        "port": resources.free_ports(1)[0],
        "disk": digest([lock.st_ino, lock.st_ctime_ns]),
    }


def _require_same_run(folder: RunFolder, request: RunRequest, head: RunReport) -> None:
    record = folder.record
    if folder.path.exists() and (record.get("host"), record.get("started")) != (head["host"], head["started"]):
        raise GpurigError(f"another run on this host has the id {head['id']}", hint="run the command again")
    ours, theirs = request.snapshots, head["snapshots"] or {}
    for name in ours.keys() | theirs.keys():
        if name not in ours or name not in theirs or ours[name]["id"] != theirs[name]["id"]:
            what = f"{(ours.get(name) or theirs[name])['origin']} was not the same when it was sent to the head"
            raise GpurigError(what, hint="run the command again, and change no file meanwhile")


def _own_folder(folder: RunFolder, preparation: Preparation, head: RunReport, trees: Iterable[ReceivedTree]) -> None:
    """On a root that the head does not share, the run has a folder at the same path, with a copy of its record."""
    [request], copy = (
        preparation.requests,
        cast(RunRecord, {key: head.get(key) for key in PublicRecord.__annotations__}),
    )
    if folder.record:
        folder.put_attempt_aside()
        certain(folder.job.stop_file).unlink(missing_ok=True)
    else:
        folder.path.mkdir(parents=True)
        launch.furnish(folder, preparation, request, trees)
        copy.update({"definition": request.as_asked, "identity": "", "format": FORMAT})
    own: RunRecord = {"prefix": str(preparation.context.prefix), "node_rank": certain(request.place)["rank"]}
    folder.job.update({**copy, **own, "processes": [], "lost_node": None})


def join(context: Context, request: RunRequest, head: RunReport, trees: Iterable[ReceivedTree] | None) -> None:
    """Returns once the worker has its cards and is known to the head. A resumed run has no `trees`."""
    place, folder = certain(request.place), RunFolder(context.root.runs / str(head["id"]))
    if not resources.answers(place["nodes"][0]["address"], place["port"], worker.CONNECT_SECONDS):
        raise worker.unreachable(place)
    rank, record = place["rank"], folder.record
    if trees is None:
        prefix = Path(record["prefix"])
        context, request = context.at(prefix, certain(lifecycle.Generation(prefix).lock)), launch.again(record, request)
    preparation = Preparation(context, [request])
    job = preparation.job(request, folder.path)
    with context.exclusive(f"run-{folder.path.name}"):
        if trees is not None:
            _require_same_run(folder, request, head)
        folder_of = (folder.record.get("node_rank") or 0) if folder.record else rank
        place["nodes"][rank]["folder_of"], own = folder_of, folder if folder_of == rank else folder.part(rank)
        if not own.job.follow(_LEAVE_SECONDS):
            raise GpurigError("the worker of the run's last start has not ended", hint="try again in a few minutes")
        if own is folder:
            _own_folder(folder, preparation, head, trees or ())
        else:
            folder.begin_part(rank)
    arguments = {"path": str(own.path), "job": dataclasses.asdict(job)}
    own.job.start(worker.serve, arguments, verification.users_environment())
    own.job.follow(_JOIN_SECONDS, until=lambda record: (record["nodes"] or [])[rank]["host"])
    if not (record := own.record)["nodes"] or not record["nodes"][rank]["host"]:
        raise GpurigError(**record["error"] or {"what": "its worker did not start", "log": str(own.job.log)})
