"""One Ray node, head or worker, as children of this process. It shares no file and no port with any other Ray."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .. import probe
from ..base import own_code, process, process_tree
from ..base.errors import GpurigError, certain
from ..base.files import remove_tree, write_file
from . import ray_main, resources

LOOPBACK = "127.0.0.1"
FIRST_WITH_TOKENS = (2, 52)
_START_SECONDS = 300
# These would lead to another Ray of the user's.
_FOREIGN = re.compile(r"RAY_(ADDRESS|API_SERVER_ADDRESS|DASHBOARD_ADDRESS|REDIS_ADDRESS|AUTH_\w+)")
_VERSION = "import importlib.metadata as m; print(m.version('ray'))"


@dataclass(frozen=True)
class NodeSpec:
    name: str
    """Names the short link. Workers of some Ray versions take the head's path, so a cluster's nodes share it."""
    ip: str
    cpus: int
    gpus: int
    token: str | None
    head: str | None = None
    """The address of the head to join. None makes this node a head."""
    port: int | None = None
    dashboard_port: int | None = None


@dataclass(frozen=True)
class Node:
    env: dict[str, str]
    """What a driver adds to its environment. It names the token's file, and does not hold the token."""
    address: str
    dashboard_port: int | None
    temp: Path
    token_file: Path | None
    folder: Path
    pid: int

    def alive(self) -> bool:
        return not (self.folder / ray_main.ENDED).exists() and bool(process_tree.identities([self.pid]))


def version(python: Path, env: Mapping[str, str]) -> str:
    outcome = process.run([python, "-I", "-c", _VERSION], env=env, timeout=120)
    if not outcome.ok:
        raise GpurigError(f"{python} has no Ray", outcome.tail(1), "add `ray[default]` to the stack's packages")
    return outcome.tail(1)


def has_tokens(ray_version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", ray_version)[:2])) >= FIRST_WITH_TOKENS


def require_tokens(stack: str, ray_version: str | None) -> None:
    """For a Ray that listens on the network."""
    first = ".".join(map(str, FIRST_WITH_TOKENS))
    fix = f"`gpurig add 'ray[default]>={first}'` puts it in the stack"
    if not ray_version:
        raise GpurigError(f"stack {stack} has no Ray", hint=fix)
    if not has_tokens(ray_version):
        cause = f"its Ray {ray_version} has no token authentication, so anyone on the network could run code as you"
        what = f"will not start a cluster of stack {stack}"
        raise GpurigError(what, cause, f"Ray {first} is the first with it; {fix}")


def _driver_env(wanted: NodeSpec, env: Mapping[str, str], link: Path, address: str, dashboard: int) -> dict[str, str]:
    direct = [env.get("no_proxy") or env.get("NO_PROXY"), "localhost", LOOPBACK, wanted.ip, address.split(":")[0]]
    added = {
        "RAY_ADDRESS": address,
        # Ray keeps ray_current_cluster here. In /tmp/ray it would lead the user's other jobs to this Ray.
        "RAY_TMPDIR": str(link),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token" if wanted.token else "disabled",
        **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(dict.fromkeys(filter(None, direct)))),
    }
    if wanted.token:
        added.update(RAY_AUTH_TOKEN="", RAY_AUTH_TOKEN_PATH=str(link / "token"))
    if wanted.head is None:
        added["RAY_API_SERVER_ADDRESS"] = f"http://{LOOPBACK}:{dashboard}"
    if wanted.ip == LOOPBACK:
        # Without this switch, Ray puts the host's public address in place of loopback.
        added["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # vLLM looks for the node by this address.
    return {**added, "VLLM_HOST_IP": wanted.ip}


def _arguments(wanted: NodeSpec, link: Path, port: int, dashboard: int, agent: int) -> list[str]:
    facts = probe.collect()
    store, on_disk = resources.object_store(facts["memory_available_bytes"] or 0, resources.shared_memory())
    options: dict[str, object] = {
        "node-ip-address": wanted.ip,
        "num-cpus": wanted.cpus,
        "num-gpus": wanted.gpus,
        "object-store-memory": store,
        "plasma-directory": link if on_disk else None,
        "min-worker-port": 0,
        "max-worker-port": 0,
        "dashboard-agent-listen-port": agent,
        "address": wanted.head,
        "log-color": "false",
    }
    if wanted.head is None:
        options.update({"port": port, "dashboard-host": LOOPBACK, "dashboard-port": dashboard})
    words = [f"--{name}={value}" for name, value in options.items() if value is not None]
    return ["start", "--block", "--disable-usage-stats", *([] if wanted.head else ["--head"]), *words]


def _copy(source: IO[bytes], target: Path, secrets: Sequence[str]) -> None:
    with source, target.open("ab", buffering=0) as stream:
        while line := source.readline(1 << 20):
            with contextlib.suppress(OSError):
                stream.write(process.redact(line.decode(errors="replace"), secrets).encode())


def _keep_logs(folder: Path, target: Path, secrets: Sequence[str]) -> None:
    """Ray's logs hold whatever its workers printed, so they are kept only without the secrets."""
    with contextlib.suppress(OSError):
        for path in folder.glob("ray/session_2*/logs/*"):
            if path.is_file() and path.stat().st_size:
                target.mkdir(exist_ok=True)
                (target / path.name).unlink(missing_ok=True)
                _copy(path.open("rb"), target / path.name, secrets)


def logs_of(log: Path) -> Path:
    """Where the logs of Ray's own processes lie once the node has ended."""
    return log.with_name(f"{log.stem}-logs")


def tail(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 65536))
        return process.Outcome(1, stream.read().decode(errors="replace").rpartition("\n$ ray ")[2]).tail()


