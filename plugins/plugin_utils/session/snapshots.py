"""Sends working trees to a host with the call that needs them, and of each only what the host lacks."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, human_size, read_json, write_json
from ...module_utils.base.terminal import printable
from ...module_utils.contract.snapshots import (
    LOCAL_SOURCE,
    Lack,
    LocalSourceRequest,
    Manifest,
    Upload,
    UploadAnswer,
    changes_between,
    hashes,
    packed,
)
from ..inventory.project import Project
from ..stack.load import LoadedStack
from ..stack.working_tree import WorkingTree, memory_of, scan
from .session import Session

Answered = TypeVar("Answered", bound=UploadAnswer)
# Files up to this size together go along before the host has asked for them, which saves a call.
_UNASKED = 256 << 10
_LOAD = 16 << 20
_MOST_SETBACKS = 4


def tree_at(session: Session, folder: str, check_mode: bool = False) -> WorkingTree:
    if not check_mode:
        session.keep_cache_under_root()
    return scan(Path(folder), session.settings.snapshot_mib, None if check_mode else session.controller.cache)


def local_sources(session: Session, loaded: LoadedStack, check_mode: bool = False) -> dict[str, WorkingTree]:
    sources = loaded.stack.live_sources
    return {name: tree_at(session, source.local, check_mode) for name, source in sources.items() if source.local}


class _Sending:
    def __init__(self, tree: WorkingTree, memory: Path) -> None:
        self.tree, self._memory = tree, memory
        self._paths = {entry[2:]: path for path, entry in tree.manifest.items() if entry[0] != "l"}
        last = read_json(memory) or {}
        self._base: tuple[str | None, Manifest] = (last.get("id"), last.get("manifest", {}))
        self._is_remembered = self._base[0] == tree.snapshot["id"]
        new = sorted(self._paths.keys() - hashes(self._base[1])) if last else []
        self.wanted = new if self.size_of(new) <= _UNASKED else []
        self.sent: set[str] = set()

    def size_of(self, contents: list[str] | set[str]) -> int:
        return sum(self.tree.sizes[self._paths[each]] for each in contents)

    def next_upload(self) -> Upload:
        files: list[bytes] = []
        room = _LOAD
        while self.wanted and room > 0:
            self.sent.add(content := self.wanted.pop())
            files.append(self.tree.read(self._paths[content]))
            room -= len(files[-1])
        return {
            "snapshot": self.tree.snapshot,
            "base": self._base[0],
            "changes": changes_between(self._base[1], self.tree.manifest),
            "sizes": list(map(len, files)),
            "contents": packed(b"".join(files)),
        }

    def hear(self, lack: Lack | None) -> bool:
        """True if the host has lost something, as when it was cleaned meanwhile."""
        if lack and lack["base"]:
            self._base = (None, {})
            return True
        self._base, self.wanted = (self.tree.snapshot["id"], self.tree.manifest), lack["contents"] if lack else []
        return not self.sent.isdisjoint(self.wanted)

    def remember(self) -> None:
        """A wrong memory costs one more call, since the host says what it lacks."""
        if not self._is_remembered:
            with suppress(OSError):
                write_json(self._memory, {"id": self.tree.snapshot["id"], "manifest": self.tree.manifest})


def send(
    session: Session, trees: Mapping[str, WorkingTree], call: Callable[[dict[str, Upload]], Answered], check_mode: bool
) -> Answered:
    """Repeats `call` until the host lacks nothing, and so has done its work. Check mode only names the trees."""
    if check_mode or not trees:
        empty = {
            name: Upload(snapshot=tree.snapshot, base=None, changes="", sizes=[], contents="")
            for name, tree in trees.items()
        }
        return call(empty)
    host, cache, setbacks = session.host, session.controller.cache, 0
    known = f"sent-{digest([host.name, session.root])}.json"
    sendings = {name: _Sending(tree, memory_of(cache, tree.folder) / known) for name, tree in trees.items()}
    while "lacks" in (answer := call({name: each.next_upload() for name, each in sendings.items()})):
        setbacks += max(each.hear(answer["lacks"].get(name)) for name, each in sendings.items())
        if setbacks > _MOST_SETBACKS:
            hint = "check its disk, and run the command again"
            raise GpurigError(f"{host.name} does not keep the files that it is sent", hint=hint)
        if (left := sum(each.size_of(each.wanted) for each in sendings.values())) > _UNASKED:
            host.say(f"sending the code: {human_size(left)} to go")
    for each in sendings.values():
        each.remember()
        sent = (
            f"sent {len(each.sent):,} ({human_size(each.size_of(each.sent))})" if each.sent else "none had to be sent"
        )
        files = each.tree.snapshot["files"]
        host.say(f"the snapshot of {printable(str(each.tree.folder))} has {files:,} file{'s' * (files != 1)}; {sent}")
    return answer


def install_local_sources(
    session: Session, project: Project, loaded: LoadedStack, check_mode: bool
) -> tuple[bool, list[str]]:
    """For an apply. Returns whether a file on the host has changed, and notes."""
    trees = local_sources(session, loaded, check_mode)

    def ask(uploads: dict[str, Upload]) -> UploadAnswer:
        request: LocalSourceRequest = {
            "stack": loaded.stack.name,
            "owner": project.owner(loaded),
            "take_over": project.settings.take_over,
            "uploads": json.dumps(uploads),
        }
        return session.ask(LOCAL_SOURCE, request)

    answer = send(session, trees, ask, check_mode)
    return answer["changed"], [*(note for tree in trees.values() for note in tree.notes), *answer["notes"]]
