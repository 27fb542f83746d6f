"""Links that people have put in place of a model's or dataset's folders. What lies behind them is only ever read."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ..base.errors import GpurigError
from ..base.ownership import link_on_way
from .compare import Comparison


def _in_the_way(found: Comparison) -> Path | None:
    """A link through which the due work would write."""
    item = found.item
    due = [(item.folder, file["path"]) for file in found.to_fetch]
    if found.unpacked:
        due += [
            (item.content, file["path"]) for file in found.unpacked.wanted(found.unpacked_files or (), found.repair)
        ]
    elif item.unpacked:
        # Without its list of files, any folder in it may be written to.
        below = (Path(parent, name) for parent, folders, __ in os.walk(item.unpacked) for name in folders)
        due += [(item.unpacked, "*"), *((folder, "*") for folder in below if folder.is_symlink())]
    if item.prepared and (found.must_prepare or due):
        due.append((item.prepared, "*"))
    parents = dict.fromkeys((top, os.path.dirname(name)) for top, name in due)
    return next(filter(None, (link_on_way(top, top / parent / "*") for top, parent in parents)), None)


def out_of_the_way(found: Comparison, notes: list[str]) -> Comparison:
    """Refuse to write through a link. A repair removes the link itself, and gets the comparison without it."""
    while link := _in_the_way(found):
        target = os.path.realpath(link)
        if not found.repair:
            raise GpurigError(
                f"will not complete the {found.item.subject} through a link",
                f"{link} leads to {target}, which gpurig did not create",
                "apply with --repair, which replaces only the link; or give that folder as `path`",
            )
        link.unlink()
        notes.append(f"{link} was a link to {target}, and is gpurig's folder again; nothing behind it was changed")
        found = replace(found)
    return found
