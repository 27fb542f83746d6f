"""Brings a run's files to the controller through the host's own connection, in pieces, and overwrites nothing.

A file arrives under a hidden name, from where a later pull goes on. It gets its own name once it has the host's hash.
"""

from __future__ import annotations

import hashlib
import io
import itertools
import json
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from filelock import FileLock, Timeout

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, human_size, read_json, sha256_file, write_json
from ...module_utils.base.own_code import copied_name
from ...module_utils.contract.run_results import Pulled, RunFile, RunFiles
from ...module_utils.contract.runs import RunReport
from ...module_utils.runs import file_pieces
from ...module_utils.runs.file_pieces import Head, Piece
from ...module_utils.runs.outputs import is_record
from ..offline.parcels import Meter
from ..transport import piped

OWN = ".gpurig-pull"
_SMALLEST_LOAD, _LARGEST_LOAD, _MOST_PIECES = 1 << 20, 8 << 20, 500
_LOAD_SECONDS = 3
_AGAIN = "pull again; what has arrived is kept"
# Of these, a start is of use too.
_LOGS = ("/log", ".log", ".jsonl", ".csv", ".txt")


@dataclass
class _Transfer:
    file: RunFile
    target: Path
    kept: int = 0
    """So many bytes of `target` are the start of the host's file."""
    hasher: hashlib._Hash = field(default_factory=hashlib.sha256)
    offset: int = 0
    is_new: bool = True
    is_begun: bool = False
    is_second_try: bool = False

    @property
    def part(self) -> Path:
        """Beside the target, which may be on another disk than the rest."""
        return self.target.with_name(f".gpurig-{digest([self.file['path'], self.kept])}.part")

    def begin(self) -> None:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        self.part.touch()
        self.is_begun = True
        self.hasher, self.offset = hashlib.sha256(), self.kept + self.part.stat().st_size
        for path in [self.target] * bool(self.kept) + [self.part]:
            with path.open("rb") as stream:
                while block := stream.read(1 << 20):
                    self.hasher.update(block)

    def add(self, data: bytes) -> None:
        with self.part.open("ab") as stream:
            stream.write(data)
        self.hasher.update(data)
        self.offset += len(data)


def _next_load(waiting: deque[_Transfer], room: int) -> list[tuple[_Transfer, Piece]]:
    """What one command is to send, taken from the front of `waiting`."""
    load: list[tuple[_Transfer, Piece]] = []
    while waiting and room and len(load) < _MOST_PIECES:
        if not (each := waiting.popleft()).is_begun:
            each.begin()
        length = max(0, min(rest := each.file["size"] - each.offset, room))
        room -= length
        load.append((each, (each.file["path"], each.offset, length, "middle" if length < rest else "end")))
    return load


def _stamp(path: Path) -> list[int] | None:
    return [(status := path.stat()).st_size, status.st_mtime_ns] if path.is_file() and not path.is_symlink() else None


def _numbered(path: Path, word: str = "") -> Iterator[Path]:
    return (path.with_name(f"{path.name}.{word}{number}") for number in itertools.count(1))


def _free(names: Iterator[Path]) -> Path:
    return next(each for each in names if not os.path.lexists(each))


