"""The unfinished builds under a root, for the looks that must be quick on a host that has none."""

from __future__ import annotations

from ..base.root_paths import Root
from ..contract.builds import UnfinishedBuild


def unfinished(root: Root) -> list[UnfinishedBuild]:
    if not any(root.cache("builds").glob("*/status.json")):
        return []
    # It takes as long to import as all the rest.
    from .. import wheel_build

    return wheel_build.jobs(root)
