"""Lends the command an SSH connection that Ansible has made.

Templates, vaults, `ansible_ssh_args` and `ansible_password` then all apply, and no secret has to be passed on.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import Any, Protocol

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest

SSH_OPTIONS = ("-F", os.devnull, "-o", "ControlMaster=no", "-o", "ProxyCommand=false", "-o", "BatchMode=yes")
"""ssh then uses the open connection that -S names, and makes none of its own if that has gone."""
# A socket's path holds 103 bytes on macOS, of which ssh and the names below take 48.
_LONGEST_TEMP = 55


class _Connected(Protocol):
    name: str
    is_local: bool
    transport: str
    connection: Any


def share(host: _Connected, folder: str, user: str) -> str | None:
    """For a task, before its first command. Returns the socket, or None for this machine."""
    if host.is_local:
        return None
    if host.transport != "ssh":
        raise GpurigError(f"{user} cannot use the connection {host.connection.transport}", hint="reach it by ssh")
    socket = f"{folder}/{digest(host.name)}"
    # ssh takes the first value that it is given for an option.
    own = f"-o ControlMaster=auto -o ControlPersist=1h -o ControlPath={quote(socket)}"
    host.connection.set_option("ssh_args", f"{own} {host.connection.get_option('ssh_args') or ''}")
    return socket


def control(socket: str | Path, request: str) -> bool:
    """Whether the connection has taken the request, such as `check`."""
    argv = ["ssh", *SSH_OPTIONS, "-S", str(socket), "-O", request, "host"]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


@contextmanager
def sockets() -> Iterator[str]:
    """A private folder for `share`. The connections are closed after the block."""
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_TEMP else "/tmp"
    with tempfile.TemporaryDirectory(prefix="gpurig-", dir=parent) as folder:
        try:
            yield folder
        finally:
            for socket in Path(folder).iterdir():
                control(socket, "exit")
