"""What an apply leaves for drift to find: that it is at work, and the machine that it has accepted."""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from shlex import quote

from ...module_utils.base import mutex
from ...module_utils.base.files import digest
from ...module_utils.base.root_paths import Root
from ...module_utils.contract.records import Applier
from ...module_utils.contract.results import DriftLook, InstalledStack
from ...module_utils.probe.facts import Facts
from ...module_utils.root_state import machine_baseline, running_applies
from ...module_utils.root_state.machine_baseline import changes
from ..session.session import Session


def _this_user() -> str:
    return f"{getpass.getuser()}@{socket.gethostname()}"


def applier() -> Applier:
    """For an apply's note. Tasks run in children of the playbook's process; a Mac tells only that one's number."""
    return {"who": _this_user(), "process": mutex.process_identity(os.getppid()) or str(os.getppid())}


def _preparing_path(session: Session, inventory: Path | None) -> Path:
    """Machines behind different addresses can have one hostname, so the inventory's name for it counts too."""
    host = digest([str(inventory and inventory.resolve()), session.host.name, session.probed["hostname"], session.root])
    # Not TMPDIR, which cron does not share with a login.
    return Path("/tmp", f"gpurig-{os.getuid()}-preparing-{host}")


@contextlib.contextmanager
def preparing(session: Session, inventory: Path | None = None) -> Iterator[None]:
    """While an apply locks and bootstraps, it may yet refuse or find nothing to do. So the host gets no note."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            held.enter_context(mutex.try_hold(_preparing_path(session, inventory)))
        yield


def accept_machine(session: Session, installed: Mapping[str, InstalledStack], facts: Facts) -> list[str]:
    """Make the machine as it is now the baseline for drift, and return notes. An unchanged one costs no command."""
    before = next((info.get("baseline") for info in installed.values()), None)
    now = machine_baseline.of(facts, before)
    if now == before or not session.has_runtime:
        return []
    path = machine_baseline.path(Root(Path(session.root)), facts["hostname"])
    script = f'file={quote(str(path))}; mkdir -p "${{file%/*}}"; printf %s {quote(json.dumps(now))} >"$file.$$"\n'
    code, output = session.host.shell("/bin/sh -e", (script + 'mv -f "$file.$$" "$file"\n').encode())
    if code != 0:
        return [f"cannot record the driver, glibc and GPUs for drift: {output.strip()[-300:]}"]
    return [f"{what} changed from {old} to {new}, which drift now accepts" for what, old, new in changes(before, now)]


def at_work(session: Session, inventory: Path | None, seen: DriftLook) -> tuple[str | None, dict[str, str]]:
    """What keeps the host busy, and the same for each stack that is being applied."""
    building = f"{', '.join(seen['builds'])} is being built" if seen["builds"] else None
    stacks = {name: f"{process} is changing stack {name}" for name, process in seen["steps"].items()}
    for note in seen["applies"]:
        who, lives = by["who"] if (by := note.get("by")) else "someone", running_applies.is_at_work(note, _this_user())
        for name in note["stacks"]:
            if lives:
                stacks[name] = f"{who} is applying stack {name} on {note['name']}"
            elif building:
                stacks.setdefault(name, building)
    if mutex.holder(_preparing_path(session, inventory)):
        stacks = dict.fromkeys(seen["stacks"], f"{_this_user()} is preparing an apply") | stacks
    return "; ".join(dict.fromkeys(filter(None, [*stacks.values(), building]))) or None, stacks
