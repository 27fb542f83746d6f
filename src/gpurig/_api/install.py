"""The commands that install and check, as functions. They hold no provisioning logic."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from typing import Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.role_order import unknown_tag

from .._ansible.call import Call, Options, StrPath, names_hosts
from .._ansible.runner import NoHosts
from .._results import Result
from . import testinfra as _testinfra
from .bundle import apply_from


def probe(*, local: bool = False, **options: Unpack[Options]) -> Result:
    """Read each host's facts. With `local`, or where no inventory is configured, this machine's."""
    # Imported here, as in `plan` and `lock`, since an apply has no use for it in this process.
    from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory import host_hardware

    call = Call.of(None, options, local)
    try:
        return call.run_here_or("probe", lambda here: {"facts": host_hardware.probe(here, call.project.settings.root)})
    except NoHosts:
        if names_hosts(options):
            raise
        return probe(local=True, **options)


def plan(stack: StrPath | None = None, **options: Unpack[Options]) -> Result:
    """Choose the builds of each stack for each host, without network."""
    from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory import plan_and_lock

    call = Call.of(stack, options)
    return call.run_here_or("plan", lambda here: plan_and_lock.plan(here, call.project))


def lock(
    stack: StrPath | None = None,
    *,
    upgrade: bool = False,
    upgrade_package: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Result:
    """Write each stack's lock. With `upgrade`, plan and resolve it anew. `upgrade_package` frees only those pins."""
    from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory import plan_and_lock

    wanted = [upgrade_package] if isinstance(upgrade_package, str) else list(upgrade_package)
    if upgrade and wanted:
        raise InputError("--upgrade and --upgrade-package exclude each other", hint="give one of them")
    call = Call.of(stack, options, upgrade=upgrade, upgrade_packages=wanted)
    return call.run_here_or(
        "lock", lambda here: plan_and_lock.lock(here, call.project, write=True, run=uuid.uuid4().hex)
    )


def apply(
    stack: StrPath | None = None,
    *,
    check: bool = False,
    diff: bool = False,
    tags: str | Sequence[str] | None = None,
    repair: bool = False,
    allow_unverified: bool = False,
    take_over: bool = False,
    bundle: StrPath | None = None,
    offline: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Bring each host to its stacks."""
    given = {"repair": repair, "allow_unverified": allow_unverified, "take_over": take_over}
    flags = [flag for flag, wanted in (("--check", check), ("--diff", diff)) if wanted]
    chosen = [tag.strip() for each in ([tags] if isinstance(tags, str) else tags or ()) for tag in each.split(",")]
    if error := unknown_tag(list(filter(None, chosen))):
        raise error
    flags += [f"--tags={tag}" for tag in chosen if tag]
    if bundle is not None:
        return apply_from(bundle, stack, options, flags, **given)
    return Call.of(stack, options, False, offline=offline, **given).run("site", *flags)


def verify(
    stack: StrPath | None = None,
    *,
    python: StrPath | None = None,
    full: bool = False,
    testinfra: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Run every check again: of the installed stacks, or with `python` of any existing interpreter."""
    if stack is not None and python is not None:
        raise InputError("both a stack and --python are given", hint="verify one of them at a time")
    if (full or testinfra) and python is not None:
        raise InputError("--full and --testinfra are for stacks, and --python has none", hint="give one of them")
    call = Call.of(stack, options, local=python is not None, full=full)
    if python is not None:
        is_path = call.is_local and "/" in os.fspath(python)
        call.variables["gpurig_python"] = str(expanded(python).absolute()) if is_path else os.fspath(python)
    result = call.run("verify")
    return _testinfra.add_checks(call, result) if testinfra else result


def builds(*, cancel: bool = False, local: bool = False, **options: Unpack[Options]) -> Result:
    """List each host's unfinished extension builds, or cancel those that run."""
    return Call.of(None, options, local or options.get("root") is not None, cancel=cancel).run("builds")


def add(
    *packages: str, stack: StrPath | None = None, allow_unverified: bool = False, **options: Unpack[Options]
) -> Result:
    """Put packages in a stack's file and its lock, and apply. If they cannot be locked, the file stays as it was."""
    return _edit_and_apply("present", packages, stack, allow_unverified, options)


def remove(
    *packages: str, stack: StrPath | None = None, allow_unverified: bool = False, **options: Unpack[Options]
) -> Result:
    """Take packages out of a stack's file and its lock, with what only they needed, and apply."""
    return _edit_and_apply("absent", packages, stack, allow_unverified, options)


def _edit_and_apply(
    state: str, packages: Sequence[str], stack: StrPath | None, allow_unverified: bool, options: Options
) -> Result:
    call = Call.of(stack, options, allow_unverified=allow_unverified)
    call.variables["__add"] = {"packages": packages, "state": state}
    return call.run("add")
