"""Tells people of a run's end, through the nightly check's addresses.

The addresses are secrets, and stay on this machine. So no host sends anything: cron looks at the hosts from here.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypedDict, Unpack

from filelock import FileLock, Timeout

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest
from ansible_collections.gpurig.lab.plugins.module_utils.base.shapes import made_to_fit
from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import printable
from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RunReport
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import LIVE
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.narration import duration

from .._ansible.call import Call, Options, StrPath
from .._nightly import crontab, notify, unattended
from .._nightly.job import DEFAULT_NAME, NightlyFolder, NightlyJob, read_state, write_state
from .._results import Result
from .lookup import listed
from .plots import last_metrics

MINUTES = 5
_LOOK_SECONDS = 240
# A new address does not hear of older ends.
_NEWS_SECONDS = 7 * 86400
_SET_UP = "give them with `gpurig nightly install --notify FILE`"


class _State(TypedDict):
    is_lasting: bool
    """It goes on looking when no run is left, for those that other machines start."""
    waiting: dict[str, list[str]]
    """The runs that have not ended, by host."""
    told: dict[str, dict[str, list[str]]]
    """By the digest of an address, and by host."""


class Look(TypedDict):
    watching: bool
    waiting: dict[str, list[str]]
    ended: dict[str, list[str]]
    """Those that were news to an address."""
    seen: list[str]
    notifications: list[dict[str, str]]
    errors: list[str]


def asked_for(stack: str | None = None, deep: bool = False, **options: Unpack[Options]) -> Result:
    """The runs that were started with --notify. It takes the nightly check's own arguments."""
    result = listed(Call.of(stack, options))
    for host in result["hosts"].values():
        host["runs"] = [run for run in host["runs"] if run.get("notify")]
    return result


def _key(run: RunReport) -> str:
    return f"{run['id']} {run['attempt']}"


def _message(ended: list[tuple[str, RunReport]]) -> tuple[str, str]:
    """Without the runs' arguments and output, which a chat's readers need not see."""
    lines = []
    for host, run in ended:
        took = f" after {duration(end - run['started'])}" if (end := run["ended"]) else ""
        label = f" ({label})" if (label := run.get("label")) else ""
        lines += [f"{run['id']}{label} on {host}: {run['state']}{took}"]
        lines += [f"  {each}" for each in (last_metrics(run), (run["detail"] or "")[:300]) if each]
    host, run = ended[0]
    states = [each["state"] for __, each in ended]
    counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    news = f"run {(run.get('label') or run['id'] or '')[:80]} {run['state']}" if len(ended) == 1 else f"runs: {counts}"
    lines += ["", f"More: gpurig runs {run['id']} -l {host}" if len(ended) == 1 else "More: gpurig runs"]
    return printable(news), "\n".join(map(printable, lines))


def _look(home: NightlyFolder, job: NightlyJob, state: _State) -> Look:
    hosts = unattended.call(home, job, "runs", job.arguments, _LOOK_SECONDS)["hosts"]
    seen: dict[str, list[RunReport]] = {name: host["runs"] for name, host in hosts.items() if host["status"] == "ok"}
    waiting = {name: ids for name, ids in state["waiting"].items() if name in hosts}
    waiting |= {name: [str(run["id"]) for run in seen[name] if run["state"] in LIVE] for name in seen}
    state["waiting"] = {name: ids for name, ids in waiting.items() if ids}
    errors = [
        f"{name}: {(host['error'] or '').partition(chr(10))[0]}" for name, host in hosts.items() if name not in seen
    ]
    look = Look(watching=True, waiting=state["waiting"], ended={}, seen=[], notifications=[], errors=errors)
    look["seen"] = [str(run["id"]) for name in seen for run in seen[name]]
    over = {name: [run for run in seen[name] if run["state"] not in LIVE] for name in seen}
    for number, url in enumerate(notify.stored(home), 1):
        told = state["told"].setdefault(digest(url), {})
        new = [(name, run) for name in over for run in over[name] if _key(run) not in told.get(name, ())]
        new = [(name, run) for name, run in new if time.time() - (run["ended"] or time.time()) < _NEWS_SECONDS]
        refusal = notify.send(home, job, url, *_message(new)) if new else None
        status = {"status": "failed", "cause": refusal} if refusal else {"status": "sent" if new else "nothing_new"}
        look["notifications"].append({"address": notify.label(number, url), **status})
        if not refusal:
            told |= {name: list(map(_key, over[name])) for name in over}
            write_state(home.endings, state)
        for name, run in new:
            look["ended"][name] = list(dict.fromkeys([*look["ended"].get(name, ()), str(run["id"])]))
    return look


