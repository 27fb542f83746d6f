"""The base of the collection's action plugins: what joins the controller's code to Ansible."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from . import warm_up

# isort: split
from ...module_utils.base import permissions
from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import expanded
from ...module_utils.base.host_faults import KILLED, KILLED_CODES, KILLED_HINT
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.results import add_checks
from ...module_utils.downloads import disk_space
from ..config.settings import read_settings, spellings, unknown_variables, variable_names
from ..inventory.project import Project
from ..lock.host_tools import RUNTIME
from ..lock.store import read_lock
from ..session.session import Session
from ..transport.code_cache import HostCode
from ..transport.remote import PROGRESS_MARK
from . import dead_workers, pauses

KNOWN_HOST = "__stack_host"
_REPORTS = "__stack_reported"
STACKS_OPTION = {"stacks": {"type": "list", "elements": "str"}}
# ssh says nothing at all when the other end of a shared connection goes away.
_LOST = re.compile(r"ssh:\s*$|Connection to \S+ closed|Broken pipe|not responding|mux_client")
# Without it, ssh waits for hours on a line that has gone dead.
_KEEPALIVE = "-o ServerAliveInterval=30"

# The playbook's own process imports an action before it forks a worker for it.
dead_workers.notice()
pauses.shorten()
warm_up.for_every_task()


def plain(value: Any) -> Any:
    """Without the subclasses in which Ansible tracks where a value came from."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str):
        return "".join(value)
    return (
        value
        if isinstance(value, bool)
        else next((kind(value) for kind in (int, float) if isinstance(value, kind)), value)
    )


class AnsibleHost:
    """A host as one task reaches it."""

    def __init__(self, action: ActionBase, variables: dict[str, Any], may_write: bool) -> None:
        self._action, self._variables, self._may_write = action, variables, may_write
        self._parent, self._umask = os.getppid(), permissions.FOR_INSTALLS if may_write else permissions.FOR_SHELLS
        self.name: str = variables["inventory_hostname"]
        self.connection: Any = action._connection
        self.transport: str = self.connection.transport.rpartition(".")[2]
        self.is_local = self.transport == "local"
        if self.transport == "ssh":
            # The first value that ssh is given wins, so the user's own does.
            extra = self.connection.get_option("ssh_extra_args") or ""
            self.connection.set_option("ssh_extra_args", f"{extra} {_KEEPALIVE}".strip())

    @property
    def is_plain(self) -> bool:
        """Whether the task asks for nothing that only Ansible's own way of running a module gives."""
        task = self._action._task
        return not (self.connection.become or any(task.environment or ()) or task.async_val)

    def shell(self, command: str, data: bytes = b"") -> tuple[int, str]:
        command = f"{self._umask}; {command}"
        try:
            result = self._action._low_level_execute_command(command, sudoable=False, in_data=data or None)
        except AnsibleConnectionFailure as error:
            if not _LOST.search(str(error)):
                raise
            lost = f"the connection to {self.name} was lost, or its shell was killed; run the command again"
            raise AnsibleConnectionFailure(f"{lost}\n{str(error).partition(' ssh:')[2]}".strip()) from None
        return result["rc"], result["stdout"] + result["stderr"]

    def side_shell(self, command: str) -> str:
        # A connection keeps the state of its one command, such as the pipe for a password.
        action = copy.copy(self._action)
        action._connection = copy.copy(self.connection)
        try:
            return str(action._low_level_execute_command(command, sudoable=False)["stdout"])
        except (AnsibleError, OSError):
            return ""

    def say(self, message: str) -> None:
        # ansible-runner passes such a line on without its host.
        Display().display(f"{PROGRESS_MARK}{self.name} | {message}")

    def module(self, name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any]:
        if os.getppid() != self._parent:
            # Ansible's workers outlive a killed playbook, and one that follows a build would keep its turn for hours.
            os._exit(1)
        # Without pipelining, Ansible would write the module and its secrets to a file in the home folder.
        self.connection.set_option("pipelining", True)
        if (result := self._from_copy(name, arguments, python)) is None:
            variables = {**self._variables, "ansible_python_interpreter": python}
            result = self._action._execute_module(f"gpurig.lab.{name}", dict(arguments), task_vars=variables)
        if result.get("failed") and result.get("rc") in KILLED_CODES:
            killed = GpurigError(f"the step {name} did not finish on {self.name}", KILLED, KILLED_HINT)
            return {"failed": True, "msg": str(killed), "error": killed.as_dict()}
        result.pop("invocation", None)
        return dict(result)

    def _from_copy(self, name: str, arguments: Mapping[str, object], python: str) -> dict[str, Any] | None:
        task = self._action._task
        if not (self.is_plain and python.endswith(f"/tools/{RUNTIME}")):
            return None
        code = HostCode(self, python)
        modes = {"_ansible_check_mode": task.check_mode, "_ansible_diff": task.diff, "_ansible_no_log": True}
        result = code.call(name, {**arguments, **modes})
        if result is None and self._may_write and not task.check_mode:
            self._may_write = False
            return code.call(name, {**arguments, **modes}) if code.provide() else None
        return result

    def push(self, file: Path, target: str) -> None:
        self.connection.put_file(str(file), target)

    def pull(self, source: str, file: Path) -> None:
        self.connection.fetch_file(source, str(file))


