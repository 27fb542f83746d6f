"""The job on each of a run's other nodes. It holds the node's cards, and lives while it hears from the head."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, cast

from ...base import process_tree
from ...base.errors import GpurigError, certain
from ...contract.nodes import Message, NodePlace
from ...contract.runs import RunRecord
from ...probe.facts import Gpu
from ...ray import interfaces
from .. import code_changes, placement, slurm_node
from ..attempt import SAMPLE_SECONDS, LogWriter, lines_of, spawn
from ..folder import LIVE, RunFolder
from ..gpu_memory import GpuMemoryWatch
from ..run_job import RunJob
from . import keeper
from .link import Link, Lost

CONNECT_SECONDS = 15
_LOOK_SECONDS = 2


def unreachable(place: NodePlace, why: str = "") -> GpurigError:
    own, head = place["nodes"][place["rank"]]["name"], place["nodes"][0]
    hint = (
        "choose the network that the hosts share with `interface` in `gpurig_nccl`, or `gpurig_ray_address`; "
        "a firewall between them must let every port through"
    )
    return GpurigError(f"{own} cannot reach the head {head['name']} at {head['address']}:{place['port']}", why, hint)


class _Dismissed(Exception):
    """The run has its verdict."""


class _Worker:
    def __init__(self, folder: RunFolder, job: RunJob, link: Link, cards: Sequence[Gpu]) -> None:
        """`folder` is the run's where this node has one of its own, and else its part of the head's."""
        self.folder, self.job, self.link, self.cards, self.place = folder, job, link, cards, certain(job.place)
        self.has_own_folder, self.is_told_to_end = folder.path == Path(job.values["run"]), False
        self.verdict: RunRecord = {}
        self._orders: queue.SimpleQueue[Message | Lost] = queue.SimpleQueue()

    def _listen(self) -> None:
        try:
            for message in self.link.messages():
                self._orders.put(message)
        except Lost as lost:
            self._orders.put(lost)

    def _order(self, seconds: float) -> Message | None:
        if self.is_told_to_end:
            raise GpurigError("it was told to end, by SIGTERM")
        if self.folder.job.is_asked_to_stop():
            self.link.send({"kind": "stop"})
        try:
            order = self._orders.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(order, Lost):
            raise order
        if order["kind"] != "news":
            return order
        record = cast(RunRecord, order["record"])
        if record["state"] not in LIVE:
            self.verdict = record
            raise _Dismissed
        if record["attempt"] > self.folder.record["attempt"]:
            self.folder.put_attempt_aside("checkpoints")
        self.place["nodes"] = record["nodes"] or []
        with contextlib.suppress(OSError):
            self.folder.job.update({**record, "processes": process_tree.identities(process_tree.below(os.getpid()))})
        return None

    def _pump(self, stream: IO[bytes]) -> None:
        """A log of its own is for when the head cannot be asked."""
        with contextlib.closing(LogWriter(self.folder.log if self.has_own_folder else Path(os.devnull))) as log:
            for line in lines_of(stream, self.job.secrets):
                log.feed(line)
                self.link.send({"kind": "line", "text": line})

    def _attempt(self, start: Message) -> None:
        job, folder, pump = self.job, self.folder, None
        started = job.write_command(folder.path, self.cards, start["port"], start["rungs"], self.place)
        env, watch = {**job.env, **started.env}, GpuMemoryWatch([str(gpu["uuid"]) for gpu in self.cards], job.env)
        if self.has_own_folder:
            folder.checkpoints.mkdir(exist_ok=True)
            code_changes.remember(folder, {name: source["folder"] for name, source in job.sources.items()})
        with contextlib.ExitStack() as running:
            ray = child = None
            if start["ray"]:
                ray = running.enter_context(job.ray(env, len(self.cards), folder.path, self.place, start["ray"]))
            else:
                child = spawn(keeper.around(started.argv), env, Path(job.cwd), subprocess.PIPE)
                (pump := threading.Thread(target=self._pump, args=(child.stdout,), daemon=True)).start()
            self.link.send({"kind": "ready"})
            sampled, is_running = 0.0, True
            while not (end := self._order(0.1)):
                if ray and not ray.alive():
                    raise GpurigError("its Ray node has ended", log=str(folder.path / "ray.log"))
                if is_running and child and (code := child.poll()) is not None:
                    is_running = False
                    self.link.send({"kind": "ended", "code": code})
                if time.monotonic() - sampled > (_LOOK_SECONDS if job.definition["steps"] else SAMPLE_SECONDS):
                    watch.own.update(process_tree.below(os.getpid()))
                    watch.sample()
                    self.link.send({"kind": "memory", "used": watch.used_mib, "total": watch.total_mib})
                    process_tree.reap(keep=[child.pid] if child else [])
                    sampled = time.monotonic()
            strangers = watch.strangers("") if end["is_short_of_memory"] else ()
            process_tree.end_own(end["grace"])
        if pump:
            pump.join(10)
        self.link.send({"kind": "idle", "text": watch.neighbours(strangers) if end["is_short_of_memory"] else ""})

    def serve(self, hello: Message) -> None:
        signal.signal(signal.SIGTERM, lambda *__: setattr(self, "is_told_to_end", True))
        self.link.send(hello)
        threading.Thread(target=self._listen, daemon=True).start()
        with contextlib.suppress(_Dismissed):
            while True:
                if (order := self._order(1)) and order["kind"] == "start":
                    self._attempt(order)


def _connect(place: NodePlace) -> tuple[Link, str]:
    """The link, and the address from which this node has reached the head."""
    try:
        connection = socket.create_connection((place["nodes"][0]["address"], place["port"]), CONNECT_SECONDS)
        address = connection.getsockname()[0]
        return Link(connection, place["token"], is_head=False), address
    except (OSError, Lost) as error:
        raise unreachable(place, str(error)) from None


def _work(folder: RunFolder, job: RunJob, link: Link, address: str) -> RunRecord:
    """Returns the run's verdict."""
    place = certain(job.place)
    node = place["nodes"][place["rank"]]
    hello: Message = {"kind": "hello", "rank": place["rank"], "node": node}
    if "interface" not in place:
        place["interface"], node["address"] = interfaces.choose(address, job.env.get("NCCL_SOCKET_IFNAME"))
        hello.update({"fingerprints": job.fingerprints, "text": place["nodes"][0]["address"]})
    with placement.take(job.wish, job.subject) as cards:
        node.update({"host": socket.gethostname(), "gpus": [{"index": e["index"], "uuid": e["uuid"]} for e in cards]})
        folder.job.update({"nodes": place["nodes"]})
        worker = _Worker(folder, job, link, cards)
        try:
            worker.serve(hello)
        finally:
            process_tree.end_own()
    return worker.verdict


