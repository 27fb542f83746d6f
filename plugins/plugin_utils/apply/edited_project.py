"""A host's stacks as they will be once the edit of `add` or `remove` is saved."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils.contract.lock import Lock
from ..inventory.project import Project
from ..stack.load import LoadedStack
from ..stack.package_edit import PackageEdit
from ..transport.controller import Controller


@dataclass(frozen=True)
class EditedProject(Project):
    edit: PackageEdit = field(kw_only=True)

    @cached_property
    def stacks(self) -> list[LoadedStack]:
        return [self.edit.preview() if each.path == self.edit.path else each for each in super().stacks]

    def save(self, loaded: LoadedStack, controller: Controller) -> None:
        """For when `loaded` has been locked."""
        if loaded.path == self.edit.path:
            with controller.once("edit", loaded.path):
                self.edit.save(loaded)

    def notes(self, loaded: LoadedStack, lock: Lock) -> list[str]:
        removed = self.edit.removed if loaded.path == self.edit.path else []
        left = [each["name"] for each in lock["python"] if each["name"] in removed]
        return [f"{name} stays installed, since the rest of the stack needs it" for name in left]
