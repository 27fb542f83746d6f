"""Gathers each host's result from ansible-runner's events. A host whose result does not arrive has failed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import plain_text
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import PROGRESS_MARK

from .._results import HostResult

Progress = Callable[[str, str], None]
"""Called with a host's name and a line about it. The name is empty for Ansible's own output."""

_OWN = "gpurig.lab."
# These read files on the controller, and so say nothing about a host.
_PRELIMINARY = ("gpurig.lab.validate", "gpurig.lab.add")
_ENDINGS = ("runner_on_ok", "runner_on_failed", "runner_on_unreachable", "runner_on_skipped")
# Any other key of a task's report becomes a key of its host.
_MERGED = ("stacks", "files", "notes", "bad_input")
# Of Ansible's own warnings, those after which a host or a value is not what the user wrote.
_INVENTORY_WARNING = re.compile(
    r"^\[WARNING\]: ((?:Found duplicate mapping key|Unable to parse |unknown variable ).*)", re.M
)
_UNREACHABLE_HINTS = (
    ("Host key|authenticity|IDENTIFICATION", "log in once with ssh, and accept its host key after checking it"),
    ("Permission denied|password", "add your key with ssh-copy-id, or pass --ask-pass"),
    ("", "check that `ssh HOST` works for you; gpurig uses your SSH config"),
)


class Collector:
    def __init__(self, progress: Progress, verbose: bool) -> None:
        self.hosts: dict[str, HostResult] = {}
        self.bad_input: list[str] = []
        self.output: list[str] = []
        self.warnings: list[str] = []
        self.finished = False
        self._last_task: dict[str, str] = {}
        self._awaited: dict[str, str] = {}
        """For each host, the task that has started and whose result has not arrived."""
        self._lost: dict[str, str] = {}
        self._answered: set[str] = set()
        self._progress, self._verbose = progress, verbose

    def _host(self, name: str) -> HostResult:
        return self.hosts.setdefault(name, {"status": "ok", "error": None, "stacks": {}})

    def __call__(self, event: dict[str, Any]) -> bool:
        # An event whose file cannot be read has only its text.
        kind, data = event.get("event"), event.get("event_data", {})
        text = plain_text(event.get("stdout") or "")
        if PROGRESS_MARK in text:
            for host, line in re.findall(rf"^{re.escape(PROGRESS_MARK)}(.+?) \| (.*)$", text, re.M):
                self._progress(host, line)
        elif text.strip():
            self.output.append(text)
            self.warnings += _INVENTORY_WARNING.findall(text)
            if self._verbose or kind == "runner_on_file_diff":
                self._progress("", text)
        if kind == "runner_on_start" and data["task_action"].startswith(_OWN):
            self._start(data["host"], data["task"])
        elif kind in _ENDINGS:
            self._end(kind, data["host"], data["task_action"], data.get("res") or {})
        elif kind == "playbook_on_stats":
            self._conclude(data)
        # Otherwise ansible-runner keeps a copy of every event on disk.
        return False

    def _start(self, name: str, task: str) -> None:
        self._host(name)
        if name in self._awaited:
            self._lost.setdefault(name, self._awaited[name])
        # A task that waits for a job starts again and again, and must not hide the job's progress.
        if self._last_task.get(name) != task:
            self._progress(name, task)
        self._last_task[name] = self._awaited[name] = task

    def _end(self, kind: str, name: str, action: str, result: dict[str, Any]) -> None:
        is_skipped = kind == "runner_on_skipped"
        # Every action returns something, so an empty result is one that was dropped on the way.
        if action.startswith(_OWN) and (result or is_skipped):
            self._awaited.pop(name, None)
            if not (is_skipped or action in _PRELIMINARY or "censored" in result):
                self._answered.add(name)
        if not is_skipped:
            self._take(kind, name, result)

    def _conclude(self, stats: dict[str, Any]) -> None:
        self.finished = True
        lost = self._awaited | self._lost
        for name in {*self.hosts, *stats["processed"]}:
            host = self._host(name)
            is_failed = name in stats["failures"] or name in stats["dark"]
            if name in stats["failures"] or host["status"] == "ok":
                is_whole = name in self._answered and name not in lost
                host["status"] = "ok" if is_whole and not is_failed else "failed"
            if host["status"] == "failed" and not host["error"]:
                host["error"] = str(_no_result(name, lost.get(name), is_failed))

    def _take(self, kind: str, name: str, result: dict[str, Any]) -> None:
        host, report = self._host(name), result.get("gpurig") or {}
        for stack, entry in report.get("stacks", {}).items():
            known = host["stacks"].setdefault(stack, {})
            if "changed" in entry:
                entry["changed"] = bool(entry["changed"] or known.get("changed"))
            known.update(entry)
        if "notes" in report:
            host["notes"] = list(dict.fromkeys([*host.get("notes", ()), *report["notes"]]))
        host.update({key: report[key] for key in report if key not in _MERGED})  # type: ignore[typeddict-item]
        message = str(result.get("msg", "")).strip()
        if kind == "runner_on_unreachable":
            hint = next(hint for pattern, hint in _UNREACHABLE_HINTS if re.search(pattern, message))
            host["status"], host["error"] = "unreachable", str(GpurigError(f"cannot reach {name}", message, hint))
        elif kind == "runner_on_failed":
            host["error"] = message
            self.bad_input += [message] if report.get("bad_input") else []


def _no_result(name: str, task: str | None, is_failed: bool) -> GpurigError:
    what = f"there is no result for {name}"
    if task or is_failed:
        cause = f"Ansible did not pass on the result of {f'the task `{task}`' if task else 'a task that failed'}"
        return GpurigError(what, cause, "check that this machine's temporary folder has room, and run again with -v")
    hint = "mend the other hosts' errors, or check the tags in ansible.cfg and the environment"
    return GpurigError(what, "Ansible ended without working on it", hint)
