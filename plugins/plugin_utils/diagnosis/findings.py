"""A cause as users get it: with its evidence, and with a fix for their host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from .advice import advise, known_bounds
from .catalogue import load_catalogue
from .host_context import HostContext
from .pairs import Answer, Move, Pair, answer


class Finding(TypedDict):
    code: str
    cause: str
    fix: str
    evidence: list[str]
    admin: bool
    """Only an administrator can mend it."""
    line: NotRequired[int]
    """Where in the log it first shows."""
    pair: NotRequired[Pair]
    """Which package asked for a name, and which lacked it."""
    move: NotRequired[Move]
    """The requirement that mends the pair."""


def finding(
    code: str,
    evidence: Sequence[str],
    setting: HostContext | None = None,
    line: int | None = None,
    *,
    fix: str = "",
    package: str = "",
    pair: Pair | None = None,
) -> Finding:
    """`fix` replaces the catalogue's words. `package` is the one at fault, if no evidence names it."""
    entry, setting = load_catalogue().causes[code], setting or HostContext()
    general = fix or (entry.managed if setting.managed and entry.managed else entry.fix)
    bounds = known_bounds(setting.versions, [package, *evidence]) if entry.bounds else []
    found: Finding = {
        "code": code,
        "cause": entry.cause,
        "fix": "\n".join([general, *bounds]),
        "evidence": list(evidence),
        "admin": entry.admin,
    }
    if line:
        found["line"] = line
    if pair:
        found["pair"] = pair
        add_answers(found, {setting.name: answer(pair, setting)})
    add_advice(found, {setting.name: advise(code, [package, *evidence], setting)})
    return found


def add_answers(found: Finding, by_host: Mapping[str, Answer]) -> None:
    """They take the place of the fix's first line. Only hosts whose answers differ are named."""
    exact = {name: each for name, each in by_host.items() if each.is_exact}
    first = next(iter((exact or by_host).values()))
    is_shared = all(each.fix == first.fix for each in by_host.values())
    own = "" if is_shared or not exact else "The fix depends on the host."
    general = [load_catalogue().causes[found["code"]].fix] * (not first.move and found["code"] != "known-bad-pair")
    found["fix"] = "\n".join([" ".join([own or first.fix, *general]), *found["fix"].splitlines()[1:]])
    if own:
        add_advice(found, {name: [each.fix.removesuffix(".")] for name, each in by_host.items()})
    if first.move:
        found["move"] = first.move


def add_advice(found: Finding, by_host: Mapping[str, Sequence[str]]) -> None:
    """Hosts with the same advice share a line. It replaces what was said while no host was known."""
    found["fix"] = found["fix"].partition(f"\nOn {HostContext.name}: ")[0]
    for text in dict.fromkeys(text for texts in by_host.values() for text in texts):
        hosts = ", ".join(name for name, texts in by_host.items() if text in texts)
        found["fix"] += f"\nOn {hosts}: {text}."