class Action(ActionBase):
    """Subclasses give `perform`. A result's `gpurig` key is what the `gpurig` command reads."""

    _supports_check_mode = True
    OPTIONS: ClassVar[dict[str, dict[str, Any]] | None] = {}
    """None leaves the arguments to the module."""
    FILLED: ClassVar[tuple[str, ...]] = ("context", "secrets")
    """The module's options that the action sets, and that a task may not give."""
    INSTALLS = False
    """It writes under the root anyway, and so may leave a copy of the modules there."""

    def perform(self) -> Mapping[str, object]:
        raise NotImplementedError

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        permissions.forbid_world_writes()
        self.variables = task_vars or {}
        for warning in unknown_variables(self.variables):
            Display().warning(warning)
        self.host = AnsibleHost(self, self.variables, self.INSTALLS)
        self.arguments = plain(
            self._task.args if self.OPTIONS is None else self.validate_argument_spec(self.OPTIONS)[1]
        )
        try:
            if self.OPTIONS is None and (own := [name for name in self.FILLED if name in self.arguments]):
                raise InputError(f"`{own[0]}` is not an option of a task", hint="leave it out")
            result: dict[str, Any] = dict(self.perform())
        except GpurigError as error:
            result = {"failed": True, "msg": str(error), "gpurig": {"bad_input": isinstance(error, InputError)}}
        for note in result.pop("notes", ()):
            Display().warning(f"{self.host.name}: {note}")
            result.setdefault("gpurig", {}).setdefault("notes", []).append(note)
        result.pop("error", None)
        self._carry_checks(result)
        if not self._task.diff:
            result.pop("diff", None)
        if (result.get("failed") or result.get("errors")) and not result.get("gpurig", {}).get("bad_input"):
            self._explain(result)
        return self._for_people(result)

    def _carry_checks(self, result: dict[str, Any]) -> None:
        """The smoke runs of `gpurig_full` are checks in a task of their own. Its report gets the earlier tasks' too."""
        if not self.variable("gpurig_full"):
            return
        earlier = plain(self.variables.get("ansible_facts", {}).get(_REPORTS, {}))
        stacks = result.get("gpurig", {}).get("stacks", {})
        for name, report in stacks.items():
            known = earlier.setdefault(name, {})
            is_addition = "checks" in report and "verified" not in report and not isinstance(self, ModuleAction)
            if is_addition:
                report.update(add_checks(known, report["checks"]))
            known.update({key: report[key] for key in ("checks", "verified") if key in report})
        if stacks and not result.get("failed"):
            result["ansible_facts"] = {_REPORTS: earlier}

    def _explain(self, result: dict[str, Any]) -> None:
        # Imported here, since a task that succeeds needs none of it.
        from ..diagnosis.failures import Explainer

        # With `python`, a task works on an environment that gpurig did not build.
        lock, managed = self.__dict__.get("lock"), not self.arguments.get("python")
        explainer = Explainer(self.host, lambda: self.project.settings, lock, managed, lambda: self.project)
        if output := result.get("module_stderr") or result.get("module_stdout"):
            result["msg"] = explainer.crash(self._task.action, str(output))
        elif result.get("failed"):
            result["msg"] = explainer.message(str(result.get("msg", "")))
        else:
            # The role reports these at its end.
            result["errors"] = [explainer.message(str(each)) for each in result["errors"]]
        if explainer.findings and result.get("failed"):
            result.setdefault("gpurig", {}).setdefault("findings", explainer.findings)

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def no_log(self) -> bool:
        return bool(self._task.no_log)

    @property
    def task_tags(self) -> list[str]:
        return list(self._task.tags)

    @property
    def is_plain(self) -> bool:
        """Whether people see only Ansible's own display, without -v."""
        return constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] == "default" and not Display().verbosity

    def _for_people(self, result: dict[str, Any]) -> dict[str, Any]:
        """Ansible's own display prints all of a failed result. If nothing else reads it, the message is enough."""
        if result.get("failed") and self.is_plain and (not self._task.register or "following" in self._task.args):
            return {key: result[key] for key in ("failed", "changed", "msg", "ansible_facts") if key in result}
        return result

    def variable(self, name: str) -> Any:
        return plain(self._templar.template(self.variables.get(self._spellings.get(name, name))))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return spellings(self.variables, self.host.name)

    @property
    def run_id(self) -> str:
        """The same for every host of this task, and for no other run."""
        return str(self._task._uuid)

    @property
    def run_folder(self) -> Path:
        """A private folder on the controller, which all tasks of this playbook share, and which goes at its end."""
        return Path(constants.DEFAULT_LOCAL_TMP)

    @cached_property
    def project(self) -> Project:
        given = {name: self.variable(name) for name in variable_names() if name in self._spellings}
        folder = self.variables.get("inventory_dir")
        inventory_dir = Path(folder) if folder and Path(folder).is_dir() else None
        for name in ("gpurig_hardware", "gpurig_bundle"):
            if inventory_dir and given.get(name) and isinstance(given[name], str):
                given[name] = str(inventory_dir / expanded(given[name]))
        # The role's default for `stacks` knows only the lower-case name.
        is_respelt = self._spellings.get("gpurig_stacks", "gpurig_stacks") != "gpurig_stacks"
        if self.arguments.get("stacks") or not (self.arguments.get("stacks") is None or is_respelt):
            given["gpurig_stacks"] = self.arguments["stacks"]
        return Project(read_settings(given, self.host.name), inventory_dir)

    @cached_property
    def session(self) -> Session:
        known = self.variable(KNOWN_HOST)
        settings = self.project.settings
        return Session(self.host, settings, known) if known else Session.open(self.host, settings)

    @staticmethod
    def reported(report: dict[str, Any]) -> dict[str, object]:
        errors = report.pop("errors", [])
        return {"changed": False, "gpurig": report} | ({"failed": True, "msg": "\n".join(errors)} if errors else {})


