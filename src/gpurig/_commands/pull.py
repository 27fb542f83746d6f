"""`gpurig pull`."""

from typing import Annotated, Any

import typer

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import LIVE

from .. import Result
from .._api import run_results
from .base import Local, host_command, option
from .display import printable, say
from .runs import ID_HELP

_MOST_NAMED = 8
_CHECKPOINT_HELP = "Also this checkpoint: its name or step, `last` or `all`."


def _list(heading: str, items: list[str]) -> None:
    more = [f"and {len(items) - _MOST_NAMED} more"] * (len(items) > _MOST_NAMED)
    for line in [heading, *(f"  {each}" for each in (*items[:_MOST_NAMED], *more))] * bool(items):
        say(printable(line), stderr=False)


def show(result: Result) -> None:
    for name, host in result["hosts"].items():
        if pulled := host.get("pulled"):
            [run] = host["runs"]
            counts = f"{len(pulled['new'])} new, {len(pulled['updated'])} updated, {pulled['unchanged']} unchanged"
            what = f"{run['id']} from {name} is in {pulled['folder']}: {counts}; {human_size(pulled['bytes'])} came"
            say(printable(what), stderr=False)
            sizes = {each: f"{each} ({human_size(size)})" for each, size in reversed(pulled["checkpoints"].items())}
            _list("checkpoints that came:", [sizes[each] for each in sizes if each in pulled["taken"]])
            beside = [f"{path}: the host's is {own}" for path, own in pulled["beside"].items()]
            _list("these differ from the host's, and stay as they are:", beside)
            staying = [sizes[each] for each in sizes if each not in pulled["taken"]]
            _list("checkpoints that --checkpoint NAME would bring:", staying)
            _list("left on the host (see --include):", [f"{path} ({why})" for path, why in pulled["left"].items()])
            if run["state"] in LIVE:
                say(f"the run is still {run['state']}; pull again for the rest")


@host_command(show)
def pull(
    run_id: Annotated[str, typer.Argument(metavar="ID", help=ID_HELP)],
    output: Annotated[str | None, option("--output", "DIR", "Make the run's folder there, and not here.", "-o")] = None,
    checkpoint: Annotated[list[str] | None, option("--checkpoint", "NAME", _CHECKPOINT_HELP)] = None,
    include: Annotated[list[str] | None, option("--include", "PATTERN", "Also these files or folders.")] = None,
    local: Local = False,
    **options: Any,
) -> Result:
    """Bring a run's log, metrics and chosen checkpoints home. It goes on after a cut, and overwrites nothing."""
    return run_results.pull(run_id, output, checkpoints=checkpoint or (), include=include or (), local=local, **options)
