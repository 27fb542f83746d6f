"""Text as people save it. chardet names the encoding."""

from __future__ import annotations

import re

import chardet

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")
# Given a whole file, chardet overlooks a short Chinese comment. So it is shown the words that are not ASCII.
_SAMPLE = re.compile(rb"\A[\xfe\xff]{2}.*|[A-Za-z]{0,9}(?:[\x80-\xff]+[@-~]{0,9})+", re.DOTALL)


def encoding_of(data: bytes) -> str:
    sample = b" ".join(_SAMPLE.findall(data))
    return chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"] or "utf-8"


def decode(data: bytes) -> tuple[str, str]:
    """The text of a file, and the encoding that writes it back the same."""
    encoding = encoding_of(data)
    return data.decode(encoding), encoding
