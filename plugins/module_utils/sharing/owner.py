"""`gpurig share`: what the owner of a root does so that other Unix users can rely on it."""

from __future__ import annotations

import contextlib
import errno
import grp
import json
import os
import pwd
import stat
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..activation import activate
from ..base import guests, permissions
from ..base.errors import GpurigError
from ..base.files import write_json
from ..base.root_paths import Root, state_folder
from ..contract import download_items
from ..contract.context import Change, Context
from ..contract.sharing import Shared, ShareRequest, StackRuns
from ..generations.lifecycle import Generation, numbered
from ..install import sources
from .visit import RUNS, installed

_READ = ("tools", "envs", "generations", "src", "models", "datasets")
_MADE = (*_READ, "local", "cache", "wheels", "toolchains", "hosts", "mutex", "logs", "tmp", RUNS)
# Linux's form of an access control list: a version, then a tag, the permissions and an id for each entry.
_ACL, _ENTRY, _NO_ID = "system.posix_acl_access", struct.Struct("<HHI"), 0xFFFFFFFF
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 1, 2, 4, 16, 32


def _acl(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return os.getxattr(path, _ACL)[4:]
    return b""


def _invited(root: Root) -> tuple[list[int], int | None]:
    """The users and the group that may write the drop folder."""
    if not (drop := root.path / guests.DROP).is_dir():
        return [], None
    entries, status = list(_ENTRY.iter_unpack(_acl(drop))), drop.stat()
    has_group = (_GROUP, 7, _NO_ID) in entries if entries else status.st_mode & stat.S_IWGRP
    return [uid for tag, __, uid in entries if tag == _USER], status.st_gid if has_group else None


def _named(request: ShareRequest) -> tuple[list[int], int | None]:
    uids = set()
    for name in request["users"]:
        try:
            uids.add(pwd.getpwnam(name).pw_uid)
        except (KeyError, ValueError):
            raise GpurigError(f"this host has no user {name!r}", hint="give the name that they log in with") from None
    own = {_group_name(gid): gid for gid in (os.getegid(), *os.getgroups())}
    if request["group"] and request["group"] not in own:
        hint = f"give one of {', '.join(own)}, or name the users"
        raise GpurigError(f"you are in no group {request['group']!r} on this host", hint=hint)
    return sorted(uids), own.get(request["group"] or "")


def _group_name(gid: int) -> str:
    with contextlib.suppress(KeyError):
        return grp.getgrgid(gid).gr_name
    return str(gid)


def _invite(root: Root, uids: Sequence[int], gid: int | None) -> None:
    """The folder is sticky, so nobody can remove another's claim. Only those who are named can write it."""
    drop = root.path / guests.DROP
    drop.mkdir(0o700, exist_ok=True)
    if uids or _acl(drop):
        entries = [(_OWNER, 7, _NO_ID), *((_USER, 7, uid) for uid in uids), (_GROUP, 0 if gid is None else 7, _NO_ID)]
        entries += [(_MASK, 7, _NO_ID), (_OTHERS, 0, _NO_ID)]
        try:
            os.setxattr(drop, _ACL, struct.pack("<I", 2) + b"".join(_ENTRY.pack(*each) for each in entries))
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            cause = "its file system has no POSIX access control lists"
            raise GpurigError(f"cannot share {root.path} with single users", cause, "give --group") from None
    if gid is not None:
        os.chown(drop, -1, gid)
    drop.chmod(0o1770 if uids or gid is not None else 0o1700)


def _open_to_writers(root: Root) -> Iterator[Path]:
    """gpurig's files that the group or everyone may write. Runs and people's own folders are left out."""
    yield from permissions.open_to_others(*(root.path / name for name in (*_MADE, guests.MARKER)))
    if (status := root.path.stat()).st_mode & 0o022 and status.st_uid == os.geteuid():
        yield root.path


def _closed(path: Path, uid: int | None, gids: Sequence[int]) -> Path | None:
    """What keeps that user from reading `path`. Where there is an access control list, someone has seen to it."""
    path = path.resolve()
    for each in filter(Path.exists, (*reversed(path.parents), path)):
        status = each.stat()
        bits = status.st_mode >> (6 if status.st_uid == uid else 3 if status.st_gid in gids else 0)
        if not bits & (stat.S_IXOTH if each.is_dir() else stat.S_IROTH) and not _acl(each):
            return each
    return None


def _needed(context: Context, prefix: Path) -> list[Path]:
    root, lock = context.root, Generation(prefix).lock
    own = [root.tools, root.path / "envs", prefix / "activate.sh", state_folder(prefix) / "lock.json"]
    if lock is None:
        return own
    there = context.at(prefix, lock)
    trees = [sources.folder_of(there, entry) for entry in lock["sources"] if entry.get("editable")]
    items = download_items.of(lock, root)
    # Weights that were adopted are links, often into a home.
    links = [path for item in items for file in item.files if (path := item.folder / file["path"]).is_symlink()]
    return [*own, *trees, *(item.place for item in items), *links]


def _advice(context: Context, closed: Path, prefix: Path) -> str:
    root, lock = context.root.path, Generation(prefix).lock
    envs = (lock["env"] if lock else {}, context.settings["env"])
    if closed.is_relative_to(prefix) and closed.is_file() and permissions.allowed_with(*envs) == 0o700:
        return "its `env` holds an address with a login, which they must not get; take that out, and apply again"
    if root.is_relative_to(closed) or (closed.is_dir() and not closed.is_relative_to(root)):
        return f"if they may pass through it, run `chmod go+x {closed}`"
    if closed.is_relative_to(root) and closed.relative_to(root).parts[0] in _READ:
        tops = " ".join(name for name in _READ if (root / name).exists())
        return f"if it holds nothing private, run `cd {root} && chmod -R go+rX {tops}`, and apply with umask 022"
    return f"if it holds nothing private, run `chmod -R go+rX {closed}`"


def _unreadable(context: Context, uids: Sequence[int], gid: int | None) -> list[str]:
    people: dict[str, tuple[int | None, list[int]]] = (
        {} if gid is None else {f"group {_group_name(gid)}": (None, [gid])}
    )
    for entry in (each for uid in uids if guests.name_of(uid) != str(uid) for each in [pwd.getpwuid(uid)]):
        people[entry.pw_name] = (entry.pw_uid, os.getgrouplist(entry.pw_name, entry.pw_gid))
    found: dict[str, str] = {}
    for prefix in installed(context.root).values():
        for name, (uid, gids) in people.items():
            for closed in filter(None, (_closed(path, uid, gids) for path in _needed(context, prefix))):
                found.setdefault(_advice(context, closed, prefix), f"{name} may not read {closed}")
    return [f"{what}: {advice}" for advice, what in found.items()]


def _publish(context: Context, runs: StackRuns, change: Change) -> None:
    for stack, defined in runs.items():
        path = context.root.path / RUNS / f"{stack}.json"
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else "{}\n"
        if text != json.dumps(defined, sort_keys=True) + "\n":
            change.note(f"the runs of {stack}", None, ", ".join(defined) or "none")
            if not context.check_mode:
                write_json(path, defined, 0o644 & permissions.allowed_with(*(run["env"] for run in defined.values())))


def _admit(context: Context, change: Change) -> None:
    current = installed(context.root).values()
    for prefix in (each.resolve() for folder in context.root.path.glob("generations/*") for each in numbered(folder)):
        if (lock := Generation(prefix).lock) and Generation(prefix).record.get("switched"):
            try:
                with (there := context.at(prefix, lock)).exclusive():
                    if activate.admit_guests(there):
                        change.note(str(prefix), "for its owner alone", "for guests too")
            except GpurigError as error:
                change.warnings += [f"{error.what}: {error.cause}; {error.hint}"] if prefix in current else []


def share(context: Context, request: ShareRequest) -> Shared:
    """Without names, those who are invited stay so. With `runs` as the state, only the runs are written."""
    root, change = context.root, Change()
    wanted = _named(request)
    _publish(context, json.loads(request["runs"] or "{}"), change)
    if request["state"] == "runs":
        return {"changed": bool(change)}
    before = _invited(root)
    uids, gid = wanted if wanted != ([], None) or request["state"] == "absent" else before
    if (uids, gid) != before:
        change.note("guests", "others" if before != ([], None) else None, "as named")
        if not context.check_mode:
            _invite(root, uids, gid)
    if request["state"] == "present":
        _admit(context, change)
        for path in _open_to_writers(root):
            change.note("who may write", "the group", "the owner alone")
            if context.check_mode:
                break
            permissions.restrict(path, 0o755)
        change.warnings += _unreadable(context, uids, gid)
    users, group = sorted(map(guests.name_of, uids)), None if gid is None else _group_name(gid)
    answer = change.result()
    return {
        "changed": answer["changed"],
        "diff": answer["diff"],
        "notes": answer["notes"],
        "sharing": {"root": str(root.path), "users": users, "group": group, "stacks": list(installed(root))},
    }