def _watch(home: NightlyFolder, is_lasting: bool | None, started: dict[str, list[str]] | None = None) -> Look:
    """Looks once, and leaves the cron entry for as long as there is something to wait for."""
    if not (job := home.job()) or not notify.stored(home):
        if home.endings.exists():
            crontab.replace(crontab.for_runs(home.name), None)
        named = "" if home.name == DEFAULT_NAME else f" named {home.name}"
        raise InputError(f"this machine has no nightly check{named} with addresses", hint=_SET_UP)
    line = crontab.runs_entry(home, MINUTES)
    try:
        with FileLock(home.path / "runs.lock", timeout=_LOOK_SECONDS):
            stored: Any = read_state(home.endings)
            state: _State = stored if made_to_fit(stored, _State) else {"is_lasting": False, "waiting": {}, "told": {}}
            state["is_lasting"] = state["is_lasting"] if is_lasting is None else is_lasting
            state["waiting"] |= started or {}
            write_state(home.endings, state)
            # Before the look, so that one that fails is repeated.
            crontab.replace(crontab.for_runs(home.name), line)
            look = _look(home, job, state)
            write_state(home.endings, state)
            is_owed = any(each["status"] == "failed" for each in look["notifications"])
            look["watching"] = bool(state["is_lasting"] or state["waiting"] or is_owed)
            crontab.replace(crontab.for_runs(home.name), line if look["watching"] else None)
    except Timeout:
        raise GpurigError("an earlier look at the runs has not ended", hint=f"see {home.runs_log}") from None
    return look


def nightly_runs(*, always: bool | None = None, name: str = DEFAULT_NAME, state: StrPath | None = None) -> Look:
    """Tell the addresses of the `--notify` runs that have ended. `always` keeps cron looking for new ones, or not."""
    return _watch(NightlyFolder.of(name, state), always)


def _doubts(started: dict[str, list[str]]) -> dict[str, str]:
    """What may keep the message from coming, by host."""
    try:
        look = _watch(NightlyFolder.of(DEFAULT_NAME), None, started)
    except GpurigError as error:
        other = "unless another machine runs `gpurig nightly runs --always`"
        return dict.fromkeys(started, f"the run's end may not be announced, {other}: {error}")
    if crontab.daemon_is_missing():
        return dict.fromkeys(started, "no cron daemon runs here to announce the run's end; try `service cron start`")
    why = "; ".join(look["errors"]) or "its inventory, hosts or root are others"
    lost = [name for name, ids in started.items() if not set(ids) <= set(look["seen"])]
    return dict.fromkeys(lost, f"the nightly check does not see this run, so its end may not be announced: {why}")


def announced(start: Callable[[], Result]) -> Result:
    """Starts runs whose end is to be announced, and has cron look for that."""
    try:
        result = start()
    except KeyboardInterrupt:
        # It ends the wait, and not the run.
        if (home := NightlyFolder.of(DEFAULT_NAME)).job() and notify.stored(home):
            crontab.replace(crontab.for_runs(home.name), crontab.runs_entry(home, MINUTES))
        raise
    hosts = result["hosts"]
    started = {name: [str(run["id"]) for run in hosts[name].get("runs", ()) if run["id"]] for name in hosts}
    if started := {name: ids for name, ids in started.items() if ids}:
        for name, note in _doubts(started).items():
            hosts[name]["notes"] = [*hosts[name].get("notes", ()), note]
    return result
