"""What installing a stack costs: bytes to download, disk, and compile time. docs/reference/apply.md has the method."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml

from ...module_utils.base.files import digest, human_size
from ...module_utils.contract.lock import Lock, LockedExtension, LockedPlan
from ...module_utils.downloads import disk_space
from ...module_utils.downloads.disk_space import DiskNeed
from ...module_utils.wheel_build.recipes import compile_cpu_seconds, recipe_for
from ..stack.downloads import Dataset, HubModel
from ..stack.load import SHIPPED
from ..stack.schema import Stack
from .flash_kernels import planned_builds
from .model import Plan

_MB = 10**6
# The wheel stays in the store, and compiled kernels unpack to about four times their size.
_PREBUILT_FACTOR = 5


@cache
def _sizes() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("sizes.yml").read_text()))


def compile_time(entry: Mapping[str, Any]) -> str:
    if (seconds := compile_cpu_seconds(entry)) is None:
        return "an unknown time"
    return f"about {seconds / 3600:.1f} CPU hours" if seconds >= 5400 else f"about {seconds / 60:.0f} CPU minutes"


@dataclass
class Cost:
    parts: dict[str, DiskNeed] = field(default_factory=dict)
    """Stacks that need the same thing have the same key for it."""
    unsized: list[str] = field(default_factory=list)
    """What is to be downloaded too, and has no known size."""
    builds: dict[str, LockedExtension] = field(default_factory=dict)
    fallbacks: list[LockedExtension] = field(default_factory=list)
    """The extensions that are built only if their prebuilt wheel fails."""

    def add_build(self, entry: LockedExtension, plan: LockedPlan) -> None:
        self.builds[digest([entry, plan["torch"], plan["python"]])] = entry

    def add_prebuilt(self, entry: LockedExtension, key: str, size: int = 0) -> None:
        size = size or _sizes()["prebuilt"].get(entry["name"], 0) * _MB
        self.parts[key] = DiskNeed(size * _PREBUILT_FACTOR, 0, size)
        self.fallbacks += [] if entry["install"] == "wheel" else [entry]

    @classmethod
    def together(cls, costs: Iterable[Cost]) -> Cost:
        total = cls()
        for each in costs:
            total.parts |= each.parts
            total.builds |= each.builds
            total.unsized += [name for name in each.unsized if name not in total.unsized]
        return total

    @property
    def need(self) -> DiskNeed:
        """Builds follow one another, and each frees its folder."""
        scratch = max((recipe_for(entry).disk for entry in self.builds.values()), default=0)
        return sum(self.parts.values(), DiskNeed(scratch, 0))

    @property
    def cpu_seconds(self) -> int | None:
        each = [compile_cpu_seconds(entry) for entry in self.builds.values()]
        return None if None in each else sum(filter(None, each))

    def as_json(self) -> dict[str, int | None]:
        need = self.need
        download, disk = (None, None) if self.unsized else (need.download, need.bytes)
        return {"download_bytes": download, "disk_bytes": disk, "compile_cpu_seconds": self.cpu_seconds}

    def _compiling(self) -> str:
        each = [f"{compile_time(entry)} to compile {entry['name']}" for entry in self.builds.values()]
        return ", ".join(each) or "nothing to compile"

    def lines(self) -> list[str]:
        """The figures, and then what may add to them."""
        need, about = self.need, "more than" if self.unsized else "about"
        download = f"{about} {human_size(need.download)} to download" if need.download else "nothing to download"
        sizes = f"{download}, {about} {human_size(need.bytes)} of disk"
        lines = [f"{'download and disk unknown' if self.unsized and not need.download else sizes}, {self._compiling()}"]
        if self.unsized:
            lines.append(f"not counted: {', '.join(self.unsized)}")
        for entry in self.fallbacks:
            lines.append(f"if the prebuilt wheel of {entry['name']} fails, compiling it takes {compile_time(entry)}")
        return lines


def of_lock(
    lock: Lock, parts: Mapping[str, DiskNeed], extensions: Sequence[LockedExtension], sizes: Mapping[str, int | None]
) -> Cost:
    """`sizes` has what is known of prebuilt wheels, by their ids: None for one that cannot be had."""
    cost = Cost(dict(parts))
    for entry in extensions:
        if usable := [want for want in disk_space.candidates(entry) if sizes.get(want.id, 0) is not None]:
            cost.add_prebuilt(entry, usable[0].id, sizes.get(usable[0].id) or 0)
        elif entry["install"] != "wheel":
            cost.add_build(entry, lock["plan"])
    for download in (*lock["models"], *lock.get("datasets", [])):
        unsized = [file["path"] for file in download["files"] if file["size"] is None]
        cost.unsized += [name for name in unsized if any(key.endswith(f"/{name}") for key in parts)]
    return cost


def on_bare_host(lock: Lock) -> Cost:
    # Imported here, since it brings all of a host's code, and `plan` must answer at once.
    from ...module_utils.preflight import remaining_work

    left = remaining_work.of(lock)
    return of_lock(lock, left.parts, left.extensions, {})


def _add_packages(cost: Cost, stack: Stack, plan: Plan) -> None:
    pins = Path(stack.pins or "")
    row = _sizes()["python"].get(pins.stem) if pins.parent == SHIPPED / "pins" else None
    builds = {"torch": plan.torch, "vllm": plan.vllm, "sglang": plan.sglang}
    if not row or row["versions"] != {name: build.version for name, build in builds.items() if build}:
        cost.unsized.append("the packages, until `gpurig lock` has chosen them")
        return
    cost.parts[f"generation {stack.name}"] = disk_space.GENERATION
    cost.parts[f"python {pins.stem}"] = disk_space.of_wheel(row["mb"] * _MB)
    for role, specs in plan.conda.items():
        cost.parts[f"conda {specs}"] = disk_space.of_archive(_sizes()["conda"][role] * _MB if specs else 0)


def _add_download(cost: Cost, name: str, wanted: HubModel | Dataset) -> None:
    # The table has the Hub's sizes, and the same name on ModelScope may hold other files.
    choice = [wanted.repo, wanted.include, wanted.exclude, *([wanted.hub] if wanted.hub == "modelscope" else [])]
    rows = (row for row in _sizes()["hub"] if [row["repo"], row.get("include", []), row.get("exclude", [])] == choice)
    size = wanted.size if wanted.url else next((row["mb"] * _MB for row in rows), None)
    if size is None:
        cost.unsized.append(name)
        return
    is_copied = wanted.unpack or (isinstance(wanted, Dataset) and wanted.prepare is not None)
    cost.parts[f"data {wanted.url or choice}"] = DiskNeed(size * (1 + is_copied), 1, size)


def without_lock(stack: Stack, plan: Plan) -> Cost:
    """Sizes are known for the shipped stacks, and for those that extend one and keep its torch and its engine."""
    cost, flash = Cost(), plan.flash_attn
    _add_packages(cost, stack, plan)
    named: list[tuple[str, HubModel | Dataset]] = [(f"the model {each.repo}", each) for each in stack.models]
    for name, wanted in (*named, *((f"the dataset {each.label}", each) for each in stack.datasets)):
        if not wanted.path:
            _add_download(cost, name, wanted)
    for entry in planned_builds(stack, plan):
        if own := stack.live_extensions.get(entry["name"]):
            is_prebuilt, install = bool(own.wheels), "auto"
        else:
            is_prebuilt = bool(flash and flash.install == "wheel")
            install = stack.flash_attn.install if stack.flash_attn else "auto"
        if is_prebuilt:
            cost.add_prebuilt({**entry, "install": install}, f"prebuilt {stack.name} {entry['name']}")
        else:
            cost.add_build(entry, cast(LockedPlan, plan.model_dump()))
    return cost
