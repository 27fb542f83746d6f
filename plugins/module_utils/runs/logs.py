"""Reads training steps, evaluations and sample generations out of a log, a line at a time."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .logs_plain import Figures, Numbering, PlainReader
from .logs_samples import Sample, SampleTable, TaggedSamples, debugged, dumped
from .logs_text import NUMBER, leading_bar, number, pieces

DETAILED = 200
"""How many of the latest steps keep all their metrics. Earlier ones keep those that are not finite."""
MOST_METRICS = 1000
MOST_STEPS = 100_000
"""Beyond these, the reader forgets the middle of the run. metrics.jsonl has it all."""

_TOTAL = re.compile(r"Total (?:training steps:|optimization steps =) (\d[\d,]{0,15})\s*$")
_DUMP = re.compile(r"Dumped generations to (/.+/\d+\.jsonl)$")
_VERL_STEP = re.compile(r"step:(\d{1,12}) - (.*)")
_EASYR1_STEP = re.compile(r"Step (\d{1,12})$")
_EASYR1_ENTRY = re.compile(r"((?:  )*)([\w.@-]+):(?: (.*))?$")
_TRL_ENTRY = re.compile(rf"'([^']+)': {NUMBER}")
_TRL_LINE = re.compile(r"\s*\{(?!.*step')'(?:loss'.*'learning_rate'|.*(?:eval|train)_runtime').*'epoch'")
_ONE_ENTRY = re.compile(r" *[\w.@-]+:(?: (?:!!float )?\S+)?")
_TRAINING = r"(?:(?:train(?:ing)?|avg|average|mean|total)[_/])?(?:{})(?:[_/](?:train|step|mean))?"
_LOSS, _REWARD, _NORM = (re.compile(_TRAINING.format(each), re.I) for each in ("loss|损失", "reward", "grad_?norm"))


@dataclass
class Step:
    number: int
    loss: float | None = None
    reward: float | None = None
    grad_norm: float | None = None
    ended: float | None = None
    """The share of responses that ended by themselves, before the length limit."""
    metrics: dict[str, float] = field(default_factory=dict)
    is_evaluation: bool = False
    """It has figures of another kind than a training step has."""
    is_counted: bool = False
    """The log gives it no number, so it is numbered from the start of this log."""


@dataclass
class _Block:
    """One of EasyR1's steps: `Step N`, its metrics as nested YAML, and an empty line."""

    source: str
    number: int
    metrics: dict[str, float] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)


