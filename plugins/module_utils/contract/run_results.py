"""What a host tells of its runs, for listing, comparing and pulling them."""

from __future__ import annotations

from typing import Literal, TypedDict, Union

from .requests import Module
from .results import Answer
from .runs import RunReport

Value = Union[float, str]
"""JSON has no NaN or infinity, so those are text."""
Point = tuple[int, Value, int]
"""A step, a value, and the start of the run that gave it."""


class RunEntry(TypedDict):
    """As much of a run as it takes to tell whether an ID means it."""

    id: str
    label: str | None
    sweep: str | None
    stack: str
    state: str
    asked: float
    """When it was started or queued, by the clock of the machine that holds this entry."""
    started: float
    """As its record has it."""
    machine: str
    """The host name of the machine that it ran on."""
    is_foreign: bool
    """That is another machine, which shares the root."""
    is_single: bool
    """It was submitted or labelled, and so is not one of several that a single command starts on several hosts."""
    nodes: list[str]
    """The inventory's names for the hosts of a run on several."""
    host: str
    """The inventory's name for the host that has told of it."""


class Curve(TypedDict):
    points: list[Point]
    """In the order of the log. Of a long curve, the lowest and highest of each stretch, and one that is not finite."""
    count: int
    last: Value


class CodeTree(TypedDict):
    commit: str | None
    files: dict[str, str]
    """A hash for each path: of all files of a snapshot, and of the edits in a checkout."""
    is_snapshot: bool


class RunDetails(TypedDict):
    run: RunReport
    curves: dict[str, Curve]
    parameters: dict[str, str]
    code: dict[str, CodeTree]
    lock: dict[str, str]
    notes: list[str]


class RunFile(TypedDict):
    path: str
    size: int
    modified: int
    """In nanoseconds."""


class RunFiles(TypedDict):
    files: list[RunFile]
    checkpoints: dict[str, int]
    """The bytes of each that the run holds, oldest first."""
    taken: list[str]
    """Those of them that are among `files`."""
    left: dict[str, str]
    """Other paths that stay on the host, each with the reason."""


class Pulled(TypedDict):
    folder: str
    bytes: int
    """Those that this pull has moved."""
    new: list[str]
    updated: list[str]
    """They have grown, or are gpurig's own records, whose earlier copies are kept."""
    unchanged: int
    beside: dict[str, str]
    """Files that differ from the host's and stay as they are, each with the name that the host's has got."""
    checkpoints: dict[str, int]
    """The bytes of each that the run has."""
    taken: list[str]
    left: dict[str, str]


class ResultsRequest(TypedDict, total=False):
    """The variable `gpurig_results`."""

    purpose: Literal["find", "list", "compare", "pull"]
    ids: list[str]
    folder: str
    checkpoints: list[str]
    include: list[str]


class Question(TypedDict, total=False):
    topic: Literal["entries", "reports", "details", "texts", "files"]
    ids: list[str]
    paths: list[tuple[str, str]]
    """A tree's name, and a path in it."""
    checkpoints: list[str]
    include: list[str]


class ResultsArguments(TypedDict):
    question: str


class Told(TypedDict, total=False):
    now: float
    entries: list[RunEntry]
    runs: list[RunReport]
    details: list[RunDetails]
    texts: dict[str, list[str | None]]
    """For each run, one for each of the question's paths."""
    files: RunFiles


class ResultsAnswer(Answer, total=False):
    told: str
    """As JSON, since Ansible is slow to walk many small values."""


RUN_RESULTS: Module[ResultsArguments, ResultsAnswer] = Module("run_results")
