"""Who uses a folder, or may: processes here, activated shells, runs, guests, and the other hosts of a shared root."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..activation import sitehook
from ..base import guests
from ..base.files import digest, read_json
from ..base.root_paths import ROOT_MARKER, Root, state_folder
from ..contract.results import PrefixUse, UsageSurvey
from ..generations.lifecycle import numbered
from ..root_state import host_records, slurm_view
from ..runs.folder import LIVE, RunFolder
from .guest_use import GuestUse

_DAY = 24 * 3600


@dataclass(frozen=True)
class _Process:
    label: str
    program: str
    text: str
    """Every path that /proc shows of it: program, folder, open and mapped files, arguments and environment."""


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""


def _target(link: str) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(link)
    return ""


def _processes() -> Iterator[_Process]:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        if int(pid) == os.getpid():
            continue
        links = ["exe", "cwd"]
        with contextlib.suppress(OSError):
            links += [f"fd/{number}" for number in os.listdir(f"/proc/{pid}/fd")]
        paths = {_target(f"/proc/{pid}/{link}") for link in links}
        paths |= {line[line.find("/") :] for line in _read(f"/proc/{pid}/maps").splitlines() if "/" in line}
        text = "\n".join([*paths, _read(f"/proc/{pid}/cmdline"), _read(f"/proc/{pid}/environ")])
        yield _Process(f"process {pid} ({_read(f'/proc/{pid}/comm').strip()})", _target(f"/proc/{pid}/exe"), text)


def _last_use(trace: Path) -> int | None:
    """Opened first, since only that makes NFS ask the server."""
    with contextlib.suppress(OSError), trace.open("rb") as stream:
        return os.fstat(stream.fileno()).st_mtime_ns
    return None


def _has_flock(path: Path) -> bool:
    """By a process that could leave no trace. Where NFS's flock hangs, nobody holds one."""
    answer = []

    def ask() -> None:
        with contextlib.suppress(OSError), path.open("r+b") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                answer.append(True)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(10)
    return bool(answer)


@dataclass
class Usage:
    root: Root
    reports: Sequence[UsageSurvey] = ()
    """What `report` gave on the other hosts."""
    assume_ended_days: float | None = None
    is_login_node: bool = False
    ignored_users: Collection[str] = ()

    @cached_property
    def guests(self) -> GuestUse:
        return GuestUse(self.root, self.ignored_users)

    @cached_property
    def processes(self) -> list[_Process]:
        return list(_processes())

    def process_in(self, folder: Path) -> str | None:
        names = {str(folder), os.path.realpath(folder)}
        return next((each.label for each in self.processes if any(name in each.text for name in names)), None)

    def here(self, prefix: Path) -> str | None:
        """Who uses the environment on this host."""
        shells = sitehook.living_shells(str(prefix / sitehook.USERS / socket.gethostname()))
        user = self.guests.here(guests.subject(str(prefix))) or self.process_in(prefix)
        return user or (f"shell {shells[0].split()[0]}" if shells else None)

    @cached_property
    def open_runs(self) -> dict[Path, Mapping[str, object]]:
        """Those that are live or can be resumed, by their records alone, even if those are not whole.

        A supervisor that seems dead from here may only be cut off from the disk.
        """
        found: dict[Path, Mapping[str, object]] = {}
        for path in sorted(self.root.runs.glob("*/run.json")):
            with contextlib.suppress(OSError):
                if (folder := RunFolder(path.parent)).is_open:
                    found[folder.path] = read_json(path) or {}
        return found

    @cached_property
    def _runs(self) -> dict[str, str]:
        found = {}
        for folder, record in self.open_runs.items():
            prefix, name = str(record.get("prefix")), folder.name
            if record.get("state") in LIVE:
                found[prefix] = f"run {name} uses it, until it ends or `gpurig run --stop {name}`"
            else:
                found.setdefault(prefix, f"run {name} can be resumed in it")
        return found

    def has_lapsed(self, moment: float) -> bool:
        return self.assume_ended_days is not None and time.time() - moment >= self.assume_ended_days * _DAY

    def _is_idle_node(self, host: str, moment: float) -> bool:
        """Nobody can clean a compute node, but Slurm knows its jobs. A host of the inventory has other work too."""
        is_known = any(each["hostname"] == host for each in host_records.hosts(self.root))
        return self.is_login_node and not is_known and slurm_view.has_outlived_jobs(host, moment)

    def _elsewhere(self, prefix: Path) -> str | None:
        said = {each["hostname"]: each["prefixes"].get(str(prefix)) for each in self.reports}
        for trace in sorted((prefix / sitehook.USERS).glob("*")):
            host, last, answer = trace.name, _last_use(trace), said.get(trace.name)
            if host == socket.gethostname() or last is None or (answer and answer["last_use"] == last):
                continue
            if not answer and self._is_idle_node(host, last / 1e9):
                continue
            if answer or not self.has_lapsed(last / 1e9):
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(last / 1e9))
                return f"a job on {host} may use it: one started on {when}. Clean that host too, or see --assume-ended"

        def has_ended(host: str, moment: float) -> bool:
            if answer := said.get(host):
                return moment <= answer.get("last_guest", 0)
            return self.has_lapsed(moment) or self._is_idle_node(host, moment)

        seen = (f"{each['user']} on {host} uses it" for host, each in said.items() if each and each["user"])
        return next(seen, None) or self.guests.elsewhere(guests.subject(str(prefix)), has_ended)

    def of(self, prefix: Path) -> str | None:
        """Why the environment must stay, if it must."""
        if user := self.here(prefix):
            return f"{user} uses it"
        if reason := self._runs.get(str(prefix)) or self._elsewhere(prefix):
            return reason
        return "another user's process uses it" if _has_flock(state_folder(prefix) / "lock.json") else None


def places(root: Root) -> list[Path]:
    """Where generations and toolchains may lie."""
    generations = [prefix for folder in sorted(root.path.glob("generations/*")) for prefix in numbered(folder)]
    return [*generations, *sorted(root.path.glob("toolchains/[0-9a-f]*"))]


def prefixes(root: Root) -> list[Path]:
    return list(dict.fromkeys(prefix.resolve() for prefix in places(root)))


def report(root: Root, ignored_users: Collection[str] = ()) -> UsageSurvey:
    hostname, usage = socket.gethostname(), Usage(root, ignored_users=ignored_users)
    # The times come first: a job that starts during the look at the processes then spoils the word.
    times = {prefix: _last_use(prefix / sitehook.USERS / hostname) for prefix in prefixes(root)}
    found = {str(prefix): PrefixUse(last_use=last, user=usage.here(prefix)) for prefix, last in times.items()}
    for prefix, use in found.items():
        use["last_guest"] = usage.guests.last_start(guests.subject(prefix), hostname)
    known = [each["hostname"] for each in host_records.hosts(root)]
    marker = root.path / ROOT_MARKER
    # A copy of a disk may have the same inodes, but not a record of the host that it was given to.
    same = [str(root.path), marker.exists() and marker.stat().st_ino, known if hostname in known else hostname]
    return {"hostname": hostname, "root": digest(same), "prefixes": found}
