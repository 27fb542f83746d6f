"""Frees what the controller has downloaded for offline hosts. They keep what they were sent, so it only saves time."""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Collection, Iterator
from pathlib import Path

from ...module_utils.cleaning import offline_files
from ...module_utils.cleaning.plan import CleanPlan, CleanRequest
from ...module_utils.contract.results import CleanReport
from .gather import PARTIAL

FOLDER = "offline"


def _turns(cache: Path) -> Path:
    return cache / "once" / FOLDER


@contextlib.contextmanager
def in_use(cache: Path) -> Iterator[None]:
    """No clean frees a file meanwhile. Any number of applies may hold this at once."""
    _turns(cache).parent.mkdir(parents=True, exist_ok=True)
    with _turns(cache).open("a+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_SH)
        yield


def clean(cache: Path, only: Collection[str] | None, *, frees: bool) -> CleanReport:
    """`only` are the paths that the user has confirmed."""
    top, plan = cache / FOLDER, CleanPlan(CleanRequest(only=only), cache)
    with contextlib.ExitStack() as stack:
        try:
            if _turns(cache).exists() or (frees and top.is_dir()):
                _turns(cache).parent.mkdir(exist_ok=True)
                fcntl.flock(stack.enter_context(_turns(cache).open("a+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            plan.keep("controller", top, "an apply or a bundle is using it")
        else:
            begun = [each for each in top.glob(f"{PARTIAL}/{'[0-9a-f]' * 32}") if not each.is_symlink()]
            found = [*offline_files.conda_packages(top), *offline_files.by_hash(top), *begun]
            plan.finish_earlier(*offline_files.folders(top))
            plan.free("controller", top, "the controller's downloads for offline hosts", found)
        report = plan.report(freed=frees)
        if frees:
            plan.put_aside()
    plan.erase()
    return report
