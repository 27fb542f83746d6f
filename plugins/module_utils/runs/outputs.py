"""Chooses the files of a run that `gpurig pull` brings home."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ..base.errors import GpurigError
from ..base.files import human_size, read_json
from ..contract.run_results import RunFile, RunFiles
from ..contract.runs import RunRecord
from .guest_runs import COPIED

_RECORDS = re.compile(
    r"(?:attempts/\d+/)?(?:log|metrics\.jsonl|command\.sh|(?:run|lock|sources)\.json|(?:diffs|manifests)/.+)"
)
# Ray's folder holds its token.
_OWN = re.compile(r"(?:nodes/\d+/)?(?:\.gpurig|\.ray-[0-9a-f]{8})")
_UNASKED = {"__pycache__", ".git", "wandb", "ray-logs"}
_SMALL, _ALL_SMALL, _MOST_SMALL = 10 << 20, 200 << 20, 2000
_NOTES = (".log", ".jsonl", ".json", ".txt", ".csv", ".md", ".png", ".yaml", ".yml")
_NUMBERED = re.compile(r"(?:.*[^a-z])?(?:step|checkpoint|ckpt|epoch|iter)s?[-_=]?(\d+).*|(\d+)", re.I | re.S)
_WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".gguf", ".npz", ".pkl")


def is_record(path: str) -> bool:
    """Whether gpurig wrote this file of a run, and not the run's command."""
    return bool(_RECORDS.fullmatch(path))


def _walk(folder: Path, left: dict[str, str], below: str = "") -> Iterator[RunFile]:
    """People put `checkpoints` on another disk by a link. No other link is followed."""
    try:
        names = sorted(os.listdir(folder / below))
    except OSError as error:
        left[below] = str(error.strerror)
        return
    for path in (below + name for name in names if not _OWN.fullmatch(below + name)):
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(folder / path, follow_symlinks=path == "checkpoints")
            if stat.S_ISDIR(status.st_mode):
                yield from _walk(folder, left, path + "/")
            elif stat.S_ISREG(status.st_mode) and os.access(folder / path, os.R_OK):
                yield {"path": path, "size": status.st_size, "modified": status.st_mtime_ns}
            else:
                left[path] = "a link" if stat.S_ISLNK(status.st_mode) else "not a file that can be read"


def _checkpoint_of(path: str) -> str | None:
    """The file or folder that is one checkpoint, such as checkpoints/project/global_step_10."""
    parts = path.split("/")
    if parts[0] == "attempts" or _UNASKED.intersection(parts):
        return None
    is_inside = "checkpoints" in parts[:-1]
    for depth, name in enumerate(parts[:-1], 1):
        if (found := _NUMBERED.fullmatch(name)) and (is_inside or found[1]):
            return "/".join(parts[:depth])
    is_note = path.endswith(_NOTES) or "tfevents" in parts[-1]
    return path if path.endswith(_WEIGHTS) or (is_inside and not is_note) else None


def _checkpoints(files: Sequence[RunFile]) -> dict[str, list[RunFile]]:
    """Oldest first. A model that is saved as a folder of weights and their config.json is one."""
    models = {each["path"].removesuffix("/config.json") for each in files if each["path"].endswith("/config.json")}
    models |= {each["path"].rpartition("/")[0] for each in files if each["path"].endswith("/adapter_config.json")}
    models &= {each["path"].rpartition("/")[0] for each in files if each["path"].endswith((".safetensors", ".bin"))}
    found: dict[str, list[RunFile]] = {}
    for file in files:
        name, parent = _checkpoint_of(file["path"]), file["path"].rpartition("/")[0]
        if name in (None, file["path"]) and parent in models and not parent.startswith("attempts/"):
            name = parent
        if name:
            found.setdefault(name, []).append(file)

    def age(name: str) -> tuple[int, int]:
        return max(each["modified"] for each in found[name]), _number(name)

    return {name: found[name] for name in sorted(found, key=age)}


def _number(name: str) -> int:
    found = _NUMBERED.fullmatch(name.rpartition("/")[2])
    return int(found[1] or found[2]) if found else -1


def _last(folder: Path, names: Sequence[str]) -> str:
    """verl and EasyR1 name their last whole checkpoint in a file. A newer one is still being written."""
    parent = (folder / names[-1]).parent
    told = (read_json(parent / "checkpoint_tracker.json") or {}).get("last_global_step")
    with contextlib.suppress(OSError):
        told = (parent / "latest_checkpointed_iteration.txt").read_text(errors="replace").strip()
    whole = [name for name in names if folder / name == parent / f"global_step_{told}"]
    if whole or _number(names[-1]) < 0:
        return (whole or names)[-1]
    return max((name for name in reversed(names) if (folder / name).parent == parent), key=_number)


def _chosen(folder: Path, word: str, names: Sequence[str]) -> list[str]:
    if word == "all" or (word == "last" and names):
        found = list(names) if word == "all" else [_last(folder, names)]
    else:
        word = word.rstrip("/")
        found = [name for name in names if f"/{name}".endswith(f"/{word}") or word == str(_number(name))]
        found = found or [name for name in names if fnmatchcase(f"/{name}", f"*/{word}")]
    if not found:
        cause = f"it has {', '.join(names[-10:])}" if names else f"it has saved none in {folder}"
        hint = "give one of these, `last` or `all`" if names else "leave --checkpoint out; save under $GPURIG_RUN_DIR"
        raise GpurigError(f"run {folder.name} has no checkpoint {word!r}", cause, hint)
    return found


def _fits(path: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("./").rstrip("/")
    return f"/{pattern}/" in f"/{path}/" or any(fnmatchcase(f"/{path}/", f"*/{pattern}/{end}") for end in ("", "*"))


def choose(folder: Path, record: RunRecord, checkpoints: Sequence[str], include: Sequence[str]) -> RunFiles:
    """gpurig's records, the small files that the run has written, and what is asked for."""
    left: dict[str, str] = {}
    everything = list(_walk(folder, left))
    sent = {
        f"{each['folder']}/{path}"
        for each in (record.get("snapshots") or {}).values()
        for path in read_json(folder / each["manifest"]) or ()
    }
    sent.update(read_json(folder / COPIED) or ())
    written = [each for each in everything if each["path"] not in sent]
    saved = _checkpoints(written)
    taken = list(dict.fromkeys(name for word in checkpoints for name in _chosen(folder, word, list(saved))))
    files = {each["path"]: each for each in written if is_record(each["path"])}
    for pattern in include:
        if not (fitting := {each["path"]: each for each in everything if _fits(each["path"], pattern)}):
            raise GpurigError(f"no file of run {folder.name} fits {pattern!r}", hint=f"give a path under {folder}")
        files |= fitting
    files |= {each["path"]: each for name in taken for each in saved[name]}

    known, room, count = {each["path"] for group in saved.values() for each in group}, _ALL_SMALL, 0
    for file in sorted(written, key=lambda each: (each["path"].count("/"), each["size"])):
        if file["path"] in files or file["path"] in known or _UNASKED.intersection(file["path"].split("/")):
            continue
        if file["size"] > min(_SMALL, room) or count >= _MOST_SMALL:
            left[file["path"]] = human_size(file["size"]) if file["size"] > _SMALL else "there are too many files"
        else:
            files[file["path"]], room, count = file, room - file["size"], count + 1
    sizes = {name: sum(each["size"] for each in group) for name, group in saved.items()}
    left = {path: why for path, why in left.items() if path not in sent and not _UNASKED.intersection(path.split("/"))}
    return {"files": list(files.values()), "checkpoints": sizes, "taken": taken, "left": left}
