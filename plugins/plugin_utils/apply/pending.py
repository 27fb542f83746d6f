"""What `prepare` hands to the stack role for each stack that needs work."""

from __future__ import annotations

from typing import TypedDict

from ..session.session import KnownHost


class PendingStack(TypedDict, total=False):
    name: str
    lock: str
    """A copy of the lock that nothing changes."""
    lock_file: str | None
    """Where that came from, unless it is a held one."""
    owner: str
    host: KnownHost
    roles: list[str]
    base: list[str]
    """The first of `roles`, whose checks run side by side."""
    installing: list[str]
    """Those of `base` that need steps of their own."""
    pip_later: bool
    switch: bool
    fetches_git: bool
    git_extensions: list[str]
    extension_roles: list[str]
    """The roles that may turn out to need a build."""
