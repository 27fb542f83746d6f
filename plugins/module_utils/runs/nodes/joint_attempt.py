"""One start of a run's command on all of its nodes: one log, and one ending that names the node where it began."""

from __future__ import annotations

import contextlib
import math
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...base.jobs import wait_until
from ...base.process import redact
from ...base.terminal import printable
from ...contract.nodes import Message
from ...contract.runs import RunDefinition, RunProgress
from ..attempt import Attempt, LogWriter, spawn
from ..crash import Crash
from ..folder import RunFolder
from ..gpu_memory import OUT_OF_MEMORY, GpuMemoryWatch
from ..liveness import Liveness
from ..logs import LogReader
from . import keeper, launchers
from .head import Head, Peer

# After a node has failed, the others get a moment to say why they did. More, if it only tells of a lost peer.
_SETTLE_SECONDS, _AFTER_CONSEQUENCE_SECONDS = 2, 15


@dataclass
class _Node:
    name: str
    crash: Crash = field(default_factory=Crash)
    liveness: Liveness = field(default_factory=Liveness)
    code: int | None = None
    ended: float = math.inf
    spoke: float = 0
    out_of_memory: str | None = None


class JointAttempt(Attempt):
    """Steps and samples are read from the head's output alone, where the first rank and Ray's driver print."""

    def __init__(
        self,
        head: Head,
        folder: RunFolder,
        definition: RunDefinition,
        reader: LogReader,
        watch: GpuMemoryWatch,
        secrets: Sequence[str],
    ) -> None:
        super().__init__(folder, definition, reader, watch, secrets)
        self._head, self._own = head, _Node(head.place["nodes"][0]["name"], self.crash)
        self._others = {peer.name: _Node(peer.name) for peer in head.peers}
        self._logs = {name: LogWriter(folder.log, f"[{printable(name)}] ") for name in self._others}
        self._failed: list[_Node] = []
        head.hear = self._hear

    def _hear(self, peer: Peer, message: Message) -> None:
        node = self._others[peer.name]
        if message["kind"] == "line":
            self._logs[peer.name].feed(line := redact(message["text"], self._secrets))
            node.crash.feed(line := line.rstrip("\r\n"))
            self._alive = time.monotonic() if node.liveness.is_news(line) else self._alive
            node.spoke = time.monotonic()
            if OUT_OF_MEMORY.search(line):
                node.out_of_memory = node.out_of_memory or f"[{peer.name}] {line}"
                self._note_lack_of_memory(node.out_of_memory)
        elif message["kind"] == "ended":
            node.code, node.ended = message["code"], time.monotonic()
        elif message["kind"] == "memory":
            self.watch.peak_mib = max(filter(None, [self.watch.peak_mib, *message["used"]]), default=None)

    def _read(self, line: str) -> None:
        count = self.reader.count
        super()._read(line)
        for node in self._others.values() if self.reader.count > count else ():
            # A step's line may come just after another node's error in the next step.
            if node.code is None and time.monotonic() - node.spoke > _AFTER_CONSEQUENCE_SECONDS:
                node.crash.went_on()
                node.out_of_memory = None

    def _progress(self) -> RunProgress:
        progress = super()._progress()
        for said in (peer.said["memory"] for peer in self._head.peers if "memory" in peer.said):
            progress["gpu_memory_mib"] = progress["gpu_memory_mib"] + said["used"]
            progress["gpu_total_mib"] = progress["gpu_total_mib"] + said["total"]
        return progress

    def _publish(self) -> None:
        super()._publish()
        with contextlib.suppress(OSError):
            self._head.tell_news()

    def _spawn(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> subprocess.Popen[bytes]:
        return spawn(keeper.around(argv), env, cwd, subprocess.PIPE)

    def _has_ended(self, child: subprocess.Popen[bytes]) -> bool:
        if self._own.code is None and (code := child.poll()) is not None:
            self._own.code, self._own.ended = code, time.monotonic()
        nodes = [self._own, *self._others.values()]
        self._failed = [node for node in nodes if node.code]
        is_done = all(node.code is not None for node in (nodes[:1] if launchers.uses_ray(self.definition) else nodes))
        if not self._failed:
            self.code = 0 if is_done else None
            return is_done or bool(self._head.fault)
        is_unexplained = all(node.crash.is_consequence for node in self._failed)
        waited = time.monotonic() - min(node.ended for node in self._failed)
        is_settled = waited > (_AFTER_CONSEQUENCE_SECONDS if is_unexplained and not is_done else _SETTLE_SECONDS)
        self.code = self._failed[0].code
        return is_settled or bool(self._head.fault)

    def _wait(self, child: subprocess.Popen[bytes], seconds: float) -> bool:
        return wait_until(lambda: self._has_ended(child), seconds)

    def _strangers(self, message: str) -> list[int]:
        """The processes that the message names may be this run's, on another node."""
        return super()._strangers("")

    def neighbours(self) -> str:
        theirs = {peer.name: peer.said.get("idle", {}).get("text") for peer in self._head.peers}
        found = {self._own.name: super().neighbours(), **theirs}
        return "; ".join(f"on {name}, {signs}" for name, signs in found.items() if signs)

    def end(self, grace: float) -> None:
        for line in (node.out_of_memory for node in self._failed if node.out_of_memory):
            self._note_lack_of_memory(line)
        self._head.end_processes(grace, bool(self.out_of_memory))

    @contextlib.contextmanager
    def running(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[None]:
        with super().running(argv, env, cwd):
            yield
        self._head.hear = lambda peer, message: None
        for log in self._logs.values():
            log.close()
        self.fault = None if self.code == 0 else self._head.fault
        if first := min(self._failed, key=lambda node: (node.crash.is_consequence, node.ended), default=None):
            self.code, self.crash, self.subject = first.code, first.crash, f"on node {first.name} it"
