"""A record of each night, with the findings that are open after it."""

from __future__ import annotations

import contextlib
import datetime
import gzip
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.shapes import made_to_fit
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift import findings, verdict

from .._results import HostResult, is_switched_off
from .job import FORMAT, is_ours

Hosts = Mapping[str, HostResult]
_TROUBLE = {"unreachable": "cannot be reached", "not_examined": "could not be examined", "not_run": "did not run"}


class OpenFinding(findings.DriftFinding, total=False):
    host: str | None
    stack: str | None
    since: str
    confirmed: bool
    """Whether this night saw it."""
    absent: list[str]
    """The hosts of a `group` finding's group that could not be compared."""


class Night(TypedDict):
    format: int
    time: str
    error: str | None
    hosts: dict[str, HostResult]
    open: list[OpenFinding]
    previous: str | None
    appeared: list[OpenFinding]
    cleared: list[OpenFinding]
    moves: list[str]


def key(found: OpenFinding) -> str:
    return json.dumps([found["host"], found["stack"], found["kind"], found["subject"]])


def line(found: OpenFinding) -> str:
    if found["kind"] in _TROUBLE:
        return f"{found['host'] or 'the check'} {_TROUBLE[found['kind']]}: {found['actual']}"
    return ": ".join(filter(None, [found["host"], found["stack"], findings.sentence(found)]))


def _trouble(kind: str, host: str | None, error: str | None) -> OpenFinding:
    """Silence must not pass for health, so whatever kept a host from being examined is a finding too."""
    text, __, hint = (error or "").partition("\nhint: ")
    text = " ".join((text.partition("cause:")[2] if kind == "unreachable" and "cause:" in text else text).split())
    found = findings.finding(kind, "", None, text[:400], hint.partition("\n")[0] or "run `gpurig drift` to see why")
    return {**found, "host": host, "stack": None, "scope": "host"}


def _seen(hosts: Hosts, error: str | None) -> Iterator[OpenFinding]:
    if error:
        yield _trouble("not_run", None, error)
    for name, host in hosts.items():
        if host["status"] != "ok" and not is_switched_off(host):
            yield _trouble("unreachable" if host["status"] == "unreachable" else "not_examined", name, host["error"])
        for stack, found in verdict.listed(host):
            seen: OpenFinding = {**found, "host": name, "stack": stack}
            yield {**seen, "absent": _absent(hosts, found)} if found["kind"] == "group" else seen


def _absent(hosts: Hosts, found: findings.DriftFinding) -> list[str]:
    group = found["subject"].partition(":")[0]
    members = {name: host for name, host in hosts.items() if group in (*host.get("groups", ()), "all")}
    return [name for name, host in members.items() if "drift" not in host or host.get("busy")]


def _would_have_shown(found: OpenFinding, hosts: Hosts) -> bool:
    """Whether this night looked where the finding was."""
    host = hosts.get(found["host"] or "")
    if host is None:
        return True
    if found["kind"] == "unreachable":
        return bool(host["status"] != "unreachable" or is_switched_off(host))
    entry, facts = host["stacks"].get(found["stack"] or "", host), host.get("facts")
    if "drift" not in host or "drift" not in entry or host.get("busy") or entry.get("busy"):
        return False
    if found["kind"] == "group" and not set(_absent(hosts, found)) <= set(found["absent"]):
        return False
    if found["kind"] in ("driver", "gpus"):
        return not facts or facts["gpu_status"] not in ("broken", "hung")
    return found["kind"] != "disk" or not facts or found["subject"] not in facts.get("hung_paths", ())


def _moves(before: Hosts, after: Hosts) -> Iterator[str]:
    """What changed without being wrong."""
    yield from (f"{name} is no longer checked" for name in before if name not in after)
    for name, host in after.items():
        if name not in before:
            yield f"{name} is new"
            continue
        for stack, entry in host["stacks"].items():
            old = before[name]["stacks"].get(stack, {})
            if (now := entry.get("generation")) and old.get("generation", now) != now:
                yield f"{name}: {stack} went from {old['generation'] or 'nothing'} to generation {now}"


def new_record(hosts: Hosts, error: str | None, earlier: Sequence[Night], time: datetime.datetime) -> Night:
    """`earlier` has the newest first."""
    moment = time.isoformat(timespec="seconds")
    before = {key(each): each for each in earlier[0]["open"]} if earlier else {}
    now = {key(each): each for each in _seen(hosts, error)}
    for name, each in now.items():
        each.update({"since": before[name]["since"] if name in before else moment, "confirmed": True})
    gone = [each for name, each in before.items() if name not in now]
    unseen = [each for each in gone if error or not _would_have_shown(each, hosts)]
    checked = next((each["hosts"] for each in earlier if each["hosts"]), None)
    return {
        "format": FORMAT,
        "time": moment,
        "error": error,
        "hosts": dict(hosts),
        "open": [*now.values(), *(each | {"confirmed": False} for each in unseen)],
        "previous": earlier[0]["time"] if earlier else None,
        "appeared": [each for name, each in now.items() if name not in before],
        # Nobody knows what became of a finding on a host that has left the inventory.
        "cleared": [each for each in gone if each not in unseen and each["host"] in (*hosts, None)],
        "moves": list(_moves(checked, hosts)) if checked and not error else [],
    }


def _files(folder: Path) -> list[Path]:
    """The newest first. They are numbered, since a clock can go back."""
    return sorted(folder.glob("[0-9]" * 8 + ".json.gz"), reverse=True)


def _is_night(record: dict[str, Any]) -> bool:
    if not made_to_fit(record, Night):
        return False
    found = [*record["open"], *record["appeared"], *record["cleared"]]
    try:
        named = [record["time"], record["previous"] or record["time"], *(each["since"] for each in found)]
        times = list(map(datetime.datetime.fromisoformat, named))
        datetime.date.fromisoformat(record["time"][:10])
    except (KeyError, ValueError):
        return False
    return all(time.tzinfo and time.year > 1970 for time in times) and all(
        {"host", "stack", "confirmed"} <= set(each) and (each["kind"] != "group" or "absent" in each) for each in found
    )


def read(folder: Path) -> Iterator[Night]:
    """The newest first. One that is damaged, or is another program's, is passed over."""
    for path in _files(folder):
        record = None
        with contextlib.suppress(OSError, EOFError, ValueError, RecursionError, zlib.error):
            record = json.loads(gzip.decompress(path.read_bytes()))
        if isinstance(record, dict) and is_ours(record, path) and _is_night(record):
            yield cast(Night, record)


def append(folder: Path, record: Night, keep: int) -> None:
    files = _files(folder)
    number = int(files[0].name[:8]) + 1 if files else 1
    write_file(folder / f"{number:08}.json.gz", gzip.compress(json.dumps(record).encode()))
    for path in _files(folder)[keep:]:
        if path.is_file():
            path.unlink()
