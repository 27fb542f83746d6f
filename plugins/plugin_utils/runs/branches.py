"""Tells when the branch that a source was locked from has moved on. It asks after the start, and never waits long."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, read_json, write_json
from ...module_utils.contract.runs import LockedRef
from ...module_utils.install.git import Git
from ..transport.controller import Controller

_COMMIT_OR_RELEASE = re.compile(r"[0-9a-f]{7,40}|v?\d+(\.\d+)+([.-]?(a|b|rc|post|dev)\d*)*")
_SECONDS = 4
# An answer that took longer than a second, or did not come, is not asked for again so soon.
_QUICK_SECONDS, _KEPT_SECONDS = 1, 3600


def _look_up(controller: Controller, locked: LockedRef, tips: dict[str, tuple[str | None, float]]) -> None:
    began, tip = time.monotonic(), None
    with suppress(GpurigError, OSError):
        controller.cache.mkdir(parents=True, exist_ok=True)
        tip = Git("git", controller.network).resolve(locked["git"], locked["ref"], controller.cache)
    tips[locked["source"]] = (tip, time.monotonic() - began)


def notes(controller: Controller, refs: Sequence[LockedRef]) -> list[str]:
    branches = {each["source"]: each for each in refs if not _COMMIT_OR_RELEASE.fullmatch(each["ref"])}
    files = {name: controller.cache / "branches" / f"{digest(each)}.json" for name, each in branches.items()}
    kept = {name: read_json(file) or {"time": 0} for name, file in files.items()}
    due = [name for name in branches if time.time() - kept[name]["time"] > _KEPT_SECONDS]
    tips: dict[str, tuple[str | None, float]] = {}
    threads = [threading.Thread(target=_look_up, args=(controller, branches[name], tips), daemon=True) for name in due]
    deadline, found = time.monotonic() + _SECONDS, []
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    for name, locked in branches.items():
        tip, took = tips.get(name, (None, _SECONDS)) if name in due else (kept[name].get("tip"), 0)
        branch = "the default branch" if locked["ref"] == "HEAD" else f"the branch {locked['ref']}"
        if took > _QUICK_SECONDS:
            with suppress(OSError):
                write_json(files[name], {"time": time.time(), "tip": tip})
        if tip and tip != locked["commit"]:
            found.append(
                f"{branch} of the source {name} has moved on to {tip[:12]}, and the run uses {locked['commit'][:12]}; "
                f"to follow it: gpurig lock --upgrade-package {name}, then apply"
            )
        elif not tip and name in due:
            controller.say(f"could not see whether {branch} of the source {name} has moved on")
    return found
