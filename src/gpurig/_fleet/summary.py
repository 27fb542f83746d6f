"""Turns the records of drift checks into one report."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from .._nightly.history import Night, OpenFinding
from .._results import HostResult, Result, StackResult, exit_code, is_switched_off

# A day, and some room for a run that takes longer than the one before.
STALE_SECONDS = 26 * 3600
SKEW_SECONDS = 300
NIGHTS = 30
MAX_RECORDS = 120


class Changes(TypedDict):
    since: str | None
    appeared: list[OpenFinding]
    cleared: list[OpenFinding]
    moves: list[str]


class Day(TypedDict):
    date: str
    hosts: dict[str, str]


class FleetReport(Result):
    checked_at: str
    age_seconds: int
    stale: bool
    error: str | None
    open: list[OpenFinding]
    changes: Changes
    history: list[Day]
    notifications: NotRequired[list[dict[str, str]]]


def age_seconds(time: str, now: datetime.datetime) -> int:
    """Negative for a time in the future, where a clock is wrong by more than clocks usually differ."""
    age = int((now - datetime.datetime.fromisoformat(time)).total_seconds())
    return 0 if -SKEW_SECONDS <= age < 0 else age


def ago(seconds: int) -> str:
    """page.js says it the same way."""
    for unit, size, least in (("day", 86400, 2), ("hour", 3600, 1), ("minute", 60, 1)):
        if (count := abs(seconds) // size) >= least:
            return f"{count} {unit}{'s' * (count != 1)} {'ago' if seconds > 0 else 'in the future'}"
    return "just now"


def state_of(host: HostResult, stack: str | None = None) -> str:
    """Of one stack, or of a whole host: then its worst."""
    places: list[HostResult | StackResult] = [host["stacks"][stack]] if stack else [host, *host["stacks"].values()]
    if is_switched_off(host):
        return "off"
    found = [each for place in places for each in place.get("drift", ())]
    standing = [each for each in found if not each["acknowledged"]]
    if any(each["breaks"] for each in standing):
        return "broken"
    if any("drift" not in place for place in places) or (not stack and host["status"] != "ok"):
        return "unreachable" if host["status"] == "unreachable" else "failed"
    if standing and not (stack and places[0].get("busy")):
        return "drift"
    return "busy" if host.get("busy") or places[0].get("busy") else "acknowledged" if found else "clean"


def _nights(records: Sequence[Night]) -> list[Day]:
    """One for each day, the oldest first. A day without a check has no hosts, and so shows as a gap."""
    by_day = {record["time"][:10]: record["hosts"] for record in reversed(records) if record["hosts"]}
    last = datetime.date.fromisoformat(records[0]["time"][:10])
    days = [str(last - datetime.timedelta(days=back)) for back in reversed(range(NIGHTS))]
    first = min(record["time"][:10] for record in records)
    return [
        {"date": day, "hosts": {name: state_of(host) for name, host in by_day.get(day, {}).items()}}
        for day in days
        if day >= first
    ]


def summarise(records: Sequence[Night], now: datetime.datetime) -> FleetReport:
    """`records` has the newest first. After a run that failed, the hosts and the age are those of the last good one."""
    last = records[0]
    good = next((record for record in records if record["hosts"]), last)
    age = age_seconds(good["time"], now)
    return {
        "hosts": good["hosts"],
        "checked_at": good["time"],
        "age_seconds": age,
        "stale": not 0 <= age <= STALE_SECONDS,
        "error": last["error"],
        "open": last["open"],
        "changes": Changes(
            since=last["previous"], appeared=last["appeared"], cleared=last["cleared"], moves=last["moves"]
        ),
        "history": _nights(records),
    }


def report_code(report: FleetReport) -> int:
    """As for `drift`, but a report that is stale or whose last run failed vouches for nothing."""
    if report["stale"] or report["error"]:
        return 1
    unseen = (each["host"] for each in report["open"] if not (each["confirmed"] or each["acknowledged"]))
    return exit_code(report) or 3 * any(
        not (name and name in report["hosts"] and is_switched_off(report["hosts"][name])) for name in unseen
    )
