"""A guest is a Unix user who works in another user's root: their own folder, and their claims on its generations.

A claim is an empty file whose name says it all, so the owner need never open what a guest has made. It lies in the
root's drop folder, where `gpurig share` has let this guest write, and else in a folder that only this host sees.

Each generation has a copy of this file for its site hook, so it imports `os` alone.
"""

from __future__ import annotations

import os

MARKER = ".gpurig-root"
DROP = ".gpurig-guests"
SETTING = "GPURIG_GUEST_DIR"
LOCAL_DROPS = "/var/tmp"
PROCESS, RUN = "process", "run"
_FOLDER = "gpurig-guest"
# NFS shows these for an owner that it cannot or will not name.
_NOBODY = (99, 65534, 4294967294)
_PASSING = ("/tmp/", "/var/tmp/", "/dev/shm/", "/run/")


def owner_of(root: str) -> int | None:
    """The uid of the user who made the root, unless that is this user."""
    marker, user = f"{root}/{MARKER}", os.geteuid()
    try:
        status = os.stat(marker)
    except OSError:
        return None
    if status.st_uid == user or (user == 0 and os.environ.get("SUDO_UID") == str(status.st_uid)):
        return None
    # A file system without owners shows every file as root's, and lets everyone write it.
    is_nameless = status.st_uid in _NOBODY or (status.st_uid == 0 and status.st_mode & 0o002)
    return None if is_nameless and os.access(marker, os.W_OK) else status.st_uid


def name_of(uid: int) -> str:
    try:
        return str(__import__("pwd").getpwuid(uid).pw_name)
    except KeyError:
        return str(uid)


def is_mine(folder: str) -> bool:
    """A link is not, since whoever made it chose where it leads."""
    if os.path.islink(folder) or not os.path.isdir(folder):
        return False
    return os.lstat(folder).st_uid in (os.geteuid(), *_NOBODY) and os.access(folder, os.W_OK)


def remembered(key: str) -> str:
    """A link to the folder that `gpurig_guest_dir` has named, so that a plain activation finds it too."""
    return os.path.expanduser(f"~/.local/state/gpurig/guest-{key}")


def _beside(root: str) -> list[str]:
    """The guest's folders on the way down to the root, and then those that they could make: /data/bob for /data/al."""
    user, owner, there, possible = name_of(os.geteuid()), owner_of(root), [], []
    while (root := os.path.dirname(root)) != "/" and not f"{root}/".startswith(_PASSING):
        if is_mine(folder := f"{root}/{user}"):
            there.append(folder)
        elif not os.path.lexists(folder) and os.access(root, os.W_OK) and os.stat(root).st_uid != (owner or None):
            possible.append(folder)
    return there + possible


def place(root: str, key: str) -> str:
    """The guest's own folder for the root with this real path and key. It may not exist yet."""
    if chosen := os.environ.get(SETTING):
        return f"{os.path.realpath(os.path.expanduser(chosen))}/{key}"
    if os.path.islink(remembered(key)):
        return os.path.realpath(remembered(key))
    # The owner has put the root on a roomy disk, which a cluster's nodes share. A home is often small.
    places = [f"{base}/{_FOLDER}/{key}" for base in (*_beside(root), os.path.realpath(os.path.expanduser("~")))]
    return next(filter(is_mine, places), places[0])


def make_private(folder: str) -> None:
    if not os.path.isdir(parent := os.path.dirname(folder)):
        make_private(parent)
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        if not is_mine(folder):
            raise PermissionError(13, "it is a link, or belongs to someone else", folder) from None


def make_place(root: str, key: str) -> str:
    folder = place(root, key)
    if f"{folder}/".startswith(f"{root}/"):
        raise PermissionError(13, "it lies in the owner's root", folder)
    make_private(folder)
    os.makedirs(f"{folder}/tmp", 0o700, exist_ok=True)
    return folder


def local_drop(key: str, uid: int | str) -> str:
    return f"{LOCAL_DROPS}/{_FOLDER}-{uid}-{key}"


def is_invited(root: str) -> bool:
    return os.access(f"{root}/{DROP}", os.R_OK | os.W_OK | os.X_OK)


def drop(root: str, key: str) -> str:
    """Where this guest's new claims go."""
    if is_invited(root):
        return f"{root}/{DROP}"
    if not is_mine(folder := local_drop(key, os.geteuid())):
        make_private(folder)
    if os.stat(folder).st_mode & 0o777 != 0o755:
        os.chmod(folder, 0o755)
    return folder


def subject(prefix: str) -> str:
    """What a claim calls a generation."""
    return ".".join(prefix.split("/")[-2:])


def claim_name(what: str, kind: str, detail: str) -> str:
    """The reader takes the user from the file's owner. The uid here only keeps the names of two users apart."""
    return "@".join([str(os.geteuid()), what, os.uname().nodename, kind, detail])


def own_claims(root: str, key: str, kind: str) -> dict[str, list[str]]:
    """By each one's path: what it claims, its host and its detail."""
    found = {}
    for folder in (f"{root}/{DROP}", local_drop(key, os.geteuid())):
        for name in os.listdir(folder) if os.access(folder, os.R_OK | os.W_OK) else ():
            if len(parts := name.split("@")) == 5 and parts[0] == str(os.geteuid()) and parts[3] == kind:
                found[f"{folder}/{name}"] = [parts[1], parts[2], parts[4]]
    return found


def put(path: str) -> bool:
    """Make a claim, or renew it. True if it is new."""
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        os.utime(path, follow_symlinks=False)
        return False
    return True


def withdraw(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, PermissionError):
        return  # Another of this user's processes was first, or the name is that of someone else's file.


def _boot() -> str:
    with open("/proc/sys/kernel/random/boot_id", "rb") as stream:
        return stream.read(8).decode()


def _user_of(pid: int) -> int | None:
    """None if it has ended, or /proc hides it. The owner of its folder there is root for some processes."""
    try:
        with open(f"/proc/{pid}/status", "rb") as stream:
            return int(stream.read().partition(b"\nUid:")[2].split()[0])
    except (OSError, IndexError):
        return None


def lives(detail: str, uid: int) -> bool:
    """Whether the process of a claim on this host, or any of its group, is there. /proc may hide both."""
    boot, __, number = detail.partition("-")
    if boot != _boot() or not (number.isascii() and number.isdigit() and 0 < int(number) < 1 << 31):
        return False
    if uid not in _NOBODY and _user_of(int(number)) not in (None, uid):
        return False
    for kind in (os.PRIO_PROCESS, os.PRIO_PGRP):
        try:
            os.getpriority(kind, int(number))
        except ProcessLookupError:
            continue
        return True
    return False


def forget_ended(root: str, key: str) -> None:
    for path, (__, host, detail) in own_claims(root, key, PROCESS).items():
        if host == os.uname().nodename and not lives(detail, os.geteuid()):
            withdraw(path)


def claim_for_process(root: str, key: str, prefix: str, pid: int) -> None:
    """It names the process's group, so that it also holds for a script that starts one Python after another."""
    group = os.getpgid(pid)
    number = group if group and _user_of(group) in (None, os.geteuid()) else pid
    if put(f"{drop(root, key)}/{claim_name(subject(prefix), PROCESS, f'{_boot()}-{number}')}"):
        forget_ended(root, key)
