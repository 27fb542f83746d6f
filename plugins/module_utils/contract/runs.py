"""A run's definition and record, and one call of the module `run`."""

from __future__ import annotations

from typing import Literal, TypedDict, get_args

from ..base.slurm import SlurmSettings
from .nodes import NodePlace, NodeSurvey, RunNode, TakenCard
from .requests import Module
from .snapshots import Snapshot, Upload, UploadAnswer

_Action = Literal["started", "resumed", "proven", "listed", "followed", "stopped", "surveyed"]
RunState = Literal["queued", "starting", "running", "finished", "passed", "failed", "stopped", "not_run"]


class CardCount(TypedDict):
    least: int
    most: int | None


class BatchRule(TypedDict):
    holds: str
    reason: str


class _LaterKeys(TypedDict, total=False):
    cpus: str
    disk_gib: float
    nodes: int
    """From `--nodes`, if that is more than 1. Cards and CPUs are then those of each node."""
    submitted: bool
    """No stack defines it. Its arguments are its whole command, and nothing is filled in there."""


class RunDefinition(_LaterKeys):
    """A run of a stack, with `like` resolved. plugin_utils/stack/runs.py makes it."""

    description: str
    like: None
    framework: str
    source: str | None
    subdirectory: str
    command: list[str]
    style: str
    params: dict[str, str]
    env: dict[str, str]
    gpus: CardCount
    ray: bool
    rules: list[BatchRule]
    steps: int | None
    ladder: list[dict[str, str | None]]
    resume: dict[str, str | None] | None
    wandb: dict[str, str | None]
    silence: int | None
    timeout: int | None


class StepMetrics(TypedDict, total=False):
    """A line of metrics.jsonl. JSON has no NaN, so such a value is text."""

    step: int
    loss: float | str | None
    reward: float | str | None
    grad_norm: float | str | None
    ended: float | str | None
    metrics: dict[str, float | str]
    evaluation: bool
    counted: bool


class RunProgress(StepMetrics, total=False):
    total: int | None
    seconds_left: int
    last_output: str | None
    gpu_memory_mib: list[int]
    gpu_total_mib: list[int]
    peak_gpu_memory_mib: int | None


SUBMITTED = "."
"""Among a run's snapshots, the name of the tree that `gpurig submit` has sent. The others are sources' names."""


class KeptSnapshot(Snapshot):
    folder: str
    """The run's own copy, relative to the run's folder. The run may write there."""
    manifest: str
    """A JSON file, relative to the run's folder, with the `Manifest` of what was sent."""


class SweepPoint(TypedDict):
    id: str
    """The same for all runs of one sweep."""
    values: dict[str, str]


class SlurmRun(TypedDict, total=False):
    job: str
    node: str | None
    """Its first node. None while it waits."""
    options: list[str]
    """What sbatch was asked for."""
    own: SlurmSettings
    """What this run has in place of `gpurig_slurm`. A resume keeps it."""
    requeues: int
    """How often it may be requeued."""
    interruptions: list[str]
    """The cause of each requeue."""
    open_port: bool
    """The login node can reach the run's `port`."""


class PublicRecord(TypedDict, total=False):
    """The part of run.json that a host reports. A record from before `label` lacks that key and those after it."""

    id: str | None
    stack: str
    name: str
    state: RunState
    detail: str | None
    error: dict[str, str] | None
    host: str
    prefix: str
    started: float
    ended: float | None
    attempt: int
    gpus: list[TakenCard]
    command: list[str]
    progress: RunProgress
    samples: list[dict[str, str]]
    warnings: list[str]
    fitted: dict[str, str | None] | None
    trying: str | None
    dashboard_port: int | None
    arguments: list[str]
    """What followed `--`. For a submitted run that is its whole command."""
    label: str | None
    snapshots: dict[str, KeptSnapshot] | None
    sweep: SweepPoint | None
    queued: float | None
    """When it joined the queue. `started` is that time too, until it has its cards."""
    shares_cards: bool | None
    port: int | None
    """Where a run that is meant to be quiet listens."""
    notify: bool | None
    """Its end is to be announced."""
    slurm: SlurmRun | None
    nodes: list[RunNode] | None
    """Of a run on several. `host` and `gpus` are the head's."""
    node_rank: int | None
    """This is not the head's record, but the copy that this node keeps, since it does not share the head's root."""


