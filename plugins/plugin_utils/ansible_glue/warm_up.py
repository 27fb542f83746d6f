"""Work that each worker would do for itself, for every task and host, is done once before they are forked.

The playbook's own process imports an action, and first of all this. Nothing here depends on a host or a user's files.
"""

from __future__ import annotations

import gc

import certifi
from ansible.plugins.loader import test_loader
from ansible.template import Templar, trust_as_template

# Imports make many objects and little garbage, and each collection in a worker copies the pages that it touches.
# So this comes before gpurig's own imports, which are in the functions.
gc.set_threshold(50_000)


def for_every_task() -> None:
    from ...module_utils.probe.output import MARK
    from ...module_utils.probe.parse import parse
    from ..lock import host_tools
    from ..transport import code_cache

    Templar().template(trust_as_template("{{ 1 | default(1) }}"))
    test_loader.get("defined")
    parse(f"{MARK} finished yes")
    certifi.where()
    host_tools.uv_version()
    code_cache.content_hash()
    gc.freeze()


def for_locks(are_audited: bool = False) -> None:
    """Planning anything loads the tables, and parses their versions and ranges."""
    from .. import planner
    from ..planner.model import Hardware
    from ..stack.schema import Stack

    planner.plan(Stack(name="any"), Hardware(glibc="2.31"))
    if are_audited:
        from ..planner.cuda_links import cuda_link

        cuda_link("any", "1")
    gc.freeze()
