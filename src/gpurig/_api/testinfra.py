"""Connects the testinfra checks to an inventory's hosts, and merges their outcomes into the result of `verify`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.contract.results import CheckResult, grade
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport import shared_connection

from .._ansible.call import Call
from .._results import HostResult, Result

DOES_NOT_APPLY = "does not apply: "
_HOSTS_AT_A_TIME = 8


@dataclass(frozen=True)
class TestinfraHost:
    """A stack on a host, or a host that could not be prepared."""

    host: str
    stack: str = ""
    error: str | None = None
    socket: str | None = None
    root: str = ""
    disk_reserve: int = 0
    declares_hardware: bool = False
    wanted: dict[str, Any] = field(default_factory=dict)


@contextmanager
def connected(call: Call) -> Iterator[list[TestinfraHost]]:
    """The targets, with a connection to each host that stays open for the block."""
    with shared_connection.sockets() as folder:
        hosts: Any = replace(call, variables={**call.variables, "gpurig_sockets": folder}).run("testinfra_targets")
        targets = []
        for name, host in hosts["hosts"].items():
            found = host.get("target", {})
            stacks = found.pop("stacks", {})
            targets += [TestinfraHost(name, stack, wanted=wanted, **found) for stack, wanted in stacks.items()]
            targets += [TestinfraHost(name, error=host["error"] or "it failed")] if host["status"] != "ok" else []
        yield targets


def _run(targets: Sequence[TestinfraHost]) -> dict[str, list[CheckResult]]:
    """pytest gets a process of its own, and none of the user's settings or plugins."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with tempfile.TemporaryDirectory(prefix="gpurig-") as folder:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "gpurig.testinfra_checks", answer := Path(folder, "checks.json")],
            input=json.dumps([asdict(each) for each in targets]),
            env={**env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in (0, 1) or not answer.exists():
            raise GpurigError("pytest stopped early", (done.stdout + done.stderr)[-1500:])
        return dict(json.loads(answer.read_text()))


def _fail(host: HostResult, error: str) -> None:
    host["status"] = "failed" if host["status"] == "ok" else host["status"]
    host["error"] = "\n".join(dict.fromkeys(filter(None, [host["error"], error])))


def _merge(host: HostResult, stack: str, checks: list[CheckResult]) -> None:
    entry, failed = host["stacks"].setdefault(stack, {}), [check for check in checks if check["status"] == "failed"]
    entry["checks"] = [*entry.get("checks", ()), *checks]
    # Checks from outside can lower a grade, but cannot earn one.
    if failed or entry.get("verified"):
        entry["verified"] = grade(entry["checks"])
    if failed:
        cause = "\n".join(f"{check['name']}: {check['detail']}" for check in failed)
        _fail(host, str(GpurigError(f"failed check of stack {stack}: {', '.join(c['name'] for c in failed)}", cause)))


def add_checks(call: Call, result: Result) -> Result:
    """Run the testinfra checks on the call's hosts, and add them to each stack's `checks` in `result`."""

    def check(name: str) -> None:
        host, own = result["hosts"][name], [each for each in targets if each.host == name]
        if own[0].error:
            _fail(host, own[0].error)
            return
        call.progress(name, "running the testinfra checks")
        for stack, checks in _run(own).items():
            _merge(host, stack, checks)

    with connected(call) as targets, ThreadPoolExecutor(_HOSTS_AT_A_TIME) as pool:
        list(pool.map(check, sorted({each.host for each in targets} & set(result["hosts"]))))
    return result
