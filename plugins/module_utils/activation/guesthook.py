"""The site hook's part for a guest: settings that lead to their own folder, and the stack's names on the Hub.

A generation has it as `_gpurig_guest.py`, and base/guests.py as `_gpurig_guests.py`.
"""

from __future__ import annotations

import os

if __package__:
    from ..base import guests
else:
    guests = __import__("_gpurig_guests")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from .sitehook import SiteConfig

PLACE = "GPURIG_GUEST"
HUB_FILES = ".gpurig/hub.json"
"""For each snapshot in a hub's cache: that cache's variable, the repository, the revision, its folder and its files."""
HUB_CACHE = "HF_HUB_CACHE"
# A Unix socket's path holds 107 bytes, of which Ray adds 68 to its temp folder.
LONGEST_SOCKET_FOLDER = 39
_SHORT = "/tmp"
UNSEEN = "gpurig: the owner's `gpurig clean` may not see your work from other hosts; ask them to run `gpurig share`\n"


def _lies_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _hub_variables(root: str, place: str) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if value and not _lies_in(value, root)}
    home = own.get("HF_HOME", f"{place}/cache/huggingface")
    token = own.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")) + "/token"
    return {
        "HF_HOME": home,
        "MODELSCOPE_CACHE": own.get("MODELSCOPE_CACHE", f"{place}/cache/modelscope"),
        HUB_CACHE: own.get(HUB_CACHE) or own.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub",
        "HF_DATASETS_CACHE": own.get("HF_DATASETS_CACHE", f"{home}/datasets"),
        "HF_TOKEN_PATH": own.get("HF_TOKEN_PATH", token),
    }


def _git_variables(config: SiteConfig) -> dict[str, str]:
    """git refuses another user's repository. A guest runs the code in these anyway."""
    top = f"{config['root']}/src/{config['prefix'].split('/')[-2]}"
    names = sorted(name for name in os.listdir(top) if name[0] != ".") if os.access(top, os.R_OK) else []
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    # Without that, `git status` writes the index.
    found = {"GIT_OPTIONAL_LOCKS": "0", "GIT_CONFIG_COUNT": str(first + len(names))} if names else {}
    for number, name in enumerate(names, first):
        found[f"GIT_CONFIG_KEY_{number}"] = "safe.directory"
        found[f"GIT_CONFIG_VALUE_{number}"] = os.path.realpath(f"{top}/{name}")
    return found


def _socket_folder() -> str:
    guests.make_private(folder := f"{_SHORT}/gpurig-{os.getuid()}")
    return folder


def settings(config: SiteConfig, caches: Mapping[str, str], jit_caches: Mapping[str, str]) -> SiteConfig:
    """`config` for this guest, whose folder it makes. Wherever the owner has put a cache, the guest has their own."""
    root = config["root"]
    place = guests.make_place(root, config["key"])
    defaults = {
        name: place + value[len(root) :]
        if _lies_in(value, f"{root}/cache") or _lies_in(value, f"{root}/tmp")
        else value
        for name, value in config["defaults"].items()
        if name not in jit_caches and name != guests.SETTING
    }
    defaults.update({name: f"{place}/cache/{folder}" for name, folder in caches.items()})
    tmp = f"{place}/tmp"
    is_short = len(os.fsencode(tmp)) <= LONGEST_SOCKET_FOLDER
    defaults.update(TMPDIR=tmp, CARGO_HOME=f"{place}/cache/cargo", VLLM_RPC_BASE_PATH=tmp if is_short else _SHORT)
    defaults["RAY_TMPDIR"] = tmp if is_short else _socket_folder()
    # Bytecode would go beside the owner's sources.
    fixed = {PLACE: place, "PYTHONDONTWRITEBYTECODE": "1", **_hub_variables(root, place), **_git_variables(config)}
    own = config.copy()
    own.update({"defaults": defaults, "fixed": {**config["fixed"], **fixed}})
    own.update({"jit": f"{place}/cache/jit", "per_host": dict(jit_caches)})
    return own


def _link(link: str, target: str) -> None:
    """What a hub's client has put there stays. A link that leads nowhere is one to a revision that was freed."""
    if os.path.exists(link) or not os.path.exists(target):
        return
    os.makedirs(os.path.dirname(link), exist_ok=True)
    if os.path.islink(link):
        guests.withdraw(link)
    try:
        os.symlink(target, link)
    except FileExistsError:
        return  # Another process of the same job was first.


