"""Runs a job's checks in order and records each result as a line of JSON."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import os
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from . import tracing
from .verdict import CannotRun, describe, misses_gpu

BEGINS = "gpurig check: "


def _attempt(check: dict[str, Any]) -> dict[str, Any]:
    try:
        module = importlib.import_module("." + check["module"], __package__)
        return {"status": "passed", "detail": getattr(module, check["function"])(check["params"])}
    except CannotRun as error:
        return {"status": "not_run", "detail": describe(error)}
    except BaseException as error:
        traceback.print_exc()
        return {"status": "failed", "detail": describe(error), "misses_gpu": misses_gpu(error)}


def main(job: Path, results: Path) -> None:
    faulthandler.enable()
    for check in json.loads(job.read_text()):
        print(BEGINS + check["name"], flush=True)
        if not (check["params"].get("cards") or check["params"].get("model")):
            # Such a check mostly imports, which leaves no garbage to look for. The others' garbage holds tensors.
            gc.set_threshold(200_000)
            tracing.before_check(check["name"])
        # This timer needs no GIL, so it also ends a hang in native code, and it logs where each thread stood.
        faulthandler.dump_traceback_later(check["timeout"], exit=True, file=2)
        started = time.monotonic()
        result = _attempt(check)
        if result["status"] == "passed":
            tracing.after_pass(check["name"])
        with results.open("a") as stream:
            stream.write(json.dumps({**result, "seconds": time.monotonic() - started}) + "\n")
        if result["status"] != "passed":
            # Half-imported modules or a spoilt CUDA context must not be blamed on the next check.
            break
    # Engines can hang in their exit handlers. The caller ends whatever is left of the process group.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
