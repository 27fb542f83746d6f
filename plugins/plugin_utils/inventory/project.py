"""One host's settings and stacks, and where their locks lie."""

from __future__ import annotations

import getpass
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...module_utils.base.errors import InputError
from ...module_utils.base.files import expanded
from ...module_utils.contract.requests import Consent
from ..config.settings import Settings
from ..stack.load import LoadedStack, as_named, find_stack, load_stack, own_stack_files
from ..transport.controller import default_lock_dir
from .host_hardware import declared_hardware

# Hidden, because Ansible reads every other file in an inventory's folder as an inventory.
LOCK_FOLDER = ".locks"


@dataclass(frozen=True)
class Project:
    settings: Settings
    inventory_dir: Path | None = None

    @cached_property
    def stacks(self) -> list[LoadedStack]:
        if self.settings.named_stack:
            return [self._named(as_named(self.settings.named_stack))]
        stacks = [load_stack(spec, self._folders) for spec in self.settings.stacks]
        seen: dict[str, Path] = {}
        for loaded in stacks:
            if seen.setdefault(loaded.stack.name, loaded.path) != loaded.path:
                what = f"{seen[loaded.stack.name]} and {loaded.path} are both named {loaded.stack.name}"
                raise InputError(what, hint="give each stack of a host its own `name`")
        return list({loaded.path: loaded for loaded in stacks}.values())

    @property
    def _folders(self) -> list[Path]:
        return [self.inventory_dir] if self.inventory_dir else []

    def _named(self, name: str) -> LoadedStack:
        """The one that the host lists, or else the inventory's own file, and only then a shipped stack."""
        listed, unreadable = {}, []
        for spec in self.settings.stacks:
            try:
                loaded = load_stack(spec, self._folders)
                listed[loaded.stack.name] = loaded
            except InputError as error:
                unreadable.append(error)
        if name in listed:
            return listed[name]
        if unreadable:
            # It may be the one that is meant.
            raise unreadable[0]
        own = own_stack_files(self._folders).get(name)
        if own and (loaded := load_stack(own)).stack.name == name:
            return loaded
        loaded = load_stack(find_stack(name, self._folders, list(listed)))
        if loaded.stack.name != name:
            what = f"the stack in {loaded.path} is named {loaded.stack.name}, not {name}"
            raise InputError(what, hint="give that name, or the file's path")
        return loaded

    def validate(self) -> list[str]:
        """Read every file that the settings name, and return the stacks' names."""
        declared_hardware(self.settings)
        return [loaded.stack.name for loaded in self.stacks]

    def _home_of(self, loaded: LoadedStack) -> Path | None:
        # A bundle's copy of a stack is like a shipped one: the next bundle may lie elsewhere, and has the same owner.
        bundle = self.settings.bundle
        is_bundled = bundle and loaded.path.is_relative_to(expanded(bundle).resolve())
        return self.inventory_dir if loaded.is_shipped or is_bundled else loaded.path.parent

    def lock_folder(self, loaded: LoadedStack) -> Path:
        if self.settings.lock_dir:
            return (self.inventory_dir or Path.cwd()) / expanded(self.settings.lock_dir)
        home = self._home_of(loaded)
        return home / LOCK_FOLDER if home else default_lock_dir()

    def owner(self, loaded: LoadedStack) -> str:
        """People who share an account often share the controller's too, so the folder they work in is part of it."""
        person = f"{getpass.getuser()}@{socket.gethostname().partition('.')[0]}"
        home = self._home_of(loaded)
        return self.settings.owner or (f"{person}:{home}" if home else person)

    def consent(self, owner: str) -> Consent:
        given = self.settings
        return Consent(
            owner=owner, take_over=given.take_over, repair=given.repair, allow_unverified=given.allow_unverified
        )
