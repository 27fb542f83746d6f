"""An inspected environment on its host, as the checks see it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...module_utils.inspection.report import InspectionReport, Library, Package, TorchVersion
from ..diagnosis import HostContext
from ..diagnosis.pairs import Pair
from ..planner.model import Hardware

# They ship a library for each of several CUDAs or torches, and load only the one that fits.
_MANY_BUILDS = ("bitsandbytes", "torchao", "torchcodec")


class CannotInspect(Exception):
    """The check has nothing to judge by."""


@dataclass(frozen=True)
class InspectionFault:
    code: str
    package: str
    evidence: list[str]
    fix: str = ""
    """In place of the catalogue's."""
    pair: Pair | None = None


@dataclass(frozen=True)
class InspectedEnvironment:
    report: InspectionReport
    setting: HostContext

    @property
    def packages(self) -> Mapping[str, Package]:
        return self.report["packages"]

    @property
    def torch(self) -> TorchVersion:
        if not self.report["torch"] or not self.report["torch"]["version"]:
            raise CannotInspect("torch is not installed")
        return self.report["torch"]

    @property
    def cuda(self) -> str:
        if not (cuda := self.torch["cuda"]):
            raise CannotInspect("torch is not a CUDA build")
        return cuda

    @property
    def hardware(self) -> Hardware:
        if not self.setting.hardware or not self.setting.hardware.cards:
            raise CannotInspect("no GPU is visible; declare the cards with --hardware")
        return self.setting.hardware

    @property
    def cards(self) -> dict[str, str]:
        """A name for each compute capability."""
        return {card.compute_capability: card.name for card in self.hardware.cards}

    @property
    def in_torch(self) -> Mapping[str, list[str]]:
        """What `import torch` has shown, if it worked."""
        return next((each.get("answer", {}) for each in self.report["imports"] if each["module"] == "torch"), {})

    def named(self, package: str) -> str:
        version = self.torch["version"] if package == "torch" else self.packages[package]["version"]
        return f"{package} {version}"

    def libraries(self) -> Iterator[tuple[str, Library]]:
        for name, entry in self.packages.items():
            if name not in _MANY_BUILDS:
                yield from ((name, library) for library in entry["libraries"])

    def extensions(self) -> Iterator[tuple[str, Library]]:
        return ((name, library) for name, library in self.libraries() if library.get("extension") and name != "torch")