class LogReader:
    """`params` and `env` are the run's, and matter for VLM-R1 alone.

    It logs only a mean length, which with the limit gives a lower bound for `ended`, and it writes samples to LOG_PATH.
    """

    def __init__(
        self, framework: str, params: Mapping[str, str | None] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self.steps: list[Step] = []
        self.count = 0
        """How many training steps there have been."""
        self.unsaved: deque[Step] = deque(maxlen=MOST_STEPS)
        """Steps and evaluations with all their metrics, for the caller to take away."""
        self.total: int | None = None
        self._framework = framework
        self._read = {"verl": self._verl, "easyr1": self._easyr1, "trl": self._trl}.get(framework, self._any)
        self._printed = SampleTable() if framework == "trl" else TaggedSamples()
        self._limit = number((params or {}).get("max_completion_length") or "")
        self._dump: str | None = None
        self._debug_log = (env or {}).get("LOG_PATH") if framework == "trl" else None
        self._block: _Block | None = None
        self._done = 0
        self._plain, self._numbering = PlainReader(), Numbering()
        self._postfix = ""

    @property
    def samples(self) -> list[Sample]:
        """The latest generations, each with a prompt, a response and a score."""
        written = dumped(self._dump) if self._dump else debugged(self._debug_log) if self._debug_log else []
        return written or list(self._printed.samples)

    def feed(self, line: str) -> None:
        for source, text in pieces(line):
            meter = leading_bar(text)
            if meter:
                self._progress(meter)
                text = text[meter.end() :]
                if not text:
                    continue
            # A sample may have lost its end, so it never hides a step.
            in_sample = self._framework != "none" and self._printed.take(source, text)
            self._read(source, text)
            total = None if in_sample else _TOTAL.search(text)
            if total:
                self.total = int(total[1].replace(",", ""))

    def end(self) -> None:
        """A plain script's last `Step N` has no empty line after it. EasyR1's has, unless it was cut off."""
        if self._framework == "none":
            self._close_block()

    def _progress(self, meter: re.Match[str]) -> None:
        if not (meter["done"] + meter["total"]).isdigit() or len(meter["done"] + meter["total"]) > 24:
            return
        label, total = meter["label"].strip(), int(meter["total"])
        if self._framework in ("verl", "none") and label == "Training Progress:":
            self.total = total
        elif self._framework == "none":
            self._any_bar(meter, label, total)
        # The bar of transformers has no label. Neither has that of its evaluation, which counts something else.
        elif self._framework == "trl" and not label and (not self.steps or self.total in (None, total)):
            self.total, self._done = total, int(meter["done"])

    def _any_bar(self, meter: re.Match[str], label: str, total: int) -> None:
        done, said = int(meter["done"]), ", ".join([label, *meter[0].rstrip("] ").rpartition("[")[2].split(", ")[2:]])
        if not label and (not self.count or self.total in (None, total)):
            self._done = done
        # A bar is redrawn for its new count too, with the figures of the step before.
        if said != self._postfix and (done or "=" in said):
            self._postfix = said
            for figures in self._plain.read(said):
                if figures.step is None and not self._numbering.is_printed:
                    figures.step, figures.total = done, total
                self._add_plain(figures, is_printed=False)

    def _any(self, source: str, text: str) -> None:
        """A command of the user's own may start any of the frameworks, or be a plain script."""
        if _VERL_STEP.match(text) and " - " in text and "/" in text:
            self._verl(source, text)
            return
        is_open = self._block is not None and self._block.source == source
        if _EASYR1_STEP.match(text) or (is_open and _ONE_ENTRY.fullmatch(text)):
            self._easyr1(source, text)
            return
        if is_open:
            self._close_block()
        if _TRL_LINE.match(text):
            self._trl(source, text)
            return
        for figures in self._plain.read(text):
            self._add_plain(figures)

    def _add_plain(self, figures: Figures, is_printed: bool = True) -> None:
        metrics = figures.metrics
        loss, reward, norm = (
            next((value for name, value in metrics.items() if kind.fullmatch(name)), None)
            for kind in (_LOSS, _REWARD, _NORM)
        )
        is_training = loss is not None or reward is not None
        step = self._numbering.number(figures, is_training, is_printed)
        if is_training and figures.total and figures.epoch is None and step == figures.step:
            self.total = figures.total
        self._add(Step(step, loss, reward, norm, None, metrics, not is_training, self._numbering.is_counting))

    def _verl(self, source: str, text: str) -> None:
        step, dump = _VERL_STEP.match(text), _DUMP.match(text)
        if dump:
            self._dump = dump[1]
        elif step:
            entries = (entry.rpartition(":") for entry in step[2].split(" - "))
            values = ((name, number(value)) for name, __, value in entries)
            self._add_verl(int(step[1]), {name: value for name, value in values if value is not None})

    def _easyr1(self, source: str, text: str) -> None:
        block, start = self._block, _EASYR1_STEP.match(text)
        if block and source == block.source and (start or not text.strip()):
            self._close_block()
            block = None
        entry = _EASYR1_ENTRY.match(text)
        if start:
            self._block = _Block(source, int(start[1]))
        elif block and source == block.source and entry and len(block.metrics) < MOST_METRICS:
            block.path[len(entry[1]) // 2 :] = [entry[2]]
            # YAML writes `!!float 'nan'` for a value that it would not read back as a float.
            value = number(re.sub(r"^!!float |\.(?=nan|inf)", "", entry[3] or ""))
            if value is not None:
                block.metrics["/".join(block.path)] = value

    def _close_block(self) -> None:
        block, self._block = self._block, None
        if block:
            self._add_verl(block.number, block.metrics)

    def _add_verl(self, step: int, metrics: dict[str, float]) -> None:
        """EasyR1 is a fork of verl, and has kept its names. Validation alone has no actor or critic."""
        if any(name.startswith(("actor/", "critic/")) for name in metrics):
            clipped = metrics.get("response_length/clip_ratio")
            loss, reward, grad_norm = map(metrics.get, ("actor/pg_loss", "critic/score/mean", "actor/grad_norm"))
            self._add(Step(step, loss, reward, grad_norm, None if clipped is None else 1 - clipped, metrics))
        elif metrics and self._framework == "none":
            self._add_plain(Figures(metrics, step))
        elif metrics:
            self._add(Step(step, metrics=metrics, is_evaluation=True))

    def _trl(self, source: str, text: str) -> None:
        text = text.strip()
        if not (text.startswith("{'") and "}" in text):
            return
        metrics = {name: float(value) for name, value in _TRL_ENTRY.findall(text)}
        last = self.steps[-1].number if self.steps else 0
        if "'loss': " not in text:
            if any(name.startswith(("eval_", "test_", "train_")) for name in metrics):
                self._add(Step(max(self._done, last), metrics=metrics, is_evaluation=True, is_counted=not self._done))
            return
        ended = None
        if "completions/clipped_ratio" in metrics:
            ended = 1 - metrics["completions/clipped_ratio"]
        elif self._limit and "completion_length" in metrics:
            ended = max(0.0, 1 - metrics["completion_length"] / self._limit)
        # The line has no number, and the bar is not redrawn for a step that is very short.
        figures = (metrics.get("loss"), metrics.get("reward"), metrics.get("grad_norm"), ended)
        self._add(Step(max(self._done, last + 1), *figures, metrics, is_counted=not self._done))

    def _add(self, step: Step) -> None:
        self.unsaved.append(replace(step))
        if step.is_evaluation:
            return
        self.steps.append(step)
        self.count += 1
        if len(self.steps) > DETAILED:
            old = self.steps[-DETAILED - 1]
            old.metrics = {name: value for name, value in old.metrics.items() if not math.isfinite(value)}
        if len(self.steps) > MOST_STEPS:
            del self.steps[MOST_STEPS // 4 : -MOST_STEPS // 4]
