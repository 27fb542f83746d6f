"""What a finding holds."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from .settings import Acknowledgement

HOST_KINDS = ("driver", "driver_down", "glibc", "gpus", "disk", "group")
STACK_KINDS = (
    *("package_added", "package_removed", "package_changed", "package_incomplete"),
    *("file_edited", "file_added", "file_missing", "file_damaged", "stack_moved"),
    *("source_commit", "source_edited", "source_missing"),
    *("model_damaged", "model_edited", "dataset_damaged", "dataset_edited"),
    *("stack_missing", "stack_changed", "stack_held", "stack_unfit", "settings", "check_failed"),
)


class DriftFinding(TypedDict):
    kind: str
    subject: str
    expected: str | None
    actual: str | None
    scope: Literal["stack", "host"]
    breaks: bool
    fix: str
    acknowledged: str | None


class ExaminedHost(TypedDict):
    """What each host hands to the others, before any is reported."""

    drift: list[DriftFinding]
    stacks: dict[str, list[DriftFinding]]
    groups: list[str]
    """Those in which it is compared."""
    traits: dict[str, str]
    """What the hosts of a group should have in common. Unknown ones are left out."""
    trees: dict[str, str]
    """For the trait of each stack with a `path` source, a fingerprint of its requirement files."""


def finding(
    kind: str, subject: str, expected: str | None, actual: str | None, fix: str, breaks: bool = False
) -> DriftFinding:
    return {
        "kind": kind,
        "subject": subject,
        "expected": expected,
        "actual": actual,
        "scope": "host" if kind in HOST_KINDS else "stack",
        "breaks": breaks,
        "fix": fix,
        "acknowledged": None,
    }


def sentence(found: DriftFinding) -> str:
    mark = f"acknowledged until {found['acknowledged']}: " if found["acknowledged"] else ""
    mark += "BREAKS THE STACK: " if found["breaks"] else ""
    expected, actual = found["expected"] or "none", found["actual"] or "none"
    return f"{mark}{found['kind']} {found['subject']}: expected {expected}, found {actual}"


def acknowledge(
    found: DriftFinding, stack: str | None, known: Sequence[Acknowledgement], today: datetime.date
) -> DriftFinding:
    """An acknowledgement holds through its last day."""
    days = [each.until for each in known if each.until >= today and each.covers(found, stack)]
    return {**found, "acknowledged": max(days).isoformat() if days else None}
