"""Runs a step in a child process with the environment that cron gives, whoever starts it."""

from __future__ import annotations

import getpass
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from ansible_collections.gpurig.lab.plugins.module_utils.base import process
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import read_json, scratch, write_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.network import CA_VARIABLES

from .job import NightlyFolder, NightlyJob

_KEPT_PREFIXES = ("ANSIBLE_", "GPURIG_", "LC_")
_KEPT = {"PATH", "LANG", "PYTHONPATH", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", *CA_VARIABLES}
_KEPT |= {f"{kind}_proxy" for kind in ("http", "https", "no")} | {f"{kind}_PROXY" for kind in ("HTTP", "HTTPS", "NO")}
# With `ssh` as its name, the client finds this script again when it starts the one for a jump host.
_FRESH_SSH = "import os, sys; os.execv(sys.argv[1], ['ssh', '-o', 'ControlPath=none', *sys.argv[2:]])"


def lasting_environment() -> dict[str, str]:
    """The user's settings that will still hold at night. An SSH agent, a display and a terminal will not."""
    return {name: value for name, value in os.environ.items() if name in _KEPT or name.startswith(_KEPT_PREFIXES)}


def _environment(job: NightlyJob | None, work: Path, fresh_ssh: bool) -> dict[str, str]:
    env = {"HOME": str(Path.home()), "LOGNAME": getpass.getuser(), "SHELL": "/bin/sh", "PATH": os.defpath}
    env.update(job.env if job else lasting_environment())
    # A question about a passphrase or a host key fails at once. Ansible sets its own helper for a stored password.
    env.update(SSH_ASKPASS=shutil.which("false") or "/bin/false", SSH_ASKPASS_REQUIRE="force")
    if fresh_ssh and (ssh := shutil.which("ssh", path=env["PATH"])):
        # A shared connection that is still open from the user's own login would prove nothing about the night.
        command = shlex.join([sys.executable, "-IS", "-c", _FRESH_SSH, ssh])
        write_file(work / "bin/ssh", f'#!/bin/sh\nexec {command} "$@"\n', 0o700)
        env["PATH"] = f"{work / 'bin'}:{env['PATH']}"
    return env


def call(
    home: NightlyFolder, job: NightlyJob | None, step: str, arguments: Any, seconds: float, fresh_ssh: bool = False
) -> Any:
    """The arguments go through a private file, since they hold secrets."""
    with scratch(home.path / "tmp", step) as work:
        write_file(work / "request", json.dumps({"step": step, "arguments": arguments}), 0o600)
        folder = Path(job.folder) if job and step != "notify" else work
        if not folder.is_dir():
            raise GpurigError(f"the folder {folder} is gone", hint="run `gpurig nightly install` in its new place")
        argv = [sys.executable, "-P", "-m", f"{__package__}.child", str(work)]
        outcome = process.run(argv, env=_environment(job, work, fresh_ssh), cwd=folder, timeout=seconds)
        answer = read_json(work / "answer")
    if outcome.timed_out:
        hint = "run `gpurig drift` to see which host holds it up, or install with a longer --timeout"
        raise GpurigError(f"the check was ended after {seconds / 3600:g} hours", outcome.tail(), hint)
    if answer is None:
        raise GpurigError("the check ended without a result", outcome.tail(), "run `gpurig drift` to see why")
    if "error" in answer:
        raise (InputError if answer["bad_input"] else GpurigError)(**answer["error"])
    return answer["value"]
