"""Turns a function's options into Ansible's arguments, and runs a playbook with them."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine

from .._results import HostResult, Result
from .runner import NoHosts, Progress, run_playbook

# All that has a schema is imported late. A command with no stack and only switches leaves it to Ansible's process.
if TYPE_CHECKING:
    from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project

StrPath = str | os.PathLike[str]
_FORKS = 20


class Options(TypedDict, total=False):
    """What every function takes."""

    inventory: StrPath | Sequence[StrPath] | None
    limit: str | None
    extra_vars: Mapping[str, object] | Sequence[str] | None
    root: StrPath | None
    hardware: StrPath | Mapping[str, object] | None
    password: str | None
    vault_password_file: StrPath | None
    forks: int | None
    verbosity: int
    progress: Progress | None


def names_hosts(options: Options) -> bool:
    return bool(options.get("inventory") or options.get("limit"))


def _stack_variable(stack: str, is_local: bool) -> dict[str, object]:
    from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import find_stack, is_bare_name

    if stack and not is_local and is_bare_name(stack):
        return {"named_stack": stack}
    return {"stacks": [str(find_stack(stack))]}


@dataclass
class Call:
    options: Options
    is_local: bool
    variables: dict[str, object]
    here_without_inventory: bool = False

    @classmethod
    def of(cls, stack: StrPath | None, options: Options, local: bool = False, **variables: object) -> Call:
        if unknown := set(options) - set(Options.__annotations__):
            raise TypeError(f"unexpected keyword argument {sorted(unknown)[0]!r}")
        is_local = (stack is not None or local) and not names_hosts(options)
        root, hardware = options.get("root"), options.get("hardware")
        if root is not None:
            variables["root"] = os.path.abspath(os.path.expanduser(root)) if is_local else os.fspath(root)
        if hardware is not None:
            variables["hardware"] = hardware if isinstance(hardware, Mapping) else str(expanded(hardware).absolute())
        if stack is not None:
            variables |= _stack_variable(os.fspath(stack), is_local)
        call = cls(options, is_local, {f"gpurig_{name}": value for name, value in variables.items() if value})
        if not all(isinstance(value, bool) for value in call.variables.values()):
            call.project.validate()
        return call

    @classmethod
    def to_look(cls, stack: StrPath | None, options: Options, local: bool, **variables: object) -> Call:
        """For what is there already. `--root` alone means this machine, as does the lack of an inventory."""
        call = cls.of(stack, options, local or options.get("root") is not None, **variables)
        call.here_without_inventory = not names_hosts(options)
        return call

    @property
    def project(self) -> Project:
        """Without a stack that was given by its name, since only the inventory can tell which that is."""
        from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import read_settings
        from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project

        return Project(read_settings({**self.variables, "gpurig_named_stack": None}, "this command"))

    @property
    def stack_name(self) -> str | None:
        """The name of the stack that was given."""
        from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import as_named

        named = self.variables.get("gpurig_named_stack")
        return as_named(str(named)) if named else next(iter(self.project.validate()), None)

    @property
    def progress(self) -> Progress:
        return self.options.get("progress") or (lambda host, line: None)

    def _arguments(self) -> list[str]:
        options, inventory, extra = self.options, self.options.get("inventory"), self.options.get("extra_vars")
        listed = [inventory] if isinstance(inventory, str | os.PathLike) else inventory or []
        sources = [os.fspath(source) for source in listed]
        for source in sources:
            if "," not in source and not expanded(source).exists():
                raise InputError(
                    f"there is no inventory {source}", hint="check the path; a list of hosts needs a comma"
                )
        arguments = ["--inventory=localhost,", "--connection=local"] if self.is_local else []
        arguments += [f"--inventory={source}" for source in sources]
        given = [json.dumps(extra, default=os.fspath)] if isinstance(extra, Mapping) else extra or []
        arguments += [f"--extra-vars={each}" for each in given]
        forks = options.get("forks") or (None if "ANSIBLE_FORKS" in os.environ else _FORKS)
        named = {
            "limit": options.get("limit"),
            "forks": forks,
            "vault-password-file": options.get("vault_password_file"),
        }
        arguments += [f"--{name}={value}" for name, value in named.items() if value]
        return arguments + ["-v"] * options.get("verbosity", 0)

    def run(self, playbook: str, *arguments: str) -> Result:
        password, verbose = self.options.get("password"), bool(self.options.get("verbosity"))
        variables = self.variables | ({"ansible_password": password} if password else {})
        try:
            return run_playbook(playbook, [*self._arguments(), *arguments], variables, self.progress, verbose)
        except NoHosts as error:
            # An inventory that cannot be read still means other hosts.
            if self.is_local or not self.here_without_inventory or "Unable to parse" in error.cause:
                raise
        self.is_local = True
        return self.run(playbook, *arguments)

    def run_here_or(self, playbook: str, step: Callable[[ThisMachine], dict[str, Any]]) -> Result:
        """For this machine the step needs nothing of Ansible, which takes longer to start than the step takes."""
        if not self.is_local or self.options.get("extra_vars"):
            return self.run(playbook)
        machine = ThisMachine(lambda line: self.progress(ThisMachine.name, line))
        try:
            report = step(machine)
        except InputError:
            raise
        except GpurigError as error:
            report = {"errors": [str(error)]}
        error_text = "\n".join(report.pop("errors", ())) or None
        host: HostResult = {"status": "failed" if error_text else "ok", "error": error_text, "stacks": {}}
        return {"hosts": {machine.name: {**host, **report}}}  # type: ignore[typeddict-item]
