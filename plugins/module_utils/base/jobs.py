"""The detached job: one of gpurig's functions, which outlives the module, the SSH connection and the controller."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import importlib
import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar, cast

from . import own_code, slurm, slurm_job
from .error_hints import local_hint
from .errors import GpurigError
from .files import write_json
from .mutex import hold, holder, process_identity, try_hold
from .records import read_record

Status = TypeVar("Status", bound=Mapping[str, object])

_ALREADY_RUNNING = 75
_BEAT_SECONDS = 25


def wait_until(condition: Callable[[], object], seconds: float = math.inf) -> bool:
    """False if the time ran out first."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.1)
    return True


@dataclass(frozen=True)
class Job(Generic[Status]):
    """A job is known by its files alone, so any later process on any host of the root can find it."""

    mutex: Path
    """The mutex that it holds for as long as it lives."""
    code: Path
    """A folder for its copy of gpurig."""
    log: Path
    status_file: Path
    stop_file: Path | None = None
    """For a job that looks for this file, and then ends in its own way. Any other is stopped by SIGTERM."""
    kind: type = dict
    """The TypedDict of its status. What does not fit that is not read."""

    def start(
        self,
        function: Callable[..., object],
        arguments: Mapping[str, object],
        env: Mapping[str, str] | None = None,
        through: slurm.Request | None = None,
    ) -> bool:
        """Call `function(**arguments)` in a session of its own. Returns once it runs, or False if it already did.

        The arguments travel as JSON through a pipe, so they may hold secrets. The output is appended to `log`.
        `through` Slurm, they wait in a file that only the user can read, and this returns once the job is in the queue.
        """
        with hold(self.code / "submitting") if through else contextlib.nullcontext():
            return not self.is_running() and self._start(function, arguments, env, through)

    def _start(
        self,
        function: Callable[..., object],
        arguments: Mapping[str, object],
        env: Mapping[str, str] | None,
        through: slurm.Request | None,
    ) -> bool:
        if self.submission.ticket:
            # Slurm has said that the last holder is gone, which the mutex of another host tells only after minutes.
            if self.submission.is_open or through:
                self.mutex.unlink(missing_ok=True)
            self.submission.forget()
        # Ansible deletes the zip that holds this code when its module ends.
        own_code.copy(self.code)
        module = own_code.copied_name(function.__module__)
        request = {"module": module, "function": function.__name__, "arguments": arguments, "mutex": str(self.mutex)}
        self.log.parent.mkdir(parents=True, exist_ok=True)
        command = own_code.command(sys.executable, self.code, sys.modules[__name__], ["-I", "-B", "-u", "-X", "utf8"])
        if through:
            self.submission.submit(
                through, command, {**request, "env": dict(os.environ if env is None else env)}, self.log
            )
            return True
        with self.log.open("ab") as stream:
            code = subprocess.run(
                command,
                input=json.dumps(request).encode(),
                env=env,
                cwd="/",
                stdout=stream,
                stderr=stream,
                start_new_session=True,
                check=False,
            ).returncode
        if code not in (0, _ALREADY_RUNNING):
            raise GpurigError("cannot start a job on the host", f"it ended with status {code}", log=str(self.log))
        return code == 0

    @property
    def submission(self) -> slurm_job.Submission:
        """Its `ticket` is None unless the job's last start went through Slurm."""
        return slurm_job.Submission(self.code)

    def _beats(self) -> bool:
        """While it does, Slurm need not be asked."""
        with contextlib.suppress(OSError):
            return bool(holder(self.mutex)) and abs(time.time() - self.mutex.lstat().st_mtime) < _BEAT_SECONDS
        return False

    def is_running(self) -> bool:
        """Also while it waits in Slurm's queue, and while Slurm does not answer."""
        if not self.submission.ticket:
            return holder(self.mutex) is not None
        if self.submission.is_open and (self._beats() or ((said := self.submission.standing()) and not said.has_ended)):
            return True
        slurm_job.look_again(self.status_file.parent, self.code)
        return False

    def waits_for(self) -> str | None:
        """Slurm's reason as a sentence, for a job that is alive and not at work."""
        return slurm_job.waits_for(said) if (said := self.held_up()) else None

    def held_up(self) -> slurm.Standing | None:
        said = self.submission.standing() if self.submission.is_open and not self._beats() else None
        return said if said and not said.has_ended and said.state != "RUNNING" else None

    def status(self) -> Status:
        """Empty until something has been written."""
        return cast(Status, read_record(self.status_file, self.kind) or {})

    def update(self, changes: Status) -> None:
        write_json(self.status_file, {**(read_record(self.status_file, dict) or {}), **changes})

    def follow(self, seconds: float = math.inf, until: Callable[[Status], object] = lambda status: False) -> bool:
        """Wait for its end, or for a status that `until` accepts. False if the time ran out first."""
        return wait_until(lambda: not self.is_running() or until(self.status()), seconds)

    def _holder(self) -> list[str]:
        """The host, pid, start time and boot id of the process that has taken the mutex and not given it back."""
        with contextlib.suppress(OSError):
            return os.readlink(self.mutex).split()
        return []

    def stop(self) -> None:
        """Ask it to end. `follow` waits for that, and process_tree ends what a killed job has left."""
        if self.stop_file:
            self.stop_file.touch()
        if self.submission.ticket:
            if self.submission.is_open and not (self.stop_file and self._beats()):
                self.submission.cancel()
        elif not self.stop_file and (owner := self._holder())[:1] == [socket.gethostname()] and self.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(owner[1]), signal.SIGTERM)

    def is_asked_to_stop(self) -> bool:
        if self.stop_file and "SLURM_JOB_ID" in os.environ:
            slurm_job.look_again(self.stop_file.parent)
        return self.stop_file is not None and self.stop_file.exists()

    def cause_of_death(self) -> str:
        """For a job that no longer runs, and whose status tells of no ending."""
        if self.submission.ticket:
            return self.submission.cause(self.submission.ending(), "".join(self._holder()[:1]))
        if not (owner := self._holder()):
            return "it ended without a result"
        if owner[0] != socket.gethostname():
            return f"it was killed, or its host {owner[0]} is down"
        boot = (process_identity(os.getpid()) or "").rpartition(" ")[2]
        return "it was killed" if boot.startswith(owner[-1]) else "the host has restarted"

    def failure(self, error: Exception, what: str, hint: str = "") -> GpurigError:
        """For the job itself: an exception as the error to put in its status. A traceback goes to the log."""
        if isinstance(error, GpurigError):
            return error
        traceback.print_exc()
        return GpurigError(what, f"{type(error).__name__}: {error}", local_hint(str(error)) or hint, str(self.log))