class RunRecord(PublicRecord, total=False):
    """run.json."""

    format: int
    definition: RunDefinition
    identity: str
    processes: list[str]
    has_head_saved: bool
    """In a worker's record: the head has a checkpoint, so `clean` keeps what a resume needs here too."""
    lost_node: str | None
    """The other node whose loss has ended this start. In a worker's record that is the head."""


class RunReport(PublicRecord, total=False):
    folder: str
    log: str
    smoke: bool
    dashboard: str | None
    quiet: bool
    """It is live, and its `silence` is off."""
    tunnel: str | None


class ReadPosition(TypedDict, total=False):
    """How far a follower has read, in bytes."""

    attempt: int
    metrics: int
    log: int


class WandbAccount(TypedDict):
    entity: str
    project: str
    url: str | None


class Variant(TypedDict):
    """One of the runs that a command asks for. Only a sweep has several."""

    arguments: list[str]
    sweep: SweepPoint | None


class Room(TypedDict, total=False):
    """What a host can offer the variants of a run. One that can never take them has only `refusal`."""

    refusal: str
    needs: list[int]
    """The fewest cards for each variant."""
    cards: int
    """Those that it could ever give them."""
    free: int
    """Those that it could give them now."""
    obstacle: str
    """Who has the others."""
    waiting: int
    """The runs in its queue."""
    load: float
    """The share of its CPUs that is at work."""
    queues: bool
    """A run waits there for its cards without being asked to."""
    cpus: int


class RunInstructions(TypedDict, total=False):
    """The module's `request`."""

    definition: RunDefinition
    variants: list[Variant]
    uploads: dict[str, Upload]
    wandb: WandbAccount
    slurm: SlurmSettings
    seen: ReadPosition
    wait: float
    place: NodePlace
    """For one node of several. Its token is in the option `node_token`."""
    joins: RunReport
    """For a worker, the run as its head has started it."""


class RunArguments(TypedDict, total=False):
    state: _Action
    stack: str | None
    name: str
    id: str | None
    arguments: list[str]
    gpus: list[str]
    output: bool
    prefix: str | None
    again: bool
    cards: int | None
    label: str | None
    queue: bool
    share: bool
    notify: bool
    silence: int | None
    request: str
    wandb_key: str | None
    nodes: int | None
    ray: bool
    node_token: str | None


class LockedRef(TypedDict):
    source: str
    git: str
    ref: str
    commit: str


class InstalledLock(TypedDict):
    variant: str
    digest: str
    refs: list[LockedRef]


class RunAnswer(UploadAnswer, total=False):
    room: Room
    survey: NodeSurvey
    stack: str
    """That of the survey."""
    runs: list[RunReport]
    command: list[str]
    """In check mode, in place of a run."""
    commands: list[list[str]]
    """The same, for each run of a sweep."""
    sbatch: list[str]
    """In check mode on a login node: the options that Slurm would be given for the first."""
    installed: InstalledLock
    steps: list[StepMetrics]
    lines: list[str]
    seen: ReadPosition


RUN: Module[RunArguments, RunAnswer] = Module("run")
RUN_OPTIONS: dict[str, dict[str, object]] = {
    "state": {"type": "str", "choices": list(get_args(_Action)), "default": "started"},
    "name": {"type": "str", "default": "smoke"},
    "stacks": {"type": "list", "elements": "str"},
    **{name: {"type": "str"} for name in ("stack", "id", "prefix", "label")},
    **{name: {"type": "int"} for name in ("cards", "silence", "nodes")},
    **{name: {"type": "bool", "default": False} for name in ("wait", "output", "again", "queue", "share", "notify")},
    "ray": {"type": "bool", "default": False},
    **{name: {"type": "list", "elements": "str", "default": []} for name in ("arguments", "gpus")},
}
"""What a task gives, and its action hands on to the module."""
