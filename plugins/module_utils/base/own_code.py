"""Hands gpurig's host code to another process or interpreter, as the package `gpurig_host`.

The code is taken from the modules that are imported, since on a host it may lie in a zip or only in memory.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from types import ModuleType

from .files import write_file

PACKAGE = "gpurig_host"
_BASE = __name__.rsplit(".", 2)[0]
_RUN = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module(sys.argv.pop(1), {}, '__main__', True)"


def copied_name(name: str) -> str:
    """What a module of the host code is called in a copy."""
    return PACKAGE + name.removeprefix(_BASE)


def _source(module: ModuleType) -> str:
    try:
        return inspect.getsource(module)
    except (OSError, TypeError):  # An empty file has no source.
        return ""


def sources(*wanted: ModuleType) -> dict[str, str]:
    """The text of these modules and of what is imported of these packages, by path. Without any, all that is imported.

    The packages above them are left empty, so that they import nothing more.
    """
    tops = tuple(f"{module.__name__}." for module in wanted) or (f"{_BASE}.",)
    found = {}
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(tops):
            path = copied_name(name).replace(".", "/")
            found[f"{path}/__init__.py" if hasattr(module, "__path__") else f"{path}.py"] = _source(module)
    above = {f"{parent}/__init__.py" for path in found for parent in PurePosixPath(path).parents if parent.name}
    return dict.fromkeys(above, "") | found


def inline_command(python: str | Path, script: ModuleType) -> list[str]:
    """Runs a `script` that imports nothing of gpurig, and writes no file."""
    return [str(python), "-B", "-c", _source(script)]


def script_command(
    python: str | Path, folder: Path, script: ModuleType, *needs: ModuleType, flags: Sequence[str] = ()
) -> list[str]:
    """Copy `script` and the modules or packages that it `needs` into `folder`. The command runs it as `__main__`."""
    copy(folder, script, *needs)
    return command(python, folder, script, flags)


def copy(folder: Path, *wanted: ModuleType) -> None:
    for path, text in sources(*wanted).items():
        write_file(folder / path, text, sync=False)


def command(python: str | Path, folder: Path, script: ModuleType, flags: Sequence[str] = ()) -> list[str]:
    """Runs `script` from the copy in `folder`. Arguments that follow become its `sys.argv[1:]`."""
    return [str(python), *flags, "-c", _RUN, str(folder), copied_name(script.__name__)]
