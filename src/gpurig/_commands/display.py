"""What the command shows: progress and errors on stderr, results on stdout. All of it reads without colour."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size
from ansible_collections.gpurig.lab.plugins.module_utils.checks.scripts.grpo import SAMPLE
from ansible_collections.gpurig.lab.plugins.module_utils.contract.results import CheckResult
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import COST, MOVED, WARNING

from .._ansible.runner import Progress
from .._results import HostResult, Result, StackResult, is_switched_off

_STYLES = {"ok": "green", "passed": "green", "full": "green", "partial": "yellow", "not_run": "yellow"}
_STYLES |= dict.fromkeys(("failed", "refused", "unreachable", "broken", "hung"), "red")


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def say(text: str, stderr: bool = True) -> None:
    _console(stderr).print(text, soft_wrap=True)


def printable(text: str) -> str:
    """File names come from the host, and must not steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


@contextmanager
def live_progress(keep_lines: bool = False) -> Iterator[Progress]:
    """On a terminal, a line per host with its step and how long that has taken. Elsewhere, a line per step."""
    console = _console(stderr=True)
    if keep_lines or not console.is_terminal:
        yield lambda host, line: say(f"{host}: {line}" if host else line)
        return
    steps: dict[str, tuple[str, float]] = {}

    def board() -> Table:
        grid = Table.grid(padding=(0, 2))
        for host, (line, since) in sorted(steps.copy().items()):
            grid.add_row(Text(host, "bold"), Text(line), Text(f"{time.monotonic() - since:.0f} s", "dim"))
        return grid

    def update(host: str, line: str) -> None:
        if host and not line.startswith((COST, MOVED, WARNING)):
            steps[host] = (line, time.monotonic())
        else:
            console.print(f"{host}: {line}" if host else line, soft_wrap=True)

    with Live(get_renderable=board, console=console, transient=True, refresh_per_second=2):
        yield update


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        grid.add_column(header, overflow="fold")
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else str(cell), _STYLES.get(str(cell), "")) for cell in row))
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def entries(result: Result) -> Iterator[tuple[str, HostResult, str | None, StackResult]]:
    for name, host in result["hosts"].items():
        if not host["stacks"]:
            yield name, host, None, {}
        for stack, entry in host["stacks"].items():
            yield name, host, stack, entry


def show_problems(result: Result) -> None:
    for name, host in result["hosts"].items():
        for note in host.get("notes", ()):
            say(f"warning: {name}: {note}")
        if is_switched_off(host):
            say(f"warning: {name} is ephemeral and does not answer, so it was not examined")
        elif host["status"] != "ok":
            error = host["error"] or "it failed"
            say(f"error: {error}" if name in error.partition("\n")[0] else f"error: {name}: {error}")


def show_probe(result: Result) -> None:
    rows: list[list[object]] = []
    for name, host in result["hosts"].items():
        if not (facts := host.get("facts")):
            rows.append([name, host["status"], *[None] * 7])
            continue
        cards = Counter(f"{gpu['name']} ({gpu['compute_capability']})" for gpu in facts["gpus"] if not gpu["error"])
        gpus = ", ".join(f"{count} x {card}" for card, count in cards.items()) or facts["gpu_status"]
        root = facts["root"]
        sizes = (facts["memory_bytes"], root["disk"]["free_bytes"] if root else None)
        memory, free = (size and human_size(size) for size in sizes)
        cpus = facts["cpus"] and f"{facts['cpus']:g}"
        rows.append(
            [name, gpus, facts["driver"], facts["glibc"], facts["gcc"], cpus, memory, root and root["path"], free]
        )
        if facts["gpu_error"]:
            say(f"warning: {name}: {facts['gpu_error']}")
    table(["host", "GPUs", "driver", "glibc", "gcc", "CPUs", "memory", "root", "free"], rows)


def show_plan(result: Result) -> None:
    for name, host, stack, entry in entries(result):
        say(f"{name}: {stack}: {entry.get('verdict', 'failed')}" if stack else f"{name}: {host['status']}", False)
        for line in (*entry.get("choices", ()), *(f"warning: {each}" for each in entry.get("warnings", ()))):
            say(f"  {line}", stderr=False)
        for line in entry.get("cost_notes", ()):
            say(f"  {COST}{line}", stderr=False)
        planned = [each for each in host["stacks"].values() if "cost" in each]
        if len(planned) > 1 and stack == [*host["stacks"]][-1]:
            say(f"{name}: all stacks together: {host['cost_notes'][0]}", stderr=False)


