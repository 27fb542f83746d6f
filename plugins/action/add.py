"""Puts packages in the one stack file of the user's own that the hosts have, or takes them out."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.base.files import write_json
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.stack.package_edit import PackageEdit, editable_stack


class ActionModule(Action):
    OPTIONS = {
        "packages": {"type": "list", "elements": "str", "required": True},
        "files": {"type": "list", "elements": "dict", "required": True},
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
        "backup": {"type": "str"},
    }
    _requires_connection = False

    def perform(self) -> dict[str, object]:
        names = {Path(file): name for of_host in self.arguments["files"] for name, file in of_host.items()}
        path = editable_stack(list(names))
        edit = PackageEdit(path, self.arguments["packages"], self.arguments["state"] == "absent")
        changed = edit.validate()
        if not self.check_mode:
            if backup := self.arguments["backup"]:
                write_json(Path(backup), {"path": str(path), "name": names[path], "bytes": path.read_bytes().hex()})
            edit.save()
        return {"changed": changed, "edit": {"path": str(path), "packages": edit.packages, "removes": edit.removes}}
