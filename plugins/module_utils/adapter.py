"""Joins a step on a host to Ansible's module interface. The modules hold nothing else."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from .base.error_hints import local_hint
from .base.errors import GpurigError
from .base.host_faults import with_disk_fault
from .base.permissions import forbid_world_writes
from .base.root_paths import Root
from .contract.context import Change, Context
from .contract.lock import NO_LOCK
from .contract.requests import Module, Request, Result
from .contract.results import Answer, StackAnswer
from .contract.settings import Secrets
from .root_state import running_applies
from .root_state.offline_inbox import MissingOfflineFiles

# A module's action plugin fills `context` and `secrets` from the lock file and the `gpurig_` variables.
HOST_OPTIONS = {"context": {"type": "json", "required": True}, "secrets": {"type": "dict", "no_log": True}}
LOCK_OPTIONS = {**HOST_OPTIONS, "lock": {"type": "str", "required": True}}
PREFIX_OPTIONS = {**LOCK_OPTIONS, "prefix": {"type": "path", "required": True}}
_FOR_OWNERS = "check that the root and all in it belong to you"
_FOR_GUESTS = "ask the root's owner to run `gpurig share`, which tells what is closed to you"
_START_USERS_WORK = ("run", "ray_cluster")


def _context(module: Any) -> Context:
    given = json.loads(module.params["context"])
    root = Path(given["root"]).resolve()
    prefix = Path(module.params.get("prefix") or root).resolve()
    secrets = module.params["secrets"] or Secrets()
    return Context(Root(root), given["settings"], secrets, prefix, given.get("lock") or NO_LOCK, module.check_mode)


def respond(
    module: Any, step: Callable[[Context, dict[str, Any]], Mapping[str, object]], starts_users_work: bool = False
) -> None:
    """Run `step` and end the module. What the step puts in its second argument is returned even if it fails."""
    forbid_world_writes(also_group=not starts_users_work)
    # Ansible would otherwise send all arguments back, the lock among them.
    result: dict[str, Any] = {"invocation": {}}
    context = _context(module)

    def fail(error: GpurigError) -> None:
        # A check of someone's own interpreter has no root.
        error = with_disk_fault(error, context.root.path) if context.root.tools.is_dir() else error
        module.fail_json(msg=str(error), error=error.as_dict(), **result)

    try:
        with running_applies.renewing(context):
            result.update(step(context, result))
    except GpurigError as error:
        fail(error)
    except MissingOfflineFiles as lacking:
        module.fail_json(msg=str(lacking), lacking=lacking.ids)
    except OSError as error:
        hint = local_hint(str(error)) or (_FOR_OWNERS if context.root.owner is None else _FOR_GUESTS)
        # For a link or a rename, the second name is the one that was to be written.
        file = error.filename2 or error.filename or "a file under the root"
        fail(GpurigError(f"cannot use {file}", str(error.strerror), hint))
    module.exit_json(**result)


def serve(module: Any, kind: Module[Request, Result], step: Callable[[Context, Request, StackAnswer], Result]) -> None:
    """`respond` for a module whose request and result the contract types."""
    respond(
        module,
        lambda context, result: step(context, module.params, cast(StackAnswer, result)),
        kind.name in _START_USERS_WORK,
    )


def request_of(module: Any, kind: Module[Request, Result]) -> Request:
    return cast(Request, module.params)


def converge(module: Any, step: Callable[[Context], Change]) -> None:
    """Respond with what `step` changes in the prefix, while no other apply works there."""

    def exclusively(context: Context, result: object) -> Answer:
        with context.exclusive():
            return step(context).result()

    respond(module, exclusively)
