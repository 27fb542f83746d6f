"""Hides what looks like a secret in text that gpurig did not write, such as a log or somebody's command line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .process import redact

_HIDDEN = "****"
_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|[_-]key|signature|credential)"
_SECRETS = re.compile(
    r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|ms-|pypi-|wandb_v1_|xox[bp]-|AKIA|LTAI)(?=[\w-]*[A-Z\d])[\w-]{16,}"
    r"|\beyJ[\w-]{8,}\.[\w.-]{8,}"
    r"|(?<![\w/])[0-9a-f]{40}(?![\w/.])"
)
_ASSIGNED = re.compile(
    rf"""((?:{_SECRET_NAME}["']?\s?[=:]\s?|--[\w-]{{0,20}}{_SECRET_NAME}\s|\b(?:Bearer|Basic)\s(?=\S{{12}}))["']?)[^\s"'&,;)]{{4,}}""",
    re.I,
)
_QUERY = re.compile(r"(?<=[\w/])\?[\w.%-]+=[^\s\"']+")
_SECRET_OPTION = re.compile(rf"(?:{_SECRET_NAME}s?(?<!tokens)(?<!keys)|(?<![a-z])(?:key|pass|pwd|auth))$", re.I)


def without_secrets(text: str) -> str:
    own = [
        value for name, value in os.environ.items() if len(value) >= 8 and re.search(rf"{_SECRET_NAME}$", name, re.I)
    ]
    text = _QUERY.sub("?" + _HIDDEN, redact(text, own))
    return _SECRETS.sub(_HIDDEN, _ASSIGNED.sub(rf"\1{_HIDDEN}", text))


def command_without_secrets(words: Iterable[str]) -> list[str]:
    """The value of an option with a secret's name goes whole, whatever it holds."""
    shown, is_value = [], False
    for word in words:
        name, equals, __ = word.partition("=")
        is_secret = bool(re.fullmatch(r"[\w.+-]+", name) and _SECRET_OPTION.search(name))
        if is_value and not word.startswith("--"):
            shown.append(_HIDDEN)
        else:
            shown.append(f"{name}={_HIDDEN}" if is_secret and equals else without_secrets(word))
        is_value = is_secret and not equals and name.startswith("-")
    return shown
