"""Compares a host with its groups, and reports all that was found on it."""

from __future__ import annotations

import datetime

from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.drift import verdict
from ..plugin_utils.drift.settings import DriftSettings, read_wishes

_SHOWN = {"_ansible_verbose_always": True}


class ActionModule(Action):
    OPTIONS = {"examined": {"type": "dict", "required": True}}
    _requires_connection = False

    def perform(self) -> dict[str, object]:
        name, examined = self.host.name, self.arguments["examined"]
        wishes = read_wishes({key: self.variable(f"gpurig_{key}") for key in DriftSettings.model_fields}, name)
        if name not in examined:
            # An ephemeral host that is off. It fails nothing, unless the run has examined no host at all.
            return {"failed": not (examined or wishes.report_only), "msg": "not examined", **_SHOWN}
        report = verdict.conclude(name, examined, wishes.acknowledged, datetime.date.today())
        errors, busy = examined[name]["errors"], examined[name]["busy"]
        if wishes.report_only:
            return self.reported({**report, "errors": errors})
        lines = [*errors, *([f"busy: {busy}"] if busy else []), *verdict.lines(report)]
        if errors or any(not each["acknowledged"] for __, each in verdict.listed(report)):
            return {"changed": False, "failed": True, "msg": "\n".join(lines)}
        return {"changed": False, "msg": "\n".join(lines) or "no drift", **_SHOWN}
