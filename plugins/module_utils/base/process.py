"""Runs a program with a log, a time limit and no way for a secret to reach that log."""

from __future__ import annotations

import contextlib
import shlex
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import process_tree
from .host_faults import KILLED
from .logins import without_logins

_KEPT_LINES = 20_000


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    # The longest first, since one may be a part of another.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "****")
    return without_logins(text)


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    def tail(self, lines: int = 12) -> str:
        kept = [line.rstrip()[:400] for line in self.output.splitlines() if line.strip()]
        if self.code == -signal.SIGKILL and not self.timed_out:
            kept.append(KILLED)
        return "\n".join(kept[-lines:]) or f"it printed nothing and ended with status {self.code}"


def _pump(stream: IO[bytes], lines: deque[str], log: IO[str] | None, secrets: Sequence[str]) -> None:
    while raw := stream.readline(1 << 20):
        line = redact(raw.decode(errors="replace"), secrets)
        lines.append(line)
        if log:
            # A full disk must not stop the reading, or the child would block on its pipe.
            with contextlib.suppress(OSError, ValueError):
                log.write(line)
                log.flush()


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    timeout: float | None = None,
    secrets: Sequence[str] = (),
) -> Outcome:
    """Run `argv` in a process group of its own, and end what is left of that group afterwards."""
    words = [str(word) for word in argv]
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    with contextlib.ExitStack() as cleanup:
        stream = None
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
            stream = cleanup.enter_context(log.open("a", encoding="utf-8", errors="replace"))
            stream.write(f"$ {redact(shlex.join(words), secrets)}\n")
        try:
            child = subprocess.Popen(
                words,
                env=dict(env),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(127, f"cannot start {words[0]}: {error.strerror}")
        reader = threading.Thread(target=_pump, args=(child.stdout, lines, stream, secrets), daemon=True)
        reader.start()
        timed_out = False
        try:
            with process_tree.owning(child):
                child.wait(timeout)
        except subprocess.TimeoutExpired:
            timed_out = True
        # A process stuck in the GPU driver survives SIGKILL and keeps the pipe open.
        reader.join(5)
    code = -signal.SIGKILL if child.returncode is None else child.returncode
    return Outcome(code, "".join(lines.copy()), timed_out)
