"""Runs `ray start` inside a stack's interpreter, and stays the ancestor of every process that comes of it.

Its arguments are a folder and those of `ray`.
"""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from ..base import process_tree

ENDED = "ended"


def _keep_dashboard_local(folder: Path) -> None:
    """Even with usage statistics off, newer dashboards ask the clouds' metadata addresses where they run.

    They do not if their home folder describes the cluster. So the dashboard, and no other process, gets such a home.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and any(str(word).endswith("dashboard.py") for word in details[1]):
            (os.environ if details[3] is None else details[3])["HOME"] = str(folder)

    sys.addaudithook(hook)


def no_client_server(params: Any, head: bool) -> None:
    """Nothing needs the server for ray:// addresses, which would take port 10001. No option turns it off."""
    del os.environ["RAY_START_HOOK"]
    params.ray_client_server_port = None


def _end_with_owner() -> None:
    """Standard input closes when gpurig's supervisor is killed. Its cards are free then, so Ray must leave them."""
    while os.read(0, 1):
        pass
    process_tree.end_own()


def main(folder: Path, arguments: list[str]) -> None:
    process_tree.adopt()
    child = os.fork()
    if not child:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _keep_dashboard_local(folder)
        os.environ["RAY_START_HOOK"] = f"{__name__}.{no_client_server.__name__}"
        sys.argv = ["ray", *arguments]
        sys.exit(importlib.import_module("ray.scripts.scripts").main())
    # It ends by itself, after the last process below it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_owner, daemon=True).start()
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.wait()[0] == child:
                with contextlib.suppress(OSError):
                    (folder / ENDED).touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
