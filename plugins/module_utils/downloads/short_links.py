"""The links that people use, such as `models/OWNER/NAME`. They follow the current generation, and not a candidate."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from ..base.files import point_link, read_json
from ..base.root_paths import Root, state_folder
from ..contract import download_items
from ..contract.context import Context
from ..contract.download_items import DownloadItem
from ..contract.lock import Lock

_CURRENT, _EVERY = "envs/*", "generations/*/*"
_OWN_FOLDER = re.compile(r"(@|--|/_files/)[0-9a-f]{12}$")


def _locks(root: Root, pattern: str) -> list[Lock]:
    found = (read_json(state_folder(prefix) / "lock.json") for prefix in root.path.glob(pattern))
    return [cast(Lock, lock) for lock in found if lock and "stack" in lock]


def _wanting(link: Path, place: str, root: Root, locks: Iterable[Lock]) -> list[tuple[str, DownloadItem]]:
    """The stacks and items of those locks by which `link` should lead to the real folder `place`."""
    return [
        (lock["stack"], item)
        for lock in locks
        for item in download_items.of(lock, root)
        if (target := item.links(lock["stack"]).get(link)) and os.path.realpath(target) == place
    ]


def of_other_stacks(context: Context) -> list[DownloadItem]:
    """The items of their current generations."""
    locks = [lock for lock in _locks(context.root, _CURRENT) if lock["stack"] != context.lock["stack"]]
    return [item for lock in locks for item in download_items.of(lock, context.root)]


def _is_foreign(item: DownloadItem, link: Path) -> bool:
    """Whether a person has put a folder or a link of their own in its place."""
    if not link.is_symlink():
        return link.exists()
    if os.path.isabs(os.readlink(link)):
        return True
    if "_stacks" in link.relative_to(item.base).parts[:1] or _OWN_FOLDER.search(os.readlink(link)):
        return False
    return not _wanting(link, os.path.realpath(link), item.root, _locks(item.root, _EVERY))


def _astray(item: DownloadItem, stack: str) -> dict[Path, Path]:
    links = item.links(stack).items()
    return {link: to for link, to in links if to.exists() and os.path.realpath(link) != os.path.realpath(to)}


def due(item: DownloadItem, lock: Lock) -> dict[Path, Path]:
    """The links to make or move at once. One that a current generation of any stack wants waits for the switch."""

    def is_wanted(link: Path) -> bool:
        locks = [lock, *_locks(item.root, _CURRENT)]
        return link.exists() and bool(_wanting(link, os.path.realpath(link), item.root, locks))

    astray = _astray(item, lock["stack"]).items()
    return {link: target for link, target in astray if not _is_foreign(item, link) and not is_wanted(link)}


def follow(context: Context) -> list[str]:
    """Move the links to the generation that has just become current. Returns warnings."""
    stack, warnings = context.lock["stack"], []
    for item in download_items.of(context.lock, context.root):
        for link, target in _astray(item, stack).items():
            if _is_foreign(item, link):
                warnings.append(f"{link} is not gpurig's link, so it stays; the {item.subject} is in {target}")
                continue
            before = os.path.realpath(link)
            users = _wanting(link, before, context.root, _locks(context.root, _CURRENT))
            others = sorted({name for name, __ in users} - {stack})
            # On the other hub the same name may be somebody else's work, so a name that is in use keeps its hub.
            if any(item.is_namesake_of(each) for __, each in users):
                note = f"{link} stays with the other hub's {item.kind} of stack {', '.join(others)}"
                warnings += [f"{note}; the {item.subject} of stack {stack} is in {target}"] if others else []
                continue
            point_link(link, target)
            for other in others:
                warnings.append(f"{link} now follows stack {stack}; the {item.subject} of stack {other} is in {before}")
    return warnings
