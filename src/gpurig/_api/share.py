"""Sharing a root with other Unix users."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from .._ansible.call import Call, Options, StrPath
from .._results import Result


def share(
    users: str | Sequence[str] = (),
    *,
    group: str | None = None,
    stack: StrPath | None = None,
    stop: bool = False,
    check: bool = False,
    local: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Let these users, or this group, rely on the root. Without either, those who were named before stay."""
    names = [name for word in ([users] if isinstance(users, str) else users) for name in word.split(",") if name]
    given = {"share_users": names, "share_group": group, "share_state": "absent" if stop else None}
    return Call.of(stack, options, local or options.get("root") is not None, **given).run("share", *["--check"] * check)
