"""Sends the code of an inspection to an interpreter through its standard input, so that no file is put on the host."""

from __future__ import annotations

import json

from ...module_utils.base import dists, process_tree
from ...module_utils.base.errors import GpurigError
from ...module_utils.inspection import binaries, conductor, contents, report
from ...module_utils.inspection.conductor import MARK
from ...module_utils.wheel_build import elf
from ..config.values import shell_path
from ..transport import piped
from ..transport.remote import Shell

_VERSION_TEST = """
import sys
if sys.version_info < (3, 8):
    sys.exit("it is Python " + sys.version.split()[0])
"""
_CALL = """
def call(program, function, arguments):
    getattr(importlib.import_module("gpurig_host.inspection.conductor"), function)(program, **json.loads(arguments))
"""


def gather(host: Shell, python: str, seconds: float) -> report.InspectionReport:
    """The facts about `python`, which is an interpreter or the folder of an environment."""
    program = _VERSION_TEST + piped.importer(dists, process_tree, elf, report, binaries, contents, conductor) + _CALL
    arguments = json.dumps({"login": not host.is_local, "seconds": seconds})
    # -I and -S keep the environment's own code, which may be what is broken, out of this first process.
    command = f'p={shell_path(python)}; if [ -d "$p" ]; then p=$p/bin/python; fi; "$p" -I -S -B -'
    output = host.shell(command, f"{program}\ncall({program!a}, 'main', {arguments!a})\n".encode())[1]
    __, found, answer = output.rpartition(f"\n{MARK}")
    if not found:
        hint = "give the full path of a Python 3.8 or newer, or of its environment; `which python` shows it"
        raise GpurigError(f"cannot inspect {python} on {host.name}", output.strip()[-600:] or "it gave no answer", hint)
    return json.JSONDecoder().raw_decode(answer)[0]
