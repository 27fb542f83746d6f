"""Runs the module of this name, with what the user has allowed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.base.files import read_json
from ..module_utils.contract.requests import CHECKED_ROLES
from ..module_utils.contract.results import StackReport
from ..plugin_utils.ansible_glue.action import ModuleAction
from ..plugin_utils.apply.wheel_exchange import offered_names
from ..plugin_utils.session import slurm_queue


class ActionModule(ModuleAction):
    MODULE = "generation"
    FILLED = (*ModuleAction.FILLED, "consent")

    def call(self) -> dict[str, Any]:
        self.session.offered = offered_names(self.session.wheel_store)
        consent = self.project.consent(self.arguments.get("owner", ""))
        proved: dict[str, Any] = {"changed": False, "notes": []}
        if self.project.settings.slurm and self.arguments.get("state") == "current" and not self.check_mode:
            arguments = {"prefix": self.arguments.get("prefix"), "lock": self.arguments["lock"], "role": CHECKED_ROLES}
            if (proved := slurm_queue.prove(self.session, self.lock, arguments)).get("failed"):
                return proved
        result = self.session.call(self.MODULE, {**self.arguments, "consent": consent}, self.lock)
        result.update(
            changed=result.get("changed") or proved["changed"], notes=proved["notes"] + result.get("notes", [])
        )
        report: StackReport = result.get("report", {})
        if report.get("generation") and (file := (self.variable("__stack") or {}).get("lock_file")):
            result["notes"] = [*result.get("notes", ()), *self._overtaken(Path(file))]
        if self.is_plain and report.get("generation") and not self.check_mode:
            name, left = self.lock["stack"], [each["name"] for each in report["checks"] if each["status"] != "passed"]
            proof = f"not run: {', '.join(left)}" if left else "every check passed"
            self.host.say(f"to use {name}: source {self.session.root}/envs/{name}/activate.sh ({proof})")
        return result

    def _overtaken(self, file: Path) -> list[str]:
        if (now := read_json(file)) is None or now.get("digest") == self.lock["digest"]:
            return []
        return [f"{file} changed during this apply, which has installed its earlier form: apply again"]
