"""Reads the figures that any script prints: `loss=0.3`, `step 10 | val loss 0.3`, JSON lines, and a bar's postfix."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_LONGEST_TEXT = 20_000
_MOST_SHAPES = 200
_MOST_NAMES = 1000

_FIGURE = r"[-+]?(?:nan|inf(?:inity)?|(?:\d{1,3}(?:,\d{3})+(?![\d,]|\.\d*,\d)|\d+)(?:\.\d+)?(?:e[-+]?\d+)?|\.\d+)"
# A unit may follow. What goes on as a version, a time of day, a size or a sum is no figure.
_END = r"(?=(?:%|m?s|[KMG]i?B|it/s)?(?:[\s,;|)\]}'\"，]|\.(?:\s|$)|$))(?! +[-+*/] +[\w.]+(?: +[-+*/] |\)?$))"
_WRAPPER = r"(?:np\.\w+\(|tensor\(\[?)?['\"]?"
_SPLIT = r"train(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?|test|dev|avg|average|mean|best|total|grad|learning"
_NAME = rf"(?<![\w/.@=-])(?P<name>(?:(?:{_SPLIT}) )?[^\W\d][\w/.@-]{{0,99}})"
_PAIR = re.compile(rf"{_NAME}(?P<sign>['\"]? ?[=:：] *| +){_WRAPPER}(?P<value>{_FIGURE}){_END}", re.IGNORECASE)
_STEP_NAMES = r"(?:global[_ ]|train(?:ing|er)?[_/ ](?:global_)?|_)?(?:steps?|iter(?:ation)?)"
_COUNTER = re.compile(
    rf"(?<![\w/.-])(?:(?P<step>{_STEP_NAMES})|(?P<epoch>epoch))['\"]? ?[=:#]? *\[? *(?P<done>\d{{1,12}})(?![\w.]\d|\w)"
    r"(?: *(?:/|of) *(?P<total>\d{1,12}))?",
    re.IGNORECASE,
)
_STEP_NAME = re.compile(_STEP_NAMES, re.IGNORECASE)
# By its last word, so that `loss_scale` and `kl_loss_coef` are settings. Or by its first, as in `Loss/train`.
_KINDS = (
    r"loss|acc(?:uracy)?|rewards?|ppl|perplexity|f1|auc|bleu|rouge\w?|m?iou|mse|mae|wer|score|grad_?norm|损失|准确率"
)
_MEASURED = re.compile(rf"(?:^|[_/.-])(?:{_KINDS})(?:@?\d+|_(?:step|epoch|mean|avg|train|val))?$|^(?:{_KINDS})/", re.I)
_BESIDE = re.compile(r"lr|learning_rate|kl|entropy|mfu|time|norm", re.IGNORECASE)
_NO_METRIC = re.compile(
    r"(?:local_|global_)?rank|[pt]id|port|seed|line(?:no)?|timestamp|info|debug|warning|cuda|localhost|.*\.(?:py|cc|cpp)",
    re.IGNORECASE,
)
_SETTING = re.compile(r"(?:max|clip|use|num|target)_", re.IGNORECASE)
# One line of settings that pprint or YAML has spread over many.
_ENTRY = re.compile(r"(?:['\"][^'\"]+['\"]|\w+): \S+|.*['\"]: \S+,")
_LOGGER = re.compile(r"\[[^\]=]{0,200}\]|\b(?:INFO|DEBUG|root|__main__)\b")
_WORD = re.compile(r"[^\W\d]{3}")
# Far quicker than the search for figures, which most lines then need not go through.
_WORTH_A_LOOK = re.compile(rf"=|step|iter|{_KINDS}|^\W*[\w/]+\W+[\d.]+\W+\w|\{{['\"]".lower())
# Errors and their source lines, and settings as argparse, dataclasses and command lines show them.
_NO_METRICS = re.compile(r"\w(?:Error|Exception|Warning)\b|\b[A-Z]\w+\(\w+=|\bprint\(|(?:^|\s)--[a-z]")
_FRAME = re.compile(r'\s*File ".*", line \d+')
_DIGIT = re.compile(r"\d|nan|inf", re.IGNORECASE)


@dataclass
class Figures:
    metrics: dict[str, float]
    step: int | None = None
    total: int | None = None
    epoch: int | None = None
    is_bare: bool = True
    """Its line holds figures and no other words."""


def _flat(value: object, name: str = "", depth: int = 0) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict) and depth < 4:
        for key, item in value.items():
            yield from _flat(item, f"{name}/{key}" if name and name != "metrics" else key, depth + 1)
    elif isinstance(value, float):
        yield name[:200], value
    elif isinstance(value, str) and re.fullmatch(_FIGURE, value, re.IGNORECASE):
        yield name[:200], float(value.replace(",", ""))


def _from_json(text: str) -> Figures | None:
    """An object that ends the line, which a logger's prefix may begin."""
    if (start := text.find('{"')) < 0 or not text.endswith("}"):
        return None
    try:
        found = Figures(dict(_flat(json.loads(text[start:], parse_int=float))))
    except (ValueError, RecursionError):
        return None
    for name, value in list(found.metrics.items()):
        if _STEP_NAME.fullmatch(name) and value.is_integer() and 0 <= value < 1e12:
            found.step = int(found.metrics.pop(name))
        elif name == "epoch" and value.is_integer() and 0 <= value < 1e12:
            found.epoch = int(value)
    return found


