"""Turns a run's news into lines for people: steps, GPU memory, time left and sample generations."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...module_utils.base.terminal import plain_text, printable
from ...module_utils.contract.nodes import RunNode
from ...module_utils.contract.runs import RunAnswer, RunProgress, RunReport, StepMetrics
from ..session.following import Narration
from ..transport.tunnel import tunnel, tunnel_to_node

_QUIET_SECONDS = 30
_SAMPLE_SECONDS = 60


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def figure(value: float | str | None) -> str | None:
    return value if value is None or isinstance(value, str) else f"{value or 0:.4g}"


def gpu_memory(progress: RunProgress) -> str | None:
    """That of the fullest card."""
    cards = list(zip(progress.get("gpu_memory_mib", ()), progress.get("gpu_total_mib", ()), strict=True))
    used, total = max(cards, default=(0, 0))
    return f"{used / 1024:.1f} of {total / 1024:.0f} GiB" if cards else None


def node_cards(node: RunNode) -> str:
    return printable(f"{node['name']}:{','.join(str(gpu['index']) for gpu in node['gpus'])}".removesuffix(":"))


def step_line(step: StepMetrics, progress: RunProgress) -> str:
    parts = [f"step {step['step']}" + (f" of {progress['total']}" if progress.get("total") else "")]
    # On-policy losses are near 0 by design, and the frameworks round them. The gradient shows that the model learns.
    shown = {"loss": "~0" if step.get("loss") == 0 else step.get("loss"), "reward": step.get("reward")}
    shown["gradient norm"] = step.get("grad_norm")
    parts += [f"{name} {figure(value)}" for name, value in shown.items() if value is not None]
    if memory := gpu_memory(progress):
        parts.append(f"GPU memory {memory}")
    if step["step"] == progress.get("step") and progress.get("seconds_left"):
        parts.append(f"{duration(progress['seconds_left'])} left")
    return ", ".join(parts)


def tunnel_to(port: int, ssh: list[str] | None, run: RunReport) -> str | None:
    """`ssh` is the words that reach the host, or None for this machine."""
    if (about := run.get("slurm")) and (node := about["node"]):
        return tunnel_to_node(port, ssh, node, port == run.get("port") and about.get("open_port", False))
    return None if ssh is None else tunnel(port, ssh)


def way_to(port: int, ssh: list[str] | None, run: RunReport) -> str:
    address = f"http://127.0.0.1:{port}"
    return f"run `{words}`, then open {address}" if (words := tunnel_to(port, ssh, run)) else address


def dashboard(port: int, ssh: list[str] | None, run: RunReport) -> str:
    return f"Ray's dashboard: {way_to(port, ssh, run)}"


def announcement(host: str, runs: Sequence[RunReport]) -> Iterator[str]:
    for run in runs:
        values = " ".join(f"{key}={each}" for key, each in sweep["values"].items()) if (sweep := run["sweep"]) else ""
        cards = ",".join(str(gpu["index"]) for gpu in run["gpus"])
        where = " is queued" if run["state"] == "queued" else f" on GPU {cards}" if cards else ""
        if nodes := run.get("nodes"):
            where = f" on {printable(', '.join(node['name'] for node in nodes))}"
        if about := run.get("slurm"):
            where = f" is Slurm job {about.get('job')}"
        yield f"run {run['id']}{f' ({printable(values)})' if values else ''}{where}, in {run['folder']}"
    if runs and runs[0]["sweep"] and (label := printable(shlex.quote(runs[0]["label"] or ""))):
        yield f"`gpurig runs {label}` compares the runs of the sweep, and `gpurig run --stop {label}` stops them all"
    if queued := [run for run in runs if run["state"] == "queued"]:
        yield f"{queued[0]['id']}: {queued[0]['detail']}"
    if queued and not queued[0].get("slurm"):
        yield (
            f"the queue is kept on {host}, first come first served, and goes on without this command or its machine. "
            "A run never moves to another host: a queue across hosts is Slurm's job"
        )


def _one_line(text: str, length: int) -> str:
    text = " ".join(plain_text(text).split())
    return text if len(text) <= length else "..." + text[-length:]


@dataclass
class Narrator:
    say: Callable[[str], None]
    ssh: list[str] | None
    memory: Narration = field(default_factory=Narration)

    def _is_new(self, topic: str, value: object) -> bool:
        told = self.memory.setdefault("told", {})
        is_new, told[topic] = bool(value) and value != told.get(topic), value
        return is_new

    def _lines(self, run: RunReport, news: RunAnswer) -> list[str]:
        lines, progress, now = [], run["progress"], time.time()
        about = run.get("slurm") or {}
        if self._is_new("node", about.get("node") and f"{about['node']} {run['attempt']}"):
            lines.append(f"Slurm job {about['job']} has started on {about['node']}")
        if about and run["state"] == "running" and self._is_new("slurm", run["detail"]):
            lines.append(run["detail"] or "")
        if run["state"] == "running" and self._is_new("nodes", nodes := list(map(node_cards, run.get("nodes") or ()))):
            lines.append(f"its nodes are {' '.join(nodes)}")
        if self._is_new("trying", run["trying"]):
            lines.append(f"out of GPU memory; trying again with {run['trying']}")
        if self._is_new("dashboard", port := run["dashboard_port"]) and port:
            lines.append(dashboard(port, self.ssh, run))
        if self._is_new("port", port := run.get("port")) and port:
            lines.append(f"to reach it: {way_to(port, self.ssh, run)}")
        if run["state"] == "queued":
            return [f"queued: {run['detail']}"] if self._is_new("queued", run["detail"]) else []
        # Logs and model output must not steer the terminal.
        lines += [plain_text(line) for line in news.get("lines", ()) if line.strip()]
        lines += [step_line(step, progress) for step in news.get("steps", ())]
        is_time = now - self.memory.get("sampled", 0) > _SAMPLE_SECONDS or run["ended"]
        if is_time and self._is_new("sample", run["samples"][-1:]):
            self.memory["sampled"] = now
            lines += [f"  {key}: {_one_line(text, 300)}" for key, text in run["samples"][-1].items() if text]
        if not lines and not run.get("quiet") and now - self.memory.setdefault("spoke", now) > _QUIET_SECONDS:
            last = _one_line(progress.get("last_output") or "nothing yet", 160)
            lines.append(f"{duration(now - run['started'])} in; last output: {last}")
        return lines

    def tell(self, run: RunReport, news: RunAnswer) -> None:
        for line in self._lines(run, news):
            self.say(line)
            self.memory["spoke"] = time.time()
