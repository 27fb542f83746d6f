"""Runs a node's command, and ends all that has come of it if the supervisor is killed. Its arguments are the command.

Otherwise the command would stay on cards that are no longer leased, and wait there for the other nodes.
"""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ...base import own_code, process_tree


def program(module: ModuleType) -> list[str]:
    """For a job: the command that runs a module of its own copy of gpurig."""
    return own_code.command(sys.executable, Path(__file__).parents[__name__.count(".")], module, ["-I", "-B", "-Xutf8"])


def around(argv: Sequence[str]) -> list[str]:
    """Its standard input must be a pipe that the supervisor keeps open."""
    return [*program(sys.modules[__name__]), *argv]


def _end_with_owner() -> None:
    while os.read(0, 1):
        pass
    process_tree.end_own()


def main(argv: list[str]) -> None:
    process_tree.adopt()
    try:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, preexec_fn=process_tree.end_with_parent)
    except OSError as error:
        sys.exit(f"cannot start {argv[0]} in {os.getcwd()}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    owner, watcher = os.getppid(), threading.Thread(target=_end_with_owner, daemon=True)
    watcher.start()
    while (ended := os.wait())[0] != child.pid:
        pass
    if os.getppid() != owner:
        watcher.join()
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        with contextlib.suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1:])
