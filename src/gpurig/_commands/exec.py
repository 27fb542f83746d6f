"""`gpurig exec`."""

import json
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .. import InputError, exit_code
from .._api import exec as _exec
from . import display
from .base import Local, app, asked_password, with_host_options

_STACK = "An installed stack's name, or its file. Without -i or -l, it is for this machine."


class _TakesCommand(TyperCommand):
    """All after `--` is the command, and nothing before it is."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, [*args[:cut], *(f"--word={word}" for word in args[cut + 1 :])])
        if rest:
            raise InputError(f"{rest[0]} is neither the stack nor an option", hint="put `--` before the command")
        return rest

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def exec(
    stack: Annotated[str | None, typer.Argument(metavar="[STACK]", help=_STACK, show_default=False)] = None,
    word: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    local: Local = False,
    **options: Any,
) -> None:
    """Run the command after `--` in the environment on each host. Without one, open a shell on one host."""
    as_json = options.pop("as_json")

    def progress(host: str, line: str) -> None:
        # Otherwise stderr is the command's alone.
        if as_json or options["verbosity"]:
            display.say(f"{host}: {line}" if host else line)

    options.update(password=asked_password(options.pop("ask_pass")), progress=progress, local=local)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # So that the connections are closed. Under nohup, SIGHUP stays ignored.
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        result = _exec.exec(stack, word or (), capture=as_json, stdin=getattr(sys.stdin, "buffer", None), **options)
    except BrokenPipeError:
        # As under `| head`. Python would try to flush the stream again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None
    if as_json:
        print(json.dumps(result, indent=2))
    if len(result["hosts"]) > 1 or all(host["exit_code"] is None for host in result["hosts"].values()):
        display.show_problems(result)
    raise typer.Exit(exit_code(result))


app.command(cls=_TakesCommand, context_settings={"allow_extra_args": True})(
    with_host_options(exec, without=["hardware"])
)
