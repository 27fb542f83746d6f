"""The fixtures `host` and `stack`, for each stack of each host. Users' own tests take them with `pytest_plugins`."""

from __future__ import annotations

import contextlib
import json
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import pytest
import testinfra
from testinfra.host import Host

from ansible_collections.gpurig.lab.plugins.module_utils.contract.lock import Lock
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.shared_connection import SSH_OPTIONS

from .. import GpurigError
from .._ansible.call import Call
from .._api.testinfra import TestinfraHost, connected

__all__ = ["host", "pytest_generate_tests", "stack"]

TARGETS = pytest.StashKey[list[TestinfraHost]]()


@dataclass
class Stack:
    """One stack on one host."""

    host: Host
    target: TestinfraHost

    def __repr__(self) -> str:
        return f"<stack {self.name} on {self.target.host}>"

    @property
    def name(self) -> str:
        return self.target.stack

    @cached_property
    def root(self) -> str:
        return self.host.file(self.target.root).linked_to or self.target.root

    @property
    def link(self) -> str:
        return f"{self.root}/envs/{self.name}"

    @cached_property
    def prefix(self) -> str:
        """The real folder of the current generation."""
        if not self.host.file(self.link).is_directory:
            pytest.fail(f"stack {self.name} is not installed: {self.link} leads nowhere", pytrace=False)
        return str(self.host.file(self.link).linked_to)

    def read(self, path: str) -> dict[str, Any]:
        """The JSON object in a file on the host, or an empty one."""
        with contextlib.suppress(ValueError):
            return dict(json.loads(self.host.run("cat %s", path).stdout))
        return {}

    @cached_property
    def lock(self) -> Lock:
        """The lock that the current generation was made from."""
        if not (lock := self.read(f"{self.prefix}/.gpurig/lock.json")):
            pytest.fail(f"{self.prefix} has no readable record of its lock", pytrace=False)
        return cast(Lock, lock)

    def run(self, command: str, *arguments: str) -> Any:
        """`host.run`, in a shell that has activated the stack."""
        script = self.host.backend.quote(f". %s >&2 && {command}", f"{self.link}/activate.sh", *arguments)
        return self.host.run("bash -c %s", script)


def _targets(config: pytest.Config) -> list[TestinfraHost]:
    if TARGETS not in config.stash:
        patterns = [each.removeprefix("ansible://") for each in (config.getoption("hosts") or "").split(",")]
        call = Call.of(None, {"inventory": config.getoption("ansible_inventory"), "limit": ",".join(patterns)})
        connections = contextlib.ExitStack()
        config.add_cleanup(connections.close)
        try:
            config.stash[TARGETS] = connections.enter_context(connected(call))
        except GpurigError as error:
            pytest.exit(f"error: {error}", pytest.ExitCode.USAGE_ERROR)
    if not config.stash[TARGETS]:
        pytest.exit("error: no selected host has a stack in `gpurig_stacks`", pytest.ExitCode.USAGE_ERROR)
    return config.stash[TARGETS]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "stack" in metafunc.fixturenames:
        targets = _targets(metafunc.config)
        names = [f"{each.host}/{each.stack}".rstrip("/") for each in targets]
        metafunc.parametrize("stack", targets, ids=names, indirect=True, scope="session")


@pytest.fixture(scope="session")
def stack(request: pytest.FixtureRequest) -> Stack:
    target: TestinfraHost = request.param
    if target.error:
        pytest.fail(target.error, pytrace=False)
    if target.socket is None:
        return Stack(testinfra.get_host("local://"), target)
    options = " ".join([*SSH_OPTIONS, "-S", shlex.quote(target.socket)])
    return Stack(testinfra.get_host("safe-ssh://host", ssh_extra_args=options), target)


@pytest.fixture(scope="session")
def host(stack: Stack) -> Host:
    return stack.host
