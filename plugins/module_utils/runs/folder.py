"""A run's own folder under ROOT/runs, and the record in it. docs/reference/formats.md lists the files."""

from __future__ import annotations

import contextlib
import itertools
import re
import shutil
import socket
import time
from dataclasses import dataclass, replace
from pathlib import Path

from ..base import process_tree, slurm, slurm_job
from ..base.errors import GpurigError, certain
from ..base.files import read_json
from ..base.jobs import Job
from ..base.root_paths import Root
from ..contract.nodes import TakenCard
from ..contract.runs import PublicRecord, RunRecord, RunState, SlurmRun
from ..root_state import guest_claims
from . import checkpoints, ids, stored

LIVE = ("queued", "starting", "running")
_PER_ATTEMPT = ("log", "command.sh", "metrics.jsonl", "sources.json", "diffs", "ray.log", "ray-logs")
# A run's record is written just before its supervisor takes its mutex.
_START_SECONDS = 120
_REQUEUE = "with --requeue N, a run that can resume goes on by itself"
_SLURM_FIXES = {
    "TIMEOUT": f"--time, or `time` in `gpurig_slurm`, sets the limit; {_REQUEUE}",
    "OUT_OF_MEMORY": "ask for more with `--mem=SIZE` in `options` of `gpurig_slurm`",
    **dict.fromkeys(("PREEMPTED", "NODE_FAIL"), _REQUEUE),
}


def hosts_of(run: PublicRecord) -> set[str | None]:
    return {run.get("host"), *(node["host"] for node in run.get("nodes") or () if node["host"])}


