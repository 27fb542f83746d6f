"""Freeing the generations and caches that nothing needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError

from .._ansible.call import Call, Options, StrPath
from .._results import Result


def outcomes(result: Result) -> dict[str, dict[str, Any]]:
    return {name: host["clean"] for name, host in result["hosts"].items() if "clean" in host}


def clean(
    stack: StrPath | None = None,
    *,
    yes: bool = False,
    confirmed: Result | None = None,
    assume_ended: float | None = None,
    ignore_users: Sequence[str] = (),
    local: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Report what can be freed. `yes` frees it; `confirmed`, an earlier report, frees no more than that has."""
    if assume_ended is not None and not assume_ended >= 0:
        raise InputError(f"cannot assume that jobs end after {assume_ended} days", hint="give a number from 0")
    call = Call.of(stack, options, local or options.get("root") is not None, yes=yes or confirmed is not None)
    if stack is not None:
        call.variables["gpurig_clean_stacks"] = [call.stack_name]
    if assume_ended is not None:
        call.variables["gpurig_assume_ended"] = assume_ended
    if ignore_users:
        call.variables["gpurig_clean_ignore_users"] = list(ignore_users)
    if confirmed is not None:
        shown = outcomes(confirmed)
        call.variables["gpurig_clean_only"] = {name: [item["path"] for item in shown[name]["items"]] for name in shown}
    return call.run("clean")
