"""Lets huggingface_hub and `datasets` find a stack's models and datasets by their names on the Hub.

The cache that activation names gets links to the locked files, in the layout that huggingface_hub reads.
"""

from __future__ import annotations

import os
from pathlib import Path

from ..base.files import point_link, write_file
from ..contract import download_items
from ..contract.context import Context
from ..contract.download_items import DownloadItem

_DATASETS = "datasets"
"""In a generation's state folder. The site hook reads it."""


def _repository(item: DownloadItem) -> Path:
    return item.root.cache("huggingface", "hub", f"{item.kind}s--{item.entry['repo'].replace('/', '--')}")


def _link(link: Path, file: Path) -> None:
    """What huggingface_hub has put there stays. The link names `file` itself, even where that is a link."""
    if link.exists() or (os.path.lexists(link) and not link.is_symlink()):
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    # It leads to a revision that has been freed.
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(file.parent.resolve() / file.name, link.parent.resolve()))


def _publish(item: DownloadItem) -> None:
    repository, revision = _repository(item), item.entry["revision"]
    for file in item.files:
        if (path := item.folder / file["path"]).exists():
            _link(repository / "snapshots" / revision / file["path"], path)
            # By this name a file is known again in a later commit.
            _link(repository / "blobs" / (file.get("sha256") or file["git_blob"]), path)
    write_file(repository / "refs" / "main", revision)


def publish(context: Context) -> list[str]:
    """For the generation that becomes current. Returns warnings, since the stack itself works without this."""
    warnings = []
    for item in download_items.of(context.lock, context.root):
        if not (item.is_on_hub and item.folder.is_dir()):
            continue
        try:
            _publish(item)
            if item.kind == download_items.DATASET:
                point_link(context.state / _DATASETS / item.entry["repo"], item.folder)
        except OSError as error:
            warnings.append(f"the {item.subject} cannot be loaded by its name on the Hub: {error}")
    return warnings
