"""Finds the one host of the run that an ID means, before `gpurig run` follows, stops or resumes it."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any, cast

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.contract.run_results import ResultsRequest
from ansible_collections.gpurig.lab.plugins.module_utils.runs import ids
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.choice import Known

from .._ansible.call import Call
from .._results import Result

_WHOLE_ID = re.compile(r"[\w.-]+-\d{8}-\d{6}(?:-\d+)?")


def take(result: Result, key: str) -> dict[str, Any]:
    """Takes out of the result what the playbook has passed on as JSON, by host."""
    texts = {name: cast(dict[str, Any], host).pop(key, None) for name, host in result["hosts"].items()}
    return {name: json.loads(text) for name, text in texts.items() if text}


def ask(call: Call, request: ResultsRequest) -> tuple[Result, Known]:
    kept = {name: value for name, value in call.variables.items() if not name.startswith("gpurig_run")}
    result = replace(call, variables={**kept, "gpurig_results": request}).run("results")
    return result, Known(take(result, "entries"), list(result["hosts"]))


def listed(call: Call) -> Result:
    """Each run once, though hosts may share a root."""
    result, known = ask(call, {"purpose": "list"})
    own = {(each["host"], each["id"]) for each in ids.distinct(known.entries)}
    for name, host in result["hosts"].items():
        host["runs"] = [each for each in host.get("runs", ()) if (name, each["id"]) in own]
    return result


def once(result: Result) -> Result:
    """Each host of a run on several tells of it. The head's word is kept, or else the first."""
    kept: dict[tuple[str | None, str], str] = {}
    for name, host in result["hosts"].items():
        for run in host.get("runs", ()):
            if (nodes := run.get("nodes")) and ((run["id"], run["host"]) not in kept or name == nodes[0]["name"]):
                kept[run["id"], run["host"]] = name
    for name, host in result["hosts"].items():
        if runs := host.get("runs"):
            host["runs"] = [run for run in runs if not run.get("nodes") or kept[run["id"], run["host"]] == name]
    return result


def narrowed(call: Call) -> Call:
    """The call with the run's whole id, for its host alone; or for all of its hosts, where it is resumed."""
    word, state = str(call.variables.get("gpurig_run_id", "")), call.variables.get("gpurig_run_state")
    if not word or _WHOLE_ID.fullmatch(word):
        return call
    result, known = ask(call, {"purpose": "find"})
    stack = call.variables.get("gpurig_run_stack")
    own = {name: [each for each in found if stack in (None, each["stack"])] for name, found in known.answers.items()}
    known = replace(known, answers=own)
    is_watching = state == "followed"
    # A stack's run may have been started on several hosts at once, and then each host's is followed.
    if not own or (
        is_watching and word == ids.LAST and not any(e["is_single"] for e in ids.matching(word, known.entries))
    ):
        return call
    if state == "stopped" and ids.is_one_sweep(word, known.matching(word)):
        return call
    entry = known.one(word)
    if known.silent and not is_watching and not word.startswith(f"{entry['host']}:"):
        cause = "\n".join((result["hosts"][name]["error"] or name).partition("\n")[0] for name in known.silent)
        hint = f"if you mean {entry['id']}, give that id with -l {entry['host']}"
        raise GpurigError(f"cannot tell which run {word!r} is, since not every host has answered", cause, hint)
    nodes = [name for name in entry.get("nodes", ()) if state == "resumed" and name in known.hosts]
    limit = ",".join(nodes or [entry["host"]])
    options = call.options if call.is_local or len(known.hosts) == 1 else {**call.options, "limit": limit}
    return replace(call, options=cast(Any, options), variables={**call.variables, "gpurig_run_id": entry["id"]})
