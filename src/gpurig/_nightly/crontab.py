"""gpurig's one line in the user's crontab. Every other line stays byte for byte."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError

from .job import NightlyFolder

# Debian's cron refuses a longer one.
_MAX_COMMAND = 998


def _mark(name: str) -> str:
    return f" # gpurig nightly: {name}"


def entry(home: NightlyFolder, at: str) -> str:
    if not (time := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", at)):
        raise InputError(f"{at!r:.40} is not a time of day", hint="write it like 03:17")
    return f"{int(time[2])} {int(time[1])} * * * {_command(home, 'run', home.log, home.name)}"


def for_runs(name: str) -> str:
    """The name of a check's second entry, which looks for runs that have ended."""
    return f"{name} runs"


def runs_entry(home: NightlyFolder, minutes: int) -> str:
    return f"*/{minutes} * * * * {_command(home, 'runs', home.runs_log, for_runs(home.name))}"


def _command(home: NightlyFolder, verb: str, log: Path, name: str) -> str:
    python, state = shlex.quote(sys.executable), shlex.quote(str(home.path.parent))
    command = f"{python} -P -m gpurig nightly {verb} --name {home.name} --state {state}"
    command += f" >{shlex.quote(str(log))} 2>&1{_mark(name)}"
    # cron turns a bare % into a line break, even in quotes. Its kinds disagree about backslashes.
    escaped = command.replace("%", r"\%")
    if "\\" in command or not command.isprintable() or len(os.fsencode(escaped)) > _MAX_COMMAND:
        cause = f"{home.path} or {sys.executable} is too long, or holds a backslash or a line break"
        raise InputError("cannot write a cron entry", cause, "choose a plainer folder with --state")
    return escaped


def _crontab(argument: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    if not shutil.which("crontab"):
        hint = "install cron; on WSL, also start it with `sudo service cron start`"
        raise GpurigError("this machine has no `crontab` command", hint=hint)
    env = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(["crontab", argument], input=data, capture_output=True, env=env, check=False)


def _lines() -> list[bytes]:
    listed = _crontab("-l")
    # Taking any other failure for an empty table would erase the user's entries.
    if listed.returncode and not re.search(rb"no crontab for|can't open .*No such file", listed.stderr):
        cause = listed.stderr.decode(errors="replace")
        raise GpurigError("cannot read your crontab", cause, "ask the administrator whether you may use cron")
    return listed.stdout.removesuffix(b"\n").split(b"\n") if listed.stdout else []


def _is_ours(line: bytes, name: str) -> bool:
    return line.rstrip().endswith(_mark(name).encode())


def installed(name: str) -> str | None:
    """The entry, unless it is absent or commented out."""
    ours = (line for line in _lines() if _is_ours(line, name) and not line.lstrip().startswith(b"#"))
    return next(map(os.fsdecode, ours), None)


def replace(name: str, line: str | None) -> bool:
    """Put `line` where the entry was, or at the end; or remove the entry. True if that changed the table."""
    before = _lines()
    place = next((index for index, each in enumerate(before) if _is_ours(each, name)), len(before))
    after = [each for each in before if not _is_ours(each, name)]
    after[place:place] = [os.fsencode(line)] if line else []
    if after == before:
        return False
    written = _crontab("-", b"".join(each + b"\n" for each in after))
    if written.returncode:
        cause = written.stderr.decode(errors="replace")
        raise GpurigError("cannot write your crontab", cause, "it is as it was; try `crontab -e`")
    return True


def daemon_is_missing() -> bool:
    """True only where that is certain. macOS starts cron when it is needed."""
    if sys.platform != "linux" or not os.path.exists("/proc/1/comm"):
        return False
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"cron" in (process / "comm").read_bytes():
                return False
    return True
