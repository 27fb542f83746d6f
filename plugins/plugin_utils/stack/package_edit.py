"""The change that `add` or `remove` makes to a stack file.

It is locked before it is saved, and saved on top of what the file holds by then. So nothing is ever taken back.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...module_utils.base.errors import InputError
from ...module_utils.base.files import write_file
from ..config.documents import Document, parse_document, read_text
from ..config.values import requirement_name
from .edit import with_package, without_package
from .load import SHIPPED, LoadedStack, load_stack
from .schema import Stack


class EditedMeanwhile(Exception):
    """The file no longer gives the stack that was locked."""


def editable_stack(files: Sequence[Path]) -> Path:
    own = [file for file in files if file.parent != SHIPPED]
    if len(own) == 1:
        return own[0]
    if own or not files:
        cause = f"the hosts have {len(own)} stack files: {', '.join(map(str, own))}" if own else "the hosts have none"
        raise InputError("which stack is meant?", cause, "name it with --stack FILE")
    name = files[0].stem
    hint = f"write your own file with the lines `name: {name}` and `extends: {name}`, and use that in its place"
    raise InputError(f"{name} is a shipped stack, which `add` and `remove` do not change", hint=hint)


def _parsed(text: str) -> Stack:
    return parse_document(text, "the stack").parse(Stack)


def _others(stack: Stack, name: str) -> Stack:
    """All of it that an edit of the package `name` must leave alone."""
    packages = [each for each in stack.packages if requirement_name(each) != name]
    return stack.model_copy(update={"packages": packages, "without": [each for each in stack.without if each != name]})


def _names(stack: Stack) -> list[str]:
    return [requirement_name(each) for each in stack.packages]


@dataclass(frozen=True)
class PackageEdit:
    path: Path
    packages: Sequence[str]
    removes: bool = False

    @property
    def removed(self) -> list[str]:
        return [requirement_name(each) for each in self.packages if self.removes]

    def validate(self) -> bool:
        """Refuse what cannot be done, before any host is touched. True if the file would change."""
        stack = load_stack(self.path).stack
        asked = {"name": stack.name, "packages": list(self.packages)}
        Document(f"the packages to {'remove' if self.removes else 'add'}", asked).parse(Stack)
        if absent := [name for name in self.removed if name not in _names(stack)]:
            raise self._not_listed(stack, absent[0])
        text = read_text(self.path)[0]
        edited = self._edited(text)
        load_stack(self.path, text=edited)
        if edited != text and not os.access(self.path.parent, os.W_OK):
            raise self._unwritable("Permission denied")
        return edited != text

    def preview(self) -> LoadedStack:
        return load_stack(self.path, text=self._edited(read_text(self.path)[0]))

    def save(self, locked: LoadedStack | None = None) -> None:
        """Edit the file as it is now, unless it then gives another stack than `locked`."""
        text, encoding = read_text(self.path)
        edited = self._edited(text)
        is_other = locked and load_stack(self.path, text=edited).digest != locked.digest
        if is_other or read_text(self.path)[0] != text:
            raise EditedMeanwhile
        try:
            mode = stat.S_IMODE(self.path.stat().st_mode)
            if edited != text and write_file(self.path, edited.encode(encoding), mode):
                self.path.chmod(mode)
        except OSError as error:
            raise self._unwritable(str(error.strerror)) from None

    def _edited(self, text: str) -> str:
        """Doing it twice changes nothing, since each host's task does it."""
        load_stack(self.path, text=text)
        for package in map(str.strip, self.packages):
            name, before = requirement_name(package), _parsed(text)
            try:
                text = self._without(text, name) if self.removes else with_package(text, package)
                after = _parsed(text)
                is_done = name not in _names(after) if self.removes else str(Requirement(package)) in after.packages
            except InputError:
                raise self._tangled(package) from None
            if not is_done or _others(before, name) != _others(after, name):
                raise self._tangled(package)
        return text

    def _without(self, text: str, name: str) -> str:
        parent = _parsed(text).extends
        is_inherited = parent and name in _names(load_stack(parent, [self.path.parent]).stack)
        text = without_package(text, name)
        is_left_out = any(canonicalize_name(each) == name for each in _parsed(text).without)
        return with_package(text, name, "without") if is_inherited and not is_left_out else text

    def _not_listed(self, stack: Stack, name: str) -> InputError:
        key = name.replace("-", "_")
        places = {key: key in ("torch", "vllm", "sglang", "flash_attn") and getattr(stack, key)}
        places |= {"extensions": name in stack.live_extensions, "sources": name in stack.live_sources}
        if place := next((place for place, is_there in places.items() if is_there), None):
            hint = f"it comes from `{place}` in the stack; edit that, and apply"
        else:
            hint = f"it lists {', '.join(_names(stack)) or 'none'}; a dependency goes with the package that needs it"
        return InputError(f"{name} is not among the `packages` of {self.path}", hint=hint)

    def _tangled(self, package: str) -> InputError:
        cause = "its layout, such as an alias in `packages`, is one that gpurig cannot keep"
        fix = f"delete {package} from" if self.removes else f"write {package} under"
        return InputError(f"{self.path} is left as it is", cause, f"{fix} `packages`, and apply")

    def _unwritable(self, cause: str) -> InputError:
        return InputError(f"cannot write {self.path}", cause, "keep the stack in a folder of yours")
