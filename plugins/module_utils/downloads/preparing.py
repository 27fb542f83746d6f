"""Runs a dataset's preparation step under the stack's Python, and knows when it must run again."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..base import own_code
from ..base.errors import GpurigError, certain
from ..base.files import digest, point_link, read_json, scratch, sha256_file
from ..base.process import run
from ..contract import download_items
from ..contract.context import Context
from ..contract.download_items import DownloadItem
from ..contract.lock import LockedFile, Preparation
from . import derived_folders
from .derived_folders import Contents
from .folder_state import CORRUPT, EDITED, TRUNCATED, FileReplacer, FolderState
from .steps import common, dapo, geometry3k, gsm8k, main, open_r1, vlm_r1

_STEPS = {"gsm8k": gsm8k, "geometry3k": geometry3k, "dapo": dapo, "open-r1": open_r1, "vlm-r1": vlm_r1}


def _key(inputs: dict[str, list[int | str]]) -> str:
    return digest({name: seen[2] for name, seen in inputs.items()}, 16)


def _time_of(folder: str) -> int | None:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return None


@dataclass
class DatasetPreparation:
    context: Context
    item: DownloadItem

    @property
    def options(self) -> Preparation:
        return certain(self.item.entry["prepare"])

    @property
    def step(self) -> Any:
        if self.options["step"] not in _STEPS:
            raise GpurigError(f"the lock names the unknown step {self.options['step']}", hint="upgrade gpurig")
        return _STEPS[self.options["step"]]

    @cached_property
    def record(self) -> Contents | None:
        return derived_folders.read(self.item.place)

    @property
    def images(self) -> Path:
        others = {
            each.name: each for each in download_items.of(self.context.lock, self.context.root, download_items.DATASET)
        }
        return others.get(self.options.get("images", ""), self.item).content

    def _patterns(self) -> list[list[str]]:
        """The first of these choices that matches anything is the input."""
        return [self.options["files"]] if self.options.get("files") else [[each] for each in self.step.FILES]

    def _input_names(self) -> list[str]:
        top = self.item.content
        # A Hub folder may also hold what another entry has taken from the same revision.
        locked = {file["path"] for file in self.item.files} if top == self.item.folder else set()
        for patterns in self._patterns():
            paths = (path for pattern in patterns for path in sorted(top.glob(pattern)) if path.is_file())
            names = [str(path.relative_to(top)) for path in paths if not path.name.startswith(".")]
            if names := [name for name in dict.fromkeys(names) if name in locked or not locked]:
                return names
        return []

    @cached_property
    def inputs(self) -> dict[str, list[int | str]]:
        """Size, time and hash of each input. Only a file that has moved since the last run is hashed."""
        known, found = self.record.get("inputs", {}) if self.record else {}, {}
        for name in self._input_names():
            status = (self.item.content / name).stat()
            seen: list[int | str] = [status.st_size, status.st_mtime_ns]
            found[name] = (
                known[name] if known.get(name, [])[:2] == seen else [*seen, sha256_file(self.item.content / name)]
            )
        return found

    def is_stale(self) -> bool:
        """The options and the images need no comparison, since the folder's name follows them."""
        if self.record is None or self.record.get("revision", 1) != self.step.REVISION:
            return True
        if _key(self.record["inputs"]) != _key(self.inputs):
            return True
        if self.step is vlm_r1 and not os.path.lexists(self.item.place / "images"):
            return True
        # A folder's time moves when an image is added to it or taken from it.
        return any(_time_of(os.path.join(self.images, name)) != time for name, time in self.record["watched"].items())

    def refresh_record(self) -> None:
        if self.record and self.record["inputs"] != self.inputs:
            derived_folders.write(self.item.place, {**self.record, "inputs": self.inputs})

    def _run_step(self, out: Path) -> dict[str, Any]:
        context, what = self.context, f"cannot prepare the {self.item.subject}"
        if not self.inputs:
            cause = f"{self.item.content} has no file like {' or '.join(map(', '.join, self._patterns()))}"
            raise GpurigError(what, cause, "name the input as `files` under `prepare`, and check `include`")
        if not context.python.exists():
            hint = "apply the stack, or give the role `dataset_prefix`"
            raise GpurigError(what, f"its step runs in the stack's environment, and there is no {context.python}", hint)
        log = context.logs / f"dataset-{self.item.name}.log"
        log.unlink(missing_ok=True)
        with scratch(context.root.tmp, "step") as work:
            request = {**self.options, "folder": str(self.item.content), "files": list(self.inputs)}
            request.update(images=str(self.images), out=str(out), answer=str(work / "answer.json"))
            (work / "request.json").write_text(json.dumps(request))
            env = {"PATH": os.defpath, "HOME": str(context.home()), "TMPDIR": str(work), "LC_ALL": "C.UTF-8"}
            argv = own_code.script_command(context.python, work, main, common, self.step, flags=["-I", "-B"])
            outcome = run(
                [*argv, own_code.copied_name(self.step.__name__), work / "request.json"], env=env, cwd=work, log=log
            )
            answer = read_json(work / "answer.json")
        if answer is None or not outcome.ok:
            hint = "add pyarrow to `packages`" if "No module named 'pyarrow'" in outcome.output else "see the log"
            raise GpurigError(what, outcome.tail(), hint, str(log))
        if "cause" in answer:
            raise GpurigError(what, answer["cause"], answer["hint"], str(log))
        return {**answer, "notes": [f"{self.item.subject}: {note}\n(see {log})" for note in answer["notes"]]}

    def run(self, state: FolderState | None, keeper: FileReplacer, repair: bool) -> None:
        """`state` is that of the earlier output, if there is one."""
        folder = self.item.place
        with derived_folders.workshop(folder, [self.item.content / name for name in self.inputs]) as work:
            answer = self._run_step(work)
            outputs = sorted(work.iterdir())
            files = [LockedFile(path=path.name, size=path.stat().st_size, sha256=sha256_file(path)) for path in outputs]
            record: Contents = {
                "files": files,
                "key": _key(self.inputs),
                "inputs": self.inputs,
                "watched": answer["watched"],
            }
            if self.step.REVISION > 1:
                record["revision"] = self.step.REVISION
            if state is None or self.record is None:
                derived_folders.fill(work, folder, record, keeper, repair)
            else:
                self._replace(work, state, record, keeper, repair)
        if self.step is vlm_r1:
            point_link(folder / "images", self.images)
        keeper.notes += answer["notes"]

    def _replace(self, work: Path, state: FolderState, record: Contents, keeper: FileReplacer, repair: bool) -> None:
        new = {file["path"]: file for file in record["files"]}
        old = {file["path"]: file for file in certain(self.record)["files"]}
        for name in set(old) - set(new):
            if state.problems.get(name) not in (EDITED, TRUNCATED, CORRUPT):
                (state.folder / name).unlink(missing_ok=True)
        for name in new:
            if name in old and name not in state.problems:
                if old[name] != new[name]:
                    os.replace(work / name, state.folder / name)
                    state.accept(name)
            elif repair or state.problems.get(name) != EDITED:
                keeper.put(state, name, work / name)
        state.save()
        derived_folders.write(state.folder, record)
