"""Writes a report as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import datetime
import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size, write_file
from ansible_collections.gpurig.lab.plugins.module_utils.probe.facts import Facts
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.host_hardware import watched_disks

from .._nightly import history
from .._results import HostResult, Result
from . import activity, summary

if TYPE_CHECKING:
    import jinja2

_HERE = Path(__file__).parent
_GENERATOR = b'<meta name="generator" content="gpurig">'
# Who is on a card is soon out of date.
_STATUS_STALE_SECONDS = 600
# From the worst to the best. Each has a sign and a word, so that none depends on its colour.
STATES = {
    "broken": ("✕", "broken"),
    "failed": ("!", "not examined"),
    "unreachable": ("?", "unreachable"),
    "drift": ("▲", "drift"),
    "busy": ("◐", "busy"),
    "acknowledged": ("○", "acknowledged"),
    "off": ("–", "off"),
    "clean": ("✓", "clean"),
}


def _gpus(facts: Facts) -> dict[str, str | None]:
    names = (activity.card_name(gpu["name"]) for gpu in facts["gpus"] if not gpu["error"])
    cards = ", ".join(f"{count} × {name}" for name, count in Counter(names).items())
    lost = sum(bool(gpu["error"]) for gpu in facts["gpus"])
    fault = "driver does not answer" if facts["gpu_status"] in ("broken", "hung") else f"{lost} lost" if lost else None
    return {"cards": cards or ("" if fault else "no GPU"), "driver": facts["driver"], "fault": fault}


def _disks(host: HostResult) -> list[dict[str, object]]:
    findings = {each["subject"]: each for each in host.get("drift", ()) if each["kind"] == "disk"}
    disks = []
    for mount, disk in watched_disks(host["facts"]).items():
        free, total = disk["free_bytes"] or 0, disk["total_bytes"] or 1
        # Where blocks are reserved, a finding's figure is lower, and the two must not disagree.
        stated = re.match(r"(\d+)%", findings[mount]["actual"] or "") if mount in findings else None
        percent = int(stated[1]) if stated else math.ceil(100 - 100 * free / total)
        disks.append({"mount": mount, "percent": percent, "free": human_size(free), "is_full": mount in findings})
    return disks


def _row(number: int, name: str, host: HostResult, report: summary.FleetReport) -> dict[str, Any]:
    found = [each for each in report["open"] if each["host"] == name]
    stacks = {
        stack: {
            "state": summary.state_of(host, stack),
            "count": len(entry.get("drift", ())),
            "generation": entry.get("generation"),
            "verified": entry.get("verified"),
        }
        for stack, entry in host["stacks"].items()
    }
    return {
        "id": f"host-{number}",
        "name": name,
        "state": summary.state_of(host),
        "busy": host.get("busy"),
        "gpus": host.get("facts") and _gpus(host["facts"]),
        "disks": _disks(host) if host.get("facts") else [],
        "stacks": stacks,
        "findings": sorted(found, key=lambda each: (bool(each["acknowledged"]), not each["breaks"])),
        "nights": [(night["date"], night["hosts"].get(name)) for night in report["history"]],
    }


def _when(time: str) -> str:
    return f"{datetime.datetime.fromisoformat(time):%a %d %b %Y, %H:%M}"


def _quoted_code(text: str) -> list[tuple[bool, str]]:
    parts = text.split("`")
    return [(bool(index % 2), part) for index, part in enumerate(parts)] if len(parts) % 2 else [(False, text)]


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(when=_when, ago=summary.ago, line=history.line, quoted_code=_quoted_code)
    return templates


def _render(template: str, hosts: Mapping[str, HostResult], **values: object) -> str:
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    # A drift check tells of a host that it has not seen in its own place.
    names = [
        name for name in sorted(hosts, key=activity.naturally) if not values["report"] or "activity" in hosts[name]
    ]
    page = _templates().get_template(template)
    return page.render(
        machines=[
            {"name": name, "activity": activity.of_host(hosts[name]), "problem": activity.problem(hosts[name])}
            for name in names
        ],
        hosts=len(hosts),
        skew_seconds=summary.SKEW_SECONDS,
        free=sum(map(activity.free_cards, filter(None, map(activity.status_in, hosts.values())))),
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )


def render(report: summary.FleetReport) -> str:
    hosts = report["hosts"]
    names = sorted(hosts, key=activity.naturally)
    rows = [_row(number, name, hosts[name], report) for number, name in enumerate(names)]
    sizes = Counter(group for host in hosts.values() for group in host.get("groups", ()))
    groups = defaultdict(list)
    for row in rows:
        # A host stands once, under the most specific of its groups.
        groups[min(hosts[row["name"]].get("groups") or [""], key=lambda group: (sizes[group], group))].append(row)
    order, counts = list(STATES), Counter(row["state"] for row in rows)
    return _render(
        "page.html",
        hosts,
        report=report,
        states=STATES,
        groups=sorted(groups.items(), key=lambda pair: (not pair[0], -len(pair[1]), pair[0])),
        stacks=[name for name, __ in Counter(stack for row in rows for stack in row["stacks"]).most_common()],
        counts={state: counts[state] for state in order if counts[state]},
        cards=sum(not gpu["error"] for host in hosts.values() if host.get("facts") for gpu in host["facts"]["gpus"]),
        troubled=sorted(
            (row for row in rows if row["findings"] or row["busy"]), key=lambda row: order.index(row["state"])
        ),
        checked_at=report["checked_at"],
        stale_seconds=summary.STALE_SECONDS,
        reload_seconds=None,
    )


def require_replaceable(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            is_free = (start := stream.read(1000)) == b"" or _GENERATOR in start
    except FileNotFoundError:
        is_free = True
    except OSError:
        is_free = False
    if not is_free:
        raise InputError(f"{path} is not a page of gpurig's, and is left as it is", hint="name another file for --html")


def _write(text: str, path: Path) -> None:
    require_replaceable(path)
    try:
        # A file name that is not UTF-8 arrives with surrogates in it.
        write_file(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise GpurigError(f"cannot write {path}", str(error.strerror), "name another file for --html") from None


def write(report: summary.FleetReport, path: Path) -> None:
    _write(render(report), path)


def write_status(result: Result, path: Path, reload_seconds: float | None = None) -> None:
    """The page of `gpurig status`. It has looked for no drift, and so calls no host clean."""
    hosts = result["hosts"]
    text = _render(
        "layout.html",
        hosts,
        report=None,
        cards=sum(not gpu["error"] for host in hosts.values() for gpu in host.get("gpus", ())),
        checked_at=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        stale_seconds=_STATUS_STALE_SECONDS,
        reload_seconds=reload_seconds and max(5, round(reload_seconds)),
    )
    _write(text, path)


def write_result(result: Result, path: Path) -> None:
    """The page of one drift check, which has no history."""
    now = datetime.datetime.now().astimezone()
    write({**summary.summarise([history.new_record(result["hosts"], None, [], now)], now), "history": []}, path)
