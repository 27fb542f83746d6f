"""Runs the module of this name with a lock's content."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.ansible_glue.action import KNOWN_HOST, ModuleAction
from ..plugin_utils.session import slurm_queue


class ActionModule(ModuleAction):
    MODULE = "prove"

    def call(self) -> dict[str, Any]:
        # The role `stack` has one Slurm job for the checks of all roles, before it switches.
        if self.project.settings.slurm and not self.check_mode and not self.variable(KNOWN_HOST):
            return slurm_queue.prove(self.session, self.lock, self.arguments)
        return super().call()
