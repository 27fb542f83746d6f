"""Writes a comparison of runs as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import datetime
import hashlib
import json
from pathlib import Path

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.narration import duration

from .._fleet.page import require_replaceable
from .comparison import Comparison
from .plots import Plot, Stretch, figure, is_alias, metric_names

_HERE = Path(__file__).parent
_WIDTH, _HEIGHT = 1000, 400
_MOST_ROWS = 300


def _path(plot: Plot, stretch: Stretch) -> str:
    places = [f"{plot.x(step) * _WIDTH:.0f} {(1 - plot.y(value)) * _HEIGHT:.0f}" for step, value in stretch.points]
    # A line of no length is drawn as a dot.
    return "M" + "L".join(places * (2 if len(places) == 1 else 1))


def _readings(plot: Plot) -> str:
    """For the values under the pointer."""
    kept = {run["key"]: [each for each in found if not each.is_replaced] for run, found in plot.lines}
    lines = {key: [[step, figure(value)] for each in kept[key] for step, value in each.points] for key in kept}
    return json.dumps(lines, separators=(",", ":"))


def _when(seconds: float) -> str:
    return f"{datetime.datetime.fromtimestamp(seconds).astimezone():%d %b %Y, %H:%M %Z}"


def render(comparison: Comparison, problems: list[str]) -> str:
    import jinja2

    runs, script = comparison["runs"], (_HERE / "page.js").read_text(encoding="utf-8")
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(when=_when, duration=duration, figure=figure, readings=_readings)
    return templates.from_string((_HERE / "page.html").read_text(encoding="utf-8")).render(
        **comparison,
        problems=problems,
        now=datetime.datetime.now().timestamp(),
        plots=[(Plot.of(name, runs), is_alias(name, runs)) for name in metric_names(runs)],
        tones={run["key"]: number % 8 for number, run in enumerate(runs)},
        path=_path,
        width=_WIDTH,
        height=_HEIGHT,
        most_rows=_MOST_ROWS,
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write(comparison: Comparison, problems: list[str], path: Path) -> None:
    require_replaceable(path)
    try:
        # A name that is not UTF-8 arrives with surrogates in it.
        write_file(path, render(comparison, problems).encode(errors="backslashreplace"))
    except OSError as error:
        raise GpurigError(f"cannot write {path}", str(error.strerror), "name another file for --html") from None
