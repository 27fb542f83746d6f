"""Work that each worker would do for itself, for every task and host, is done once before they are forked.

The playbook's own process imports an action, and with it this. Nothing here depends on a host or on a user's files.
"""

from __future__ import annotations

import gc

from ansible.plugins.loader import filter_loader, test_loader

from ...module_utils.probe.output import MARK
from ...module_utils.probe.parse import parse
from .. import planner
from ..lock import host_tools
from ..planner.model import Hardware
from ..stack.schema import Stack
from ..transport import code_cache


def for_every_task() -> None:
    filter_loader.get("default")
    test_loader.get("defined")
    parse(f"{MARK} finished yes")
    host_tools.uv_version()
    code_cache.content_hash()
    gc.freeze()


def for_locks() -> None:
    """Planning anything loads the tables, and parses their versions and ranges."""
    planner.plan(Stack(name="any"), Hardware(cards=[], glibc="2.31"))
    gc.freeze()
