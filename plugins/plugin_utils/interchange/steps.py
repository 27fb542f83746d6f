"""`export` and `import` for one host. They return text, and the command writes it."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import expanded
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.results import CheckResult
from ...module_utils.install.git import is_on_github
from ..config.documents import Document, read_text
from ..config.values import requirement_name
from ..inventory import host_hardware, partition, plan_and_lock
from ..inventory.project import LOCK_FOLDER, Project
from ..lock.sources import index_addresses
from ..lock.store import lock_text, read_lock
from ..planner.model import Hardware
from ..stack.data import ImportedStack
from ..stack.schema import Source, Stack
from ..transport.controller import Controller
from ..transport.remote import Shell
from . import addresses, conda_files, indexes, pip_files
from .clone import clone
from .draft import Draft
from .environment import read_environment
from .export import export
from .found import FoundPackages
from .own_code import date_other_code, place_own_code
from .repository import date_file, is_project_file, read_repository, top_of
from .stack_file import remarks, stack_text
from .translate import translate
from .trial import Trial, any_gpu_host, outcome

_PLAIN_NAME = re.compile(r"(requirements?|freeze|pip|environment|env|conda|spec)([-_.](file|list|lock|freeze))*", re.I)


def export_stacks(host: Shell, project: Project, hashes: bool, write: bool = True) -> dict[str, Any]:
    report = plan_and_lock.lock(host, project, write=write, run="export")
    for loaded in project.stacks:
        entry = report["stacks"][loaded.stack.name]
        if "lock" in entry and (write or not entry["changed"]):
            lock = read_lock(Path(entry["lock"]))
            own = {f"index/{name}": url for name, url in index_addresses(loaded, lock).items()}
            mirrors = own | project.settings.mirrors.public()["mirrors"]
            entry["texts"], entry["not_exported"] = export(lock, mirrors, hashes)
    return report


def read_file(path: Path, python: str | None = None) -> FoundPackages:
    text = read_text(path)[0]
    found = FoundPackages(path.resolve().parent.name if _PLAIN_NAME.fullmatch(path.stem) else path.stem, python)
    if conda_files.is_environment_file(path, text):
        conda_files.read_environment_file(path, found)
    elif conda_files.is_conda_list(text):
        conda_files.read_conda_list(path, found)
        conda_files.take_python(found)
    else:
        pip_files.read_requirements(path, found)
    if not (found.requirements or found.sources or found.conda):
        cause = "; ".join(f"{each['what']}: {each['why']}" for each in found.left_out)
        raise InputError(f"{path} names no package to import", cause, "check that it is the right file")
    date_file(path, found)
    return found


class Reading(NamedTuple):
    found: FoundPackages
    origin: str
    compiled: Sequence[str] = ()
    """The sources that are built against torch."""


def _read_tree(top: Path, only: Path | None, extras: Sequence[str] | None, python: str | None) -> Reading:
    found = read_repository(top, only=only, extras=extras, python=python)
    found.name = top.name
    return Reading(found, str(only or top), place_own_code(found, top, None))


def _read_repository(
    controller: Controller, repository: str, ref: str | None, extras: Sequence[str] | None, python: str | None
) -> Reading:
    folder = expanded(repository).resolve()
    if folder.is_dir() and not ref and not addresses.is_bare_repository(folder):
        return _read_tree(folder, None, extras, python)
    git, ref = addresses.read_address(str(folder) if folder.is_dir() else repository, ref)
    Document("the import's options", {"git": git, "ref": ref}).parse(Source)
    controller.say(f"cloning {git}")
    with controller.scratch("clone") as work:
        made = clone(controller, git, ref, work)
        try:
            found = read_repository(made.top, extras=extras, python=python, address=git)
        except InputError as error:
            parts = (part.replace(str(made.top), git) for part in (error.what, error.cause, error.hint))
            raise InputError(*parts) from None
        origin = f"{git} at {made.commit[:12]}" + f" ({ref})" * (ref not in ("HEAD", made.commit))
        return Reading(found, origin, place_own_code(found, made.top, made))


def _has_environment(host: Shell, path: str) -> bool:
    return host.shell("/bin/sh", f"test -e {quote(path)}/bin/python || test -f {quote(path)}".encode())[0] == 0


def _own_hardware(host: Shell, project: Project) -> Hardware | None:
    """None for a host that shows no GPU, such as a laptop: the stack is then meant for another."""
    facts = partition.facts_for_work(host, project.settings, host_hardware.probe(host, project.settings.root))
    hardware = host_hardware.probed_hardware(facts)
    return hardware if hardware.cards else None


def _lock_file(lock: Lock, project: Project) -> dict[str, str]:
    """Its `path` starts at the folder of the stack's file, unless the settings name one."""
    folder = Path(LOCK_FOLDER)
    if project.settings.lock_dir:
        folder = (project.inventory_dir or Path.cwd()) / expanded(project.settings.lock_dir)
    return {"path": str(folder / f"{lock['stack']}@{lock['variant']}.json"), "text": lock_text(lock)}


