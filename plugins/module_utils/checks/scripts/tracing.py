"""Notes what a check looks for, found or not: files, modules, packages' metadata and programs. It changes no answer.

As a program it traces Python's own start, which is over before a check can begin. It then needs the flag -S.
"""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Callable
from importlib.machinery import FileFinder
from types import FrameType
from typing import Any

VARIABLE = "GPURIG_TRACES"
"""A folder with an empty file for each check that is to be traced."""
KINDS = ("paths", "listed", "indexed", "modules", "dists", "groups", "programs", "doubts")
"""`indexed` are folders that Python lists only to find `modules`, `dists`, entry points' `groups` and .pth files."""
_UNFOLLOWED = {"os.system": "a shell", "os.fork": "a copy of itself", "os.forkpty": "a copy of itself"}
_UNFOLLOWED.update(dict.fromkeys(("socket.connect", "socket.sendto", "socket.getaddrinfo"), "the network"))
_INDEXERS = ("_fill_cache", "addsitedir")
# These go through all packages only for the entry points of one group.
_SEEKS_PLUGINS: dict[tuple[object, str], str] = {("pydantic.plugin._loader", "get_plugins"): "pydantic"}
_seen: dict[str, set[str]] = {kind: set() for kind in KINDS}
_started: list[bool] = []


def _note(kind: str, path: Any, folder: int | None = None) -> None:
    try:
        text = os.readlink(f"/proc/self/fd/{path}") if isinstance(path, int) else os.fsdecode(path)
        if not text.startswith("/"):
            text = os.path.join(os.getcwd() if folder is None else os.readlink(f"/proc/self/fd/{folder}"), text)
    except (OSError, TypeError):
        return  # The call itself is about to fail.
    _seen[kind].add(text)


def _note_program(program: Any, arguments: Any) -> None:
    _seen["programs"].add(os.fsdecode(program))
    for word in map(os.fsdecode, arguments):
        if word.startswith("/"):
            _note("paths", word)


def _reads_metadata(frame: FrameType) -> bool:
    name = str(frame.f_globals.get("__name__"))
    return "importlib.metadata" in name or "importlib_metadata" in name


def _on_listing(arguments: tuple[Any, ...]) -> None:
    caller = sys._getframe(2)
    is_index = caller.f_code.co_name in _INDEXERS or (_reads_metadata(caller) and _MetadataWatch.was_asked)
    _note("indexed" if is_index else "listed", arguments[0] or ".")


_HANDLERS: dict[str, Callable[[tuple[Any, ...]], None]] = {
    "open": lambda arguments: _note("paths", arguments[0]),
    "ctypes.dlopen": lambda arguments: _note("paths", arguments[0]),
    "os.listdir": _on_listing,
    "os.scandir": _on_listing,
    **dict.fromkeys(("subprocess.Popen", "os.posix_spawn", "os.exec"), lambda given: _note_program(*given[:2])),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _HANDLERS:
        _HANDLERS[event](arguments)
    elif event in _UNFOLLOWED:
        _seen["doubts"].add(f"it used {_UNFOLLOWED[event]}")


class _Watched:
    """Stands for a built-in function that raises no audit event. Like that, it does not bind as a method."""

    def __init__(self, function: Callable[..., Any], note: Callable[[Any, int | None], None]) -> None:
        self.__wrapped__, self.__name__, self.note = function, function.__name__, note

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self.note(arguments[0] if arguments else options.get("path"), options.get("dir_fd"))
        return self.__wrapped__(*arguments, **options)


class _MetadataWatch:
    """An entry of sys.meta_path, where every copy of importlib.metadata asks. It finds nothing."""

    was_asked = False

    def find_spec(self, *arguments: Any, **options: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> tuple[()]:
        _MetadataWatch.was_asked = True
        if name := getattr(context, "name", None):
            _seen["dists"].add(name)
            return ()
        frame: FrameType | None = sys._getframe(1)
        while frame and _reads_metadata(frame):
            if frame.f_code.co_name == "entry_points":
                _seen["groups"].add(str(frame.f_locals.get("params", {}).get("group", "*")))
                return ()
            frame = frame.f_back
        if frame and (group := _SEEKS_PLUGINS.get((frame.f_globals.get("__name__"), frame.f_code.co_name))):
            _seen["groups"].add(group)
        else:
            _seen["dists"].add("*")
        return ()


def start() -> None:
    find_spec = FileFinder.find_spec

    def find_and_note(finder: FileFinder, fullname: str, target: Any = None) -> Any:
        _seen["modules"].add(f"{finder.path}/{fullname.rpartition('.')[2]}")
        return find_spec(finder, fullname, target)

    setattr(FileFinder, "find_spec", find_and_note)  # noqa: B010
    sys.meta_path.insert(0, _MetadataWatch())
    # Up to Python 3.10, pathlib keeps its own references.
    holders = (os, sys.modules["posix"], getattr(sys.modules.get("pathlib"), "_NormalAccessor", None))
    for name in ("stat", "lstat", "access"):
        watched = _Watched(getattr(os, name), lambda path, folder: _note("paths", path, folder))
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if watched.__wrapped__ in able:
                able.add(watched)
        for holder in holders:
            if getattr(holder, name, None) is watched.__wrapped__:
                setattr(holder, name, watched)
    # multiprocessing starts its processes with this.
    spawning = importlib.import_module("_posixsubprocess")
    setattr(spawning, "fork_exec", _Watched(spawning.fork_exec, lambda words, __: _note_program(words[0], words)))  # noqa: B010
    sys.addaudithook(_audit)
    _started.append(True)


def file_for(name: str) -> str | None:
    path = os.path.join(os.environ.get(VARIABLE) or os.devnull, name)
    return path if os.path.isfile(path) else None


def before_check(name: str) -> None:
    if file_for(name) and not _started:
        start()


def write(path: str) -> None:
    """All that this process has looked for so far, with the libraries that it has loaded."""
    with open("/proc/self/maps", "rb") as maps, open("/proc/self/stat", "rb") as status:
        mapped = {os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b" /" in line}
        # The page faults of the children that it has waited for, whatever code has started them.
        had_children = status.read().rpartition(b")")[2].split()[8] != b"0"
    for entry in sys.path:
        _note("paths", entry)
        _note("indexed", entry)
    if had_children and not _seen["programs"]:
        _seen["doubts"].add("its compiled code started a program")
    trace = {kind: sorted(_seen[kind].copy()) for kind in KINDS}
    with open(path, "w", encoding="utf-8") as stream:
        json.dump({**trace, "mapped": sorted(mapped), "host": os.uname().nodename}, stream)


def after_pass(name: str) -> None:
    if _started and (path := file_for(name)):
        write(path)


if __name__ == "__main__":
    start()
    importlib.import_module("site").main()
    importlib.import_module(".harness", __package__)
    write(sys.argv[1])
