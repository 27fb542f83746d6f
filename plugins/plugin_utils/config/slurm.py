"""The variable `gpurig_slurm`."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, cast

from pydantic import BeforeValidator, Field

from ...module_utils.base.slurm import SlurmSettings
from .documents import Model
from .values import Text, matching

_SHORT = {"-A": "account", "-C": "constraint", "-c": "cpus-per-task", "-G": "gpus", "-p": "partition", "-q": "qos"}
_SHORT |= {"-t": "time", "-w": "nodelist", "-x": "exclude", "-N": "nodes", "-n": "ntasks", "-J": "job-name"}
# `--comment=two words` is one option, and `--mem=8G --exclusive` is two.
_WHOLE = re.compile(r"--[\w-]+=((?! -)[^'\"])*")
_KEYS = ("partition", "account", "qos", "time", "constraint")
_OWN = (
    *("job-name", "output", "error", "input", "open-mode", "chdir", "workdir", "export", "export-file", "get-user-env"),
    *("array", "wrap", "wait", "test-only", "parsable", "quiet", "signal", "clusters", "cluster", "ntasks"),
    "ntasks-per-node",
)
_INSTEAD = {
    **{key: f"write it as `{key}` in `gpurig_slurm`" for key in (*_KEYS, "requeue")},
    **dict.fromkeys((*_OWN, "no-requeue"), "leave it out"),
    "nodes": "give --nodes to the run",
}


def switched(value: object) -> object:
    """`true` stands for the site's defaults, and `false` turns a group's setting off."""
    word = str(value).lower()
    return {} if word in ("true", "yes") else None if word in ("false", "no") else value


def checked_time(value: object) -> object:
    if isinstance(value, int) and value >= 60:
        raise ValueError(f'{value} may be minutes, or what YAML makes of H:MM:SS; put it in quotes, such as "12:00:00"')
    text = str(value).strip().lower()
    if found := re.fullmatch(r"(\d+) ?(m|min|h|d)", text):
        text = str(int(found[1]) * {"h": 60, "d": 1440}.get(found[2], 1))
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}|unlimited|infinite", text, re.ASCII):
        raise ValueError(f'{value!r:.80} is not a time limit; write "12:00:00", "2-00:00:00", 90m, 12h or 2d')
    return text


def _options(value: object) -> object:
    """A line, a list or a mapping becomes one `--name=value` for each, since a bare word would be sbatch's script."""
    if isinstance(value, dict):
        ends = {
            key: "" if each in (None, "") or each is True else f"={'' if each is False else each}"
            for key, each in value.items()
        }
        words = ["--" + str(key).lstrip("-").replace("_", "-") + end for key, end in ends.items()]
    else:
        lines = [str(each) for each in (value if isinstance(value, list) else [value]) if each is not None]
        try:
            words = [word for line in lines for word in ([line] if _WHOLE.fullmatch(line) else shlex.split(line))]
        except ValueError:
            raise ValueError("a quotation mark is not closed; close it") from None
    found: list[str] = []
    for word in words:
        if word[:2] in _SHORT:
            found.append(f"--{_SHORT[word[:2]]}" + (f"={word[2:]}" if word[2:] else ""))
        elif re.fullmatch(r"--[a-z][a-z-]+(=.*)?", word):
            found.append(word)
        elif found and "=" not in found[-1] and not word.startswith("-"):
            found[-1] += f"={word}"
        else:
            raise ValueError(f"{word!r:.80} is not an option of sbatch; write its long form, such as --mem=64G")
    for name in (each[2:].partition("=")[0] for each in found):
        if name in _INSTEAD:
            raise ValueError(f"gpurig sets --{name} itself; {_INSTEAD[name]}")
    return found


_Word = Annotated[Text, matching(r"[\w.+@:/,-]+", "a name in Slurm", "write it as Slurm lists it, without spaces")]


Time = Annotated[str, BeforeValidator(checked_time)]
Requeues = Annotated[int, Field(ge=0, le=1000)]


class Slurm(Model):
    partition: _Word | None = None
    account: _Word | None = None
    qos: _Word | None = None
    time: Time | None = None
    constraint: Annotated[Text, matching(r"[!-~]+", "a constraint", "write it like a100|h100")] | None = None
    options: Annotated[list[str], BeforeValidator(_options)] = []
    gpu_type: _Word | None = None
    requeue: Requeues = 0

    SHORT_FOR = ("partition",)

    def for_host(self) -> SlurmSettings:
        return cast(SlurmSettings, self.model_dump(exclude_defaults=True))
