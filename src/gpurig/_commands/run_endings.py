"""`gpurig nightly runs`."""

import json
from typing import Annotated

import typer

from .._nightly.job import DEFAULT_NAME
from .._runs import endings
from .base import AsJson
from .display import say
from .nightly import Name, State, nightly

_ALWAYS_HELP = "Go on looking for runs that other machines start, or only while one is known."


@nightly.command()
def runs(
    always: Annotated[bool | None, typer.Option("--always/--not-always", help=_ALWAYS_HELP, show_default=False)] = None,
    name: Name = DEFAULT_NAME,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """Tell the addresses which of the runs with --notify have ended. cron repeats it while one has not."""
    look = endings.nightly_runs(always=always, name=name, state=state)
    if as_json:
        print(json.dumps(look, indent=2))
    else:
        for word, found in (("ended", look["ended"]), ("not ended", look["waiting"])):
            for host in found:
                say(f"{host}: {word}: {', '.join(found[host])}", stderr=False)
        again = f"cron looks again every {endings.MINUTES} minutes" if look["watching"] else "no run is waited for"
        say(again, stderr=False)
    refused = [
        f"{each['address']} did not take it: {each['cause']}" for each in look["notifications"] if "cause" in each
    ]
    for error in (*look["errors"], *refused):
        say(f"error: {error}")
    raise typer.Exit(1 if look["errors"] or refused else 0)
