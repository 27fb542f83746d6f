"""A run on several nodes: what a host tells before the start, its place, and what the nodes say to each other."""

from __future__ import annotations

from typing import Literal, TypedDict

from .ray import RaySurvey


class TakenCard(TypedDict):
    index: int
    uuid: str | None


class RunNode(TypedDict):
    """A run lists its nodes by rank, the head first. One that has not joined has only its name."""

    name: str
    """The inventory's, or Slurm's."""
    host: str
    address: str
    gpus: list[TakenCard]
    folder_of: int
    """The rank of the node whose run folder it uses. On a shared root that is 0 for all."""


class NodePlace(TypedDict, total=False):
    """One node's part in a start. Inside an allocation each node finds its own `interface` and address."""

    rank: int
    nodes: list[RunNode]
    interface: str
    port: int
    """Where the head listens for the workers."""
    token: str
    """New for each start. It is in no record and no log."""


Fingerprints = dict[str, dict[str, dict[str, str]]]
"""By kind (`code`, `data`, `checkpoint`) and by a name for people: a short hash of each file, and the path under ""."""


class NodeSurvey(TypedDict):
    host: RaySurvey
    fingerprints: Fingerprints
    counts: list[int]
    """The numbers of cards on each node with which the run could start here, the largest first."""
    free: int
    obstacle: str
    port: int
    disk: str
    """Most likely the same on hosts that share the root. Only a dry run relies on it."""


class Message(TypedDict, total=False):
    kind: Literal["beat", "hello", "ready", "line", "memory", "ended", "idle", "stop", "failed", "start", "end", "news"]
    rank: int
    node: RunNode
    fingerprints: Fingerprints
    text: str
    used: list[int]
    total: list[int]
    code: int
    error: dict[str, str]
    rungs: list[dict[str, str | None]]
    port: int
    ray: str | None
    """The address of Ray's head."""
    grace: float
    is_short_of_memory: bool
    record: dict[str, object]