def _in_slurm_job(orders: Path) -> None:
    request = json.loads(orders.read_bytes())
    function, mutex = getattr(importlib.import_module(request["module"]), request["function"]), Path(request["mutex"])
    env = slurm.in_allocation(request["env"])
    os.environ.clear()
    os.environ.update(env)
    if os.environ.get("SLURM_RESTART_COUNT", "0") != "0":
        mutex.unlink(missing_ok=True)
    with try_hold(mutex) as held:
        try:
            if held:
                function(**request["arguments"])
        except slurm_job.Again:
            return
        except BaseException:
            orders.unlink(missing_ok=True)
            raise
        orders.unlink(missing_ok=True)


def main() -> None:
    if sys.argv[1:]:
        _in_slurm_job(Path(sys.argv[1]))
        return
    request = json.load(sys.stdin)
    function = getattr(importlib.import_module(request["module"]), request["function"])
    waiting, ready = os.pipe()
    if os.fork():
        os.close(ready)
        sys.exit({b"y": 0, b"n": _ALREADY_RUNNING}.get(os.read(waiting, 1), 1))
    os.close(waiting)
    with try_hold(Path(request["mutex"])) as held:
        os.write(ready, b"y" if held else b"n")
        os.close(ready)
        if held:
            function(**request["arguments"])


if __name__ == "__main__":
    main()
