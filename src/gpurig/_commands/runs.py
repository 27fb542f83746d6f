"""`gpurig runs`."""

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from ansible_collections.gpurig.lab.plugins.module_utils.contract.runs import RunReport
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.narration import duration

from .. import exit_code
from .._api import run_results
from .._runs.comparison import Comparison
from .._runs.plots import Plot, figure, is_alias, last_metrics, metric_names
from . import display
from .base import Local, app, asked_password, flag, option, with_host_options
from .display import printable, table

_MOST_RUNS, _MOST_ROWS, _MOST_METRICS, _MOST_PLOTS, _MOST_DIFF_LINES = 30, 40, 12, 3, 60
_ROWS, _COLUMNS = 11, 64
_COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
ID_HELP = "A run's id, a unique prefix of it, its label, or `last`."


def _out(text: str = "") -> None:
    display.say(printable(text), stderr=False)


def _short(text: str | None, length: int) -> str | None:
    text = text and printable(text)
    return text if not text or len(text) <= length else f"{text[: length // 3]}...{text[length // 3 + 3 - length :]}"


def _row(host: str, run: RunReport) -> list[object]:
    progress = run.get("progress") or {}
    step = f"{progress['step']} of {total}" if (total := progress.get("total")) and "step" in progress else None
    age = f"{duration(max(0, time.time() - run['started']))} ago"
    texts = [_short(run.get("label"), 40), _short(shlex.join(run.get("arguments") or ()), 60) or None]
    return [host, run["id"], texts[0], run["state"], age, step or progress.get("step"), last_metrics(run), texts[1]]


_HEADERS = ["host", "run", "label", "state", "started", "step", "last metrics", "arguments"]


def _show_list(result: run_results.RunsResult, every_run: bool) -> None:
    runs = [(name, run) for name, host in result["hosts"].items() for run in host.get("runs", ())]
    runs.sort(key=lambda each: each[1].get("queued") or each[1]["started"])
    older = [] if every_run else [each for each in runs[:-_MOST_RUNS] if each[1]["ended"] or each[1]["error"]]
    if runs:
        table(_HEADERS, [_row(*each) for each in runs if each not in older])
    elif asked := [name for name, host in result["hosts"].items() if host["status"] == "ok"]:
        _out(f"no run has been started on {', '.join(asked)}")
    if older:
        display.say(f"--all also lists {len(older)} older runs")


def _side_by_side(title: str, keys: Sequence[str], rows: Mapping[str, Sequence[str | None]], most: int) -> None:
    _out()
    shown = list(rows.items())[:most]
    table([title, *keys], [[_short(name, 60), *(_short(value, 80) for value in values)] for name, values in shown])
    if len(rows) > most:
        _out(f"and {len(rows) - most} more, which --all shows")


