"""One start of a run's command: keeps its log, publishes its progress, and ends it on a stop or a hang."""

from __future__ import annotations

import contextlib
import math
import os
import re
import subprocess
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from ..base import process_tree
from ..base.errors import GpurigError
from ..base.process import redact
from ..base.terminal import plain_text
from ..contract.runs import RunDefinition, RunProgress
from .crash import Crash
from .folder import RunFolder
from .gpu_memory import OUT_OF_MEMORY, GpuMemoryWatch
from .liveness import Liveness
from .logs import LogReader
from .metrics import MetricsFile
from .redraws import Redraws

_LONGEST_LINE = 1 << 20
_PUBLISH_SECONDS = 2
SAMPLE_SECONDS = 10
# When one rank runs out of memory, the others wait for it until NCCL gives up.
_AFTER_OUT_OF_MEMORY_SECONDS = 120
_SAMPLE_LENGTH = 600
_FROZEN_SECONDS = 30
_LINE_END = re.compile(rb"(?<=\n)|(?<=\r)(?!\n)")


def lines_of(stream: IO[bytes], secrets: Sequence[str]) -> Iterator[str]:
    """Each ends with a newline or a carriage return, and holds no secret."""
    rest = b""
    while block := os.read(stream.fileno(), 1 << 16):
        *lines, rest = _LINE_END.split(rest + block)
        if len(rest) > _LONGEST_LINE:
            # Cut at a space, which no secret holds.
            cut = rest.rfind(b" ") + 1 or len(rest)
            lines, rest = [*lines, rest[:cut]], rest[cut:]
        yield from (redact(line.decode(errors="replace"), secrets) for line in lines)
    yield redact(rest.decode(errors="replace"), secrets)


class LogWriter:
    """Appends one node's output to a log. With a `mark`, each line begins with that."""

    def __init__(self, path: Path, mark: str = "") -> None:
        self._log, self._mark, self._redraws = path.open("ab", buffering=0), mark, Redraws(time.monotonic())

    def _write(self, text: str) -> None:
        if self._mark and text:
            text = "".join(f"{self._mark}{line}\n" for line in text.removesuffix("\n").split("\n"))
        # A full disk must not stop the reading, or the training would block on its pipe.
        with contextlib.suppress(OSError):
            self._log.write(text.encode())

    def feed(self, line: str) -> None:
        if kept := self._redraws.feed(line, time.monotonic()):
            self._write(kept)

    def close(self) -> None:
        self._write(self._redraws.end())
        self._log.close()


def spawn(argv: Sequence[str], env: Mapping[str, str], cwd: Path, stdin: int) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            argv, env=dict(env), cwd=cwd, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        hint = "correct the run's `command`, or add the program's package to the stack"
        raise GpurigError(f"cannot start {argv[0]} in {cwd}", str(error.strerror), hint) from None


