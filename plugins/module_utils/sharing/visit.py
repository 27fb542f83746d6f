"""A guest's first step in another user's root: it makes their own folder, and tells what they can use.

It is piped to the owner's Python before each command, so it imports little.
"""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ..activation import shell_scripts, sitehook
from ..base import guests
from ..base.errors import GpurigError
from ..base.files import human_size, point_link, read_json, write_file
from ..base.root_paths import Root, state_folder
from ..root_state.guest_claims import GUEST_OF

if TYPE_CHECKING:
    from ..contract.sharing import StackRuns, Visit

RUNS = ".gpurig-runs"
"""Under a root, the runs that each stack's file defines."""
MARK = "@gpurig-visit@"
_ROOMY = 5 << 30
_SETTING = "`gpurig_guest_dir`"
_PYTHON = '#!/bin/sh\n{setting}={folder} TMPDIR={tmp} exec {python} -I -B -X utf8 "$@"\n'


def installed(root: Root) -> dict[str, Path]:
    return {link.name: link.resolve() for link in sorted(root.path.glob("envs/[!.]*")) if link.is_symlink()}


def _obstacle(stack: str, prefix: Path, owner: str) -> dict[str, str] | None:
    what, hint = f"you cannot use {owner}'s stack {stack} yet", f"ask {owner} to run `gpurig share`"
    for path in (prefix / "activate.sh", state_folder(prefix) / "lock.json"):
        if not os.access(path, os.R_OK):
            return GpurigError(what, f"you may not read {path}", f"{hint}, which tells how to open it").as_dict()
    if not any(prefix.glob(f"lib/python*/site-packages/{shell_scripts.GUEST_MODULE}")):
        return GpurigError(what, "an earlier gpurig installed it, for one user alone", hint).as_dict()
    return None


def _notes(root: Root, owner: str) -> list[str]:
    notes, share = [], f"ask {owner} to run `gpurig share {guests.name_of(os.geteuid())}`"
    if (free := shutil.disk_usage(root.own).free) < _ROOMY:
        notes.append(f"your runs and caches go to {root.own}, which has {human_size(free)} free; {_SETTING} moves it")
    has_other_hosts = len(list(root.path.glob("hosts/*.json"))) > 1 or sitehook.lies_on_network(str(root.path))
    if has_other_hosts and not guests.is_invited(str(root.path)):
        notes.append(f"{owner}'s `gpurig clean` on another host cannot see your waiting and stopped runs; {share}")
    if os.geteuid() and any(os.access(each, os.W_OK) for each in (root.path, *installed(root).values())):
        notes.append(f"you could change {owner}'s files under {root.path} by mistake; {share}")
    return notes


def _make_place(root: Root, runtime: str, is_chosen: bool) -> None:
    """With a start script for gpurig's Python, as under a root, so that modules write only here."""
    place = Path(guests.make_place(str(root.path), root.key))
    write_file(place / GUEST_OF, os.fsencode(root.path), sync=False)
    values = {"folder": place.parent, "tmp": root.tmp, "python": root.tools / f"runtime-{runtime}/bin/python"}
    script = _PYTHON.format(setting=guests.SETTING, **{name: shlex.quote(str(path)) for name, path in values.items()})
    write_file(place / "tools" / runtime, script, 0o700)
    # A home that is full must not stop the command, which has the setting itself.
    with contextlib.suppress(OSError):
        if is_chosen:
            point_link(Path(guests.remembered(root.key)), place)


def _runs(root: Root, stacks: list[str]) -> StackRuns:
    paths = {stack: root.path / RUNS / f"{stack}.json" for stack in stacks}
    return cast("StackRuns", {name: read_json(path) or {} for name, path in paths.items() if os.access(path, os.R_OK)})


def enter(path: str, runtime: str, folder: str | None) -> Visit | None:
    """None if the root is this user's after all."""
    if folder:
        os.environ[guests.SETTING] = folder
    root = Root(Path(path).resolve())
    if root.owner is None:
        return None
    owner, stacks = guests.name_of(root.owner), installed(root)
    try:
        _make_place(root, runtime, bool(folder))
    except OSError as error:
        what, hint = f"cannot make {root.own} for your runs and caches", f"name a folder of your own in {_SETTING}"
        raise GpurigError(what, f"{error.filename}: {error.strerror}", hint) from None
    return {
        "owner": owner,
        "place": str(root.own),
        "obstacles": {name: _obstacle(name, prefix, owner) for name, prefix in stacks.items()},
        "runs": _runs(root, list(stacks)),
        "code": [each.parent.name for each in root.cache("code").glob("*/sizes.json")],
        "notes": _notes(root, owner),
    }


def main(path: str, runtime: str, folder: str | None) -> None:
    try:
        answer: object = {"visit": enter(path, runtime, folder)}
    except GpurigError as error:
        answer = {"error": error.as_dict()}
    sys.stdout.write(f"\n{MARK}{json.dumps(answer)}\n")
