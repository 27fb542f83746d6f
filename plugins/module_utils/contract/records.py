"""The records that a root holds about its generations, hosts and applies. base/records.py reads and writes them."""

from __future__ import annotations

from typing import TypedDict


class GenerationRecord(TypedDict, total=False):
    stack: str
    owner: str
    opened: str
    switched: str
    """When it last became current. A candidate has none."""
    previous: str | None
    boot: list[str]
    """The hostname and the boot id of the machine that opened it."""


class Hold(TypedDict):
    """What a rollback leaves."""

    lock: str
    """The digest of the lock that stays."""
    against: list[str]
    """The digests that may not replace it."""
    left: str
    by: str
    since: str


class Claim(TypedDict):
    """The lock that a host wants for a stack."""

    lock: str
    variant: str


class _HostExtras(TypedDict, total=False):
    marker: int
    """The inode of the root's marker. It is the same through every mount, and another in a copy."""


class HostRecord(_HostExtras):
    name: str
    """In the inventory."""
    hostname: str
    root: str
    stacks: dict[str, Claim]


class Applier(TypedDict):
    who: str
    """USER@MACHINE of the controller."""
    process: str
    """The playbook's process there."""


class _NoteExtras(TypedDict, total=False):
    root: str
    by: Applier | None
    silent: float
    """The seconds since a step renewed it. This is added when it is read."""


class ApplyNote(_NoteExtras):
    """Left by an apply for as long as it has not ended."""

    name: str
    hostname: str
    stacks: dict[str, Claim]


class Baseline(TypedDict):
    """A host's machine at its last apply. None is what was not known."""

    format: int
    driver: str | None
    glibc: str | None
    gpus: list[str] | None
