"""Takes secrets, and the names of people and machines, out of a bug report."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...module_utils.base.secret_text import without_secrets

# The folders of a path down to where the software's own names begin.
_PATH = re.compile(r"(?<![\w.:/~$<>-])(?:[A-Za-z]:)?[/\\](?:[^\s/\\'\"`:,()\[\]]+[/\\])+[^\s/\\'\"`:,()\[\]]*")
_SYSTEM = re.compile(r"/(usr|lib|lib64|bin|sbin|etc|dev|proc|sys|opt/conda)/")
_SOFTWARE = re.compile(
    r"[/\\]((\.local/)?lib(64)?/python[\d.]+/.*|(site|dist)-packages[/\\].*|\.(cache|triton|locks)/.*|(lib|bin|include)/[^/]*)$"
)
_PEOPLE = (
    (re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)*(?<!\d)(?=[\s:>\]'\",]|$)|[\w.-]+@[\w.-]+(?=:[~/]| ~)"), "USER@HOST"),
    (re.compile(r"(?<![\w.=-])(?!127\.0\.0\.1)(\d{1,3}\.){3}\d{1,3}(?![\w.])|(?<=ip=)[\d.]+"), "ADDRESS"),
    (re.compile(r"[\w.-]+(?=:\d+:\d+ \[\d+\])|(?<=fatal: \[)[^\]]+|(?<=srun: error: )[\w.-]+"), "HOST"),
    (re.compile(r"(?i)(?:(?<=\buser[=:])|(?<=\busername[=:])|(?<=\bentity[=:])|(?<=logged in as:))\s?[\w.-]+"), "USER"),
    (re.compile(r"(?<=torchinductor_)[\w.-]+|(?<=~)[a-z][\w.-]*"), "USER"),
)


def _short_path(match: re.Match[str]) -> str:
    path = match[0]
    if _SYSTEM.match(path):
        return path
    if software := _SOFTWARE.search(path):
        return f".../{software[1]}"
    name = re.split(r"[/\\]", path)[-1]
    # A last part without a file's ending may be someone's folder.
    return (
        f".../{name}" if re.search(r"\.(py|so|c|cc|cpp|cuh?|h|o|json|lock|log|whl|safetensors|pt)\b", name) else "..."
    )


def anonymous(text: str, names: Iterable[str] = ()) -> str:
    """Any folder may be named after a person, so of a path only the part inside the software stays."""
    text = _PATH.sub(_short_path, without_secrets(text))
    for pattern, stand_in in _PEOPLE:
        text = pattern.sub(stand_in, text)
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "NAME", text)
    return text


def people_in(text: str) -> set[str]:
    """The owners of the home folders that a text names."""
    return set(re.findall(r"[/\\](?:home\d*|Users|users?)[/\\]+([\w.-]{2,})", text))
