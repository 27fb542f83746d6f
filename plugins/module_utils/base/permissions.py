"""Who may read and write what gpurig makes: no more readers than its source has, and never everyone as a writer."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath

from .logins import without_logins

FOR_SHELLS = "umask o-w"
"""`forbid_world_writes`, as the start of a command for sh."""
FOR_INSTALLS = "umask go-w"
"""Other users may work in an environment, and must not be able to change it."""

_SECRET_FILE = re.compile(
    r"\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.pypirc|\.npmrc|\.pgpass|\.git-credentials|\.vault.pass.*|\.?token"
    r"|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key|p12|pfx)|kaggle\.json"
    r"|\.?(secrets?|credentials?|api.?keys?|(hf|wandb|access).(token|key))(\.(json|ya?ml|toml|txt|ini|sh))?",
    re.IGNORECASE,
)
_SAMPLES = (".example", ".sample", ".template", ".dist")


def forbid_world_writes(also_group: bool = False) -> int:
    """For this process and all that it starts. The rest of the user's umask stays. Returns the umask before."""
    before = os.umask(0o077)
    os.umask(before | stat.S_IWOTH | stat.S_IWGRP * also_group)
    return before


@contextlib.contextmanager
def no_world_writes() -> Iterator[None]:
    """The same, for a call in somebody else's process."""
    before = forbid_world_writes()
    try:
        yield
    finally:
        os.umask(before)


def holds_secrets(name: str | PurePath) -> bool:
    """By its name alone: a file in which people keep keys, such as `.env`."""
    last = PurePath(name).name
    return bool(_SECRET_FILE.fullmatch(last)) and not last.lower().endswith(_SAMPLES)


def is_private(tree: Path, name: str) -> bool:
    """Whether a file in a person's tree holds secrets: by its name, or since it is closed while the tree is not."""
    try:
        is_closed = not (tree / name).stat().st_mode & 0o044 and tree.stat().st_mode & 0o044
    except OSError:
        is_closed = False
    return bool(is_closed) or holds_secrets(name)


def _group_in(folder: Path) -> int:
    """The group that a new file gets there."""
    status = next(each for each in (folder, *folder.parents) if each.exists()).stat()
    return status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()


def allowed(sources: Iterable[Path], target: Path, *, with_folders: bool = True) -> int:
    """The permission bits that `target` may have, if it holds what is in `sources`: 0o775, 0o770 or 0o700.

    A source is also guarded by the folders above it, except for those that guard `target` as well. Those do not count
    without `with_folders`, which is for what a person asks for in order to hand it on, such as a bundle.
    """
    target = Path(os.path.realpath(target))
    group, shared, bits = _group_in(target.parent), set(target.parents), 0o775
    real = {Path(os.path.realpath(source)) for source in sources}
    above = {folder for source in real for folder in source.parents if with_folders and folder not in shared}
    for path in real | above:
        try:
            status = path.stat()
        except OSError:
            continue
        need = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
        if not status.st_mode & need:
            bits &= 0o770 if status.st_mode & need << 3 and status.st_gid == group else 0o700
    return bits


def file_mode(source: Path, target: Path) -> int:
    """For a file that is made from one of the user's, to be handed on: a lock, an export, a bundle's stack."""
    return 0o666 & allowed([source], target, with_folders=False)


def allowed_with(*envs: Mapping[str, str]) -> int:
    """The permission bits of what holds these variables. An address with a login, such as a proxy's, is a secret."""
    values = (value for env in envs for value in env.values() if not re.search(r"ssh://\w+@", value))
    return 0o700 if any(without_logins(value) != value for value in values) else 0o775


def restrict(path: Path, bits: int) -> None:
    """Take from a file or folder of gpurig's the permissions that `bits` lacks."""
    mode = path.lstat().st_mode
    if not stat.S_ISLNK(mode) and mode & 0o777 & ~bits:
        path.chmod(stat.S_IMODE(mode) & (bits | 0o7000))


def restrict_copies(tree: Path, copies: Iterable[Path]) -> bool:
    """For files that a build has taken from `tree`, and may have moved. True if any had to be closed."""
    by_name: dict[str, list[Path]] = {}
    for path in copies:
        by_name.setdefault(path.name, []).append(path)
    originals: dict[str, list[Path]] = {name: [tree] for name in by_name}
    for folder, __, names in os.walk(tree):
        for name in originals.keys() & names:
            originals[name].append(Path(folder, name))
    bits = {name: allowed(originals[name], paths[0]) for name, paths in by_name.items()}
    for name, paths in by_name.items():
        for path in paths:
            restrict(path, bits[name])
    return any(each != 0o775 for each in bits.values())


def open_to_others(*tops: Path) -> Iterator[Path]:
    """What is this user's in these folders, and can be written by the group or by everyone. No link is followed."""
    waiting, user = list(map(str, tops)), os.geteuid()
    while waiting:
        with contextlib.suppress(OSError):  # It may be another user's, or gone.
            status = os.lstat(path := waiting.pop())
            if status.st_mode & 0o022 and not stat.S_ISLNK(status.st_mode) and status.st_uid == user:
                yield Path(path)
            if stat.S_ISDIR(status.st_mode):
                waiting += [f"{path}/{name}" for name in os.listdir(path)]


def close_to_others(*tops: Path) -> None:
    """micromamba gives files the modes that they have in their package, whatever the umask."""
    for path in open_to_others(*tops):
        with contextlib.suppress(OSError):
            restrict(path, 0o755)


def close_uv_locks(cache: Path, *more: Path) -> None:
    """uv lets everyone write its lock files, whatever the umask. They lie near the top of its cache."""
    found = list(more)
    for folder, inner, names in os.walk(cache):
        is_deepest = folder.count(os.sep) - str(cache).count(os.sep) >= 5
        inner[:] = [] if is_deepest else [name for name in inner if not re.match(r"(archive|builds)-v|src$", name)]
        found += [Path(folder, name) for name in names if name.endswith(".lock") or folder.endswith("/locks")]
    for path in found:
        with contextlib.suppress(OSError):  # It may be another user's, or gone.
            restrict(path, 0o755)


def copy(source: Path, target: Path) -> Path:
    """A new file with the bytes of `source`, which at no moment has more readers."""
    target.unlink(missing_ok=True)
    os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 & allowed([source], target) | 0o600))
    return Path(shutil.copyfile(source, target))
