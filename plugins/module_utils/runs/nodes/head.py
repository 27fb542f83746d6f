"""The head's side of a run on several nodes: it lets the workers in, tells them what to do, and knows their state."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...base import process_tree
from ...base.errors import GpurigError
from ...base.jobs import wait_until
from ...contract.nodes import Message, NodePlace
from ...contract.runs import PublicRecord
from ...probe.facts import Gpu
from ..folder import LIVE, RunFolder
from ..run_job import Rung, RunJob
from . import agreement, allocation, launchers
from .link import Link, Lost

# The controller may first have to send much code to a worker's host.
_JOIN_SECONDS = 900
_LEAVE_SECONDS = 120
_MOST_STRANGERS = 64
_SPLIT = f"the nodes share no root, so each has only its part of a checkpoint. To resume, {agreement.COPY_TOGETHER}"


@dataclass
class Peer:
    """A worker, as the head knows it."""

    name: str
    link: Link | None = None
    said: dict[str, Message] = field(default_factory=dict)
    """Its last message of each kind."""
    fault: GpurigError | None = None
    is_gone: bool = False
    is_lost: bool = False
    """It has gone without a word."""

    def lose(self, why: str, log: str = "") -> None:
        what = f"node {self.name} was lost"
        if not self.fault:
            self.is_lost, self.fault = True, GpurigError(what, f"{what}: {why}", log=log)
        self.is_gone = True


class Head:
    def __init__(self, folder: RunFolder, job: RunJob, cards: Sequence[Gpu], listener: socket.socket) -> None:
        self.folder, self.job, self._listener = folder, job, listener
        self.place: NodePlace = job.place or allocation.place(listener.getsockname()[1])
        job.hide(self.place["token"])
        own = self.place["nodes"][0]
        own.update({"host": socket.gethostname(), "gpus": [{"index": e["index"], "uuid": e["uuid"]} for e in cards]})
        self.peers = [Peer(node["name"]) for node in self.place["nodes"][1:]]
        self.hear: Callable[[Peer, Message], None] = lambda peer, message: None
        self._has_saved = False
        self._steps: list[allocation.Step] = []
        self._unproven = threading.Semaphore(_MOST_STRANGERS)

    @property
    def fault(self) -> GpurigError | None:
        return next((peer.fault for peer in self.peers if peer.fault), None)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while self._unproven.acquire():
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            link = Link(connection, self.place["token"], is_head=True)
            first = next(messages := link.messages())
        except Lost:
            return
        finally:
            self._unproven.release()
        peer = self.peers[first["rank"] - 1]
        peer.link = link
        try:
            self._take(peer, first)
            for message in messages:
                self._take(peer, message)
        except Lost as lost:
            peer.lose(str(lost))

    def _take(self, peer: Peer, message: Message) -> None:
        try:
            if message["kind"] == "stop":
                self.folder.job.stop()
            elif message["kind"] == "failed":
                error, what = GpurigError(**message["error"]), f"node {peer.name} has failed"
                cause = f"{what}: {error.what}\n{error.cause}".strip()
                peer.fault = peer.fault or GpurigError(f"{what}: {error.what}", cause, error.hint, error.log)
            self.hear(peer, message)
        except Exception:  # The link must be read on, or the worker would take its head for lost.
            traceback.print_exc()
        peer.said[message["kind"]] = message

    def tell(self, message: Message) -> None:
        for peer in self.peers:
            if peer.link:
                peer.link.send(message)

    def tell_news(self, **changes: object) -> None:
        """The record, for the workers that keep a copy of it."""
        record = self.folder.record
        shown = {key: record.get(key) for key in PublicRecord.__annotations__ if key not in ("prefix", "node_rank")}
        self._has_saved = self._has_saved or self.folder.has_checkpoint
        self.tell({"kind": "news", "record": {**shown, "has_head_saved": self._has_saved, **changes}})

    def _await(self, kind: str, seconds: float) -> bool:
        """Until all have said so. False if the run is stopped first."""

        def is_settled() -> bool:
            for peer, step in zip(self.peers, self._steps):
                if not peer.link and (why := step.failure()):
                    peer.lose(why, log=str(step.log))
            return bool(self.fault) or self.folder.job.is_asked_to_stop() or all(kind in e.said for e in self.peers)

        if not wait_until(is_settled, seconds):
            late = ", ".join(peer.name for peer in self.peers if kind not in peer.said)
            hint = "the nodes must reach each other on any port; `interface` in `gpurig_nccl` chooses the network"
            raise GpurigError(f"{late} did not join the run within {seconds} s", hint=hint)
        if self.folder.job.is_asked_to_stop():
            return False
        if self.fault:
            raise self.fault
        return True

    def gather(self, warnings: list[str]) -> bool:
        """Waits for all workers, and adds to `warnings`. False if the run is stopped first."""
        nodes = self.place["nodes"]
        self.folder.job.update({"nodes": nodes, "lost_node": None})
        threading.Thread(target=self._accept, daemon=True).start()
        if not self.job.place:
            self._steps = allocation.start_workers(self.folder, self.job, self.place)
        if not self._await("hello", _JOIN_SECONDS):
            return False
        self._listener.shutdown(socket.SHUT_RDWR)
        nodes[1:] = [peer.said["hello"]["node"] for peer in self.peers]
        if not self.job.place:
            allocation.settle(self.place, self.job, self.peers[0].said["hello"]["text"])
            theirs = {peer.name: peer.said["hello"]["fingerprints"] for peer in self.peers}
            agreement.require({nodes[0]["name"]: self.job.fingerprints, **theirs})
        warnings += [_SPLIT] * launchers.splits_checkpoints(self.job.definition, nodes)
        self.folder.job.update({"nodes": nodes, "warnings": warnings})
        return True

    def start(self, rungs: Sequence[Rung], port: int, ray: str | None) -> bool:
        """Returns once each worker has started its command, or has joined Ray. False if the run is stopped first."""
        for peer in self.peers:
            peer.said.clear()
        self.tell_news()
        self.tell({"kind": "start", "rungs": list(map(dict, rungs)), "port": port, "ray": ray})
        return self._await("ready", _JOIN_SECONDS)

    def end_processes(self, grace: float, is_short_of_memory: bool) -> None:
        """Those of the command, on all nodes. The workers stay."""
        self.tell({"kind": "end", "grace": grace, "is_short_of_memory": is_short_of_memory})

        def own() -> list[int]:
            sruns = [step.process.pid for step in self._steps]
            spared = {*sruns, *process_tree.below(*sruns)}
            return [pid for pid in process_tree.below(os.getpid()) if pid not in spared]

        process_tree.end(own, grace)
        wait_until(lambda: all("idle" in peer.said or peer.is_gone for peer in self.peers), grace + _LEAVE_SECONDS)

    def dismiss(self, error: BaseException | None) -> None:
        """With the verdict, or with the error that is about to become it."""
        if lost := [peer.name for peer in self.peers if peer.is_lost and peer.fault is self.fault]:
            self.folder.job.update({"lost_node": lost[0]})
        ended: dict[str, object] = {"state": "failed" if error else "stopped", "detail": "its head has ended it"}
        if isinstance(error, GpurigError):
            ended.update(detail=error.what, error=error.as_dict())
        self.tell_news(**ended if self.folder.record["state"] in LIVE else {})
        wait_until(lambda: all(peer.is_gone or not peer.link for peer in self.peers), _LEAVE_SECONDS)
        wait_until(lambda: all(step.process.poll() is not None for step in self._steps), 10)


@contextlib.contextmanager
def gathered(folder: RunFolder, job: RunJob, cards: Sequence[Gpu]) -> Iterator[Head | None]:
    """None for a run on one node."""
    if launchers.count(job.definition) == 1:
        yield None
        return
    address = (job.place["nodes"][0]["address"], job.place["port"]) if job.place else ("", 0)
    with socket.create_server(address) as listener:
        head = Head(folder, job, cards, listener)
        try:
            yield head
        except BaseException as error:
            head.dismiss(error)
            raise
        head.dismiss(None)
