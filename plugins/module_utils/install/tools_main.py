"""Runs in gpurig's own Python, in ROOT/tools: names the tools that are whole. If that Python is not, it names none."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ..base.cut_files import is_cut_program
from .compile_main import is_broken

WHOLE = "@whole "


def _runtime_is_whole(prefix: Path, deep: bool) -> bool:
    """By conda's records, which have the publisher's size and hash, or the hash with the prefix written in."""
    claims = defaultdict(list)
    for record in prefix.glob("conda-meta/*.json"):
        for entry in json.loads(record.read_bytes())["paths_data"]["paths"]:
            if entry["path_type"] == "hardlink" and not entry["_path"].endswith(".pyc"):
                claims[f"{prefix}/{entry['_path']}"].append(entry)
    for path, entries in claims.items():
        is_suspect = deep or os.stat(path).st_size not in [entry.get("size_in_bytes", 0) for entry in entries]
        hashes = [entry["sha256_in_prefix"] for entry in entries]
        if is_suspect and hashlib.sha256(Path(path).read_bytes()).hexdigest() not in hashes:
            return False
    return not (deep and any(is_broken(str(path)) for path in prefix.glob("lib/python3.??/**/*.pyc")))


def main(names: Mapping[str, str], certificates_size: int, deep: bool) -> None:
    if not _runtime_is_whole(Path(sys.prefix), deep):
        return
    print(WHOLE + "python")
    for tool in ("micromamba", "uv"):
        if os.path.isfile(names[tool]) and not is_cut_program(names[tool]):
            print(WHOLE + tool)
    if os.path.isfile(names["certificates"]) and os.path.getsize(names["certificates"]) == certificates_size:
        print(WHOLE + "certificates")
