"""Runs the module of this name, with the runs of the host's stacks."""

from __future__ import annotations

from ..module_utils.base.errors import InputError
from ..module_utils.contract.sharing import SHARE_OPTIONS
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.runs import published


class ActionModule(Action):
    OPTIONS = SHARE_OPTIONS

    def perform(self) -> dict[str, object]:
        state, users, group = (self.arguments[name] for name in SHARE_OPTIONS)
        if state != "present" and (users or group):
            raise InputError("--stop ends the sharing with everyone", hint="to keep some, name them without --stop")
        self.session.require_runtime()
        result = published.share(self.session, self.project.stacks, state, users, group)
        return {**result, "gpurig": {"sharing": result["sharing"]} if "sharing" in result else {}}
