"""A host's half of the preflight: what each stack lacks there, and which of that is out of its reach."""

from __future__ import annotations

from dataclasses import replace

from ..contract.context import Context
from ..contract.requests import PreflightRequest, StackToSurvey
from ..contract.results import Preflight, StackSurvey
from ..contract.settings import HostSettings
from ..extensions import installer
from ..probe import collect
from . import reachability, remaining_work
from .remaining_work import RemainingWork


def summary(left: RemainingWork, found: reachability.Reachability) -> StackSurvey:
    return {
        "parts": {key: (need.bytes, need.files, need.download) for key, need in left.parts.items()},
        "extensions": [entry["name"] for entry in left.extensions],
        "lacks_checkouts": any(want.kind == "git" for want in left.wants),
        "errors": [error.as_dict() for error in found.errors],
        "unreachable": found.unreachable,
        "sizes": found.sizes,
        "unbuildable": {},
    }


def _for_stack(context: Context, stack: StackToSurvey) -> Context:
    mirrors = {f"index/{name}": urls for name, urls in stack["indexes"].items()} | context.settings["mirrors"]
    settings: HostSettings = {**context.settings, "mirrors": mirrors}
    return replace(context, settings=settings, prefix=context.root.path / "preflight", lock=stack["lock"])


def look(context: Context, request: PreflightRequest) -> Preflight:
    facts, stacks = collect(str(context.root.path)), []
    for stack in request["stacks"]:
        own = _for_stack(context, stack)
        stacks.append((own, remaining_work.of(own.lock, own, stack["roles"], request["stored"])))
    is_quiet = context.check_mode or context.settings["offline"]
    reaches = [reachability.Reachability() for __ in stacks] if is_quiet else reachability.examine(stacks)
    summaries = {}
    for (own, left), found in zip(stacks, reaches):
        summaries[own.lock["stack"]] = told = summary(left, found)
        for entry in left.extensions:
            refusal = installer.without_prebuilt(own, entry, facts)
            if refusal and entry["candidates"]:
                told["unbuildable"][entry["name"]] = refusal.as_dict()
            elif refusal:
                told["errors"].append(refusal.as_dict())
    return {"changed": False, "stacks": summaries, "disk": facts["root"]["disk"] if facts["root"] else None}
