"""Makes text fit for a message: without what programs print for a terminal, and not too long."""

from __future__ import annotations

import re

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain_text(text: str) -> str:
    """Without colours, moves of the cursor, and any control character but tab and newline."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def printable(text: str) -> str:
    """Every character that could steer a terminal or break a line is spelt out, as `\\x1b` or `\\n`."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def summary(lines: list[str], most: int = 5) -> str:
    return "\n".join(lines[:most] + ([f"and {len(lines) - most} more"] if len(lines) > most else []))
