"""Makes a stack from a repository, a file of pip or conda, or an environment on the host."""

from __future__ import annotations

from ..module_utils.base.errors import InputError
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.interchange.steps import import_stack


class ActionModule(Action):
    OPTIONS = {
        "file": {"type": "str"},
        "prefix": {"type": "str"},
        "repository": {"type": "str"},
        "ref": {"type": "str"},
        "extras": {"type": "list", "elements": "str"},
        "without": {"type": "list", "elements": "str"},
        "as_of": {"type": "str"},
        "name": {"type": "str"},
        "python": {"type": "str"},
        "trial": {"type": "bool", "default": True},
    }

    def perform(self) -> dict[str, object]:
        if len(self.variables["ansible_play_hosts_all"]) > 1:
            raise InputError("a stack is imported from one host, and several are selected", hint="name one with -l")
        return self.reported(import_stack(self.host, self.project, **self.arguments))
