"""Slurm's commands: what gpurig asks of sbatch, and what the others answer. It keeps to what Slurm 17.11 has too."""

from __future__ import annotations

import functools
import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from .errors import GpurigError
from .process import Outcome, run

ENDED = (
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"),
    *("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "REVOKED"),
)
UNKNOWN = "UNKNOWN"
"""The state of a job while Slurm does not answer. Such a job counts as alive."""

_ANSWER_SECONDS = 45
# Slurm stores the environment of sbatch, and SBATCH_*, SQUEUE_* and the like change what its commands do.
_FOR_CLIENTS = (
    *("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "KRB5CCNAME", "TZ"),
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SBATCH_ACCOUNT", "SBATCH_QOS"),
)
_OF_ALLOCATION = re.compile(r"SLURMD?_\w+|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL")
_OF_LOGIN = re.compile(r"(SBATCH|SRUN|SALLOC|SSH|DBUS)_\w+|XDG_(RUNTIME_DIR|SESSION_\w+)|HOSTNAME|DISPLAY")
# sbatch refuses two options of one family, so one in `options` takes the place of gpurig's.
_FAMILIES = {
    "--gres": r"--gres=(.*,)?(gres[:/])?gpu\b.*|--gpus(-per-(node|task|socket))?=.*",
    "--cpus-per-task": r"--cpus-per-(task|gpu)=.*",
    "--mem": r"--mem(-per-(cpu|gpu))?=.*",
}
_SETTING = "set `{}` in `gpurig_slurm` to "
_SMALLER = "ask for fewer cards or nodes, or put `--cpus-per-task=N` and `--mem=SIZE` in `options` of `gpurig_slurm`"
_FIXES = {
    r"unable to contact|timed out|temporarily unable|no answer": "Slurm's controller does not answer: try again later",
    r"invalid account": _SETTING.format("account") + "one that `sacctmgr show associations user=$USER` lists",
    r"invalid qos": _SETTING.format("qos") + "one that `sacctmgr show associations user=$USER format=qos` lists",
    r"time limit is invalid|time limit spec|MaxWall": "set `time` in `gpurig_slurm`, or --time, within the limit",
    r"invalid partition|no partition|not permitted to use this partition|partition not available": (
        _SETTING.format("partition") + "one that `sinfo` lists, and that you may use"
    ),
    r"invalid feature": _SETTING.format("constraint") + "features that `sinfo -o %f` lists",
    r"generic resource|\bgres\b": _SETTING.format("partition` and `gpu_type") + "what `sinfo -o '%P %G'` lists",
    r"MaxSubmit": "you have as many jobs as the site allows: wait until some have ended",
    r"node configuration|node count|memory spec|more processors|cpu count|violates accounting": _SMALLER,
    r"unrecognized option|invalid option|is ambiguous|invalid --": "correct `options` in `gpurig_slurm`",
}


class SlurmSettings(TypedDict, total=False):
    """`gpurig_slurm`. A key that was not given is absent."""

    partition: str
    account: str
    qos: str
    time: str
    constraint: str
    options: list[str]
    """Each is `--name` or `--name=value`."""
    gpu_type: str
    requeue: int


@dataclass(frozen=True)
class Request:
    """What a job asks for. Cards, CPUs and memory are those of each node, and None leaves the choice to the site."""

    settings: SlurmSettings
    name: str
    gpus: int = 0
    cpus: int | None = None
    memory_mib: int | None = None
    nodes: int = 1
    time: str | None = None
    """In place of the settings' `time`."""
    requeue: bool = False
    """Slurm may start it again, after a preemption or the loss of a node."""
    warn_seconds: int = 0
    """It gets SIGUSR1 this long before its time limit, or up to a minute earlier."""

    def options(self) -> list[str]:
        settings, given = self.settings, self.settings.get("options", [])
        cards = ":".join(filter(None, ["gpu", settings.get("gpu_type"), str(self.gpus)]))
        own = {
            **{f"--{key}": settings.get(key) for key in ("partition", "account", "qos", "constraint")},
            "--time": self.time or settings.get("time"),
            "--nodes": self.nodes,
            "--ntasks-per-node": 1,
            "--gres": self.gpus and cards,
            "--cpus-per-task": self.cpus,
            "--mem": self.memory_mib and f"{self.memory_mib}M",
            "--signal": self.warn_seconds and f"B:USR1@{self.warn_seconds}",
        }
        for name, family in _FAMILIES.items():
            if any(re.fullmatch(family, each) for each in given):
                own[name] = None
        if own["--gres"]:  # Only the last --gres counts, and the user's may be for a local disk.
            given = [f"{each},{cards}" if each.startswith("--gres=") else each for each in given]
        words = [f"{name}={value}" for name, value in own.items() if value]
        # An option without a value only keeps gpurig's own away.
        return [*words, "--requeue" if self.requeue else "--no-requeue", *(each for each in given if each[-1] != "=")]


@dataclass(frozen=True)
class Standing:
    """What Slurm says of a job."""

    id: str
    state: str
    nodes: str = ""
    reason: str = ""
    start: str = ""
    """When it has started, or Slurm expects it to."""
    partition: str = ""
    name: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED


def minutes(limit: str) -> float | None:
    """Of a time in Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?([\d:]+)", limit)):
        return None
    parts = [int(each) for each in found[2].split(":")]
    units = (60, 1, 1 / 60) if found[1] or len(parts) == 3 else (1, 1 / 60)
    return int(found[1] or 0) * 1440 + sum(part * unit for part, unit in zip(parts, units)) or None


def user() -> str:
    """By number, which Slurm takes too: gpurig's Python may not know the site's directory of users."""
    return str(os.getuid())


@functools.cache
def client_environment() -> dict[str, str]:
    found = dict(os.environ)
    if not shutil.which("sbatch"):
        # Many sites put Slurm on the PATH in /etc/profile.d, which a command over SSH does not read.
        argv = [shutil.which("bash") or "/bin/sh", "-lc", r"printf '\0'; env -0"]
        said = run(argv, env=found, timeout=_ANSWER_SECONDS).output
        found.update(each.partition("=")[::2] for each in said.split("\0")[1:])
    return {name: found[name] for name in _FOR_CLIENTS if name in found}


def command(*argv: str) -> Outcome:
    """Runs one of Slurm's commands. Raises an error if this host lacks it."""
    env = {**client_environment(), "LC_ALL": "C"}
    if not (program := shutil.which(argv[0], path=env.get("PATH"))):
        hint = "name the cluster's login node as the host, or load Slurm's module in your ~/.profile there"
        raise GpurigError(f"this host has no {argv[0]}", "it is not on the PATH, even that of a login shell", hint)
    outcome = run([program, *argv[1:]], env=env, timeout=_ANSWER_SECONDS)
    return Outcome(1, f"{argv[0]} got no answer in {_ANSWER_SECONDS} s", True) if outcome.timed_out else outcome


def ask(*argv: str) -> str:
    """The output of a command that must work."""
    if not (outcome := command(*argv)).ok:
        raise GpurigError(f"Slurm's {argv[0]} failed", outcome.tail(4), "try again when `squeue` answers on the host")
    return outcome.output


def refusal(output: str, options: Sequence[str]) -> GpurigError:
    """The site's own words are the cause, since a job_submit plugin may say anything."""
    lines = [re.sub(r"^(\S*sbatch: )?(error: )?", "", line).strip() for line in output.splitlines()]
    said = "\n".join(list(filter(None, lines))[-12:])
    fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, said, re.IGNORECASE)), None)
    hint = fix or "change `gpurig_slurm` as the site's message says; its `options` go to sbatch"
    return GpurigError("Slurm did not take the job", f"{said}\nit asked for: {' '.join(options)}", hint)