def serve(path: str, job: dict[str, Any]) -> None:
    folder, work, link = RunFolder(Path(path)), RunJob(**job), None
    place, what = certain(work.place), f"run {work.values['name']} failed"
    process_tree.adopt()
    os.chdir(folder.path)
    try:
        link, address = _connect(place)
        folder.job.update(verdict := _work(folder, work, link, address))
        folder.end(
            verdict["state"], verdict["detail"] or "", GpurigError(**said) if (said := verdict["error"]) else None
        )
    except Lost as lost:
        cause = f"node {place['nodes'][0]['name']} was lost: {lost}"
        folder.job.update({"lost_node": place["nodes"][0]["name"]})
        folder.end("failed", cause, GpurigError(what, cause))
    except Exception as error:
        failure = folder.job.failure(error, "its worker has failed")
        if link:
            link.send({"kind": "failed", "rank": place["rank"], "error": failure.as_dict()})
            link.finish()
        folder.end("failed", f"node {place['nodes'][place['rank']]['name']} has failed: {failure.what}", failure)


def main() -> None:
    """As a task of srun, which has told this node where the head is."""
    given = json.load(sys.stdin)
    job = RunJob(**given["job"])
    certain(job.place)["nodes"][0]["address"] = os.environ["SLURM_LAUNCH_NODE_IPADDR"]
    serve(given["path"], vars(slurm_node.fitted(job)))


if __name__ == "__main__":
    main()
