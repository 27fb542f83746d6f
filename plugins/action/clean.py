"""Runs the module of this name. Of the hosts that share a root, one frees what they share, on the word of all."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.base.errors import GpurigError, InputError
from ..module_utils.contract.requests import CLEAN, CleaningRequest
from ..module_utils.contract.results import CleanReport
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.offline import controller_cache
from ..plugin_utils.transport.controller import default_cache

_NAMES = {"type": "list", "elements": "str"}


class ActionModule(Action):
    OPTIONS = {
        "state": {"type": "str", "default": "shown", "choices": ["shown", "freed", "surveyed"]},
        "stacks": _NAMES,
        "only": _NAMES,
        "surveys": {"type": "dict", "default": {}},
        "assume_ended": {"type": "float"},
        "ignore_users": {**_NAMES, "default": []},
    }

    def perform(self) -> dict[str, object]:
        days = self.arguments["assume_ended"]
        if days is not None and not days >= 0:
            raise InputError(f"cannot assume that jobs end after {days} days", hint="give a number from 0")
        given = self.arguments
        # Here `stacks` are names under the root, and not files for the project to read.
        stacks = given.pop("stacks")
        if not self.session.has_runtime:
            nothing = CleanReport(bytes=0, items=[], kept=[], freed=given["state"] == "freed")
            return {"changed": False, "survey": None} if given["state"] == "surveyed" else self._report(nothing, [])
        surveys = {name: each["survey"] for name, each in given["surveys"].items() if each.get("survey")}
        root = surveys.get(self.host.name, {}).get("root")
        group = sorted(name for name, survey in surveys.items() if survey["root"] == root) or [self.host.name]
        others = [name for name in group if name != self.host.name]
        request: CleaningRequest = {
            "state": given["state"],
            "stacks": stacks,
            "only": given["only"],
            "surveys": {name: surveys[name] for name in others},
            "assume_ended": days,
            "ignore_users": given["ignore_users"],
            "frees_shared": group[0] == self.host.name,
        }
        result = self.session.ask(CLEAN, request)
        if given["state"] == "surveyed":
            return {**result}
        return {**result, **self._report(result["clean"], others)}

    def _report(self, outcome: CleanReport, others: list[str]) -> dict[str, object]:
        """With the controller's own caches, which the play's first host reports."""
        caches = [Path(self.session.own_folder, "cache/controller")] if self.host.is_local else []
        if next(iter(self.arguments["surveys"]), self.host.name) == self.host.name:
            caches.append(default_cache())
        frees = self.arguments["state"] == "freed" and not self.check_mode
        for cache in {path.resolve(): path for path in caches}.values():
            try:
                more = controller_cache.clean(cache, self.arguments["only"], frees=frees)
            except OSError as error:
                raise GpurigError(f"cannot clean {cache} on the controller", str(error)) from None
            outcome["bytes"] += more["bytes"]
            outcome["items"] += more["items"]
            outcome["kept"] += more["kept"]
        report = {"clean": outcome, **({"shares_root_with": others} if others else {})}
        return {
            "changed": self.arguments["state"] == "freed" and bool(outcome["items"]),
            "clean": outcome,
            "gpurig": report,
        }
