"""The command `share`."""

from typing import Annotated, Any

import typer

from .. import Result
from .._api import share as _share
from . import display
from .base import Local, flag, host_command, option

_Users = Annotated[list[str] | None, typer.Argument(metavar="[USER]...", help="Login names.", show_default=False)]


def _show(result: Result) -> None:
    for name, host in result["hosts"].items():
        if found := host.get("sharing"):
            guests = ", ".join([*found["users"], *([f"group {found['group']}"] if found["group"] else [])])
            display.say(f"{name}: {found['root']} is shared with {guests or 'nobody by name'}", stderr=False)
            for stack in found["stacks"] if guests else ():
                display.say(f"  to use {stack}: source {found['root']}/envs/{stack}/activate.sh", stderr=False)


@host_command(_show)
def share(
    users: _Users = None,
    group: Annotated[str | None, option("--group", "GROUP", "Everyone in this Unix group, which you are in.")] = None,
    stack: Annotated[
        str | None, option("--stack", "STACK", "Store its runs for them, if no inventory lists it.")
    ] = None,
    stop: Annotated[bool, flag("--stop", "Withdraw every invitation.")] = False,
    check: Annotated[bool, flag("--check", "Only tell what they cannot read.", "-C")] = False,
    local: Local = False,
    **options: Any,
) -> Result:
    """Let other Unix users rely on your stacks, read-only. `clean` then sees their work on every host."""
    return _share.share(users or (), group=group, stack=stack, stop=stop, check=check, local=local, **options)
