"""What a nightly check runs, and the private folder on the controller that holds it and all that it writes."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_type_hints

from filelock import FileLock, Timeout

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded, read_json, write_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.shapes import made_to_fit

FORMAT = 1
DEFAULT_NAME = "default"


def read_state(path: Path) -> dict[str, Any]:
    """Empty where the file is missing, damaged or another program's."""
    state = read_json(path) or {}
    return state if is_ours(state, path) else {}


def is_ours(state: Mapping[str, object], path: Path) -> bool:
    """A newer gpurig's is an error: to pass it over would show an old night as the last."""
    if isinstance(found := state.get("format"), int) and found > FORMAT:
        raise InputError(f"{path} has format {found}, not {FORMAT}", hint="upgrade gpurig")
    return found == FORMAT


def write_state(path: Path, state: Mapping[str, object]) -> None:
    write_file(path, json.dumps({"format": FORMAT, **state}, indent=1) + "\n", 0o600)


@dataclass(frozen=True)
class NightlyJob:
    folder: str
    """Where it was installed from. Ansible finds its settings there."""
    at: str
    keep: int
    timeout_hours: float
    html: str | None
    arguments: dict[str, object]
    """Those of `drift`. Like `env`, they may hold secrets."""
    env: dict[str, str] = field(default_factory=dict)


class NightlyFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self.job_file = path / "job.json"
        self.history = path / "history"
        self.urls = path / "notify.txt"
        self.outbox = path / "outbox.json"
        self.log = path / "last-run.log"
        self.endings = path / "runs.json"
        self.runs_log = path / "last-runs.log"
        self.page = path / "fleet.html"

    @classmethod
    def of(cls, name: str, state: str | os.PathLike[str] | None = None) -> NightlyFolder:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
            raise InputError(f"{name!r:.80} cannot name a nightly check", hint="use letters, digits, `.`, `_` and `-`")
        base = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "gpurig/nightly"
        return cls(expanded(state or base).absolute() / name)

    def require_own(self) -> None:
        """`--state` and `--name` may lead to a folder that people work in. gpurig's files state their format."""
        for path in (self.job_file, self.outbox, self.endings):
            if (found := read_json(path)) and not isinstance(found.get("format"), int):
                raise InputError(f"{path} is not gpurig's, and is left as it is", hint="give another --state or --name")

    def create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        self.path.chmod(0o700)

    def job(self) -> NightlyJob | None:
        state = read_state(self.job_file)
        kinds = get_type_hints(NightlyJob)
        is_whole = all(name in state and made_to_fit(state[name], kind) for name, kind in kinds.items())
        return NightlyJob(**{name: state[name] for name in kinds}) if is_whole else None

    def save(self, job: NightlyJob) -> None:
        write_state(self.job_file, asdict(job))

    def turn(self) -> AbstractContextManager[object]:
        """The system releases this lock when its process ends, however that happens."""
        try:
            # Long enough to outlast the glance of `is_running`.
            return FileLock(self.path / "run.lock").acquire(timeout=1)
        except Timeout:
            raise GpurigError(f"the nightly check {self.name} is still running", hint="wait until it ends") from None

    def is_running(self) -> bool:
        if not self.path.is_dir():
            return False
        try:
            with FileLock(self.path / "run.lock", timeout=0):
                return False
        except Timeout:
            return True