class _Home:
    """The run's folder on the controller, and the record of what pulls have put there."""

    def __init__(self, parent: Path, run: RunReport) -> None:
        # Two hosts may give their runs the same id.
        for self.path in (parent / str(run["id"]), parent / f"{run['id']}@{run['host']}"):
            if (read_json(self.path / OWN / "files.json") or {}).get("host") in (None, run["host"]):
                break
        self._host, self._file = run["host"], self.path / OWN / "files.json"
        self.files: dict[str, dict[str, object]] = {}

    def open(self) -> FileLock:
        is_new = not self.path.exists()
        # Nothing here tells who could read the originals.
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self._file.parent.mkdir(exist_ok=True)
        if is_new:
            # Results must not go into a commit, or back to the host with the next submit.
            (self.path / ".gitignore").write_text("*\n")
        return FileLock(self.path / OWN / "lock", timeout=0)

    def load(self) -> None:
        self.files = (read_json(self._file) or {}).get("files", {})

    def save(self) -> None:
        write_json(self._file, {"host": self._host, "files": self.files})

    def note(self, file: RunFile, place: Path) -> None:
        self.files[file["path"]] = {
            "theirs": [file["size"], file["modified"]],
            "name": place.name,
            "ours": _stamp(place),
        }

    def untouched_copy(self, file: RunFile) -> Path | None:
        known = self.files.get(file["path"])
        place = known and (self.path / file["path"]).with_name(str(known["name"]))
        return place if known and place and _stamp(place) == known["ours"] else None

    def is_current(self, file: RunFile) -> bool:
        return bool(self.untouched_copy(file)) and self.files[file["path"]]["theirs"] == [
            file["size"],
            file["modified"],
        ]