def drawn(plot: Plot, columns: int = _COLUMNS) -> list[str]:
    """Each run's curve is written in its letter, and `*` stands where curves meet."""
    grid = [[" "] * columns for __ in range(_ROWS)]
    for run, stretches in plot.lines:
        cells = set()
        for stretch in (each for each in stretches if not each.is_replaced):
            places = [(round(plot.x(step) * (columns - 1)), plot.y(value)) for step, value in stretch.points]
            cells |= {(column, round(height * (_ROWS - 1))) for column, height in places}
            for (left, low), (right, high) in pairwise(places):
                between = ((at, low + (high - low) * (at - left) / (right - left)) for at in range(left + 1, right))
                cells |= {(column, round(height * (_ROWS - 1))) for column, height in between}
        for column, row in cells:
            grid[row][column] = run["key"][-1] if grid[row][column] == " " else "*"
    rows = [] if not plot.values else range(_ROWS) if plot.values[0] < plot.values[1] else [_ROWS // 2]
    labels = {row: figure(plot.value_at(row / (_ROWS - 1))) for row in (0, _ROWS // 2, _ROWS - 1)}
    lines = [f"{labels.get(row, ''):>10} |{''.join(grid[row]).rstrip()}" for row in reversed(rows)]
    first, last = map(str, plot.steps)
    lines += [f"{'':>10} +{'-' * columns}", f"{'step':>10}  {first}{last:>{columns - len(first)}}"] * bool(rows)
    return lines + [f"{'':>10}  {run['key']}: {value} at step {step}" for run, step, value in plot.faults]


def _show_plot(plot: Plot, keys: Sequence[str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    _out()
    _out(plot.name + " (log scale)" * plot.is_log)
    for line in drawn(plot, max(30, min(_COLUMNS, console.width - 14))):
        text = Text(line)
        for number, key in enumerate(keys):
            text.highlight_regex(f"{key[-1]}+", _COLOURS[number % len(_COLOURS)])
        console.print(text, soft_wrap=True)


def _show_code(comparison: Comparison, most: int) -> None:
    lines = []
    for diff in comparison["diffs"]:
        lines += ["", f"{diff['file']}, from {diff['before'] or 'its commit'} to {', '.join(diff['after'])}:"]
        lines += [f"  {line.expandtabs(4)}" for line in diff["lines"]]
    for line in lines[:most]:
        _out(line)
    if len(lines) > most:
        _out(f"and {len(lines) - most} more lines, which --all and --html show")


def show_comparison(comparison: Comparison, patterns: Sequence[str] = (), everything: bool = False) -> None:
    runs, more = comparison["runs"], 1_000_000 * everything
    keys, names = [run["key"] for run in runs], metric_names(runs)
    table(["", *_HEADERS[:6]], [[run["key"], *_row(run["inventory_host"], run)[:6]] for run in runs])
    if len(runs) == 1:
        shared = {name: [value] for name, value in comparison["shared_parameters"].items()}
        _side_by_side("parameters", keys, shared, _MOST_ROWS + more)
    else:
        parts = {"parameters": comparison["parameters"], "lock": comparison["lock"], "code": comparison["code"]}
        for title in filter(parts.get, parts):
            _side_by_side(title, keys, parts[title], _MOST_ROWS + more)
        _show_code(comparison, _MOST_DIFF_LINES + more)
        if same := [title for title in parts if not parts[title]]:
            _out()
            _out(f"no difference in: {', '.join(same)}")

    fitting = {each: [name for name in names if name == each or fnmatchcase(name, each)] for each in patterns}
    chosen = [name for each in fitting.values() for name in each] or [n for n in names if not is_alias(n, runs)]
    curves = [run["curves"] for run in runs]
    last = {name: [figure(each[name]["last"]) if name in each else None for each in curves] for name in chosen}
    if last:
        _side_by_side("last value", keys, last, len(last) if any(fitting.values()) else _MOST_METRICS + more)
    else:
        _out()
        _out("no log has given a metric; print lines such as `step=10 loss=0.3`, or JSON")
    plots = [Plot.of(name, runs) for name in last]
    for plot in plots if any(fitting.values()) else [p for p in plots if p.steps[0] < p.steps[1]][:_MOST_PLOTS]:
        _show_plot(plot, keys)
    for pattern in (each for each in fitting if not fitting[each]):
        display.say(f"warning: no metric is named {pattern!r}; --all lists them")
    for run in runs:
        for note in run["notes"]:
            display.say(f"warning: run {run['id']}: {note}")


@app.command()
@with_host_options
def runs(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=ID_HELP, show_default=False)] = None,
    html: Annotated[str | None, option("--html", "FILE", "Write the comparison as one page.")] = None,
    metric: Annotated[list[str] | None, option("--metric", "NAME", "Draw this one; `*` is any text.", "-m")] = None,
    everything: Annotated[bool, flag("--all", "Leave nothing out of a long list or table.")] = False,
    local: Local = False,
    **options: Any,
) -> None:
    """List the runs with their last metrics, or compare these: parameters, code, lock and curves."""
    as_json, password = options.pop("as_json"), asked_password(options.pop("ask_pass"))
    with display.live_progress() as progress:
        result = run_results.runs(ids or (), html=html, local=local, password=password, progress=progress, **options)
    if as_json:
        print(json.dumps(result, indent=2))
    elif "comparison" in result and result["comparison"]["runs"]:
        show_comparison(result["comparison"], metric or (), everything)
    else:
        _show_list(result, everything)
    if html and any(host["status"] == "ok" for host in result["hosts"].values()):
        display.say(f"wrote {printable(html)}")
    display.show_problems(result)
    raise typer.Exit(exit_code(result))
