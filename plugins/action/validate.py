"""Reads a host's stacks and variables, without contacting it."""

from __future__ import annotations

from ..plugin_utils.ansible_glue.action import STACKS_OPTION, Action
from ..plugin_utils.stack.role_order import unknown_tag


class ActionModule(Action):
    OPTIONS = STACKS_OPTION
    _requires_connection = False

    def perform(self) -> dict[str, object]:
        names = self.project.validate()
        # A command that is given only a root on this machine finds there what is installed.
        has_only_a_root = self.host.is_local and self.project.settings.root and not self.project.inventory_dir
        # So does a guest's run.
        is_run_in_a_root = self.project.settings.root and (
            self.variable("gpurig_run_state") or self.variable("gpurig_run_code")
        )
        needs_none = self.variable("gpurig_python") or has_only_a_root or is_run_in_a_root
        notes = [] if names or needs_none else ["it has no stacks; list some in `gpurig_stacks`"]
        # Another play of the user's playbook may have them, so here it is no error.
        if error := unknown_tag(self.variables["ansible_run_tags"]):
            notes.append(f"{error.what}; {error.hint}")
        files = {each.stack.name: str(each.path) for each in self.project.stacks}
        return {"changed": False, "notes": notes, "gpurig": {"files": files}}
