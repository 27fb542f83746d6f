"""Probes, plans, locks and compares, and returns the stacks that need work."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from ..plugin_utils.ansible_glue import warm_up
from ..plugin_utils.ansible_glue.action import STACKS_OPTION, Action, plain
from ..plugin_utils.apply.edited_project import EditedProject
from ..plugin_utils.apply.prepare import ApplyPreparation
from ..plugin_utils.config.documents import Document, Model
from ..plugin_utils.config.settings import read_settings
from ..plugin_utils.config.values import matching
from ..plugin_utils.inventory.project import Project
from ..plugin_utils.runs import published
from ..plugin_utils.stack.package_edit import EditedMeanwhile, PackageEdit
from ..plugin_utils.stack.role_order import ORDER

# Ansible imports this file once, and then forks a worker for each host.
warm_up.for_locks()

_COMPARED = ("gpurig_stacks", "gpurig_env", "gpurig_nccl", "gpurig_mirrors")


class _Options(Model):
    gpurig_jit_dir: Annotated[str, matching(r"~?/[\w./+@-]+", "a folder", "write a full path without spaces")] | None


class ActionModule(Action):
    OPTIONS = STACKS_OPTION
    INSTALLS = True

    def perform(self) -> dict[str, object]:
        tags, skipped = self.variables["ansible_run_tags"], self.variables["ansible_skip_tags"]
        # The role's tasks are tagged `always`, so it is here that a run for someone else's tags must leave it out.
        own = {"all", "tagged", "stack", *ORDER, *self.task_tags} - {"always"}
        if own.isdisjoint(tags) or not self.project.validate():
            return {"changed": False, "pending": [], "errors": []}
        given = {"gpurig_jit_dir": self.variable("gpurig_jit_dir") or None}
        options = Document(f"the variables of {self.host.name}", given).parse(_Options)
        self.session.require_owner()
        while True:
            project = self._edited_project()
            work = ApplyPreparation(self.session, project, self.check_mode, self.run_id, self.run_folder, tags, skipped)
            work.project_of, work.jit_dir = cache(partial(self._project_of, project)), options.gpurig_jit_dir
            work.is_plain, work.is_alone = self.host.is_plain, len(self.variables["ansible_play_hosts_all"]) == 1
            try:
                report = work.run()
                break
            except EditedMeanwhile:
                self.host.say("the stack's file was edited meanwhile, so it is locked again")
        if work.pending:
            published.with_apply(self.session, project.stacks)
        # A refused stack must not stop the host's other stacks, so the role fails later, with `errors`.
        errors = report.pop("errors")
        result = {"changed": work.changed, "diff": work.diffs, "notes": work.notes}
        return {**result, "pending": work.pending, "note": work.note, "errors": errors, "gpurig": report}

    def _edited_project(self) -> Project:
        if not (planned := self.variable("__stack_edit")):
            return self.project
        edit = PackageEdit(**{**planned["edit"], "path": Path(planned["edit"]["path"])})
        return EditedProject(self.project.settings, self.project.inventory_dir, edit=edit)

    def _project_of(self, project: Project, host: str) -> Project | None:
        """The inventory's values for another host, where they differ from this one's. A play overrides both."""
        known = self.variables["hostvars"]
        if host not in self.variables["groups"]["all"]:
            return None
        own, theirs = ({name: known[each].get(name) for name in _COMPARED} for each in (self.host.name, host))
        settings = read_settings(plain(theirs), host)
        differing = [name.removeprefix("gpurig_") for name in _COMPARED if own[name] != theirs[name]]
        changed = self.project.settings.model_copy(update={name: getattr(settings, name) for name in differing})
        return replace(project, settings=changed)
