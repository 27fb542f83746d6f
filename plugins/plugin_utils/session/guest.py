"""The controller's side of a guest: one who works in another Unix user's root, and may change nothing there."""

from __future__ import annotations

import json
from shlex import quote

from ...module_utils import base
from ...module_utils.activation import shell_scripts, sitehook
from ...module_utils.base import own_code
from ...module_utils.base.errors import GpurigError
from ...module_utils.contract.sharing import Visit
from ...module_utils.probe.facts import RootFacts
from ...module_utils.root_state import guest_claims
from ...module_utils.sharing import visit
from ..lock.host_tools import RUNTIME
from ..transport import piped
from ..transport.remote import Shell

ALLOWED = ("run", "run_results", "ray_cluster", "clean")
"""The modules that write nothing but a guest's own folder."""


def enter(host: Shell, root: RootFacts, folder: str | None) -> Visit | None:
    """None for the root's owner, which costs no command."""
    if "owner" not in root:
        return None
    call = (
        f"importlib.import_module({own_code.copied_name(visit.__name__)!r}).main(*{(root['path'], RUNTIME, folder)!r})"
    )
    program = piped.importer(base, shell_scripts, sitehook, guest_claims, visit) + call
    output = host.shell(f"{quote(root['path'])}/tools/{RUNTIME} -", program.encode())[1]
    if visit.MARK not in output:
        what = f"cannot start gpurig's Python in {root['owner']}'s root {root['path']} on {host.name}"
        hint = f"ask {root['owner']} to apply a stack there and to run `gpurig share`, which tells what is closed"
        raise GpurigError(what, output.strip()[-500:], hint)
    answer = json.JSONDecoder().raw_decode(output.rpartition(visit.MARK)[2])[0]
    if "error" in answer:
        raise GpurigError(**answer["error"])
    found: Visit | None = answer["visit"]
    return found


def refusal(host: str, root: str, owner: str) -> GpurigError:
    return GpurigError(
        f"{root} on {host} belongs to {owner}, and only they can change or check it",
        "you can use its stacks with `gpurig run`, `submit` and `exec`, or activate them",
        f"ask {owner}; or, for stacks of your own, choose another folder with `gpurig_root` or --root",
    )


def require_usable(found: Visit, stack: str | None) -> None:
    """Without a name, the only stack."""
    obstacles = found["obstacles"]
    if error := obstacles.get(stack or (next(iter(obstacles)) if len(obstacles) == 1 else "")):
        raise GpurigError(**error)
