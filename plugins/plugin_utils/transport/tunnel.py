"""The command by which a user reaches a port on a host's loopback."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from typing import Any

from .remote import Shell


def ssh_words(host: Shell, variable: Callable[[str], Any]) -> list[str] | None:
    """What follows `ssh` to reach the host, by Ansible's variables for it. None for this machine."""
    if host.is_local:
        return None
    address, port, user = (variable(f"ansible_{name}") for name in ("host", "port", "user"))
    options = shlex.split(variable("ansible_ssh_common_args") or "") + (["-p", str(port)] if port else [])
    return [*options, (f"{user}@" if user else "") + (address or host.name)]


def tunnel_to_node(port: int, ssh: Sequence[str] | None, node: str, is_open: bool) -> str:
    """Through the login node. A port on the node's own loopback takes a second ssh, which starts there."""
    if ssh is not None and is_open:
        return shlex.join(["ssh", "-N", "-L", f"{port}:{node}:{port}", *ssh])
    first = "" if ssh is None else shlex.join(["ssh", "-t", "-L", f"{port}:127.0.0.1:{port}", *ssh]) + " "
    return first + tunnel(port, [node])


def tunnel(port: int, ssh: Sequence[str]) -> str:
    return shlex.join(["ssh", "-N", "-L", f"{port}:127.0.0.1:{port}", *ssh])