def _from_words(text: str) -> Figures:
    found = Figures({})
    for counter in _COUNTER.finditer(text):
        if counter["epoch"]:
            found.epoch = int(counter["done"])
        elif found.step is None or counter["step"].lower().startswith("global"):
            found.step, found.total = int(counter["done"]), int(counter["total"]) if counter["total"] else None
    for pair in _PAIR.finditer(text):
        name = pair["name"].replace(" ", "_")
        # With only a space before it, a number may as well be part of a sentence.
        is_named = pair["sign"].strip() or (
            (_MEASURED.search(name) or _BESIDE.fullmatch(name))
            and (found.step is not None or found.epoch is not None or not pair["value"].isdigit())
        )
        if is_named and not _STEP_NAME.fullmatch(name):
            found.metrics[name] = float(pair["value"].replace(",", ""))
    found.is_bare = bool(found.metrics) and not _WORD.search(_LOGGER.sub("", _PAIR.sub("", _COUNTER.sub("", text))))
    return found


class PlainReader:
    """Settings are printed just as metrics are. So a line counts if it names a step or a usual metric, such as a loss,
    or, if it holds nothing but figures, once the same names have come again with other values.
    """

    def __init__(self) -> None:
        self._shapes: dict[tuple[str, ...], Figures | None] = {}
        self._after_frame = False

    def read(self, text: str) -> list[Figures]:
        is_source, self._after_frame = self._after_frame, bool(_FRAME.match(text))
        text = text.strip()
        if is_source or len(text) > _LONGEST_TEXT or not (_DIGIT.search(text) and _WORTH_A_LOOK.search(text.lower())):
            return []
        if (found := _from_json(text)) is None:
            if _NO_METRICS.search(text):
                return []
            found = _from_words(text)
        found.metrics = {name: value for name, value in found.metrics.items() if not _NO_METRIC.fullmatch(name)}
        names = tuple(name for name in found.metrics if name.lower() != "epoch")
        if not names:
            return []
        if any(_MEASURED.search(name) and not _SETTING.match(name) for name in names) and text[-1] != ",":
            return [found]
        if found.step is None and (not found.is_bare or _ENTRY.fullmatch(text)):
            return []
        if names not in self._shapes:
            if len(self._shapes) < _MOST_SHAPES:
                self._shapes[names] = found
            # `steps=1000 lr=0.1` is a setting, and is told from a step only by the next such line.
            is_step = found.step is not None and not re.search(r"steps\b", text, re.IGNORECASE)
            if is_step:
                self._shapes.pop(names, None)
            return [found] if is_step else []
        if (first := self._shapes[names]) == found:
            return []
        self._shapes[names] = None
        return [first, found] if first else [found]


class Numbering:
    """Gives a plain script's lines the numbers of steps, which go up though its own begin anew in each epoch."""

    def __init__(self) -> None:
        self.is_printed = False
        """A line, and not only a bar, has named a step of training."""
        self.is_counting = True
        self._is_stepped = False
        self._last = self._offset = self._given = 0
        self._epoch: int | None = None
        self._names: set[str] = set()

    def number(self, figures: Figures, is_training: bool, is_printed: bool) -> int:
        names, step, epoch = {name for name in figures.metrics if name.lower() != "epoch"}, figures.step, figures.epoch
        before = self._last
        if step is not None and (is_training or not self._is_stepped):
            # A rank that is a step behind the others has not begun anew.
            if step < self._given and (epoch != self._epoch or not is_printed):
                self._offset = self._last + (step == 0 and is_printed)
            self._last, self._given, self._epoch = self._offset + step, step, epoch
            self._is_stepped |= is_training
            self.is_printed |= is_training and is_printed
            self.is_counting = bool(self._offset)
        elif step is not None:
            return step if is_printed and not self._offset else self._last
        elif not self._is_stepped and epoch is not None and (epoch > self._last or not self._names):
            self._last, self.is_counting = epoch, False
        elif not self._is_stepped and (not self._names or names & self._names):
            self._last, self.is_counting = self._last + 1, True
        self._names = self._names | names if self._last == before and len(self._names) < _MOST_NAMES else names
        return self._last