class ModuleAction(Action):
    """Runs the module of the same name with the lock's content, after bootstrapping a host that needs it."""

    OPTIONS = None
    INSTALLS = True
    MODULE: ClassVar[str]
    PART: ClassVar[Literal["archives"] | None] = None
    """The key of the lock that it installs. Where that is empty, the host is not asked."""

    @cached_property
    def lock(self) -> Lock:
        if not self.arguments.get("lock"):
            raise InputError(f"{self.MODULE} needs `lock`", hint="give the path of a file made by `gpurig lock`")
        return read_lock(expanded(self.arguments["lock"]))

    def call(self) -> dict[str, Any]:
        return self.session.call(self.MODULE, self.arguments, self.lock)

    def perform(self) -> dict[str, Any]:
        name, bootstrapped = self.lock["stack"], False
        self.session.require_owner()
        if self.PART and not self.lock[self.PART]:
            return {"changed": False}
        if self.check_mode and not self.session.has_runtime:
            return {"changed": True, "diff": {"before": "", "after": f"gpurig's tools, and all of stack {name}\n"}}
        if not self.check_mode:
            bootstrapped = self.session.provide_tools(disk_space.needed(self.lock, None))
        result = self.call()
        report = {**result.pop("report", {}), "changed": bool(result.get("changed") or bootstrapped)}
        return {**report, **result, "changed": report["changed"], "gpurig": {"stacks": {name: report}}}