def _wait(child: subprocess.Popen[bytes], folder: Path, address: str) -> str | None:
    """Why the node did not come up, if so. Ray writes ray_current_cluster as the last step of its start."""
    host, __, port = address.rpartition(":")
    deadline = time.monotonic() + _START_SECONDS
    while not ((folder / "ray/ray_current_cluster").exists() and resources.answers(host, int(port))):
        if child.poll() is not None or (folder / ray_main.ENDED).exists():
            return "Ray ended while it started"
        if time.monotonic() > deadline:
            return f"Ray did not answer within {_START_SECONDS} s"
        time.sleep(0.2)
    return None


@contextlib.contextmanager
def running(
    python: Path,
    env: Mapping[str, str],
    wanted: NodeSpec,
    folder: Path,
    log: Path,
    secrets: Sequence[str] = (),
    cwd: Path | None = None,
) -> Iterator[Node]:
    """Run a node for the block. `folder` is made for its sockets, token and spilled objects, and removed again."""
    secrets = [*secrets, wanted.token or ""]
    ports = resources.free_ports(5, avoid=(wanted.port, wanted.dashboard_port))
    port, dashboard = wanted.port or ports[0], wanted.dashboard_port or ports[1]
    address = wanted.head or f"{wanted.ip}:{port}"
    for parent in (folder.parent, log.parent):
        parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        # Ray opens its own folders to everyone, so they lie inside a closed one.
        folder.mkdir(mode=0o700)
        cleanup.callback(remove_tree, folder)
        cleanup.callback(_keep_logs, folder, logs_of(log), secrets)
        link = cleanup.enter_context(resources.short_link(wanted.name, folder))
        if wanted.token:
            write_file(folder / "token", wanted.token, 0o600)
        added = _driver_env(wanted, env, link, address, dashboard)
        own = {name: value for name, value in env.items() if not _FOREIGN.fullmatch(name)}
        own.update(added, DASHBOARD_METRIC_PORT=str(ports[2]), AUTOSCALER_METRIC_PORT=str(ports[3]))
        own.update(RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE="1", RAY_DISABLE_DOCKER_CPU_WARNING="1", PYTHONUNBUFFERED="1")
        arguments = _arguments(wanted, link, port, dashboard, ports[4])
        with log.open("a") as stream:
            stream.write(f"\n$ ray {shlex.join(arguments)}\n")
        output, into = os.pipe()
        reader = threading.Thread(target=_copy, args=(os.fdopen(output, "rb"), log, secrets), daemon=True)
        reader.start()
        cleanup.callback(reader.join, 5)
        with os.fdopen(into, "wb") as pipe:
            argv = [*own_code.script_command(python, link / "code", ray_main, process_tree), str(folder), *arguments]
            cwd = cwd or log.parent
            child = subprocess.Popen(
                argv, env=own, cwd=cwd, stdin=subprocess.PIPE, stdout=pipe, stderr=pipe, start_new_session=True
            )
        cleanup.callback(certain(child.stdin).close)
        cleanup.callback(process_tree.end_child, child, grace=5)
        if trouble := _wait(child, folder, address):
            cleanup.close()
            raise GpurigError(trouble, tail(log), f"the logs of its processes are in {logs_of(log)}", str(log))
        shown = dashboard if wanted.head is None and resources.answers(LOOPBACK, dashboard) else None
        yield Node(added, address, shown, link, link / "token" if wanted.token else None, folder, child.pid)
