"""An apply with nothing to do, a drift check and `status` against a playbook of one ping; and 100 hosts against 10.

Before those, the command's start against Ansible's.
"""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.support.busy_card import busy_card
from tests.support.hosts import Host
from tests.support.lab import BIN, CHECKOUT, ROOT, Lab, call, environment

from .rows import ROUNDS, Row, seconds

_PING = "- {hosts: all, gather_facts: false, tasks: [ansible.builtin.ping: ]}\n"
# Work of a second or two varies much from round to round.
_SHORT_ROUNDS = 7
_MOST_MEBIBYTES = 500


def _copy(model: Host, host: Host) -> None:
    """A disk of its own whose files are hard links, since 100 installs would take an hour. An apply then settles it."""
    subprocess.run(["cp", "-al", model.path(ROOT), host.path(ROOT)], check=True)
    shutil.rmtree(host.path(f"{ROOT}/hosts"))
    for record in host.path(f"{ROOT}/generations").glob(f"*/*/.gpurig/*/{model.name}.json"):
        record.rename(record.with_name(f"{host.name}.json"))


def _lab(folder: Path, hosts: Sequence[Host]) -> Lab:
    lab = Lab(folder, *hosts)
    lab.stack("small", packages=["six"])
    lab.variables["ansible_ssh_args"] = lab.variables["ansible_ssh_args"].replace("=20s", "=10m")
    lab.variables["gpurig_disk_reserve_gib"] = 0
    return lab


def _times(*works: Callable[[], object], count: int = ROUNDS) -> list[tuple[float, ...]]:
    """In turns, so that a change in the machine's load meets all alike."""
    rounds = [[seconds(work) for work in works] for __ in range(count)]
    return list(zip(*rounds, strict=True))


def _controller_bytes() -> int:
    """The proportional set size of all of Ansible's processes, which share most of their pages."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, StopIteration):
            if b"ansible-playbook" in (process / "cmdline").read_bytes():
                lines = (process / "smaps_rollup").read_text().splitlines()
                total += 1024 * next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total


def _peak_mebibytes(work: Callable[[], object]) -> float:
    done, samples = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.25):
            samples.append(_controller_bytes())

    threading.Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return max(samples) / (1 << 20)


def _converged(lab: Lab) -> None:
    if "changed=1" in lab.playbook().stdout:
        raise SystemExit("an apply that should have had nothing to do has changed a host")


def _ping(lab: Lab) -> Callable[[], object]:
    # The hosts have no Python but gpurig's, and that one is started without its wrapper.
    python = f"ansible_python_interpreter={ROOT}/tools/runtime-python-1/bin/python"
    ping = lab.playbook_command("-e", python, playbook=lab.write("ping.yml", _PING))
    return lambda: call(ping, CHECKOUT, lab.env)


def _against_ping(lab: Lab) -> Iterator[Row]:
    """Playbooks against a playbook. The command adds its own start to each, and has no target."""
    pinged, applied, drifted, *commands = _times(
        _ping(lab),
        lambda: _converged(lab),
        lambda: lab.playbook(playbook="playbooks/drift.yml"),
        *(partial(lab.gpurig, command) for command in ("apply", "drift")),
        count=_SHORT_ROUNDS if len(lab.hosts) == 1 else ROUNDS,
    )
    hosts = f"{len(lab.hosts)} host{'s' * (len(lab.hosts) > 1)}"
    yield Row(f"Apply with nothing to do, {hosts}", applied, "one ping", pinged, 1.3)
    yield Row(f"Drift, {hosts}", drifted, "one ping", pinged, 1.3)
    for command, times in zip(("apply", "drift"), commands, strict=True):
        yield Row(f"The same as `gpurig {command}`, {hosts}", times, "one ping", pinged, None)


def _status(lab: Lab) -> Iterator[Row]:
    """The whole command, on hosts that each have a card with a process on it."""

    def status() -> None:
        said = call([BIN / "gpurig", "status", *inventory], lab.folder, lab.env).stdout
        if not said.count("verified: full") == said.count("root  process 1,") == len(lab.hosts):
            raise SystemExit(f"status has not shown every host:\n{said}")

    with contextlib.ExitStack() as cards:
        for host in lab.hosts:
            cards.enter_context(busy_card(host, pid=1))
        inventory = lab.save()
        pinged, seen = _times(_ping(lab), status)
    yield Row(f"`gpurig status`, {len(lab.hosts)} hosts", seen, "one ping", pinged, 1.5)


@contextlib.contextmanager
def _growing(folder: Path) -> Iterator[Callable[[int], Lab]]:
    """A function that gives a lab of so many hosts, with a stack applied."""
    with contextlib.ExitStack() as running, ThreadPoolExecutor(4) as pool:
        hosts = [running.enter_context(Host("node1"))]

        def grown(count: int) -> Lab:
            new = [running.enter_context(Host(f"node{number + 1}")) for number in range(len(hosts), count)]
            list(pool.map(lambda host: _copy(hosts[0], host), new))
            hosts.extend(new)
            lab = _lab(folder, hosts[:count])
            lab.playbook()
            return lab

        yield grown


def measure_start(folder: Path) -> Iterator[Row]:
    commands = [["ansible", "--version"], ["gpurig", "--version"], ["gpurig", "--help"]]
    works = [partial(call, [BIN / program, word], folder, environment(folder)) for program, word in commands]
    ansible, *own = _times(*works, count=_SHORT_ROUNDS)
    for command, times in zip(commands[1:], own, strict=True):
        yield Row(f"`{' '.join(command)}`", times, "`ansible --version`", ansible, 0.5)


def measure_status(folder: Path) -> Iterator[Row]:
    with _growing(folder) as grown:
        grown(1)
        yield from _status(grown(16))


def measure(folder: Path, most: int = 100) -> Iterator[Row]:
    yield from measure_start(folder)
    with _growing(folder) as grown:
        yield from _against_ping(grown(1))
        if most >= 16:
            yield from _against_ping(lab := grown(16))
            yield from _status(lab)
        if most > 16:
            many = grown(most)
            few = ["-l", ",".join(host.name for host in many.hosts[:10])]
            works = (lambda: _converged(many), lambda: many.playbook(*few))
            on_many, on_few = _times(*works)
            yield Row(f"Nothing to do, {most} hosts", on_many, "10 hosts", on_few, 11)
            drifts = [seconds(partial(many.playbook, *limit, playbook="playbooks/drift.yml")) for limit in ([], few)]
            yield Row(f"Drift, {most} hosts", drifts[:1], "10 hosts", drifts[1:], None)
            peak_many, peak_few = map(_peak_mebibytes, works)
            yield Row(f"The controller's memory, {most} hosts", [peak_many], "10 hosts", [peak_few], None, "MiB")
            yield Row(f"The controller's memory, {most} hosts", [peak_many], "its limit", [_MOST_MEBIBYTES], 1, "MiB")