class Attempt:
    def __init__(
        self,
        folder: RunFolder,
        definition: RunDefinition,
        reader: LogReader,
        watch: GpuMemoryWatch,
        secrets: Sequence[str],
    ) -> None:
        self.folder, self.definition, self.reader, self.watch = folder, definition, reader, watch
        self._secrets = secrets
        self.code: int | None = None
        self.cut_short: str | None = None
        """Why gpurig ended the command, if it was for a hang."""
        self.out_of_memory: str | None = None
        self.strangers: Sequence[int] = ()
        self.subject = "it"
        """What has ended with `code`."""
        self.fault: GpurigError | None = None
        """What has become of a node, where that has ended the run."""
        self.crash = Crash()
        self._liveness = Liveness()
        self._began = self._alive = time.monotonic()
        self._short_since: float | None = None
        self._times: deque[tuple[int, float]] = deque(maxlen=20)
        self._metrics = MetricsFile(folder.metrics)

    @property
    def samples(self) -> list[dict[str, str]]:
        return [
            {key: redact(str(text), self._secrets)[-_SAMPLE_LENGTH:] for key, text in sample.items()}
            for sample in self.reader.samples[-3:]
        ]

    def _pump(self, stream: IO[bytes]) -> None:
        with contextlib.closing(LogWriter(self.folder.log)) as log:
            for line in lines_of(stream, self._secrets):
                try:
                    log.feed(line)
                    self._read(line.rstrip("\r\n"))
                except Exception:  # A line that a reader cannot take must not stop the reading.
                    traceback.print_exc()
        self.reader.end()

    def _read(self, line: str) -> None:
        count = self.reader.count
        self.reader.feed(line)
        self.crash.feed(line)
        has_stepped = self.reader.count > count
        # A plain script that hangs may print the same figures for ever.
        if self._liveness.is_news(line) or (has_stepped and self.definition["framework"] != "none"):
            self._alive = time.monotonic()
        if has_stepped:
            self._times.append((self.reader.steps[-1].number, time.monotonic()))
            # It has gone on, so an earlier error or lack of memory was caught.
            self.out_of_memory = self._short_since = None
            self.crash.went_on()
        else:
            self._note_lack_of_memory(line)

    def _note_lack_of_memory(self, line: str) -> None:
        if self.out_of_memory is None and OUT_OF_MEMORY.search(line):
            self.out_of_memory, self._short_since = plain_text(line).strip()[:2000], time.monotonic()

    def _progress(self) -> RunProgress:
        total, times = self.reader.total or self.definition["steps"], self._times.copy()
        progress: RunProgress = {
            "total": total,
            "gpu_memory_mib": self.watch.used_mib,
            "gpu_total_mib": self.watch.total_mib,
            "peak_gpu_memory_mib": self.watch.peak_mib,
            "last_output": self.crash.last_line,
        }
        if total and len(times) > 1 and times[-1][0] > times[0][0]:
            pace = (times[-1][1] - times[0][1]) / (times[-1][0] - times[0][0])
            progress["seconds_left"] = round(max(0, total - times[-1][0]) * pace)
        return {**progress, **self._metrics.latest}

    def _publish(self) -> None:
        processes = process_tree.below(os.getpid())
        self.watch.own.update(processes)
        samples = self.samples
        with contextlib.suppress(OSError):
            self._metrics.save(self.reader.unsaved)
            identities = process_tree.identities(processes)
            self.folder.job.update({"progress": self._progress(), "samples": samples, "processes": identities})

    def _overdue(self) -> str | None:
        now, silence, timeout = time.monotonic(), self.definition["silence"], self.definition["timeout"]
        if silence and now - self._alive > silence:
            repeated = self._liveness.repeated
            return (
                f"for {silence} s it only repeated {repeated[:400]!r}"
                if repeated
                else f"it printed nothing for {silence} s"
            )
        if timeout and now - self._began > timeout:
            return f"it had not ended after {timeout} s"
        since = self._short_since
        if self.definition["steps"] and since and now - since > _AFTER_OUT_OF_MEMORY_SECONDS:
            return "it ran out of GPU memory, and then hung"
        return None

    def _spawn(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> subprocess.Popen[bytes]:
        return spawn(argv, env, cwd, subprocess.DEVNULL)

    def _wait(self, child: subprocess.Popen[bytes], seconds: float) -> bool:
        """True once it has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.code = child.wait(seconds)
        return self.code is not None

    def _strangers(self, message: str) -> list[int]:
        return list(self.watch.strangers(message))

    def neighbours(self) -> str:
        """After a lack of memory, the signs that someone else has taken it."""
        return self.watch.neighbours(self.strangers)

    def end(self, grace: float) -> None:
        process_tree.end_own(grace)

    def _follow(self, child: subprocess.Popen[bytes]) -> None:
        sampled, accounted, looked = -math.inf, None, time.monotonic()
        while True:
            has_ended = self._wait(child, _PUBLISH_SECONDS)
            self._publish()
            if (message := self.out_of_memory) and message is not accounted:
                accounted, self.strangers = message, self._strangers(message)
            if (gap := time.monotonic() - looked) > _FROZEN_SECONDS:
                # Slurm has suspended the job, and that time is not the run's.
                self._alive, self._began = min(self._alive + gap, time.monotonic()), self._began + gap
            looked += gap
            self.cut_short = None if has_ended else self._overdue()
            if has_ended or self.cut_short or self.folder.job.is_asked_to_stop():
                return
            # A smoke run is there to find the peak, so its cards are looked at each time.
            if self.definition["steps"] or time.monotonic() - sampled > SAMPLE_SECONDS:
                self.watch.sample()
                sampled = time.monotonic()
            process_tree.reap(keep=[child.pid])

    @contextlib.contextmanager
    def running(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[None]:
        """The block begins when the command has ended or must end, and has to call `end`."""
        child = self._spawn(argv, env, cwd)
        pump = threading.Thread(target=self._pump, args=(child.stdout,), daemon=True)
        pump.start()
        self.watch.own.add(child.pid)
        self._follow(child)
        yield
        pump.join(10)
        self._publish()
        if self.out_of_memory and not self.strangers:
            self.strangers = self._strangers(self.out_of_memory)