def _targets(snapshot: str) -> dict[str, str]:
    """Where each of its files leads. One that is no link leads nowhere."""
    paths = (f"{folder}/{name}" for folder, __, names in os.walk(snapshot) for name in names)
    return {path: os.readlink(path) if os.path.islink(path) else "" for path in paths}


def _point_main(repository: str, revision: str, root: str) -> None:
    """Unless it names a revision that the guest has downloaded, which their other work may need."""
    ref, named = f"{repository}/refs/main", ""
    if os.path.exists(ref):
        with open(ref, encoding="utf-8", errors="replace") as stream:
            named = stream.read().strip()
    if named == revision:
        return
    if not named or all(_lies_in(each, root) for each in _targets(f"{repository}/snapshots/{named}").values()):
        os.makedirs(os.path.dirname(ref), exist_ok=True)
        with open(part := f"{ref}.{os.uname().nodename}.{os.getpid()}", "w", encoding="utf-8") as stream:
            stream.write(revision)
        os.replace(part, ref)


def link_hub_names(config: SiteConfig) -> None:
    """Put links to the stack's models and datasets into the guest's cache, as an apply does for the owner."""
    with open(f"{config['prefix']}/{HUB_FILES}", "rb") as stream:
        items, root = __import__("json").load(stream), config["root"]
    for variable, name, revision, inner, files in items:
        repository = f"{os.path.expanduser(os.path.expandvars(config['fixed'][variable]))}/{name}"
        snapshot, folder = f"{repository}/snapshots/{revision}", f"{root}/{inner}"
        if not files or not os.path.isdir(folder):
            continue
        # The last file is linked last.
        if not os.path.islink(last := f"{snapshot}/{files[-1][0]}") or os.readlink(last) != f"{folder}/{files[-1][0]}":
            # ModelScope names a snapshot after a branch.
            for link, target in _targets(snapshot).items():
                if _lies_in(target, root) and not _lies_in(target, folder):
                    guests.withdraw(link)
            for path, blob in files:
                if variable == HUB_CACHE:
                    _link(f"{repository}/blobs/{blob}", f"{folder}/{path}")
                _link(f"{snapshot}/{path}", f"{folder}/{path}")
        if variable == HUB_CACHE:
            _point_main(repository, revision, root)


def prepare(config: SiteConfig, caches: Mapping[str, str], jit_caches: Mapping[str, str]) -> SiteConfig:
    """Raises SystemExit with a message if the guest can have no folder."""
    try:
        own = settings(config, caches, jit_caches)
    except OSError as error:
        what = f"gpurig: cannot make {error.filename} for your temporary files and caches: {error.strerror}"
        raise SystemExit(f"{what}\nhint: name a folder of your own in {guests.SETTING}") from None
    try:
        link_hub_names(own)
    except OSError as error:
        os.write(2, os.fsencode(f"gpurig: the stack's models may not be found by their names on the Hub: {error}\n"))
    return own


def as_shell(config: SiteConfig, own: SiteConfig, jit: str) -> str:
    """What activation does for a guest, after it has set the owner's variables."""
    before = {**config["defaults"], **config["fixed"]}
    wanted = {**own["defaults"], **own["fixed"], **{name: f"{jit}/{end}" for name, end in own["per_host"].items()}}
    quoted = {name: value.replace("'", "'\\''") for name, value in wanted.items() if before.get(name) != value}
    return "".join(f"_gpurig_set {name} '{value}'\n" for name, value in quoted.items())


def _is_in_its_run(prefix: str) -> bool:
    """A run has a claim of its own, which ends with it on every host."""
    if not os.path.isfile(record := f"{os.environ.get('GPURIG_RUN')}/run.json"):
        return False
    with open(record, "rb") as stream:
        return os.fsencode(f'"prefix": "{prefix}"') in stream.read()


def claim(config: SiteConfig, pid: int) -> None:
    try:
        if not _is_in_its_run(config["prefix"]):
            guests.claim_for_process(config["root"], config["key"], config["prefix"], pid)
    except OSError:
        return  # A Python's lock on the generation still holds.
