"""What goes and what stays, the bytes that this frees, and a removal that is safe against a kill at any point."""

from __future__ import annotations

import contextlib
import os
import stat
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base import ownership
from ..base.errors import GpurigError
from ..base.files import remove_tree
from ..contract.results import CleanReport, UsageSurvey

_ASIDE = ".gpurig-freed-"
# Their locks show that gpurig has fetched the rest, so after a kill they must still be there.
_LAST = ("generation", "toolchain")
BEHIND_LINK = "a link on the way to it leads out of the root"
HOLDS_FOREIGN = "it holds a file that gpurig did not put there"
NOT_MADE = "gpurig has no record of making it"


@dataclass(frozen=True)
class CleanRequest:
    stacks: Collection[str] | None = None
    """Whose generations to look at. None is all on the root."""
    only: Collection[str] | None = None
    """The paths that the user has seen and confirmed. Nothing else goes then."""
    shared: bool = True
    """False where another host of the root takes care of all but this host's own caches."""
    reports: Sequence[UsageSurvey] = ()
    assume_ended_days: float | None = None
    ignored_users: Collection[str] = ()


def statuses(path: Path) -> Iterator[os.stat_result]:
    """Of `path` and all below it. No link is followed."""
    waiting = [str(path)]
    while waiting:
        here = waiting.pop()
        with contextlib.suppress(OSError):
            status = os.lstat(here)
            yield status
            if stat.S_ISDIR(status.st_mode):
                waiting += [f"{here}/{name}" for name in os.listdir(here)]


def _with_record(path: Path) -> list[Path]:
    return [path, ownership.record_of(path)] if ownership.is_own(path) else [path]


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _is_shared(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


@dataclass
class _Item:
    kind: str
    detail: str
    members: list[Path] = field(default_factory=list)
    own_bytes: int = 0


@dataclass
class CleanPlan:
    request: CleanRequest
    top: Path
    """Nothing outside this folder goes."""
    _items: dict[Path, _Item] = field(default_factory=dict)
    _kept: list[dict[str, str | int | None]] = field(default_factory=list)
    _links: Counter[tuple[int, int]] = field(default_factory=Counter)
    """How many links to each shared file go."""
    _shared: dict[tuple[int, int], tuple[_Item, int, int]] = field(default_factory=dict)
    _aside: list[Path] = field(default_factory=list)

    def keep(self, kind: str, path: Path, reason: str, size: int | None = None) -> None:
        entry: dict[str, str | int | None] = {"kind": kind, "path": str(path), "reason": reason, "bytes": size}
        self._kept += [] if entry in self._kept else [entry]

    def is_pure(self, kind: str, folder: Path, is_known: Callable[[str], object]) -> bool:
        """Whether `folder` holds only what gpurig put there. If not, it is listed as kept."""
        if found := ownership.foreign_in(folder, is_known):
            self.keep(kind, folder, NOT_MADE if found == "." else f"{HOLDS_FOREIGN}: {found}")
        return not found

    def allows(self, path: Path) -> bool:
        return self.request.only is None or str(path) in self.request.only

    def free(
        self, kind: str, path: Path, detail: str, members: Iterable[Path] | None = None, top: Path | None = None
    ) -> bool:
        """Let `path` go, or those `members` of it, with their records. They go in the order of these calls.

        `top` is for one of gpurig's folders that lies outside the root.
        """
        named = (each for member in ([path] if members is None else members) for each in _with_record(member))
        found = [each for each in named if os.path.lexists(each)]
        going = [each for each in found if ownership.lies_in(top or self.top, each)]
        if len(going) < len(found):
            self.keep(kind, path, BEHIND_LINK)
        if not going or not self.allows(path):
            return False
        item = self._items.setdefault(path, _Item(kind, detail))
        item.members += going
        for status in (status for member in going for status in statuses(member)):
            if _is_shared(status):
                self._links[_inode(status)] += 1
                self._shared.setdefault(_inode(status), (item, status.st_nlink, status.st_blocks * 512))
            else:
                item.own_bytes += status.st_blocks * 512
        return True

    def finish_earlier(self, *folders: Path, top: Path | None = None) -> None:
        """What a clean that was killed had put aside in these folders."""
        for folder in folders:
            found = folder.glob(_ASIDE + "[0-9a-f]" * 12)
            self.free("leftover", folder / f"{_ASIDE}*", "of a clean that was cut off", found, top)

    def is_linked_elsewhere(self, folder: Path) -> bool:
        """Whether something that stays has files of `folder`."""
        shared = [status for status in statuses(folder) if _is_shared(status)]
        inside = Counter(map(_inode, shared))
        return any(status.st_nlink > inside[_inode(status)] + self._links[_inode(status)] for status in shared)

    def report(self, freed: bool) -> CleanReport:
        """A file with several links counts only if they all go, and then for the first item that has it."""
        sizes = {id(item): item.own_bytes for item in self._items.values()}
        for inode, (item, links, size) in self._shared.items():
            sizes[id(item)] += size if self._links[inode] >= links else 0
        items: list[dict[str, str | int]] = [
            {"kind": item.kind, "path": str(path), "bytes": sizes[id(item)], "detail": item.detail}
            for path, item in self._items.items()
        ]
        return {"bytes": sum(sizes.values()), "items": items, "kept": self._kept, "freed": freed}

    def put_aside(self) -> None:
        """One rename each, so nothing is ever half there under its name. Unlike a mkdir, it works on a full disk."""
        items = sorted(self._items.values(), key=lambda item: item.kind in _LAST)
        for member in (member for item in items for member in item.members):
            with contextlib.suppress(FileNotFoundError):
                self._aside.append(member.rename(member.with_name(_ASIDE + uuid.uuid4().hex[:12])))

    def erase(self) -> None:
        failures = []
        for path in reversed(self._aside):
            try:
                remove_tree(path)
            except OSError as error:
                # Another clean may be erasing it too.
                failures += [f"{path}: {error.strerror}"] if os.path.lexists(path) else []
        if failures:
            hint = "NFS keeps a file while some host has it open; the next clean tries again"
            raise GpurigError("cannot free everything", "\n".join(failures[:5]), hint)


def is_aside(path: Path) -> bool:
    return path.name.startswith(_ASIDE)
