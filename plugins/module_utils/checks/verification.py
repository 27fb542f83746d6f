"""Runs a role's checks on a prefix, and remembers how each ended on this host."""

from __future__ import annotations

import os
import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from .. import checks
from ..activation import activate
from ..base.errors import GpurigError
from ..base.files import digest, scratch
from ..base.records import read_record, write_record
from ..base.root_paths import state_folder
from ..contract.context import Change, Context
from ..contract.results import CheckResult, Grade, StackReport, grade
from ..downloads import models
from ..probe import collect
from ..probe.facts import Facts
from ..root_state import host_records, slurm_nodes
from . import carrying, job_results

AT_ONCE = min(3, os.cpu_count() or 1)
_FOREIGN = ("PYTHON", "PIP_", "UV_", "CONDA", "MAMBA", "_GPURIG", "GPURIG_PREFIX", "VIRTUAL_ENV", "BASH_ENV")


class _ChecksRecord(TypedDict, total=False):
    lock: str
    partition: str
    """On a Slurm cluster, the key of the nodes that they hold for."""
    results: dict[str, CheckResult]


def users_environment() -> dict[str, str]:
    """The SSH session's variables, less those of whatever other Python environment it has active."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}


def _subject(context: Context, env: Mapping[str, str]) -> checks.CheckedEnvironment:
    return checks.CheckedEnvironment(
        python=context.python,
        env=env,
        tmp=context.root.tmp,
        logs=context.logs,
        leases=context.root.mutex("gpus"),
        lock=context.lock,
        models=models.places(context),
        allowed_gpus=context.settings["gpus"] if context.slurm is None else None,
        at_once=1 if context.settings.get("small_host") else AT_ONCE,
    )


def _record_path(prefix: Path) -> Path:
    # Hosts that share a root have different drivers and cards, so each earns its own verdict.
    return state_folder(prefix) / "checks" / f"{socket.gethostname()}.json"


def _scope(context: Context) -> _ChecksRecord:
    scope = _ChecksRecord(lock=context.lock["digest"])
    return scope if context.slurm is None else {**scope, "partition": slurm_nodes.key(context.slurm)}


def recorded(context: Context) -> dict[str, CheckResult]:
    record, scope = read_record(_record_path(context.prefix), _ChecksRecord) or {}, _scope(context)
    return record.get("results", {}) if all(record.get(key) == scope.get(key) for key in ("lock", "partition")) else {}


def for_work(context: Context, facts: Facts) -> Facts:
    """On a login node, with the cards of the compute nodes in place of its own."""
    return facts if context.slurm is None else slurm_nodes.as_one(facts, slurm_nodes.read(context.root, context.slurm))


def _obstacle(check: checks.Check, subject: checks.CheckedEnvironment, facts: Facts) -> str | None:
    # An import that did not run has turned out to need a card.
    need = check.gpus or (checks.GpuNeed() if check.borrows_gpu else None)
    # Of declared hardware, only a job can tell.
    return checks.obstacle(replace(check, gpus=None if facts.get("nodes") == [] else need), subject, facts)


def _latest(prefix: Path) -> dict[str, CheckResult]:
    return (read_record(_record_path(prefix), _ChecksRecord) or {}).get("results", {})


def was_fully_verified(prefix: Path) -> bool:
    records = (read_record(path, _ChecksRecord) for path in _record_path(prefix).parent.glob("*.json"))
    return any(record and grade(record.get("results", {}).values()) == "full" for record in records)


def standing(context: Context, facts: Facts) -> tuple[list[CheckResult], list[checks.Check]]:
    """The known results, and the checks that are due: never run, failed, or `not_run` and now able to run."""
    subject, facts, news = _subject(context, {}), for_work(context, facts), job_results.uncollected(context)
    known = recorded(context) | {name: result for name, result in news.items() if result["status"] != "not_run"}
    results, due = [], []
    for check in checks.catalogue(subject, facts):
        result = known.get(check.name)
        if result:
            results.append(result)
        status = result["status"] if result and check.name not in news else None
        if status in (None, "failed") or (status == "not_run" and _obstacle(check, subject, facts) is None):
            due.append(check)
    return results, due


def graded(results: Sequence[CheckResult], due: Sequence[checks.Check]) -> Grade:
    """A check that applies and has never run keeps a generation from being `full`."""
    known = grade(results)
    return "partial" if known == "full" and due else known


def unrecorded(context: Context, facts: Facts) -> list[str]:
    known, facts = recorded(context), for_work(context, facts)
    return [check.name for check in checks.catalogue(_subject(context, {}), facts) if check.name not in known]


def needing_job(context: Context, facts: Facts, again: bool) -> list[checks.Check]:
    """The checks for a Slurm job: those that are due, or `again` all."""
    subject, known = _subject(context, {}), recorded(context)
    names = job_results.for_job(every := checks.catalogue(subject, facts))
    names |= {name for name, result in known.items() if result["status"] == "not_run" or "node" in result}
    chosen = every if again else standing(context, facts)[1]
    return [check for check in chosen if check.name in names and not _obstacle(check, subject, facts)]


def _on_login_node(
    context: Context, chosen: Sequence[checks.Check], subject: checks.CheckedEnvironment, facts: Facts
) -> list[CheckResult]:
    """Runs those that need no card, and collects what a job has found for the others."""
    elsewhere = job_results.for_job(checks.catalogue(subject, facts)) | job_results.uncollected(context).keys()
    ran = checks.run_checks([each for each in chosen if each.name not in elsewhere], replace(subject, allowed_gpus=[]))
    found = {result["name"]: result for result in ran if result["status"] != "not_run"}
    for check in chosen:
        if check.name not in found and (reason := _obstacle(check, subject, facts)):
            found[check.name] = {"name": check.name, "status": "not_run", "detail": f"in a Slurm job, {reason}"}
    found |= job_results.results(context, [check.name for check in chosen if check.name not in found])
    return [found[check.name] for check in chosen]


def activated_subject(context: Context) -> checks.CheckedEnvironment:
    base = {**users_environment(), "HOME": str(context.home())}
    subject = _subject(context, activate.activated(context, base))
    if len(host_records.hosts(context.root)) > 1:
        # Two hosts that append to one file over NFS overwrite each other's lines.
        subject = replace(subject, logs=subject.logs / socket.gethostname())
    return subject


def _run(context: Context, chosen: Sequence[checks.Check], facts: Facts, may_carry: bool = False) -> list[CheckResult]:
    subject = activated_subject(context)
    if context.slurm is not None:
        results = _on_login_node(context, chosen, subject, facts)
    elif may_carry:
        results = carrying.run_or_carry(context, chosen, subject, facts, checks.run_checks, _latest)
    else:
        results = checks.run_checks(chosen, subject)
    known = {check.name for check in checks.catalogue(subject, facts)}
    kept = {name: result for name, result in recorded(context).items() if name in known}
    for result in results:
        # Busy cards today do not undo what a check has shown before, for good or ill.
        if result["status"] != "not_run" or kept.get(result["name"], result)["status"] == "not_run":
            kept[result["name"]] = result
    write_record(_record_path(context.prefix), {**_scope(context), "results": kept})
    job_results.mark_collected(context, [result["name"] for result in results if "node" in result])
    return results


def converge(context: Context, roles: Collection[str]) -> tuple[Change, list[CheckResult], StackReport]:
    """Run the roles' checks that are due. The report has all that are known, and a current generation's grade."""
    facts = for_work(context, collect(gpus_only=True))
    before = recorded(context)
    due = [check for check in standing(context, facts)[1] if check.role in roles]
    results = _run(context, due, facts, may_carry=True) if due and not context.check_mode else []
    after = {result["name"]: result["status"] for result in results}
    change = Change()
    for check in due:
        earlier = before[check.name]["status"] if check.name in before else None
        change.note(f"check {check.name}", earlier, after.get(check.name, "due"))
    known, due = standing(context, facts)
    report: StackReport = {"checks": known}
    if context.root.env(context.lock["stack"]).resolve() == context.prefix:
        report["verified"] = graded(known, due)
    return change, results, report


def verify(context: Context) -> list[CheckResult]:
    """Run every check again."""
    facts = for_work(context, collect(gpus_only=True))
    return _run(context, checks.catalogue(_subject(context, {}), facts), facts)


def verify_interpreter(python: Path, gpus: Sequence[str] | None, role: str | None = None) -> list[CheckResult]:
    """Check an interpreter that gpurig did not install. Only the logs outlast it, in the temp folder."""
    if not os.access(python, os.X_OK):
        raise GpurigError(f"{python} is not a program", hint="give the full path of a Python interpreter")
    home = Path(os.environ.get("TMPDIR") or "/tmp") / f"gpurig-{os.getuid()}"
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        raise GpurigError(f"{home} belongs to another user", hint="set TMPDIR to a folder of your own")
    with scratch(home, "verify") as tmp:
        env = {**os.environ, "TMPDIR": str(tmp), "TRITON_CACHE_DIR": str(tmp / "triton"), "XDG_CACHE_HOME": str(tmp)}
        logs = home / "logs" / digest(str(python))
        subject = checks.CheckedEnvironment(python, env, tmp, logs, home / "gpus", None, {}, gpus)
        chosen = [each for each in checks.catalogue(subject, collect(gpus_only=True)) if role in (None, each.role)]
        return checks.run_checks(chosen, subject)


def require_passed(results: Sequence[CheckResult], place: Path, hint: str = "") -> None:
    failed = [result for result in results if result["status"] == "failed"]
    if failed:
        names = ", ".join(result["name"] for result in failed)
        cause = "\n".join(f"{result['name']}: {result['detail']}" for result in failed)
        raise GpurigError(f"failed check in {place}: {names}", cause, hint, failed[0].get("log") or "")