def cards_on(hostname: str, run: PublicRecord) -> list[TakenCard]:
    if nodes := run.get("nodes"):
        return [card for node in nodes if node["host"] == hostname for card in node["gpus"]]
    return (run.get("gpus") or []) if run.get("host") == hostname else []


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, root: Root, stack: str, name: str) -> RunFolder:
        root.runs.mkdir(parents=True, exist_ok=True)
        base = f"{stack}-{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
            with contextlib.suppress(FileExistsError):
                (root.runs / (base + suffix)).mkdir()
                break
        return cls(root.runs / (base + suffix))

    @classmethod
    def all(cls, root: Root) -> list[RunFolder]:
        """Oldest first."""
        folders = [cls(path.parent) for path in root.runs.glob("*/run.json") if stored.is_listed(path)]
        records = {folder: folder.record for folder in folders}
        return sorted((each for each in records if records[each]), key=lambda each: records[each]["started"])

    @classmethod
    def named(cls, root: Root, run_id: str) -> RunFolder | None:
        folder = cls(root.runs / run_id)
        is_there = re.fullmatch(r"\w[\w.-]{0,250}", run_id) and folder.record
        return folder if is_there and stored.is_listed(folder.job.status_file) else None

    @classmethod
    def find(cls, root: Root, word: str, stack: str | None = None) -> RunFolder | None:
        """By its id, `last`, its label or a prefix of its id."""
        if folder := cls.named(root, word):
            return folder
        entries = [ids.entry(each.path.name, each.record) for each in cls.all(root)]
        found = ids.matching(word, [each for each in entries if stack in (None, each["stack"])])
        if len(found) > 1:
            raise ids.ambiguous(word, found)
        return cls(root.runs / found[0]["id"]) if found else None

    @property
    def log(self) -> Path:
        return self.path / "log"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def has_checkpoint(self) -> bool:
        definition = self.record.get("definition")
        return checkpoints.exists(definition.get("framework", "none") if definition else "none", self.checkpoints)

    @property
    def is_open(self) -> bool:
        """Whether it is live or can be resumed, by its record alone, even if that is not whole."""
        state = (record := read_json(self.path / "run.json") or {}).get("state")
        if state not in ("failed", "stopped"):
            return state in LIVE
        has_head_saved = record.get("has_head_saved") and self.checkpoints.exists()
        return self.has_checkpoint or bool(record.get("nodes") and (has_head_saved or self.has_shards))

    @property
    def has_shards(self) -> bool:
        """Of verl or EasyR1. The file that makes them a checkpoint may be on another node."""
        return any(self.checkpoints.glob("**/global_step_*"))

    @property
    def job(self) -> Job[RunRecord]:
        """The supervisor."""
        own = self.path / ".gpurig"
        return Job(
            own / "supervisor", own / "code", own / "supervisor.log", self.path / "run.json", own / "stop", PublicRecord
        )

    @property
    def record(self) -> RunRecord:
        return self.job.status()

    def end(self, state: RunState, detail: str, error: GpurigError | None = None) -> None:
        failure = error.as_dict() if error else None
        self.job.update({"state": state, "detail": detail, "error": failure, "ended": time.time()})
        if not self.is_open:
            guest_claims.release(self.path)

    def standing(self) -> RunRecord:
        """The record, corrected where its supervisor has died without a word."""
        if (ticket := self.job.submission.ticket) and (record := self.record).get("slurm"):
            return self._by_slurm(ticket) if record["state"] in LIVE else record
        was_running, record = self.job.is_running(), self.record
        is_new = record["state"] == "starting" and time.time() - record["started"] < _START_SECONDS
        # The second look is for a supervisor that has started between the first look and the reading.
        if record["state"] not in LIVE or was_running or is_new or self.job.is_running():
            return self._by_workers(record)
        cause = f"its supervisor is gone: {self.job.cause_of_death()}"
        if nodes := record.get("nodes"):
            cause = f"node {nodes[record.get('node_rank') or 0]['name']} was lost: {cause}"
        stop = f"some of its processes live on: end them with `gpurig run --stop {self.path.name}`"
        error = GpurigError(f"run {self.path.name} was cut off", cause, stop if self.strays() else self.next_step())
        return {**record, "state": "failed", "detail": cause, "error": error.as_dict()}

    def _by_workers(self, record: RunRecord) -> RunRecord:
        """On a shared root, they know that the head is lost minutes before its mutex tells so."""
        is_elsewhere = record["state"] in LIVE and record.get("host") != socket.gethostname()
        for rank in range(1, len(record.get("nodes") or ())) if is_elsewhere else ():
            if (part := self.part(rank).record).get("lost_node") and part["started"] == record["started"]:
                return {**record, "state": "failed", "detail": part["detail"], "error": part["error"]}
        return record

    def part(self, rank: int) -> RunFolder:
        """Where a node that shares this folder keeps its worker's files."""
        return RunFolder(self.path / "nodes" / str(rank))

    def begin_part(self, rank: int) -> RunFolder:
        if (part := self.part(rank)).record:
            part.put_attempt_aside()
        part.job.update({**self.record, "processes": [], "lost_node": None})
        return part

    @property
    def node(self) -> str:
        """Where Slurm has last started it. Empty while it waits."""
        return (self.record.get("slurm") or {}).get("node") or ""

    def slurms_cause(self, ending: slurm.Standing) -> str:
        record = self.record
        if ending.state == "NODE_FAIL" and (names := [node["name"] for node in record.get("nodes") or ()]):
            ending = replace(ending, nodes=record.get("lost_node") or slurm.down(names) or " or ".join(names))
        return self.job.submission.cause(ending, self.node)

    def cut_off(self, ending: slurm.Standing) -> GpurigError:
        cause, fix = self.slurms_cause(ending), _SLURM_FIXES.get(ending.state, "")
        if certain(self.record["slurm"])["requeues"]:
            fix = fix.removesuffix(_REQUEUE).rstrip("; ")
        log = str(self.log if self.log.exists() else self.job.log) if self.node else ""
        return GpurigError(
            f"run {self.path.name} was cut off", cause, "; ".join(filter(None, [self.next_step(), fix])), log
        )

    def _by_slurm(self, ticket: slurm_job.Ticket) -> RunRecord:
        job = self.job
        is_running, record = job.is_running(), self.record
        if record["state"] not in LIVE:
            return record
        # A resumed run has its last job's ticket for a moment.
        is_sent = ticket["id"] and (
            self.node or ticket["submitted"] >= record["started"] or record["state"] == "queued"
        )
        if not is_sent and time.time() - record["started"] < _START_SECONDS:
            return record
        about: SlurmRun = {**certain(record["slurm"]), "job": ticket["id"]}
        record["slurm"] = about
        if not is_running:
            if job.is_asked_to_stop():
                return {**record, "state": "stopped", "detail": self.next_step() or "it was stopped"}
            error = self.cut_off(job.submission.ending())
            return {**record, "state": "failed", "detail": error.cause, "error": error.as_dict()}
        if not (said := job.held_up()):
            return record if about["node"] else {**record, "state": "starting"}
        if about["node"] and said.state != "PENDING":
            return {**record, "detail": slurm_job.waits_for(said)}
        before = about["interruptions"][-1:]
        if about["node"]:  # Slurm has requeued it, and the job has had no time to say why.
            state = job.submission.last_words() or "NODE_FAIL"
            before = [self.slurms_cause(slurm.Standing(ticket["id"], state))]
        detail = ", and was requeued. ".join([*before, slurm_job.waits_for(said)])
        return {**record, "state": "queued", "detail": detail, "gpus": [], "slurm": {**about, "node": None}}

    def settle(self) -> None:
        """Write down how Slurm has ended the run, which Slurm soon forgets, and remove the job's secrets."""
        is_open = (record := self.record).get("slurm") and record["state"] in LIVE
        if is_open and (found := self.standing())["state"] not in LIVE and not found["ended"]:
            with contextlib.suppress(OSError):  # It may be another user's, or the disk may be full.
                last = self.job.status_file.stat().st_mtime if self.node else time.time()
                self.end(
                    found["state"], found["detail"] or "", GpurigError(**said) if (said := found["error"]) else None
                )
                self.job.update({"ended": last, "slurm": found["slurm"]})
                self.job.submission.close()

    def strays(self) -> list[int]:
        """Its processes that have outlived a killed supervisor."""
        record = self.record
        return process_tree.living(record["processes"]) if record["state"] in LIVE else []

    def next_step(self) -> str:
        definition = self.record["definition"]
        can_resume = definition["resume"] is not None and not definition["steps"]
        return f"go on with `gpurig run --resume {self.path.name}`" if can_resume and self.has_checkpoint else ""

    def put_attempt_aside(self, *more: str) -> None:
        """Before a run starts again, so that its log is that of one start and nothing is overwritten."""
        folder = self.path / "attempts" / str(self.record["attempt"])
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*_PER_ATTEMPT, *more):
            if (self.path / name).exists():
                (self.path / name).rename(folder / name)
        # A framework may begin its own logs anew, as EasyR1 does beside its checkpoints.
        for path in (*self.checkpoints.glob("*.log"), *self.checkpoints.glob("*.jsonl")):
            shutil.copy2(path, folder)
        self.job.update({"attempt": self.record["attempt"] + 1, "progress": {}, "samples": []})