def show_lock(result: Result) -> None:
    rows = []
    for name, host, stack, entry in entries(result):
        counts = ", ".join(f"{count} {kind}" for kind, count in entry.get("counts", {}).items() if count)
        state = ("written" if entry["changed"] else "unchanged") if "lock" in entry else host["status"]
        rows.append([name, stack, entry.get("verdict", state), counts or None, entry.get("lock")])
    table(["host", "stack", "lock", "holds", "file"], rows)


def _lacked_a_gpu(check: CheckResult) -> bool:
    return check["status"] == "not_run" and "no GPU is visible" in check["detail"]


def _ending(host: str, stack: str, entry: StackResult) -> Iterator[str]:
    """What a first install means, for someone who has not read the docs."""
    checks = entry.get("checks", [])
    left = [check["name"] for check in checks if _lacked_a_gpu(check)]
    if left:
        passed = sum(check["status"] == "passed" for check in checks)
        summary = "is ready for work on the CPU" if passed + len(left) == len(checks) else "is installed"
        yield f"{stack} {summary}: {passed} checks passed. No GPU is visible, so these did not run: {', '.join(left)}"
    for check in checks:
        if check["name"] == "smoke_run" and (sample := check["detail"].partition(SAMPLE)[2]):
            yield f"after its training steps, the model wrote: {printable(sample)}"
    if stack == "quickstart" and (prefix := entry.get("prefix")):
        where = f"--root {prefix.rsplit('/', 3)[0]}" if host == "localhost" else f"-l {shlex.quote(host)}"
        yield f"next, watch it train: gpurig run quickstart {where} --wait"


def show_apply(result: Result, every_check: bool = False) -> None:
    """`verify` lists every check. `apply` lists them when it has run some, and for one host only."""
    rows, details = [], []
    ending: list[str] = []
    for name, host, stack, entry in entries(result):
        checks = entry.get("checks", [])
        counts = ", ".join(f"{n} {status}" for status, n in Counter(check["status"] for check in checks).items())
        changed = ("yes" if entry["changed"] else "no") if "changed" in entry else None
        status = entry.get("verdict", host["status"])
        rows.append([name, stack, status, changed, entry.get("generation"), entry.get("verified"), counts or None])
        if every_check or (entry.get("changed") and len(result["hosts"]) == 1):
            is_summed_up = not every_check and host["status"] == "ok"
            for check in checks:
                detail = check["detail"].partition(SAMPLE)[0] if is_summed_up else check["detail"]
                if not (is_summed_up and _lacked_a_gpu(check)):
                    details.append([name, stack, check["name"], check["status"], detail])
            ending += _ending(name, str(stack), entry) if is_summed_up else []
    if details:
        table(["host", "stack", "check", "status", "detail"], details)
        print()
    table(["host", "stack", "status", "changed", "generation", "verified", "checks"], rows)
    hosts = result["hosts"].items()
    for group in sorted({(*sorted([name, *host.get("shares_root_with", ())]),) for name, host in hosts}):
        if len(group) > 1:
            say(f"{', '.join(group)} share one root")
    prefixes = [(entry.get("prefix"), stack) for *__, stack, entry in entries(result)]
    links = {(prefix.rsplit("/", 3)[0], stack) for prefix, stack in prefixes if prefix}
    for root, stack in sorted(links):
        say(f"to use {stack}: source {root}/envs/{stack}/activate.sh")
    for line in ending:
        say(line)


def show_builds(result: Result) -> None:
    rows = [
        [
            name,
            job.get("name"),
            job.get("waits_for", job["state"]),
            f"{job.get('units_done')} of {job.get('units_total')}",
            job["log"],
        ]
        for name, host in result["hosts"].items()
        for job in host.get("builds", ())
    ]
    table(["host", "extension", "state", "units", "log"], rows) if rows else say("no build is unfinished", False)
