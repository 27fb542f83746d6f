"""The `gpurig` command."""

import importlib
import pkgutil

from ansible_collections.gpurig.lab.plugins.module_utils.base.permissions import forbid_world_writes

from . import GpurigError, InputError, _commands
from ._commands import display
from ._commands.base import app

for _module in pkgutil.iter_modules(_commands.__path__):
    importlib.import_module(f"{_commands.__name__}.{_module.name}")


def main() -> None:
    forbid_world_writes()
    try:
        app()
    except GpurigError as error:
        display.say(f"error: {error}")
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
