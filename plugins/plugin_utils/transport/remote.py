"""What the controller needs of a host, whether Ansible reaches it or it is this machine."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

PROGRESS_MARK = "gpurig | "
# A line of progress that starts with one of these stays on a terminal.
COST, MOVED, WARNING = "cost: ", "moved: ", "warning: "


class Shell(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_local(self) -> bool: ...

    def shell(self, command: str, data: bytes = b"") -> tuple[int, str]:
        """Run a POSIX command with `data` as its input. Scripts go in `data`, so no process list shows them."""

    def say(self, message: str) -> None:
        """Show a line of progress."""


class Remote(Shell, Protocol):
    def module(self, name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any]:
        """Run a module of this collection under the given interpreter."""

    def side_shell(self, command: str) -> str:
        """A command's output, for a thread that runs while a module does. Empty if it fails."""

    def push(self, file: Path, target: str) -> None: ...

    def pull(self, source: str, file: Path) -> None: ...


class ThisMachine:
    """For `probe`, `plan` and `lock` without an inventory, which then need not wait for Ansible to start."""

    name = "localhost"
    is_local = True

    def __init__(self, say: Callable[[str], None] = lambda message: None) -> None:
        self._say = say

    def shell(self, command: str, data: bytes = b"") -> tuple[int, str]:
        done = subprocess.run(
            ["/bin/sh", "-c", command], input=data, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
        return done.returncode, done.stdout.decode(errors="replace")

    def say(self, message: str) -> None:
        self._say(message)
