"""What can be done with a run that exists: describe it, wait for its news, and stop it."""

from __future__ import annotations

import time
from pathlib import Path
from typing import cast

from ..base import process_tree
from ..base.errors import GpurigError
from ..base.jobs import wait_until
from ..contract.runs import PublicRecord, ReadPosition, RunAnswer, RunReport
from . import metrics
from .folder import LIVE, RunFolder

_STOP_SECONDS = 120
_LONGEST_WAIT = 30
_MOST_BYTES = 1 << 18
_METRICS_HISTORY, _EARLIER_STEPS = 1 << 16, 12


def describe(folder: RunFolder) -> RunReport:
    record = folder.standing()
    shown = cast(RunReport, {key: record.get(key) for key in PublicRecord.__annotations__})
    if record["state"] not in LIVE:
        shown["dashboard_port"] = None
    return {**shown, "folder": str(folder.path), "log": str(folder.log), "smoke": bool(record["definition"]["steps"])}


def _wait_for_end(folder: RunFolder, seconds: float) -> bool:
    """By the record, which is live a moment before the supervisor is."""
    return wait_until(lambda: folder.standing()["state"] not in LIVE, seconds)


def _since(path: Path, offset: int | None, history: int) -> tuple[list[str], int]:
    """The whole lines after `offset`, and where they end. Without an offset, those of the last `history` bytes."""
    try:
        with path.open("rb") as stream:
            size = stream.seek(0, 2)
            begin = stream.seek(max(0, size - history) if offset is None else min(offset, size))
            data = stream.read(_MOST_BYTES)
    except FileNotFoundError:
        return [], 0
    whole = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] or (data if len(data) == _MOST_BYTES else b"")
    lines = whole.decode(errors="replace").splitlines()
    return lines[1:] if offset is None and begin else lines, begin + len(whole)


def news(folder: RunFolder, seen: ReadPosition, wait: float, with_log: bool) -> RunAnswer:
    """The run, with the steps and log lines that are new. Pass the result's `seen` to the next call."""
    if wait and (record := folder.standing()).get("slurm") and record["state"] == "queued":
        # Each call asks squeue, so they become rarer. The start shows in the folder at once.
        wait = min(max(wait, (time.time() - (record["queued"] or 0)) / 10), _LONGEST_WAIT)
        wait_until(lambda: folder.standing()["state"] != "queued", wait)
    else:
        _wait_for_end(folder, wait)
    run = describe(folder)
    if seen and seen["attempt"] != run["attempt"]:
        seen = {"metrics": 0, "log": 0}
    steps, saved = _since(folder.metrics, seen.get("metrics"), _METRICS_HISTORY)
    lines, log = _since(folder.log, seen.get("log"), 4000) if with_log else ([], 0)
    position: ReadPosition = {"attempt": run["attempt"], "metrics": saved, "log": log}
    whole = [row for row in metrics.rows(steps) if not row.get("evaluation")]
    whole = whole if "metrics" in seen else whole[-_EARLIER_STEPS:]
    return {"changed": False, "runs": [run], "steps": whole, "lines": lines, "seen": position}


def stop(folder: RunFolder, check_mode: bool) -> bool:
    """True if it was running. Only processes that the run has started get a signal."""
    is_live, strays = folder.standing()["state"] in LIVE, folder.strays()
    if not check_mode:
        folder.settle()
    if check_mode or not (is_live or strays):
        return is_live or bool(strays)
    if is_live:
        folder.job.stop()
        if folder.job.submission.ticket and not _wait_for_end(folder, _STOP_SECONDS / 2):
            folder.job.submission.cancel()  # It is suspended or stuck, or has been requeued meanwhile.
        if not _wait_for_end(folder, _STOP_SECONDS):
            hint = "it will end when it can; a process that is stuck in the GPU driver needs an administrator"
            raise GpurigError(f"run {folder.path.name} has not stopped after {_STOP_SECONDS} s", hint=hint)
    folder.settle()
    if folder.record["state"] in LIVE:
        process_tree.end_recorded(folder.record["processes"])
        folder.end("stopped", "it was stopped after its supervisor had died")
    return True
