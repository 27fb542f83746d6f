"""Strikes a running `gpurig apply` at a seeded point.

A point is a step of the apply and a share of that step's CPU time, so it is the same place on a busy machine.
"""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.hosts import UID
from tests.support.lab import BIN, Finished

SEED = os.environ.get("GPURIG_FAULT_SEED") or "1"
PREPARE, BOOTSTRAP = "Find out what the host lacks", "setting up gpurig's tools"
CONDA, PIP = "Install Python and the stack's conda packages", "Install pip"
MODELS, WHEELS, SWITCH = "Download the models", "Install the remaining packages", "Switch to the new"
LIGHT_STEPS = (
    PREPARE,
    "Start a new environment",
    "Write the activation",
    "Check what has been",
    "Run the stack's checks",
    SWITCH,
)
STEPS = (BOOTSTRAP, CONDA, PIP, MODELS, WHEELS, *LIGHT_STEPS)
KILLED = "[Kk]illed|was lost|cannot reach"


def chance(*names):
    return random.Random(" ".join(map(str, (SEED, *names))))


@dataclass(frozen=True)
class Point:
    step: str
    share: float


@dataclass(frozen=True)
class Process:
    pid: int
    uid: int
    ticks: int
    """Its CPU time, with that of the children that it has waited for."""
    command: str


def family(pid):
    """A process and all below it, parents first."""
    try:
        folder = Path(f"/proc/{pid}")
        fields = (folder / "stat").read_text().rpartition(")")[2].split()
        command = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
        found = [Process(pid, folder.stat().st_uid, sum(map(int, fields[11:15])), command)]
        children = [int(child) for file in folder.glob("task/*/children") for child in file.read_text().split()]
    except OSError:
        return []
    return found + [each for child in children for each in family(child)]


def at_work(host):
    """The user's processes on a test host, but for their SSH connections."""
    return [each for each in family(host.pid) if each.uid == UID and each.command and "sshd" not in each.command[:5]]


def send(number, processes):
    for each in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each.pid, number)
    return bool(processes)


def kill(processes):
    return send(signal.SIGKILL, processes)


class Course:
    """How far one host has come. Its clock counts the host's CPU time."""

    def __init__(self, host):
        self.host, self.step, self.ticks, self._began = host, None, {}, 0

    def _clock(self):
        return sum(each.ticks for each in family(self.host.pid))

    def enter(self, step):
        now = self._clock()
        self.ticks[self.step], self._began, self.step = now - self._began, now, step

    def has_reached(self, point, ticks):
        is_due = self.step == point.step and self._clock() - self._began >= point.share * ticks[point.step]
        return is_due or point.step in self.ticks


class Apply:
    """`gpurig apply` in the background."""

    def __init__(self, lab):
        self.courses = {host.name: Course(host) for host in lab.hosts if host.name in lab.host_variables}
        self._lines = []
        command = [BIN / "gpurig", "apply", *lab.save(), "--json"]
        self._stdout = lab.folder / "stdout"
        with self._stdout.open("w") as stdout:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
            self.process = subprocess.Popen(command, cwd=lab.folder, env=lab.env, text=True, **pipes)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                self._lines.append(line)
                name, __, said = line.partition(": ")
                step = next((each for each in STEPS if said.startswith(each)), None)
                if step and name in self.courses and step != self.courses[name].step:
                    self.courses[name].enter(step)

    def strike(self, blows, ticks):
        """`blows` is {host: (point, blow)}. Each is called from its point on, until it returns that it has hit."""
        left, deadline = dict(blows), time.monotonic() + 1200
        while left:
            assert self.process.poll() is None, f"the apply ended before {left}:\n{self.finish().output}"
            if time.monotonic() > deadline:
                kill(family(self.process.pid))
            for host, (point, blow) in list(left.items()):
                if self.courses[host.name].has_reached(point, ticks) and blow(host):
                    del left[host]
            time.sleep(0.03)

    def finish(self):
        try:
            self.process.wait(1200)
        finally:
            kill(family(self.process.pid) if self.process.poll() is None else [])
        self._reader.join()
        ended = subprocess.CompletedProcess([], self.process.returncode, self._stdout.read_text(), "".join(self._lines))
        return Finished(ended)


def sessions(host):
    return [each for each in family(host.pid) if each.command.startswith("sshd: lab@")]


def _commands(host):
    """What the apply's SSH command runs: its shell, gpurig's module or the bootstrap, and their tools."""
    return [each for session in sessions(host) for each in family(session.pid)[1:] if each.command]


def _module(host):
    """As the kernel does when memory is short: the tools that it has started get no signal."""
    return kill([each for each in _commands(host) if " -I -B " in each.command or each.command == "/bin/sh "][:1])


def _tool(host):
    """The innermost program at work, which is the module if it runs none."""
    return kill([each for each in _commands(host) if each.command.startswith(("./", "/work/", "/data/"))][-1:])


def _reboot(host):
    host.reboot()
    return True


def drop_connections(host):
    if is_connected := bool(_commands(host)):
        host.drop_connections()
    return is_connected


def hold(host):
    """Stop a host where it is, so that one kill of the controller finds each host at a point of its own."""
    return bool(_commands(host)) and send(signal.SIGSTOP, at_work(host))


def release(host):
    send(signal.SIGCONT, at_work(host))


HOST_KILLS = {
    "module": _module,
    "tool": _tool,
    "all": lambda host: kill(at_work(host)),
    "reboot": _reboot,
}
# Of the command's processes: itself, then ansible-playbook, then its workers and their ssh.
CONTROLLER_KILLS = {"command": slice(1), "playbook": slice(1, 2), "workers": slice(2, None), "all": slice(None)}
