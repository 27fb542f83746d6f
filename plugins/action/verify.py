"""Runs the module of this name for each of a host's stacks, or for one existing interpreter."""

from __future__ import annotations

import json
from shlex import quote
from typing import cast

from ..module_utils.base.errors import GpurigError
from ..module_utils.contract.requests import VERIFY, VerifyRequest
from ..module_utils.contract.results import StackAnswer, StackReport
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.session import slurm_queue
from ..plugin_utils.session.session import failures

_UNKNOWN: StackReport = {"changed": False, "generation": None, "prefix": None, "verified": None, "checks": []}


class ActionModule(Action):
    OPTIONS = {"python": {"type": "str"}}

    def perform(self) -> dict[str, object]:
        python = self.arguments["python"]
        self.notes: list[str] = []
        results = {python: self._interpreter(python)} if python else self._stacks()
        stacks = {name: _UNKNOWN | each.get("report", {}) for name, each in results.items()}
        return {**self.reported({"stacks": stacks, "errors": failures(results.values())}), "notes": self.notes}

    def _stacks(self) -> dict[str, StackAnswer]:
        if names := self.project.validate():
            self.session.require_runtime()
        results = {}
        for name in names:
            self.host.say(f"checking stack {name}")
            try:
                if self.project.settings.slurm and not self.check_mode:
                    self.notes += slurm_queue.await_checks(self.session, name, {"work": "all", "stack": name})
                results[name] = self.session.attempt(VERIFY, VerifyRequest(stack=name))
            except GpurigError as error:
                results[name] = {"failed": True, "msg": str(error), "error": error.as_dict()}
        return results

    def _interpreter(self, python: str) -> StackAnswer:
        """The module runs under that very interpreter, so the host needs no network and gets no root folder."""
        test = f"{quote(python)} -c 'import sys; sys.exit(sys.version_info < (3, 9))'"
        code, output = self.host.shell(test)
        if code != 0 or any(character.isspace() for character in python):
            hint = "give the full path, without spaces, of a Python 3.9 or newer"
            raise GpurigError(f"cannot use {python} on {self.host.name}", output.strip()[-300:], hint)
        context = {"root": "/", "settings": {"gpus": self.project.settings.gpus}}
        return cast(StackAnswer, self.host.module("verify", {"python": python, "context": json.dumps(context)}, python))
