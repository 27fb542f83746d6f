"""Gives up on a host that has connected and then says nothing, for which Ansible would wait for ever."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator


class TimeIsUp(BaseException):
    """No Exception, since Ansible's ssh plugin would take one for a reason to try again."""


@contextlib.contextmanager
def within(seconds: float, is_wanted: Callable[[], bool]) -> Iterator[None]:
    """For a task's worker. The block is left when the time is up, or when its result is no longer wanted."""
    deadline = time.monotonic() + seconds

    def tick(*__: object) -> None:
        if time.monotonic() > deadline or not is_wanted():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise TimeIsUp

    before = signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        yield
    except TimeIsUp:
        # Ansible makes a worker the leader of a group, which then holds only the ssh or sh that it waits for.
        if os.getpgrp() == os.getpid():
            own = signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.killpg(os.getpid(), signal.SIGTERM)
            signal.signal(signal.SIGTERM, own)
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
