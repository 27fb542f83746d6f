"""A host's IPv4 addresses, read without `ip` or `ifconfig`, which containers often lack."""

from __future__ import annotations

import contextlib
import fcntl
import socket
import struct
from pathlib import Path

from ..base.errors import GpurigError
from ..contract.ray import NetworkInterface

_FLAGS, _ADDRESS, _NETMASK = 0x8913, 0x8915, 0x891B
_RUNNING = 0x40


def _default_routes() -> set[str]:
    with contextlib.suppress(OSError):
        rows = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
        return {row[0] for row in rows if row[1] == row[7] == "00000000"}
    return set()


def listed() -> list[NetworkInterface]:
    """Those that are running."""
    found, defaults = list[NetworkInterface](), _default_routes()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for __, name in socket.if_nameindex():
            request = struct.pack("256s", name.encode())
            with contextlib.suppress(OSError):
                flags, address, mask = (fcntl.ioctl(handle, ask, request) for ask in (_FLAGS, _ADDRESS, _NETMASK))
                if struct.unpack_from("H", flags, 16)[0] & _RUNNING:
                    text = "/".join(socket.inet_ntoa(each[20:24]) for each in (address, mask))
                    found.append({"name": name, "address": text, "default": name in defaults})
    return found


def matches(name: str, pattern: str) -> bool:
    """As NCCL reads NCCL_SOCKET_IFNAME: prefixes, exact names after `=`, and all others after `^`."""
    names = pattern.removeprefix("^")
    words = names.removeprefix("=").split(",")
    found = name in words if names.startswith("=") else name.startswith(tuple(words))
    return found != pattern.startswith("^")


def choose(address: str, pattern: str | None) -> tuple[str, str]:
    """The name and the address of the interface that has `address`, unless `pattern` asks for another."""
    every = {each["address"].partition("/")[0]: each["name"] for each in listed()}
    allowed = [
        ip for ip, name in every.items() if (name != "lo" and matches(name, pattern) if pattern else ip == address)
    ]
    if not allowed:
        cause = "it has " + ", ".join(f"{name} ({ip})" for ip, name in every.items())
        what = f"{socket.gethostname()} has no " + (f"interface {pattern}" if pattern else f"address {address}")
        raise GpurigError(what, cause, "name one that the nodes share, as `interface` in `gpurig_nccl`")
    chosen = address if address in allowed else allowed[0]
    return every[chosen], chosen


def variables(name: str) -> dict[str, str]:
    """Left alone, gloo takes the address of the host's name, which on Ubuntu is a loopback one."""
    return {"NCCL_SOCKET_IFNAME": f"={name}", "GLOO_SOCKET_IFNAME": name}
