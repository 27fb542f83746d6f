"""Carries a check's pass over to a stack's next generation, if all that it could load, and the host, are the same.

docs/reference/checks.md has the rules. In doubt a check runs.
"""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from ..base import own_code, process
from ..base.files import digest, scratch, write_json
from ..base.records import FORMAT, read_listed
from ..base.root_paths import state_folder
from ..contract.context import Context
from ..contract.results import CheckResult
from ..probe.facts import Facts
from . import prefix_parts, scripts
from .footprints import Footprint, Surroundings, Trace
from .model import Check, CheckedEnvironment
from .scripts import tracing

Runner = Callable[[Sequence[Check], CheckedEnvironment], list[CheckResult]]
# These two prove the new folder itself, and take a second.
_ALWAYS = ("python", "requirements")
_OF_THE_SESSION = re.compile(r"SSH_\w+|XDG_SESSION_\w+|KRB5CCNAME|DBUS_SESSION_BUS_ADDRESS|_|SHLVL|(OLD)?PWD")
_START_SECONDS = 120


class _Evidence(TypedDict):
    """How a check came to pass."""

    detail: str
    generation: str
    """Where it ran."""
    setting: dict[str, str]
    parts: dict[str, str]
    footprint: Footprint


def _is_traceable(check: Check) -> bool:
    """No file shows the state of a card, nor what a stack's own code or a training depends on."""
    return not (check.gpus or check.model or check.in_turn or check.name in _ALWAYS)


def _path(prefix: Path, check: Check) -> Path:
    return state_folder(prefix) / "evidence" / os.uname().nodename / f"{check.name}.json"


def _host(facts: Facts) -> object:
    cards = [(gpu["uuid"], gpu["name"], gpu["compute_capability"], gpu["mig"], gpu["error"]) for gpu in facts["gpus"]]
    state = [Path(path).read_text() for path in ("/proc/sys/kernel/random/boot_id", "/proc/self/limits")]
    return [*state, os.uname(), os.getuid(), os.getgroups(), facts["gpu_status"], facts["driver"], cards]


def _log(check: Check, subject: CheckedEnvironment, line: str) -> str:
    subject.logs.mkdir(parents=True, exist_ok=True)
    with (log := subject.logs / f"{check.name}.log").open("a", encoding="utf-8", errors="replace") as stream:
        stream.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {check.name} {line}\n")
    return str(log)


class _Generation:
    """A generation at the time of its checks. Its files are looked at while the first of them run."""

    def __init__(self, context: Context, subject: CheckedEnvironment, facts: Facts, pool: ThreadPoolExecutor) -> None:
        self.prefix, self.subject = context.prefix, subject
        self.site = str(context.site.relative_to(self.prefix))
        self.env = {name: value for name, value in subject.env.items() if not _OF_THE_SESSION.fullmatch(name)}
        self._parts: Future[dict[str, str]] = pool.submit(prefix_parts.digests, self.prefix, self.site)
        self._setting = {
            "the host, its boot, its driver or its cards": digest(_host(facts)),
            "the variables": digest({name: value.replace(self.prefix.name, "") for name, value in self.env.items()}),
            "gpurig's checks": digest(own_code.sources(sys.modules[str(__package__)])),
        }

    @property
    def parts(self) -> dict[str, str]:
        """A folder that cannot be read, or that changes meanwhile, makes it unlike every other generation."""
        try:
            return self._parts.result()
        except OSError:
            return {"folder of the generation": self.prefix.name}

    def setting(self, check: Check) -> dict[str, str]:
        return {**self._setting, "what it checks": digest([check.script.__name__, check.params, check.timeout])}

    def surroundings(self) -> Surroundings:
        return Surroundings(self.prefix, self.site, self.subject.tmp, self.env)

    def keep(self, check: Check, evidence: _Evidence) -> None:
        write_json(_path(self.prefix, check), {**evidence, "format": FORMAT}, sync=False)

    def carry(self, checks: Sequence[Check], old: Path) -> dict[str, CheckResult]:
        around, carried = self.surroundings(), dict[str, CheckResult]()
        for check in checks:
            if not (evidence := read_listed(_path(old, check), _Evidence)):
                continue
            changed = [name for name, now in self.setting(check).items() if evidence["setting"].get(name) != now]
            reason = f"a change in {changed[0]}" if changed else None
            if reason := reason or around.objection(evidence["footprint"], evidence["parts"], self.parts):
                _log(check, self.subject, f"is not carried over from {old.name}: {reason}")
                continue
            self.keep(check, evidence)
            detail = f"carried over from {evidence['generation']}: {evidence['detail']}"
            carried[check.name] = {
                "name": check.name,
                "status": "passed",
                "detail": detail,
                "log": _log(check, self.subject, f"passed: {detail}"),
                "seconds": 0.0,
                "carried_from": evidence["generation"],
            }
        return carried

    def _trace_start(self) -> Trace | None:
        with scratch(self.subject.tmp, "check") as folder:
            argv = own_code.script_command(self.subject.python, folder, tracing, scripts, flags=["-S", "-B"])
            process.run([*argv, folder / "trace"], env=self.subject.env, cwd=folder, timeout=_START_SECONDS)
            return read_listed(folder / "trace", Trace)

    def run(self, checks: Sequence[Check], runner: Runner) -> list[CheckResult]:
        """Run them, and keep the evidence of those that pass. A check that has to borrow a card leaves no trace."""
        traced = {check.name: check for check in checks if _is_traceable(check)}
        if not traced:
            return runner(checks, self.subject)
        with scratch(self.subject.tmp, "check") as folder:
            for name, check in traced.items():
                _path(self.prefix, check).unlink(missing_ok=True)
                (folder / name).touch()
            began, start = folder.stat().st_mtime_ns, self._trace_start()
            results = runner(checks, replace(self.subject, env={**self.subject.env, tracing.VARIABLE: str(folder)}))
            around = self.surroundings()
            for result in results:
                trace = read_listed(folder / result["name"], Trace)
                if start and trace and trace["host"] == start["host"] and result["status"] == "passed":
                    check = traced[result["name"]]
                    evidence = _Evidence(
                        detail=result["detail"],
                        generation=self.prefix.name,
                        setting=self.setting(check),
                        parts=self.parts,
                        footprint=around.footprint([start, trace], check.role == "cuda_toolkit", began),
                    )
                    self.keep(check, evidence)
        return results


def run_or_carry(
    context: Context,
    checks: Sequence[Check],
    subject: CheckedEnvironment,
    facts: Facts,
    runner: Runner,
    recorded: Callable[[Path], Mapping[str, CheckResult]],
) -> list[CheckResult]:
    """One result for each check, in order. `recorded` gives this host's latest results in a generation."""
    stack = context.lock["stack"]
    if not any(map(_is_traceable, checks)) or context.prefix.parent != context.root.generations(stack).resolve():
        return runner(checks, subject)
    old = context.root.env(stack).resolve()
    earlier = {} if old == context.prefix or context.settings.get("repair") else recorded(old)
    names = {name for name, result in earlier.items() if result["status"] == "passed"}
    passed = [check for check in checks if check.name in names and _is_traceable(check)]
    with ThreadPoolExecutor(1) as pool:
        new = _Generation(context, subject, facts, pool)
        first = [check for check in checks if check.name in _ALWAYS and passed]
        results = {result["name"]: result for result in runner(first, subject)} | new.carry(passed, old)
        rest = [check for check in checks if check.name not in results]
        results.update((result["name"], result) for result in new.run(rest, runner))
    return [results[check.name] for check in checks]
