"""A diagnosis as Markdown for a bug report, without secrets or the names of people and hosts."""

from __future__ import annotations

import getpass
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import Diagnosis
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.catalogue import load_catalogue
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.privacy import anonymous, people_in

from .._results import Result


def _quoted(lines: list[str]) -> str:
    # Indented, since a fence could be closed by the log's own text.
    return "\n".join(f"    {part}" for line in lines for part in line.splitlines())


def _sections(place: Mapping[str, Any], names: set[str]) -> Iterator[str]:
    def private(text: str) -> str:
        return anonymous(text, names)

    if known := place.get("environment") or place.get("versions"):
        yield "\n".join(f"- {name}: {private(str(value))}" for name, value in known.items())
    for each in place.get("findings", ()):
        entry = load_catalogue().causes[each["code"]]
        # The catalogue's own words hold nothing private, and their paths must stay whole.
        fix = [line if line in (entry.fix, entry.managed) else private(line) for line in each["fix"].splitlines()]
        yield f"**{each['code']}**: {entry.cause if each['cause'] == entry.cause else private(each['cause'])}"
        yield _quoted([private(line) for line in each["evidence"]])
        yield "Suggested fix: " + "\n".join(fix)
    if lines := place.get("unexplained") or ([place["error"]] if place.get("error") else []):
        yield f"The cause is not {'proved' if place.get('findings') else 'known'}. The last errors are:"
        yield _quoted([private(line) for line in lines])
    elif not place.get("findings"):
        yield "Nothing was found."


def doctor_report(result: Diagnosis | Result) -> str:
    """The summary that `gpurig doctor --report` prints."""
    data: Any = result
    names = {socket.gethostname().partition(".")[0], *data.get("hosts", ()), *people_in(repr(result))}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    names -= {"root", "localhost"}
    parts = [f"### gpurig doctor {version('gpurig')}"]
    if "findings" in data:
        parts += _sections(data, names)
    else:
        for number, host in enumerate(data["hosts"].values(), 1):
            parts += [f"#### Host {number}", *_sections(host, names)]
    return "\n\n".join(filter(None, parts)) + "\n"
