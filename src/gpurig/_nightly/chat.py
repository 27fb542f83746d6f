"""Hands one message to one service through Apprise, within that service's limits, and reads its answer."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from ansible_collections.gpurig.lab.plugins.module_utils.base.process import redact

_LONGEST = 12_000
# For what Apprise puts between the title and the body.
_MARGIN = 16


def _size(text: str) -> int:
    """No less than any service counts: Discord counts characters, WeCom bytes, and DingTalk the request's JSON."""
    return len(json.dumps(text)) - 2


def fitted(body: str, room: int) -> str:
    """Its start, and its last line, which says where the rest is."""
    if _size(body) <= room:
        return body
    start, __, last = body.rpartition("\n")
    start, end = (start, f"\n...\n{last}") if start and _size(last) < room // 2 else (body, "...")
    start = start[: max(room, 0)]
    while start and _size(start + end) > room:
        start = start.rpartition("\n")[0] or start[:-1]
    return start + end


@contextlib.contextmanager
def _replies() -> Iterator[list[Any]]:
    """What the servers answer meanwhile. Apprise tells only whether it liked the status."""
    import requests

    seen, send = [], requests.Session.send

    def noting(*arguments: Any, **options: Any) -> Any:
        seen.append(send(*arguments, **options))
        return seen[-1]

    requests.Session.send = noting  # type: ignore[method-assign]
    try:
        yield seen
    finally:
        requests.Session.send = send  # type: ignore[method-assign]


def _refusal(reply: Any, service: str) -> str | None:
    """DingTalk, WeCom, Feishu and Lark refuse in the body of a 200."""
    code, text = ("code", "msg") if service in ("Feishu", "Lark") else ("errcode", "errmsg")
    with contextlib.suppress(ValueError, AttributeError):
        if (answer := reply.json()).get(code) not in (None, 0, "0"):
            return f"it answered with error {answer[code]}: {answer.get(text, '')}".rstrip(": ")
    return None


def deliver(url: str, title: str, body: str) -> str | None:
    """None if the service took the message, or else why not. For a process of its own: it silences all logging."""
    import apprise

    # Its messages and exceptions quote the address.
    logging.disable()
    with _replies() as replies:
        try:
            services = apprise.Apprise(url)
            service = services[0]
            if service.overflow_mode != apprise.OverflowMode.SPLIT:
                body = fitted(body, min(service.body_maxlen, _LONGEST) - _size(title) - _MARGIN)
            is_taken = services.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
        except Exception as error:
            return f"Apprise failed with {type(error).__name__}"
    if said := next(filter(None, (_refusal(reply, str(service.service_name)) for reply in replies)), None):
        return redact(said, re.findall(r"[\w-]{8,}", url.partition("://")[2]))[:200]
    if is_taken:
        return None
    return f"it answered with HTTP status {replies[-1].status_code}" if replies else "it could not be reached"
