"""Build folders, what killed steps left behind, and the kernels that this host has compiled."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

from ..activation import sitehook
from ..base import mutex, own_code, ownership
from ..base.files import read_json
from ..base.root_paths import Root
from ..contract.context import Context
from ..root_state import host_records, offline_inbox, running_applies
from ..wheel_build.workspace import Workspace
from .plan import NOT_MADE, CleanPlan, is_aside, statuses
from .usage import Usage

# ROOT/tmp is also the TMPDIR of people's jobs. These are the names that gpurig has used there without a record.
_UNRECORDED = re.compile(
    r"(admit|bytecode|candidate|check|conda|locate|offer|repair|source|step|uv)-[0-9a-f]{8}|download-[0-9a-f]{12}"
    r"|[0-9a-f]{12}\.whl"
)
_OWN_CODE = (f"{own_code.PACKAGE}/__init__.py", f"code/{own_code.PACKAGE}/__init__.py")
# Where scratch folders are made, and folders are built that then get their name.
_WORKPLACES = ("tmp", "src/*", "cache/uv", "wheels/*", "generations/*")
_OF_A_BUILD = {"source", "dist", "tmp", "code", "bin", "objects", "status.json", "count.json", "cancel", "reported"}
# A check on another host of the root holds no mutex, and none takes this long.
_SCRATCH_SECONDS = 24 * 3600


def _is_old(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - path.lstat().st_mtime > _SCRATCH_SECONDS
    return False


def _is_build(space: Workspace) -> bool:
    """It has the build's status, or was cut off while its source was unpacked."""
    if space.folder.is_symlink() or not space.folder.is_dir():
        return False
    names = {name for name in os.listdir(space.folder) if not name.startswith(".status.json.")}
    is_named = space.job.status().get("name") == space.key.rpartition("-")[0]
    return names <= _OF_A_BUILD and (
        is_named or names >= {"source", "tmp", "objects"} or bool(space.job.submission.ticket)
    )


def review_unfinished(root: Root, usage: Usage, plan: CleanPlan) -> None:
    plan.finish_earlier(root.cache("builds"), root.tmp, *root.wheels.glob("*"))
    is_applying = any(map(running_applies.is_at_work, running_applies.applies(root)))
    for folder in sorted(each for each in root.cache("builds").glob("*-" + "[0-9a-f]" * 16) if not is_aside(each)):
        space = Workspace(root, folder.name)
        if space.is_running() or usage.process_in(folder):
            plan.keep("build", folder, "it is running")
        elif not _is_build(space):
            plan.keep("build", folder, NOT_MADE)
        elif is_applying:
            plan.keep("build", folder, "an apply may go on with it")
        else:
            plan.free("build", folder, f"an unfinished build; its {len(space.finished_units())} finished units go too")
    _review_scratch(root, usage, plan)


def _review_scratch(root: Root, usage: Usage, plan: CleanPlan) -> None:
    folders = [folder for pattern in _WORKPLACES for folder in sorted(root.path.glob(pattern))]
    found = [path for folder in folders for path in ownership.claimed_in(folder)]
    # Beside what lasts, scratch folders are hidden. Whoever works on a checkout holds a mutex meanwhile.
    found = [path for path in found if path.parent == root.tmp or path.name.startswith(".")]
    found = [path for path in found if path.parent.parent == root.src or _is_idle(path)]
    for path in sorted(root.tmp.glob("*")):
        if path.is_symlink() or ownership.is_own(path) or not _is_old(path):
            continue
        if _is_own_by_content(path):
            found += [] if mutex.holder(root.mutex(path.name)) else [path]
        elif _UNRECORDED.fullmatch(path.name):
            plan.keep("leftover", path, f"an older gpurig may have left it, but {NOT_MADE}")
    plan.free(
        "leftover", root.tmp, "of steps that were cut off", [each for each in found if not usage.process_in(each)]
    )


def _is_idle(path: Path) -> bool:
    return _is_old(path if os.path.lexists(path) else ownership.record_of(path))


def _is_own_by_content(path: Path) -> bool:
    """A job's or a check's folder holds gpurig's code or the job's status, and a meter's file a line of progress."""
    if re.fullmatch(r"meter-[0-9a-f]{12}(-ahead)?", path.name) and path.is_file():
        return path.stat().st_size < 1000 and path.read_bytes().startswith(b"downloading ")
    if path.name.startswith(".gpurig-offer-"):
        return True
    if not _UNRECORDED.fullmatch(path.name):
        return False
    if path.name.startswith("download-") and not ownership.foreign_in(path, {"status.json", "followed"}.__contains__):
        status = read_json(path / "status.json")
        return status is not None and ("progress" in status or not status)
    return any(os.path.isfile(path / name) for name in _OWN_CODE)


def review_users_caches(root: Root, plan: CleanPlan) -> None:
    """Named with their size, since they are often what fills the disk."""
    for name in sorted({folder.partition("/")[0] for folder in sitehook.USERS_CACHES.values()}):
        found = {(each.st_dev, each.st_ino): each.st_blocks * 512 for each in statuses(root.cache(name))}
        if len(found) > 1:
            plan.keep("cache", root.cache(name), "your own programs filled it", sum(found.values()))


def _is_own_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path) and os.lstat(path).st_uid == os.getuid()


def review_jit(context: Context, usage: Usage, plan: CleanPlan) -> None:
    root = context.root
    bases = [
        host_records.chosen_jit_folder(root),
        context.settings["env"].get("GPURIG_JIT_DIR"),
        *sitehook.LOCAL_FOLDERS,
    ]
    places = [sitehook.local_jit(base, root.key) for base in bases if base]
    tops = {root.cache("jit", os.uname().nodename): root.own}
    tops |= {Path(folder): Path(private) for private, folder in places if _is_own_folder(private)}
    names = set(sitehook.JIT_CACHES.values())
    if (root.path / offline_inbox.FOLDER).is_dir() or context.settings.get("offline"):
        # These two also hold downloads.
        names -= {"flashinfer", "vllm"}
    running = (each.label for each in usage.processes if each.program.startswith(f"{root.path}/generations/"))
    user = next(running, None)
    for folder in filter(Path.is_dir, tops):
        plan.finish_earlier(folder, top=tops[folder])
        caches = [path for name in sorted(names) if (path := folder / name).is_dir() and not path.is_symlink()]
        if caches and user:
            plan.keep("jit", folder, f"{user} may use it")
        else:
            plan.free("jit", folder, "kernels that are compiled again on first use", caches, tops[folder])
