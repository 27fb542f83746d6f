"""Tells people what appeared and what cleared, or other news. Addresses are secrets, named by number and kind."""

from __future__ import annotations

import re
import socket
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest
from ansible_collections.gpurig.lab.plugins.module_utils.base.shapes import made_to_fit

from . import history, unattended
from .job import NightlyFolder, NightlyJob, read_state, write_state

_SECONDS = 120
_MAX_LINES = 25
_MAX_WAITING = 14


class _Message(TypedDict):
    new: int
    cleared: int
    text: str


class _Outbox(TypedDict):
    told: dict[str, str]
    waiting: list[_Message]
    refusal: NotRequired[str]


def _outboxes(home: NightlyFolder) -> dict[str, _Outbox]:
    """By the digest of their address."""
    boxes = read_state(home.outbox).get("addresses")
    return {key: box for key, box in boxes.items() if made_to_fit(box, _Outbox)} if isinstance(boxes, dict) else {}


def parse(text: str) -> list[str]:
    return list(dict.fromkeys(line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"))


def label(number: int, url: str) -> str:
    scheme = re.match(r"[a-z0-9]{2,16}(?=://)", url)
    return f"address {number} ({scheme[0] if scheme else 'unknown'})"


def require_known(urls: Sequence[str]) -> None:
    import apprise

    apprise.logger.disabled = True
    for number, url in enumerate(urls, 1):
        if not apprise.Apprise.instantiate(url, suppress_exceptions=True):
            hint = "write one Apprise address a line, such as slack://..., feishu://TOKEN or json://HOST/PATH"
            raise InputError(f"Apprise cannot use {label(number, url)}", hint=hint)


def stored(home: NightlyFolder) -> list[str]:
    return parse(home.urls.read_text(encoding="utf-8-sig", errors="replace")) if home.urls.exists() else []


def title(home: NightlyFolder, news: str) -> str:
    return f"gpurig on {socket.gethostname().partition('.')[0]} ({home.name}): {news}"


def send(home: NightlyFolder, job: NightlyJob | None, url: str, news: str, body: str) -> str | None:
    """None if the service took the message, or else why not. A body that is too long for it keeps its last line."""
    arguments = {"url": url, "title": title(home, news), "body": body}
    try:
        refusal: str | None = unattended.call(home, job, "notify", arguments, _SECONDS)
    except GpurigError:
        return f"it gave no answer within {_SECONDS} s"
    return refusal


def _outcome(number: int, url: str, refusal: str | None) -> dict[str, str]:
    return {
        "address": label(number, url),
        **({"status": "failed", "cause": refusal} if refusal else {"status": "sent"}),
    }


def announce(home: NightlyFolder, news: str, body: str) -> list[dict[str, str]]:
    """Send any message to each of the check's addresses, once. Each outcome has `address`, `status` and a `cause`."""
    job = home.job()
    return [_outcome(number, url, send(home, job, url, news, body)) for number, url in enumerate(stored(home), 1)]


def _section(heading: str, items: Sequence[str]) -> list[str]:
    more = [f"- and {len(items) - _MAX_LINES} more"] * (len(items) > _MAX_LINES)
    return [heading, *(f"- {each}" for each in items[:_MAX_LINES]), *more] if items else []


def _with_news(box: _Outbox, record: history.Night) -> _Outbox:
    """What an address will know after this night, and the messages that tell it so.

    An acknowledged finding is forgotten without a word, so that it appears again when that runs out.
    """
    told, waiting = box["told"], box["waiting"]
    known = {history.key(each) for each in record["open"]}
    active = {history.key(each): each for each in record["open"] if not each["acknowledged"]}
    new = sorted((each for name, each in active.items() if name not in told), key=lambda each: not each["breaks"])
    ended = {history.key(each) for each in record["cleared"]}
    cleared = [text for name, text in told.items() if name in ended]
    dropped = [text for name, text in told.items() if name not in known | ended]
    day = record["time"][:16].replace("T", " ")
    lines = _section(f"New on {day}:", [f"{history.line(each)[:300]}\n  fix: {each['fix'][:200]}" for each in new])
    lines += _section(f"Cleared on {day}:", cleared) + _section(f"No longer checked on {day}:", dropped)
    if lines:
        waiting.append({"new": len(new), "cleared": len(cleared), "text": "\n".join(lines)})
    told = {name: history.line(each)[:300] for name, each in active.items()}
    return {"told": told, "waiting": waiting[-_MAX_WAITING:]}


def tell(home: NightlyFolder, job: NightlyJob, record: history.Night) -> list[dict[str, str]]:
    """Each address has its own outbox, so one that fails is tried next night and the others hear nothing twice."""
    before, outcomes = _outboxes(home), []
    boxes = {key: _with_news(before.get(key, {"told": {}, "waiting": []}), record) for key in map(digest, stored(home))}
    write_state(home.outbox, {"addresses": boxes})
    standing = sum(not each["acknowledged"] for each in record["open"])
    for number, url in enumerate(stored(home), 1):
        box = boxes[digest(url)]
        if not (waiting := box["waiting"]):
            outcomes.append({"address": label(number, url), "status": "nothing_new"})
            continue
        counts = f"{sum(each['new'] for each in waiting)} new, {sum(each['cleared'] for each in waiting)} cleared"
        body = "\n\n".join(each["text"] for each in reversed(waiting))
        body += "\n\nThe whole of it: gpurig report --name " + home.name
        if refusal := send(home, job, url, f"{counts}, {standing} open", body):
            box["refusal"] = refusal
        else:
            waiting.clear()
        write_state(home.outbox, {"addresses": boxes})
        outcomes.append(_outcome(number, url, refusal))
    return outcomes


def undelivered(home: NightlyFolder) -> list[str]:
    """A warning for each address that has not taken its message."""
    why = {key: box.get("refusal") for key, box in _outboxes(home).items() if box["waiting"]}
    return [
        f"{label(number, url)} has not taken its message, and is tried again next night"
        + (f": {why[digest(url)]}" if why[digest(url)] else "")
        for number, url in enumerate(stored(home), 1)
        if digest(url) in why
    ]
