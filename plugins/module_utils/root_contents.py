"""The stacks, runs and builds under a root, by their records. It only reads, and must stay quick to import."""

from __future__ import annotations

import socket
from pathlib import Path
from typing import TypedDict, cast

from .base.errors import GpurigError
from .base.records import read_listed
from .base.root_paths import Root, state_folder
from .base.secret_text import command_without_secrets, without_secrets
from .base.slurm import SlurmSettings
from .contract.records import GenerationRecord
from .contract.results import CheckResult, grade
from .contract.runs import RunReport
from .contract.status import RootContents, StackStatus
from .generations import builds
from .root_state import slurm_view
from .runs.folder import LIVE, RunFolder, cards_on, hosts_of

_ENDED_RUNS = 3
_OF_A_RUN = ("id", "stack", "name", "label", "state", "host", "queued", "started", "ended", "gpus")
_OF_ITS_PROGRESS = ("step", "total", "loss", "reward", "seconds_left")


class _Checks(TypedDict):
    results: dict[str, CheckResult]


def _stack(prefix: Path) -> StackStatus:
    state = state_folder(prefix)
    record = read_listed(state / "generation.json", GenerationRecord) or {}
    checks = read_listed(state / "checks" / f"{socket.gethostname()}.json", _Checks)
    results = checks["results"] if checks else None
    return {
        "generation": prefix.name,
        "prefix": str(prefix),
        "verified": grade(results.values()) if results else None,
        "owner": record.get("owner"),
        "switched": record.get("switched"),
    }


def _run(folder: RunFolder) -> RunReport:
    """Without the log's text, and without secrets: it may go onto a page that the whole lab reads."""
    record = folder.standing()
    progress = record.get("progress") or {}
    run = {key: record.get(key) for key in _OF_A_RUN}
    run["progress"] = {key: progress.get(key) for key in _OF_ITS_PROGRESS}
    run["command"] = command_without_secrets(record.get("command") or record.get("arguments") or ())
    run["detail"] = without_secrets(record.get("detail") or "") or None
    if nodes := record.get("nodes"):
        run.update(nodes=nodes, gpus=cards_on(socket.gethostname(), record) or record["gpus"])
    if about := record.get("slurm"):
        run["slurm"] = {"job": about.get("job"), "node": about.get("node")}
    return cast(RunReport, {**run, "folder": str(folder.path)})


def _runs(root: Root) -> list[RunReport]:
    # A rented host changes its name, so only those that share the root now count as others.
    others = {path.stem for path in root.path.glob("hosts/*.json")} - {socket.gethostname()}
    records = {folder: folder.record for folder in RunFolder.all(root)}
    own = [each for each, record in records.items() if record and (record.get("slurm") or hosts_of(record) - others)]
    ended = [folder for folder in own if records[folder]["state"] not in LIVE]
    earlier = set(sorted(ended, key=lambda folder: records[folder].get("ended") or 0)[:-_ENDED_RUNS])
    return [_run(folder) for folder in own if folder not in earlier]


def read(path: str, slurm: SlurmSettings | None = None) -> RootContents | dict[str, dict[str, str]]:
    root = Root(Path(path))
    try:
        links = [link for link in sorted(root.path.glob("envs/*")) if link.is_symlink() and link.is_dir()]
        stacks = {link.name: _stack(link.resolve()) for link in links if not link.name.startswith(".")}
        found = RootContents(stacks=stacks, runs=_runs(root), builds=builds.unfinished(root))
        return found if slurm is None else {**found, "slurm": slurm_view.status(slurm)}
    except GpurigError as error:
        return {"error": error.as_dict()}
