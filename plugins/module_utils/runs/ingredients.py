"""What went into a run, in a form that can be laid beside another's: its parameters, its code and its lock."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from ..base.files import digest, read_json
from ..contract.lock import Lock
from ..contract.run_results import CodeTree
from ..contract.runs import RunRecord
from . import command

_LARGEST_TEXT = 256 << 10
_FLAG = re.compile(r"(--?[A-Za-z_][\w.-]*)(?:=(.*))?", re.DOTALL)
_ASSIGNMENT = re.compile(r"\+{0,2}([A-Za-z_][\w./@-]*)=(.*)", re.DOTALL)
_FILE_DIFF = re.compile(r"^(?=diff --git )", re.MULTILINE)


def _parsed(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The words that name nothing, and the value of each `--flag` and `key=value`."""
    rest: list[str] = []
    named: dict[str, list[str]] = {}
    current = rest
    for word in words:
        flag, assignment = _FLAG.fullmatch(word), _ASSIGNMENT.fullmatch(word)
        if word in ("-m", "-u", "-c") and not named:
            rest.append(word)
        elif flag:
            current = named[command.key_of(flag[1].lstrip("-"))] = [] if flag[2] is None else [flag[2]]
            current = current if flag[2] is None else rest
        elif assignment and (current or current is rest):
            named[command.key_of(assignment[1])], current = [assignment[2]], rest
        else:
            # The script after a launcher's own flags.
            current = rest if current and word.endswith((".py", ".sh")) else current
            current.append(word)
    return rest, {name: " ".join(values) if values else "(set)" for name, values in named.items()}


def parameters(record: RunRecord) -> dict[str, str]:
    """With placeholders as they were written, since each run's folder and port differ anyway."""
    definition = record["definition"]
    rest, own = _parsed(definition["command"])
    more, given = _parsed(record.get("arguments") or ())
    params = command.merged(own, definition["params"], record.get("fitted") or {}, given)
    found = {command.key_of(name): value or "(set)" for name, value in params.items()}
    found |= {f"${name}": value for name, value in definition["env"].items()}
    has_only_waited = record["state"] == "queued" or (record.get("queued") and not record["gpus"])
    cards = {} if has_only_waited else {"(cards)": str(len(record["gpus"]))}
    return {"(command)": shlex.join([*rest, *more]), "(stack)": record["stack"], **cards, **found}


def _edits(folder: Path, diff: str | None) -> dict[str, str]:
    """A source's diff from its commit, by file."""
    if not diff or not (folder / diff).is_file():
        return {}
    found = {}
    for part in filter(None, _FILE_DIFF.split((folder / diff).read_text(errors="replace"))):
        names = part.partition("\n")[0].removeprefix("diff --git ")
        name = names[len(names) // 2 + 1 :]
        if name.startswith('"'):
            # git writes the bytes of other letters than ASCII's in octal.
            name = os.fsdecode(
                name.strip('"').encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
            )
        found[name.removeprefix("b/")] = part
    return found


def code(folder: Path, record: RunRecord) -> dict[str, CodeTree]:
    trees: dict[str, CodeTree] = {}
    for name, source in (read_json(folder / "sources.json") or {}).items():
        files = {path: digest(text) for path, text in _edits(folder, source.get("diff")).items()}
        trees[name] = {"commit": source.get("commit"), "files": files, "is_snapshot": False}
    for name, snapshot in (record.get("snapshots") or {}).items():
        files = read_json(folder / snapshot["manifest"]) or {}
        trees[name] = {"commit": snapshot["commit"], "files": files, "is_snapshot": True}
    return trees


def texts(folder: Path, record: RunRecord, paths: Sequence[tuple[str, str]]) -> Iterator[str | None]:
    """Of a snapshot's file its text, and of a checkout's its edits. Empty where there is none, and None if unknown."""
    trees, sources = code(folder, record), read_json(folder / "sources.json") or {}
    for name, path in paths:
        if name not in trees or path not in trees[name]["files"]:
            yield ""
        elif not trees[name]["is_snapshot"]:
            yield _edits(folder, sources[name]["diff"])[path][:_LARGEST_TEXT]
        else:
            yield _text(folder / (record["snapshots"] or {})[name]["folder"] / path, trees[name]["files"][path])


def _text(file: Path, content: str) -> str | None:
    """The run may have written to its copy since."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_TEXT:
        return None
    data = file.read_bytes()
    is_same = content.partition(":")[2] == hashlib.sha256(data).hexdigest()
    return data.decode(errors="replace") if is_same and b"\0" not in data else None


def lock(folder: Path) -> dict[str, str]:
    held = cast(Lock, read_json(folder / "lock.json") or {})
    found = {each["name"]: each["version"] for each in held.get("python", ())}
    found |= {each["name"]: each["version"] for each in held.get("extensions", ())}
    found |= {f"conda {each['name']}": f"{each['version']} {each['build']}" for each in held.get("conda", ())}
    found |= {f"NVIDIA {each['name']}": each["version"] for each in held.get("archives", ())}
    found |= {f"source {each['name']}": each.get("commit", "")[:12] or "a folder" for each in held.get("sources", ())}
    found |= {f"model {each['repo']}": each["revision"][:12] for each in held.get("models", ())}
    for each in held.get("datasets", ()):
        found[f"dataset {each['name']}"] = f"{each['revision'][:12]} {digest([each['files'], each['prepare']], 6)}"
    found |= {f"patch {each.get('label') or each.get('file')}": digest(each, 6) for each in held.get("patches", ())}
    found |= {f"${name}": value for name, value in held.get("env", {}).items()}
    torch = held["plan"].get("torch") if "plan" in held else None
    return found | ({"CUDA of torch": torch["cuda"]} if torch else {})
