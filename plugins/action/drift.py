"""Examines a host, and changes nothing on it."""

from __future__ import annotations

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.base.errors import GpurigError, InputError
from ..module_utils.contract.status import HostStatus, RootContents
from ..plugin_utils.ansible_glue import warm_up
from ..plugin_utils.ansible_glue.action import STACKS_OPTION, Action
from ..plugin_utils.ansible_glue.groups import listing_the_host
from ..plugin_utils.drift.host import Examination
from ..plugin_utils.drift.settings import DriftSettings, read_wishes
from ..plugin_utils.session.session import Session
from ..plugin_utils.session.status import Look

# Ansible imports this file once, and then forks a worker for each host.
warm_up.for_locks(are_audited=True)


def _activity(look: Look, contents: RootContents | None, notes: list[str]) -> HostStatus:
    try:
        look.read_root(contents)
    except GpurigError as error:
        notes.append(f"{error.what}: {error.cause}")
    return look.status


class ActionModule(Action):
    OPTIONS = STACKS_OPTION

    def perform(self) -> dict[str, object]:
        wishes = read_wishes(
            {name: self.variable(f"gpurig_{name}") for name in DriftSettings.model_fields}, self.host.name
        )
        stacks, groups = self.project.validate(), [each for each in self.variable("group_names") if each != "ungrouped"]
        compared = self._compared(wishes, groups)
        about = {"groups": groups, "ephemeral": self.project.settings.ephemeral, "busy": None}
        # A host that was not examined has no `drift`, not an empty one.
        unseen = {**about, "stacks": {name: {} for name in stacks}}
        try:
            # For the fleet's page, which only the command writes.
            look = Look.with_every_fact(self.host, self.project) if wishes.report_only else None
            session = Session.open(self.host, self.project.settings, look.facts) if look else self.session
            work = Examination(session, self.project, wishes.deep, look.about(session.root) if look else None)
            report = work.run()
            about.update({"activity": _activity(look, work.root_contents, report["notes"])} if look else {})
        except AnsibleConnectionFailure as error:
            return {"unreachable": True, "msg": str(error), "gpurig": unseen}
        except InputError:
            raise
        except GpurigError as error:
            return {"failed": True, "msg": str(error), "gpurig": unseen}
        found = {name: entry.pop("drift") for name, entry in report["stacks"].items() if "drift" in entry}
        examined = {"drift": report.pop("drift"), "stacks": found, "traits": work.traits, "groups": compared}
        examined.update(trees=work.trees, busy=report["busy"], errors=report.pop("errors"))
        return {"changed": False, "examined": examined, "notes": report.pop("notes"), "gpurig": {**about, **report}}

    def _compared(self, wishes: DriftSettings, groups: list[str]) -> list[str]:
        """By default the groups that list the host themselves: their parents often mix machines on purpose."""
        if wishes.drift_groups is not None:
            if strays := set(wishes.drift_groups) - {*groups, "all"}:
                what = f"`gpurig_drift_groups` of {self.host.name} names {min(strays)}, a group that it is not in"
                raise InputError(what, hint=f"name some of its groups: {', '.join([*groups, 'all'])}")
            return wishes.drift_groups
        return [] if self.project.settings.ephemeral else listing_the_host(self, groups)
