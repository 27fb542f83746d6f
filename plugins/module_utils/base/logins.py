"""Finds the login in an address, also where its password holds `@`, `/`, `#` or `?` as it was typed."""

from __future__ import annotations

import re
from urllib.parse import quote

_AFTER_SCHEME = re.compile(r"(?<=://)(?:(?!://)\S)+")
_END = r"(?=[/?#'\"),;>\]]|[.:]?$)"
# What no part of a path is likely to be: a domain, an IP address, or any name with a port.
_SURE_SERVER = re.compile(
    rf"(?:(?:[\w-]+\.)+[^\W\d]{{2,}}|\d+(?:\.\d+){{3}}|\[[\w:.]+\]|localhost|[\w.-]+(?=:\d))(?::\d+)?{_END}"
)
_SERVER = re.compile(rf"[\w.-]+(?::\d+)?{_END}")
_NAME_AND_PORT = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost):\d+(?:/|$)|\[")


def _login_length(rest: str) -> int:
    """Of the login and its `@` at the start of `rest`, which is what follows `://`. 0 if there is none."""
    server = re.split(r"[/?#]", rest, maxsplit=1)[0]
    by_the_standard = server.rfind("@") + 1
    has_password = ":" in server and not _NAME_AND_PORT.match(rest)
    if not has_password or (by_the_standard and _SURE_SERVER.match(rest, by_the_standard)):
        return by_the_standard
    later = [found.end() for found in re.finditer("@", rest) if found.start() > len(server)]
    sure = [place for place in later if _SURE_SERVER.match(rest, place)]
    if sure or re.match(r"[\w.-]+(:\d+)?(/|$)", rest[by_the_standard:]):
        return sure[0] if sure else by_the_standard
    return next((place for place in later if _SERVER.match(rest, place)), by_the_standard)


def without_logins(text: str) -> str:
    """Any text, with each address in it bare."""
    return _AFTER_SCHEME.sub(lambda rest: rest[0][_login_length(rest[0]) :], text) if "@" in text else text


def encoded(url: str) -> str:
    """One address, with its login percent-encoded so that every tool reads it alike. What was encoded stays so."""
    scheme, mark, rest = url.partition("://")
    if not (length := _login_length(rest)):
        return url
    login = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest[: length - 1])
    user, colon, password = (quote(part, safe="%", errors="replace") for part in login.partition(":"))
    return f"{scheme}{mark}{user}{':' if colon else ''}{password}@{rest[length:]}"
