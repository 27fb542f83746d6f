"""Words the part of each finding's fix that depends on this host."""

from __future__ import annotations

from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.diagnosis import HostContext
from ..plugin_utils.diagnosis.advice import advise
from ..plugin_utils.diagnosis.pairs import answer


class ActionModule(Action):
    OPTIONS = {"findings": {"type": "list", "elements": "dict", "required": True}, "versions": {"type": "dict"}}

    def perform(self) -> dict[str, object]:
        setting = HostContext.of(self.host, self.project.settings, self.arguments["versions"])
        setting, findings = setting.reaching(self.host, self.project), self.arguments["findings"]
        advice = [advise(each["code"], each["evidence"], setting) for each in findings]
        answers = [list(answer(each["pair"], setting)) if "pair" in each else None for each in findings]
        return {"changed": False, "gpurig": {"advice": advice, "answers": answers}}
