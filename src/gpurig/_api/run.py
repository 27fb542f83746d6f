"""`gpurig run` as a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError

from .._ansible.call import Call, Options, StrPath
from .._results import Result


def run(
    stack: StrPath | None = None,
    name: str | None = None,
    arguments: Sequence[str] = (),
    *,
    gpus: str | Sequence[int | str] | None = None,
    wait: bool = False,
    output: bool = False,
    check: bool = False,
    list_runs: bool = False,
    follow: str | None = None,
    stop: str | None = None,
    resume: str | None = None,
    local: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Start the stack's run `name`, by default `smoke`. Or list the runs, or follow, stop or resume one by its id."""
    verbs = {"listed": list_runs, "followed": follow, "stopped": stop, "resumed": resume}
    state, *more = [state for state, value in verbs.items() if value] or ["started"]
    if more:
        raise InputError("--list, --follow, --stop and --resume exclude each other", hint="give one of them")
    if (name and state != "started") or ((arguments or gpus) and state not in ("started", "resumed")):
        raise InputError("a run's name, arguments and cards are for starting it", hint="leave them out")
    if isinstance(arguments, str):
        raise InputError("the arguments are one text", hint="give a list, with one argument in each item")
    cards = [card.strip() for card in gpus.split(",")] if isinstance(gpus, str) else list(map(str, gpus or ()))
    run_id = follow or stop or resume
    asked = {"state": state, "id": run_id, "arguments": list(arguments), "gpus": cards, "output": output}
    asked |= {"wait": wait or output}
    is_local = local or (options.get("root") is not None and state != "started")
    call = Call.of(stack, options, is_local, run=name, **{f"run_{key}": value for key, value in asked.items()})
    call.variables |= {"gpurig_run_stack": call.stack_name} if stack else {}
    result = call.run("run", *(["--check"] if check else []))
    hosts = result["hosts"].values()
    if run_id and all(host["status"] == "ok" and not host.get("runs") and "command" not in host for host in hosts):
        what = "no run has been started" if follow == "last" else f"there is no run {run_id}"
        raise InputError(f"{what} on {', '.join(result['hosts'])}", hint="`gpurig run --list` shows the runs")
    return result