def import_stack(
    host: Shell,
    project: Project,
    file: str | None = None,
    prefix: str | None = None,
    name: str | None = None,
    python: str | None = None,
    trial: bool = True,
    repository: str | None = None,
    ref: str | None = None,
    extras: Sequence[str] | None = None,
    as_of: str | None = None,
    without: Sequence[str] | None = None,
) -> dict[str, Any]:
    if sum(each is not None for each in (file, prefix, repository)) != 1:
        raise InputError("an import needs one origin", hint="give `repository`, `file` or `prefix`")
    asked = {"name": name or "imported", "python": python or "auto", "as_of": as_of}
    day = Document("the import's options", asked).parse(Stack).as_of
    Document("the import's options", {"name": "s", "packages": list(without or ())}).parse(Stack)
    Document("the import's options", {"extras": list(extras or ())}).parse(Source)
    # OWNER/NAME is also how an environment under the host's home folder is written.
    if repository and is_on_github(repository) and not host.is_local and _has_environment(host, repository):
        prefix, repository = repository, None
    is_project = bool(repository or (file and is_project_file(expanded(file))))
    if ref and not repository:
        raise InputError(f"--ref is for a repository, and {file or prefix} is none", hint="leave it out")
    if extras is not None and not is_project:
        raise InputError(f"--extras is for a project, and {file or prefix} is none", hint="name the project's folder")
    controller = Controller.of(project.settings, host.is_local, host.say)
    if repository:
        reading = _read_repository(controller, repository, ref, extras, python)
    elif file and is_project:
        reading = _read_tree(top_of(path := expanded(file).resolve()), path, extras, python)
    elif file:
        reading = Reading(read_file(expanded(file), python), Path(file).name)
    else:
        reading = Reading(read_environment(host, str(prefix)), f"{prefix} on {host.name}")
    found, origin, compiled = reading
    found.name, found.python, found.as_of = name or found.name, python or found.python, day or found.as_of
    found.origins |= {key: f"--{key.replace('_', '-')}" for key, given in (("python", python), ("as_of", day)) if given}
    if day:
        found.changes = [each for each in found.changes if "`as_of`" not in each]
    if trial and is_project:
        date_other_code(found, controller)
    draft = Draft(data := translate(found, is_project, compiled), found, controller)
    for package in map(requirement_name, without or ()):
        draft.do_without(package, "--without names it")
        found.origins[package] = "--without"
    kept: dict[str, object] = {}
    as_read: ImportedStack | None = copy.deepcopy(data)
    check: CheckResult = {"name": "lock", "status": "not_run", "detail": "no trial was asked for"}
    if trial:
        host.say(f"locking stack {data['name']} on trial")
        hardware = host_hardware.declared_hardware(project.settings)
        hardware = hardware or (_own_hardware(host, project) if is_project else None)
        try:
            with controller.scratch("import") as folder:
                lock = Trial(draft, host, hardware or any_gpu_host(found.arch), folder).run()
            check = outcome(None)
            kept = {"trial_lock": _lock_file(lock, project)} if hardware else {}
        except GpurigError as error:
            check = outcome(error)
        data = draft.data
    else:
        data["packages"] += dict.fromkeys(found.undeclared.values())
        as_read = None
        for each in found.files:
            indexes.leave_out_file(each, data, found)
        for address in found.indexes:
            found.leave_out(address, "only a trial finds its packages; name them under `indexes`")
    text = stack_text(data, found, origin, as_read)
    entry = {"text": text, "left_out": found.left_out, "changes": found.changes, "checks": [check]}
    errors = [f"stack {data['name']} does not lock yet: {check['detail']}"] * (check["status"] == "failed")
    return {"stacks": {data["name"]: {**entry, **kept, "remarks": remarks(found)}}, "errors": errors}
