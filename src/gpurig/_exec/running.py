"""Runs a command on hosts: on this terminal, or through pipes with a second session that carries its signals.

Without a terminal, sshd tells a command nothing of a Ctrl-C or of a lost connection.
"""

from __future__ import annotations

import contextlib
import os
import re
import selectors
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import IO, Literal

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, certain

from . import scripts
from .scripts import Target

Stream = Literal["stdout", "stderr"]
Sink = Callable[[str, Stream, bytes], None]
"""Called with a host's output as it comes, and with nothing when a stream has ended."""

_STARTED = re.compile(re.escape(scripts.STARTED) + rb"(\d+)\n")
# A process that is stuck in the GPU driver survives SIGKILL.
_KILL_SECONDS = 5


def _status(code: int) -> int:
    return code if code >= 0 else 128 - code


def _start(argv: Sequence[str], stdin: IO[bytes] | int | None, output: int | None) -> subprocess.Popen[bytes]:
    """One whose output is not the terminal gets a session of its own, where only its lifeline's signals reach it."""
    try:
        return subprocess.Popen(
            argv, stdin=stdin, stdout=output, stderr=output, bufsize=0, start_new_session=output is not None
        )
    except OSError as error:
        raise GpurigError("cannot start the command", str(error.strerror), "put a long command in a file") from None


def on_terminal(target: Target, script: str) -> int:
    child = _start(target.argv(script, terminal=True), None, None)
    while True:
        # The terminal has sent it to the command as well.
        with contextlib.suppress(KeyboardInterrupt):
            return _status(child.wait())


class Command:
    def __init__(self, target: Target, words: Sequence[str], stdin: IO[bytes] | None, sink: Sink) -> None:
        self.target, self._sink = target, sink
        self._child = _start(target.argv(target.piped_command(words)), stdin or subprocess.DEVNULL, subprocess.PIPE)
        self.streams: dict[Stream, IO[bytes]] = {
            "stdout": certain(self._child.stdout),
            "stderr": certain(self._child.stderr),
        }
        self._before: dict[Stream, bytes] = dict.fromkeys(self.streams, b"")
        """What the login has printed on each stream on which the command has not started."""
        self._lifeline: subprocess.Popen[bytes] | None = None
        self._unsent: list[str] = []
        self.code: int | None = None
        """None if it was not seen to end."""

    @property
    def login_output(self) -> str | None:
        """None if the command has started."""
        return None if self._lifeline else b"".join(self._before.values()).decode(errors="replace")

    def tell(self, *words: str) -> None:
        """Signals' names, or `done`."""
        self._unsent += words
        while self._lifeline and self._unsent:
            with contextlib.suppress(BrokenPipeError):
                certain(self._lifeline.stdin).write(f"{self._unsent.pop(0)}\n".encode())

    def read(self, stream: Stream) -> bool:
        """False at the stream's end."""
        if not (data := os.read(self.streams[stream].fileno(), 1 << 16)):
            self._sink(self.target.host, stream, b"")
            return False
        if stream in self._before:
            self._before[stream] += data
            if not (started := _STARTED.search(self._before[stream])):
                return True
            data = self._before.pop(stream)[started.end() :]
            if not self._lifeline:
                argv = self.target.argv(scripts.lifeline(int(started[1])))
                self._lifeline = _start(argv, subprocess.PIPE, subprocess.DEVNULL)
                self.tell()
        if data:
            self._sink(self.target.host, stream, data)
        return True

    def has_ended(self) -> bool:
        if self.streams or (code := self._child.poll()) is None:
            return False
        self.code = _status(code)
        self.tell("done")
        return True

    def close(self) -> None:
        """The lifeline then ends a command that still runs."""
        if self._lifeline:
            certain(self._lifeline.stdin).close()
        for stream in self.streams.values():
            stream.close()
        for child in filter(None, (self._child, self._lifeline)):
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)


def through_pipes(
    targets: Sequence[Target], words: Sequence[str], stdin: IO[bytes] | None, sink: Sink, at_once: int
) -> list[Command]:
    """Those that were started. The first Ctrl-C is passed on, and the second kills."""
    waiting, started = list(targets), list[Command]()
    live: list[Command] = []
    interrupts, deadline = 0, float("inf")

    def step() -> None:
        while waiting and len(live) < at_once:
            live.append(command := Command(waiting.pop(0), words, stdin, sink))
            started.append(command)
            for name, stream in command.streams.items():
                selector.register(stream, selectors.EVENT_READ, (command, name))
        for key, __ in selector.select(0.5 if all(each.streams for each in live) else 0.02):
            command, name = key.data
            if not command.read(name):
                selector.unregister(key.fileobj)
                command.streams.pop(name).close()
        live[:] = [command for command in live if not command.has_ended()]

    try:
        with selectors.DefaultSelector() as selector:
            while (waiting or live) and time.monotonic() < deadline:
                try:
                    step()
                except KeyboardInterrupt:
                    waiting.clear()
                    interrupts += 1
                    deadline = time.monotonic() + _KILL_SECONDS if interrupts == 2 else deadline
                    for command in live:
                        command.tell("INT" if interrupts == 1 else "KILL")
    finally:
        for command in started:
            command.close()
    return started
