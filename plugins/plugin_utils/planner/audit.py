"""Judges a resolved set of packages by the tables and the host, and says what a new plan would have to know."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..stack.schema import Stack
from .bounds import admits
from .catalog import PackageRow, load_catalog
from .cuda_links import CudaLink, cuda_link
from .host import Host, Misfit, Stage
from .model import Hardware, Learnt, Need, Plan, Reason
from .requirements import COMPONENTS, STACK, read_wishes, row_demands
from .versions import allows, allows_python, cuda_major, cuda_version, parse

MIXED_CUDA = "the stack would mix CUDA major versions"
_CUDA_HINT = "pin the package that brings that CUDA to an older release, or replace that need under `overrides`"


@dataclass(frozen=True)
class Resolved:
    version: str
    requires: Sequence[str] = ()
    index: str | None = "pypi"
    """None for a source, which may be any fork, so that no row is about it."""


@dataclass(frozen=True)
class Fault:
    package: str
    reason: Reason
    message: str
    mends: Sequence[Learnt] = ()
    """What to plan again with, the best first."""
    hint: str = ""
    """Empty where the planner's refusal of a mend tells more."""
    is_certain: bool = True
    """Whether something is known not to work."""


@dataclass
class Audit:
    stack: Stack
    hardware: Hardware
    plan: Plan
    packages: Mapping[str, Resolved]
    versions: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.host = Host.of(self.hardware, self.plan, load_catalog())
        self.wishes = read_wishes(self.stack, self.host.catalog, self.host.arch, self.plan.learnt)
        self.versions = {name: each.version for name, each in self.packages.items() if each.index}
        self.versions |= {"flash-attn": self.plan.flash_attn.version} if self.plan.flash_attn else {}
        found = (cuda_link(name, each.version, each.index) for name, each in self.packages.items() if each.index)
        self.links = [link for link in found if link and link.name not in COMPONENTS]

    def wanted_by(self, name: str) -> str:
        users = [each for each, package in self.packages.items() if name in package.requires]
        return ", ".join(users[:3]) or STACK

    def unplanned(self) -> list[str]:
        return [name for name in COMPONENTS if name in self.versions and not getattr(self.plan, name.replace("-", "_"))]

    def faults(self) -> list[Fault]:
        """All but the unplanned components."""
        return [*self._row_faults(), *self._cuda_faults()]

    def _rows(self) -> Iterator[PackageRow]:
        for row in self.host.catalog.packages:
            version = self.versions.get(row.package)
            if version and not row.commit and not row.extension_only and allows(row.span, version):
                yield row

    def _misfit(self, row: PackageRow, who: str, *, planned_only: bool) -> Misfit | None:
        """With `planned_only`, what the resolver is free to move is not looked at."""
        torch = self.plan.torch
        try:
            self.host.need_capability(who, row.min_capability)
        except Misfit as misfit:
            return misfit
        if not allows_python(row.python, self.plan.python):
            return Misfit(Stage.PYTHON, "python", f"{who} needs Python {row.python}, not {self.plan.python}")
        if row.min_cuda and torch and torch.cuda != "cpu" and parse(cuda_version(torch.cuda)) < parse(row.min_cuda):
            return Misfit(Stage.BUILDS, "conflict", f"{who} needs CUDA {row.min_cuda} or newer, not {torch.cuda}")
        for demand in () if row.package in self.wishes.redeclared else self.wishes.standing(row_demands(row, who)):
            version = self.versions.get(demand.package) if demand.package in COMPONENTS or not planned_only else None
            if version and not admits(demand, parse(version).public):
                return Misfit(Stage.BOUNDS, "conflict", f"{demand}, and the packages hold {demand.package} {version}")
        return None

    def _other_releases(self, row: PackageRow, why: str) -> list[Learnt]:
        """The newest that suit the plan, then the newest of all. Older ones only where this is the one row."""
        rows = [each for each in self.host.catalog.packages if each.package == row.package and each.since]
        rows.sort(key=lambda each: parse(str(each.since)), reverse=True)
        spans = [each.span for each in rows if not self._misfit(each, "", planned_only=True)][:1]
        spans += [each.span for each in rows[:1] if each != row]
        spans += [f"<{row.since}"] if rows == [row] else []
        return [Learnt(needs=[Need(who="the plan", line=row.package + span, why=why)]) for span in spans]

    def _row_faults(self) -> Iterator[Fault]:
        for row in self._rows():
            version = self.versions[row.package]
            who = f"{row.package} {version}"
            if misfit := self._misfit(row, who, planned_only=False):
                mends = [Learnt(held={row.package: parse(version).public})]
                if self._misfit(row, who, planned_only=True):
                    mends[:0] = self._other_releases(row, f"{who} does not fit it")
                yield Fault(row.package, misfit.reason, misfit.message, mends)

    def _driver_misfit(self, who: str, major: int) -> Misfit | None:
        try:
            self.host.need_driver(who, f"{major}.0")
        except Misfit as misfit:
            return misfit
        return None

    def _major(self) -> int | None:
        """The environment's CUDA: torch's, or else the newest among the packages' that the driver runs."""
        if self.plan.torch and (major := cuda_major(self.plan.torch.cuda)):
            return major
        links = [link for link in self.links if link.is_runtime] or self.links
        return max((each for link in links for each in link.majors if not self._driver_misfit("", each)), default=None)

    def _strangers(self) -> list[CudaLink]:
        """The packages for another CUDA. One that comes with its twin for the right one is never loaded."""
        major = self._major()
        served = {link.family for link in self.links if major in link.majors}
        others = [link for link in self.links if major not in link.majors]
        return [
            link
            for link in others
            if link.is_runtime or (link.family not in served and link.name not in self.wishes.forced)
        ]

    def _cuda_mends(self, links: Sequence[CudaLink]) -> list[Learnt]:
        first, torch = links[0], self.plan.torch
        major = self._major() or min(first.majors) - 1
        avoid = Learnt(bounds={link.name: link.bound_for(major) for link in links})
        if not torch or torch.cuda == "cpu":
            return [avoid]
        follow = Learnt(cuda={str(first): max(first.majors)})
        if not (first.row and first.row.pytorch_index):
            return [avoid, follow] if first.follows_version or first.row else [follow, avoid]
        index = Learnt(with_torch=[first.name])
        return [follow, index] if torch.index == "pypi" else [index, avoid]

    def _about(self, link: CudaLink) -> str:
        return f"{link} is CUDA {max(link.majors)}, and is wanted by {self.wanted_by(link.name)}"

    def _cuda_faults(self) -> Iterator[Fault]:
        major, strangers = self._major(), self._strangers()
        is_torchs = self.plan.torch is not None and self.plan.torch.cuda != "cpu"
        for link in (each for each in strangers if each.row and is_torchs):
            message = f"{MIXED_CUDA}: {self._about(link)}; torch is CUDA {major}"
            yield Fault(link.name, "conflict", message, self._cuda_mends([link]), _CUDA_HINT)
        # A table's row is about a package that works with torch, and so has no CUDA to need without it.
        others = [link for link in strangers if not link.row]
        wrong = [link for link in others if link.is_runtime or self._driver_misfit("", link.majors[0])]
        if not wrong:
            return
        first = min(wrong, key=lambda link: not link.is_runtime)
        misfit = self._driver_misfit(str(first), first.majors[0])
        parts = [f"{MIXED_CUDA}: {self._about(first)}; the rest is CUDA {major}" if major else self._about(first)]
        parts += [misfit.message] if misfit else []
        yield Fault(
            first.name, "driver" if misfit else "conflict", "; ".join(parts), self._cuda_mends(wrong), _CUDA_HINT
        )

    def warnings(self) -> list[str]:
        """About a set with no fault."""
        major = self._major()
        return [
            f"{self._about(link)}; the rest is CUDA {major}, so it may not find its libraries"
            for link in self._strangers()
            if not link.row and not link.follows_version
        ]

    def about_hosts(self) -> Learnt:
        """What another host must be judged by before it shares the lock, and the plan does not tell."""
        judged = [use.row for use in self.wishes.uses]
        rows = [row for row in self._rows() if row.min_capability and row not in judged]
        major = None if self.plan.torch and self.plan.torch.cuda != "cpu" else self._major()
        links = [link for link in self.links if major in link.majors and not link.row]
        return Learnt(
            held={row.package: parse(self.versions[row.package]).public for row in rows},
            cuda={str(link): link.majors[0] for link in links[:1]},
        )
