"""The command `clean`."""

import sys
from collections.abc import Callable
from typing import Annotated, Any, cast

import typer

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size

from .. import Result
from .._api import clean as _clean
from . import display
from .base import Local, StackArgument, flag, host_command, option


class _Offer(dict):
    """A report, with the way to act on it. The question must wait until the live progress has left the terminal."""

    accept: Callable[..., Result]


def _total(result: Result) -> str:
    return human_size(sum(outcome["bytes"] for outcome in _clean.outcomes(result).values()))


def _show(result: Result) -> None:
    found = _clean.outcomes(result)
    kept = [
        [name, each["kind"], each["path"], each["bytes"] and human_size(each["bytes"]), each["reason"]]
        for name in found
        for each in found[name]["kept"]
    ]
    going = [
        [name, each["kind"], each["path"], human_size(each["bytes"]), each["detail"]]
        for name in found
        for each in found[name]["items"]
    ]
    for verb, rows in (("stays", kept), ("goes", going)):
        if rows:
            display.table(["host", verb, "path", "size", "why" if rows is kept else "what"], rows)
            print()
    if not going:
        display.say("there is nothing to free" if found else "no host could be looked at", stderr=False)
        return
    offer: object = result
    if isinstance(offer, _Offer):
        if not (sys.stdin.isatty() and typer.confirm(f"Free {_total(result)}?", err=True)):
            display.say(f"nothing was freed; --yes frees {_total(result)}", stderr=False)
            return
        with display.live_progress() as progress:
            result.update(offer.accept(progress=progress))
    display.say(f"freed {_total(result)}", stderr=False)


@host_command(_show)
def clean(
    stack: StackArgument = None,
    yes: Annotated[bool, flag("--yes", "Free it without asking.", "-y")] = False,
    assume_ended: Annotated[
        float | None, option("--assume-ended", "DAYS", "Count jobs on other hosts as ended after this many days.")
    ] = None,
    ignore_user: Annotated[
        list[str] | None, option("--ignore-user", "USER", "Keep nothing for this other user's runs and shells.")
    ] = None,
    local: Local = False,
    **options: Any,
) -> Result:
    """Show the old generations, caches and build folders that nothing needs, and free them once you confirm."""
    options.update(assume_ended=assume_ended, ignore_users=ignore_user or (), local=local)
    result = _clean.clean(stack, yes=yes, **options)
    if yes:
        return result
    offer = _Offer(result)
    offer.accept = lambda **more: _clean.clean(stack, confirmed=result, **{**options, **more})
    return cast(Result, offer)
