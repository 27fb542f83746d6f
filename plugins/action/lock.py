"""Locks a host's stacks."""

from __future__ import annotations

from ..plugin_utils.ansible_glue.action import STACKS_OPTION, Action
from ..plugin_utils.inventory import plan_and_lock
from ..plugin_utils.session import slurm_queue


class ActionModule(Action):
    OPTIONS = STACKS_OPTION

    def perform(self) -> dict[str, object]:
        settings, notes = self.project.settings, list[str]()
        if settings.slurm and settings.hardware is None and not self.check_mode and self.project.validate():
            self.session.keep_cache_under_root()
            notes = slurm_queue.learned(self.session, may_submit=True)[1]
        report = plan_and_lock.lock(self.host, self.project, write=not self.check_mode, run=self.run_id)
        changed = any(each.get("changed") for each in report["stacks"].values())
        return {**self.reported(report), "changed": changed, "notes": notes}