def try_out(request: Request) -> None:
    """Raises the error that the site would refuse it with. Nothing is submitted."""
    if not (outcome := command("sbatch", "--test-only", *request.options(), "--wrap=true")).ok:
        raise refusal(outcome.output, request.options())


_listings: dict[str, tuple[float, list[Standing] | GpurigError]] = {}


def jobs(owner: str, since: float) -> list[Standing]:
    """A user's jobs, with those that have just ended. An answer or a failure from after `since` is used again."""
    if owner not in _listings or _listings[owner][0] < since:
        asked = time.time()
        try:
            said = ask("squeue", "--noheader", "--all", "--states=all", f"--user={owner}", "-o", "%i|%T|%N|%r|%S|%P|%j")
            rows = [line.split("|", 6) for line in said.splitlines()]
            _listings[owner] = asked, [Standing(*map(_value, row)) for row in rows if len(row) == 7]
        except GpurigError as error:
            _listings[owner] = time.time(), error
    if isinstance(found := _listings[owner][1], GpurigError):
        raise found
    return found


def _value(word: str) -> str:
    return "" if word.strip() in ("None", "N/A", "(null)", "Unknown", "None assigned") else word.strip()


def hides_jobs() -> bool:
    """Whether users see only their own jobs. True also if Slurm does not say."""
    said = command("scontrol", "show", "config")
    return not said.ok or bool(re.search(r"(?im)^PrivateData *=.*\bjobs\b", said.output))


def accounted(job_id: str, name: str) -> Standing | None:
    """For a job that squeue has forgotten. None also where the site keeps no accounts."""
    try:
        said = ask("sacct", "-nPXD", f"--jobs={job_id}", "--format=State,NodeList,JobName")
    except GpurigError:
        return None
    rows = [row for line in said.splitlines() if (row := line.split("|", 2))[2:] == [name]]
    return Standing(job_id, rows[-1][0].partition(" ")[0], _value(rows[-1][1]), name=name) if rows else None


def down(nodes: Sequence[str]) -> str:
    """Those of the nodes that are down or do not answer. Empty also where Slurm does not tell."""
    said = command("sinfo", "--noheader", "--Node", f"--nodes={','.join(nodes)}", "-o", "%N %t")
    rows = [line.partition(" ") for line in said.output.splitlines()] if said.ok else []
    return ", ".join(dict.fromkeys(name for name, __, state in rows if re.search(r"down|fail|\*", state)))


def cancel(name: str, owner: str) -> None:
    """By its name, which no other job has. Its number may be another job's by now."""
    _listings.clear()
    ask("scancel", f"--name={name}", f"--user={owner}")


def in_allocation(env: Mapping[str, str]) -> dict[str, str]:
    """For a job: an environment from the login node, with Slurm's variables of this node in place of that one's."""
    kept = {name: env[name] for name in env if not (_OF_ALLOCATION.fullmatch(name) or _OF_LOGIN.fullmatch(name))}
    return kept | {name: value for name, value in os.environ.items() if _OF_ALLOCATION.fullmatch(name)}
