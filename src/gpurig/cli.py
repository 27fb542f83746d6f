"""The `gpurig` command."""

import atexit
import gc
import sys

import typer

from ansible_collections.gpurig.lab.plugins.module_utils.base.permissions import forbid_world_writes

from . import GpurigError, InputError
from ._commands import application


def __getattr__(name: str) -> typer.Typer:
    """`app` is the application with all of its commands."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    application.register()
    return application.app


def main() -> None:
    # Imports make many objects and little garbage, for which Python would also search them all on its way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    forbid_world_writes()
    if not set(sys.argv[1:]) <= {"-h", "--help", "--version"}:
        application.register(sys.argv[1])
    try:
        application.app()
    except GpurigError as error:
        from ._commands import display

        display.say(f"error: {error}")
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
