"""A folder of code on the controller: which of its files belong in a snapshot, and what is in them."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.base import permissions
from ...module_utils.base.errors import InputError
from ...module_utils.base.files import digest, human_size, read_json, write_json
from ...module_utils.base.terminal import printable
from ...module_utils.contract.snapshots import Manifest, Snapshot, manifest_id
from ..config.documents import read_text

IGNORE_FILE = ".gpurigignore"
_MOST_FILES = 50_000
_NEVER_CODE = ("__pycache__/", "*.pyc", ".venv/", ".ipynb_checkpoints/", ".DS_Store", "._*", "Thumbs.db", "*.swp")
_PRIVATE_FOLDER = re.compile(r"(?:^|/)\.(?:ssh|aws|gnupg|kube|docker|azure)/")
_KEY_MARK = b"PRIVATE KEY-----"
_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\n)+[\w+/=]{40}")
_TOKEN = re.compile(rb"hf_[A-Za-z]{34}\b")
# An inventory may lie in the project's folder.
_LOGIN = re.compile(rb"(?:ansible_\w*pass(?:word)?|gpurig_wandb_key) *[:=] *(?![\"']?\{\{|!vault)[^\s#]")
_INVENTORY = (".yml", ".yaml", ".ini", "hosts")
_CODE = (".py", ".sh", ".ipynb")
# A file that is written twice within its disk's tick keeps its times.
_TICK_NS = 2 * 10**9


@dataclass(frozen=True)
class WorkingTree:
    folder: Path
    snapshot: Snapshot
    manifest: Manifest
    sizes: Mapping[str, int]
    notes: list[str]

    def read(self, path: str) -> bytes:
        data = _read(self.folder, path)
        if hashlib.sha256(data).hexdigest() != self.manifest[path][2:]:
            hint = f"run the command again; if a program keeps writing it, list it in {IGNORE_FILE}"
            raise InputError(f"{printable(str(self.folder / path))} changed while it was being sent", hint=hint)
        return data


def _read(folder: Path, path: str) -> bytes:
    try:
        with open(f"{folder}/{path}", "rb", buffering=0) as stream:
            return stream.read()
    except OSError as error:
        what = f"cannot read {printable(str(folder / path))}"
        raise InputError(what, str(error.strerror), f"make it readable, or list it in {IGNORE_FILE}") from None


def _git(folder: Path, *arguments: str) -> list[str]:
    """The names that it prints. There are none if it fails, as it does outside a repository."""
    env = {
        name: value for name, value in os.environ.items() if not re.fullmatch("GIT_(DIR|WORK_TREE|INDEX_FILE)", name)
    }
    try:
        argv = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        what = "git is not installed on this machine"
        raise InputError(what, hint="install git; it reads .gitignore, also outside a repository") from None
    return [] if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1] or done.stdout.decode().split()


def _patterns(folder: Path) -> list[str]:
    lines = read_text(folder / IGNORE_FILE)[0].splitlines() if (folder / IGNORE_FILE).is_file() else []
    return [line for line in map(str.strip, lines) if line and line[0] != "#"]


def _listed(folder: Path) -> list[str]:
    """What git tracks or would track, with a repository inside the folder as one name."""
    own = [f"--exclude={pattern}" for pattern in _patterns(folder)]
    wanted = ["ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={each}" for each in _NEVER_CODE), *own]
    if names := _git(folder, *wanted, "--cached"):
        ignored = set(_git(folder, "ls-files", "-z", "--cached", "--ignored", *own) if own else ())
        return [name for name in dict.fromkeys(names) if name not in ignored]
    # It is in no repository, or in one that ignores it.
    with tempfile.TemporaryDirectory(prefix="gpurig-") as empty:
        _git(folder, "init", "--quiet", "--bare", "--template=", empty)
        return _git(folder, f"--git-dir={empty}", "--work-tree=.", *wanted)


def require_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"there is no folder {printable(str(folder))} on this machine", hint="check the path")
    return folder


def files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Files and links. A tracked one may have been deleted, or its folder replaced by a link."""
    names = [name.rstrip("/") for name in _listed(require_folder(folder))]
    folders = set(map(os.path.dirname, names))
    linked = {each for each in folders if os.path.realpath(folder / each) != str(folder / each)}
    for name in names:
        try:
            status = os.lstat(f"{folder}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            continue
        if linked and os.path.dirname(name) in linked:
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield name, status
        elif os.path.lexists(f"{folder}/{name}/.git"):
            yield from ((f"{name}/{inner}", each) for inner, each in files_in(folder / name))


def _some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(map(printable, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)


def _heaviest(weights: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """The largest entries at the top, each followed down for as long as one thing in it has nearly all its weight."""
    inside: dict[str, Counter[str]] = {}
    for path, weight in weights.items():
        parent = ""
        for part in re.findall(r"[^/]+/?", path):
            inside.setdefault(parent, Counter())[parent + part] += weight
            parent += part
    for name, weight in inside[""].most_common(5):
        while name in inside and (largest := inside[name].most_common(1)[0])[1] > 0.9 * weight:
            name, weight = largest
        if weight > inside[""].total() / 50:
            yield printable(name), weight


def _require_small(folder: Path, sizes: Mapping[str, int], most_mib: float) -> None:
    hint = f"list what is not code in .gitignore or {IGNORE_FILE}, and give data to the stack's `datasets`"
    if (total := sum(sizes.values())) > most_mib * (1 << 20):
        largest = ", ".join(f"{name} ({human_size(size)})" for name, size in _heaviest(sizes))
        cause = f"it holds {human_size(total)}, and the limit is {most_mib:g} MiB" + f"; largest: {largest}" * bool(
            largest
        )
        raise InputError(f"{folder} is too large to send", cause, f"{hint}; or raise `gpurig_snapshot_mib`")
    if len(sizes) > _MOST_FILES:
        fullest = ", ".join(f"{name} ({count:,})" for name, count in _heaviest(dict.fromkeys(sizes, 1)))
        cause = f"it holds {len(sizes):,}, and the limit is {_MOST_FILES:,}" + f"; most are in {fullest}" * bool(
            fullest
        )
        raise InputError(f"{folder} has too many files to send", cause, hint)


def _looks_private(name: str, mode: int, is_open: bool) -> bool:
    is_closed = is_open and not mode & 0o044
    return is_closed or permissions.holds_secrets(name) or bool(_PRIVATE_FOLDER.search(name))


def _examined(folder: Path, files: Mapping[str, os.stat_result], memory: Path | None) -> dict[str, tuple[str, bool]]:
    """Each file's hash, and whether it holds a key or a token. `memory` spares the reading of unchanged ones."""
    known, found, settled = (memory and read_json(memory)) or {}, {}, {}
    recently = time.time_ns() - _TICK_NS
    for name, status in files.items():
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if (entry := known.get(name, [""]))[0] != stamp:
            data = _read(folder, name)
            has_secret = (_KEY_MARK in data and _KEY.search(data)) or _TOKEN.search(data)
            has_login = name.endswith(_INVENTORY) and _LOGIN.search(data)
            entry = [stamp, hashlib.sha256(data).hexdigest(), bool(has_secret or has_login)]
        found[name] = (entry[1], entry[2])
        if max(status.st_mtime_ns, status.st_ctime_ns) < recently:
            settled[name] = entry
    if memory and settled != known:
        with suppress(OSError):
            write_json(memory, settled)
    return found


def _notes(folder: Path, private: Sequence[str], careless: Sequence[str], links: Manifest) -> Iterable[str]:
    if private:
        yield f"left out of the snapshot as private: {_some(private)}. A line `!PATH` in {IGNORE_FILE} sends one"
    if careless:
        yield f"{_some(careless)} holds a token or key, and is sent with it; a run gets HF_TOKEN from its environment"
    inward = (name for name, link in links.items() if link[2] != "/")
    inside = {name for name in inward if Path(os.path.realpath(folder / name)).is_relative_to(folder)}
    if outward := sorted(links.keys() - inside):
        yield f"sent as a link only, since it does not lead to a file of the snapshot: {_some(outward)}"


def memory_of(cache: Path, folder: Path) -> Path:
    """The folder in the controller's cache for what is known of this tree. It has the names of its files."""
    with suppress(OSError):
        (cache / "snapshots").mkdir(0o700, parents=True, exist_ok=True)
    return cache / "snapshots" / digest(str(folder))


def scan(folder: Path, most_mib: float, cache: Path | None = None) -> WorkingTree:
    folder = Path(os.path.realpath(folder))
    found = dict(files_in(folder))
    links = {name: f"l:{os.readlink(folder / name)}" for name, each in found.items() if stat.S_ISLNK(each.st_mode)}
    wanted = {pattern[1:].lstrip("/") for pattern in _patterns(folder) if pattern[0] == "!"}
    is_open = bool(folder.stat().st_mode & 0o044)
    private = {name for name, each in found.items() if _looks_private(name, each.st_mode, is_open)} - wanted
    files = {name: each for name, each in found.items() if name not in private and name not in links}
    _require_small(folder, {name: each.st_size for name, each in files.items()}, most_mib)
    examined = _examined(folder, files, cache and memory_of(cache, folder) / "files.json")
    with_secrets = {name for name, (__, has_secret) in examined.items() if has_secret} - wanted
    # Without such a file the run would not start at all.
    careless = sorted(name for name in with_secrets if name.endswith(_CODE))
    private |= with_secrets.difference(careless)
    sizes = {name: each.st_size for name, each in files.items() if name not in private}
    links = {name: link for name, link in links.items() if name not in private}
    manifest = {name: f"{'x' if files[name].st_mode & 0o100 else 'f'}:{examined[name][0]}" for name in sizes} | links
    snapshot: Snapshot = {
        "id": manifest_id(manifest),
        "origin": str(folder),
        "commit": next(iter(_git(folder, "rev-parse", "--verify", "--quiet", "HEAD")), None),
        "files": len(manifest),
        "bytes": sum(sizes.values()),
    }
    return WorkingTree(folder, snapshot, manifest, sizes, list(_notes(folder, sorted(private), careless, links)))
