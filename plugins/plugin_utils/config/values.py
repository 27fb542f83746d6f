"""The kinds of single value that stacks, hardware files and variables hold.

Each message is "problem; fix": documents.py shows the second half as the hint.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from shlex import quote
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BeforeValidator

from ...module_utils.base.logins import encoded
from ...module_utils.base.process import redact

_ORDINARY_NAME = (
    r"(^|_)(pad|[be]os|eot|unk|sep|cls|mask|stop|start|end|special|image|video|audio|think|max|min|num|per|new|next)_?token$"
    r"|(?<!api)(?<!access)(?<!secret)(?<!private)(?<!auth)(?<!license)(?<!wandb)(?<!openai)(?<!hf)_key$"
)


def _as_text(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError(f"YAML has made the number {value} of this, and may have dropped a zero; put it in quotes")
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


Text = Annotated[str, BeforeValidator(_as_text)]


def matching(pattern: str, kind: str, fix: str, *, fold: bool = False) -> AfterValidator:
    def check(value: str) -> str:
        value = value.strip().lower() if fold else value
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{redact(value)!r:.80} is not {kind}; {fix}")
        return value

    return AfterValidator(check)


def one_of(*words: str) -> AfterValidator:
    return matching("|".join(words), "a known choice", "write " + " or ".join(words), fold=True)


def _version_or(*words: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if value.strip().lower() in words:
            return value.strip().lower()
        try:
            version = Version(value)
        except InvalidVersion:
            fix = "write one exact version, such as 2.8.0" + "".join(f", or {word}" for word in words)
            raise ValueError(f"{value!r:.80} is not a version; {fix}") from None
        if version.local:
            fix = f"write {version.public}; a torch build is chosen with `cuda: {version.local}`"
            raise ValueError(f"{value!r} names a build as well as a version; {fix}")
        return str(version)

    return check


def _requirement(value: str) -> str:
    try:
        requirement = Requirement(value)
    except InvalidRequirement:
        fix = 'write a name with optional bounds, such as "transformers>=4.54,<5", in quotes if it holds a comma'
        raise ValueError(f"{value!r:.80} is not a requirement; {fix}") from None
    if requirement.url:
        raise ValueError(f"{requirement.name} is given by address; put a repository under `sources`")
    return str(requirement)


def _inner_path(value: str) -> str:
    path = PurePosixPath(value)
    if path.is_absolute() or ".." in path.parts or value.startswith("-") or not value.isprintable():
        raise ValueError(f"{value!r:.80} leads out of its folder; write a relative path without `..`")
    return str(path)


def _is_secret(name: str, value: str) -> bool:
    """In lower case, training code also has names like pad_token and reward_key, so there the value is asked too."""
    if name == "HF_HUB_DISABLE_IMPLICIT_TOKEN":
        return False
    if not (ending := re.search(r"(TOKEN|_KEY|PASSWORD|SECRET)$", name, re.IGNORECASE)) or ending[0].isupper():
        return bool(ending)
    if re.search(r"(?=[\w+=-]*\d)(?=[\w+=-]*[a-zA-Z])[a-zA-Z\d+=]{16}", value) and value[0] not in "/~":
        return True
    is_plain = re.fullmatch(r"|[01]|true|false|yes|no|none|empty|[<\[].*[>\]]|~?/.*", value, re.IGNORECASE)
    return not is_plain and not re.search(_ORDINARY_NAME, name, re.IGNORECASE)


def _without_secrets(env: dict[str, str]) -> dict[str, str]:
    if name := next((name for name, value in env.items() if _is_secret(name, value)), None):
        raise ValueError(f"{name} would be written to activate.sh; keep secrets in your shell's environment or a vault")
    return env


def _date(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r:.80} is not a date; write it like 2026-06-11") from None


def _listed(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def shell_path(path: str) -> str:
    """A path on a host as one word of sh, in which `~/` still means the home folder."""
    return f'"$HOME"/{quote(path[2:])}' if path.startswith("~/") else quote(path)


def requirement_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


# For a list: one value stands for a list of one, and an empty key for an empty list.
Listed = BeforeValidator(_listed)

Name = Annotated[
    Text,
    matching(r"[A-Za-z0-9][\w.-]{0,63}", "a name", "use up to 64 letters, digits, `.`, `_` and `-`, a letter first"),
]
PackageName = Annotated[Name, AfterValidator(canonicalize_name)]
ExactVersion = Annotated[Text, AfterValidator(_version_or())]
ComponentVersion = Annotated[Text, AfterValidator(_version_or("latest", "auto"))]
RequirementText = Annotated[str, AfterValidator(_requirement)]
Date = Annotated[datetime.date, BeforeValidator(_date)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "a SHA-256 hash", "write its 64 hexadecimal digits", fold=True)]
_EnvName = Annotated[str, matching(r"[A-Za-z_]\w*", "a variable's name", "use letters, digits and `_`")]
Env = Annotated[dict[_EnvName, Text], AfterValidator(_without_secrets)]
# An address whose password may be written as it is typed.
Url = Annotated[str, AfterValidator(encoded)]
HttpUrl = Annotated[
    Url,
    matching(r"https?://[^\s'\"\\]+", "an address", "write one that starts with https:// or http://"),
    AfterValidator(lambda url: url.rstrip("/")),
]
