"""Tells the testinfra checks what the inventory wants of a host, and leaves them an open connection to it.

testinfra's own reading of an inventory misses templates, vaults, `ansible_ssh_args` and `ansible_password`.
"""

from __future__ import annotations

import hashlib

from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.lock.store import LockStore, read_lock
from ..plugin_utils.stack.load import LoadedStack
from ..plugin_utils.transport import shared_connection


class ActionModule(Action):
    OPTIONS = {"sockets": {"type": "path", "required": True}}

    def perform(self) -> dict[str, object]:
        if not self.project.validate():
            return {"changed": False}
        socket = shared_connection.share(self.host, self.arguments["sockets"], "the testinfra checks")
        settings = self.project.settings
        target = {
            "socket": socket,
            "root": self.session.root,
            "disk_reserve": self.session.disk_reserve,
            "declares_hardware": settings.hardware is not None or settings.slurm is not None,
            "stacks": {each.stack.name: self._wanted(each) for each in self.project.stacks},
        }
        return {"changed": False, "gpurig": {"target": target}}

    def _wanted(self, loaded: LoadedStack) -> dict[str, object]:
        store = LockStore(self.project.lock_folder(loaded), loaded, self.session.controller)
        locks = [read_lock(path) for path in store.files()]
        env = {**self.project.settings.nccl.variables(), **self.project.settings.env}
        return {
            "digest": loaded.digest,
            "locks": {lock["variant"]: [lock["digest"], lock["inputs"]["stack"]] for lock in locks},
            "env_hashes": {name: hashlib.sha256(value.encode()).hexdigest() for name, value in env.items()},
        }