@dataclass
class Puller:
    run: Callable[[str, bytes], tuple[int, bytes, bytes]]
    """Runs a command on the host with this input, and gives its status, output and errors."""
    python: str
    say: Callable[[str], None]

    def pull(self, run: RunReport, chosen: RunFiles, parent: Path) -> tuple[Pulled, list[str]]:
        """What was done, and an error for each file that has not come."""
        self._source, self._errors = run["folder"], list[str]()
        try:
            home = _Home(parent, run)
            self._done: Pulled = {
                "folder": str(home.path),
                "bytes": 0,
                "new": [],
                "updated": [],
                "unchanged": 0,
                "beside": {},
                "checkpoints": chosen["checkpoints"],
                "taken": chosen["taken"],
                "left": chosen["left"],
            }
            with home.open():
                home.load()
                try:
                    self._bring(home, self._plan(home, chosen["files"]))
                finally:
                    home.save()
        except Timeout:
            raise GpurigError(f"another pull is writing to {home.path}", hint="wait until it ends") from None
        except OSError as error:
            hint = "name another folder with -o, or correct that and pull again; what has arrived is kept"
            raise GpurigError(f"cannot write {error.filename or parent}", str(error.strerror), hint) from None
        return self._done, self._errors

    def _fetch(self, pieces: Sequence[Piece]) -> Iterator[tuple[Head, bytes]]:
        asked = json.dumps([(f"{self._source}/{path}", *rest) for path, *rest in pieces])
        call = f"importlib.import_module({copied_name(file_pieces.__name__)!r}).send(json.loads({asked!r}))"
        code, output, said = self.run(
            f"{quote(self.python)} -I -S -", f"{piped.importer(file_pieces)}\n{call}".encode()
        )
        stream = io.BytesIO(output)
        stream.seek(output.find(file_pieces.MARK) + len(file_pieces.MARK))
        for __ in pieces:
            line = stream.readline() if file_pieces.MARK in output[: 1 << 16] else b""
            head: Head = json.loads(line) if line.endswith(b"}\n") else {"length": -1}
            if len(data := stream.read(head["length"])) != head["length"]:
                cause = said.decode(errors="replace").strip()[-500:] or f"its command ended with status {code}"
                raise GpurigError("the host has stopped sending", cause, _AGAIN)
            yield head, data

    def _plan(self, home: _Home, files: Sequence[RunFile]) -> list[_Transfer]:
        """Asks the host whether the files that are here already are the start of its own."""
        transfers = []
        for file in files:
            if {"", ".", ".."} & set(file["path"].split("/")) or file["path"].startswith(OWN):
                self._done["left"][file["path"]] = "its name cannot be used here"
            elif not home.is_current(file):
                transfers.append(_Transfer(file, home.untouched_copy(file) or home.path / file["path"]))
            else:
                self._done["unchanged"] += 1
                if (place := home.untouched_copy(file)) != home.path / file["path"] and place:
                    self._done["beside"][file["path"]] = place.name
        stamps = [(each, stamp[0]) for each in transfers if (stamp := _stamp(each.target))]
        doubtful = [(each, size) for each, size in stamps if size <= each.file["size"]]
        for start in range(0, len(doubtful), _MOST_PIECES):
            batch = doubtful[start : start + _MOST_PIECES]
            heads = self._fetch([(each.file["path"], size, 0, "hash") for each, size in batch])
            for (each, size), (head, __) in zip(batch, heads, strict=True):
                # What is added to a file would show under all of its names.
                may_grow = size == each.file["size"] or each.target.stat().st_nlink == 1
                if may_grow and head.get("sha256") == sha256_file(each.target):
                    each.kept, each.is_new = size, False
        whole = [each for each in transfers if not each.is_new and each.kept == each.file["size"]]
        for each in whole:
            home.note(each.file, each.target)
        self._done["unchanged"] += len(whole)
        return [each for each in transfers if each.is_new or each.kept < each.file["size"]]

    def _bring(self, home: _Home, transfers: list[_Transfer]) -> None:
        def arrived(each: _Transfer) -> int:
            return min(each.kept + (_stamp(each.part) or [0])[0], each.file["size"])

        total, here = sum(each.file["size"] for each in transfers), sum(map(arrived, transfers))
        if total - here > (free := shutil.disk_usage(home.path).free):
            cause = f"{human_size(total - here)} are to come, and {human_size(free)} are free"
            raise GpurigError(f"there is too little room in {home.path}", cause, "name another disk with -o")
        meter, limit = Meter(self.say, "pulling", len(transfers), total, here), _SMALLEST_LOAD
        waiting = deque(transfers)
        while waiting:
            meter.advance()
            load, began = _next_load(waiting, limit), time.monotonic()
            for (each, piece), (head, data) in zip(load, self._fetch([piece for __, piece in load]), strict=True):
                each.add(data)
                meter.done += len(data)
                self._done["bytes"] += len(data)
                if "error" not in head and piece[3] == "middle" and len(data) == piece[2]:
                    waiting.appendleft(each)
                else:
                    waiting += self._end(home, each, head)
            # Small loads lose little on a slow link, and large ones keep a fast link busy.
            limit = limit * 4 if time.monotonic() - began < _LOAD_SECONDS else limit // 2
            limit = max(_SMALLEST_LOAD, min(limit, _LARGEST_LOAD))

    def _end(self, home: _Home, each: _Transfer, head: Head) -> list[_Transfer]:
        """A second try, if what has come is not the host's file: a part may be of an earlier version of it."""
        path = each.file["path"]
        is_whole = head.get("size") == each.offset or f"/{path}".endswith(_LOGS) or "tfevents" in path
        if is_whole and head.get("sha256") == each.hasher.hexdigest():
            each.file = {"path": path, "size": each.offset, "modified": head["modified"]}
            self._place(home, each)
            return []
        each.part.unlink()
        if "error" in head or each.is_second_try:
            cause = head.get("error") or "it changed while it was read"
            self._errors.append(str(GpurigError(f"cannot pull {path!r}", cause, _AGAIN)))
            return []
        return [_Transfer({**each.file, "size": head["size"]}, each.target, is_second_try=True)]

    def _place(self, home: _Home, each: _Transfer) -> None:
        path, place, part = each.file["path"], each.target, each.part
        own = home.path / path
        if not each.is_new:
            with place.open("ab") as stream, part.open("rb") as rest:
                shutil.copyfileobj(rest, stream)
            part.unlink()
        else:
            was_there = os.path.lexists(own)
            if was_there and is_record(path) and home.untouched_copy(each.file) == own:
                (earlier := _free(_numbered(home.path / OWN / "earlier" / path))).parent.mkdir(
                    parents=True, exist_ok=True
                )
                own.rename(earlier)
            place = _free(itertools.chain([own], _numbered(own, "from-host-")))
            with part.open("ab") as stream:
                os.fsync(stream.fileno())
            os.utime(part, ns=(time.time_ns(), each.file["modified"]))
            part.rename(place)
        home.note(each.file, place)
        if place != own:
            self._done["beside"][path] = place.name
        else:
            self._done["new" if each.is_new and not was_there else "updated"].append(path)
