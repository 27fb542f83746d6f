"""The `free` strategy pauses after each step, also when it has no worker to wait for, as after a `meta` task.

This shortens those pauses. The names are private, so a version of Ansible without them is left as it is.
"""

from __future__ import annotations

from functools import wraps
from typing import Any

from ansible import constants
from ansible.plugins.strategy import StrategyBase


def shorten() -> None:
    if not (method := getattr(StrategyBase, "_process_pending_results", None)):
        return
    usual = constants.DEFAULT_INTERNAL_POLL_INTERVAL

    @wraps(method)
    def timed(strategy: Any, *arguments: Any, **options: Any) -> Any:
        results = method(strategy, *arguments, **options)
        is_waiting = getattr(strategy, "_pending_results", True) and not results
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = usual if is_waiting else min(usual, 0.001)
        return results

    StrategyBase._process_pending_results = timed
