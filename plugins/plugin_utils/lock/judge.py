"""Plans, resolves and audits in turn, until the planner accepts all that the resolver chose."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest
from ...module_utils.contract.lock import Lock, LockedExtension, LockedModel, PythonPackage
from ..config.values import requirement_name
from ..planner.audit import Audit, Fault, Resolved
from ..planner.model import Learnt, Need, Plan, Refusal
from ..planner.refused import Refused
from ..planner.releases import COMPANIONS, ReleaseLookup
from ..planner.requirements import COMPONENTS, ENGINES, Requirements, with_extensions
from ..planner.versions import parse, pinned
from ..stack.schema import Stack
from . import extensions, learning, python
from .extensions import FLASH_ATTN
from .nearest import with_nearest
from .planning import Planning
from .python import Resolution
from .resolver import DeclaredMetadata, ResolveRequest, Unsatisfiable
from .sources import SourceProject

MOST_RESOLVES = 14
_IMPORTS_TORCH = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`.*No module named 'torch'", re.S)
_OTHER_PYTHON = re.compile(r"matching Python (ABI|implementation|version) tag|does not satisfy Python")


@dataclass(frozen=True)
class Attempt:
    learnt: Learnt
    floors: Sequence[str] = ()
    """Keep the resolver from making room for the plan by taking older releases."""
    pypi_only: bool = False


@dataclass(frozen=True)
class Settled:
    plan: Plan
    compiled: list[LockedExtension]
    resolution: Resolution


@dataclass
class Judge:
    planning: Planning
    projects: Sequence[SourceProject]
    models: list[LockedModel]
    previous: Lock
    _resolves: int = 0
    _tried: set[str] = field(default_factory=set)
    _errors: list[GpurigError] = field(default_factory=list)
    _locked: dict[str, list[LockedExtension]] = field(default_factory=dict)
    _faults: dict[GpurigError, tuple[Audit, Fault]] = field(default_factory=dict)

    def settle(self) -> Settled:
        """Raises the most telling of the failures, if no plan holds. A refusal names the nearest stack."""
        try:
            return self._search()
        except Refused as refused:
            if refused not in self._faults:
                raise
            (audit, fault), planning = self._faults[refused], self.planning
            declared = [line for project in self.projects for line in project.needs]
            refusal = with_nearest(
                refused.refusal, planning.stack, declared, audit.packages, fault.package, self._other
            )
            raise Refused(planning.host, planning.stack.name, refusal) from None

    def _other(self, stack: Stack) -> Settled:
        quiet = replace(self.planning.controller, say=lambda line: None)
        planning = replace(self.planning, controller=quiet, loaded=replace(self.planning.loaded, stack=stack))
        return Judge(planning, self.projects, self.models, self.previous)._search()

    def _search(self) -> Settled:
        waiting = [Attempt(learning.from_sources(self.planning.stack, self.projects))]
        while waiting and self._resolves < MOST_RESOLVES:
            try:
                outcome = self._try(waiting.pop(0))
            except Refused as refused:
                self._errors.append(refused)
                continue
            if isinstance(outcome, Settled):
                return outcome
            waiting[:0] = outcome
        raise min(self._errors, key=lambda error: (isinstance(error, Unsatisfiable), error.hint == ""))

    def known(self, plan: Plan) -> dict[str, PythonPackage]:
        """The earlier lock's entries, if its wheels are the same. An upgrade may move any of them."""
        before = None if self.planning.loaded.upgrading else self.previous.get("plan")
        same = before and (before["python"], before["platform"]) == (plan.python, plan.platform.model_dump())
        return {entry["name"]: entry for entry in self.previous["python"]} if same else {}

    def _try(self, attempt: Attempt) -> Settled | list[Attempt]:
        """A sound set, or else what to try before all that is waiting."""
        plan, compiled = self._plan(attempt.learnt)
        learnt, engines = plan.learnt, [each for each in (plan.vllm, plan.sglang) if each]
        if attempt.pypi_only and ((plan.torch and plan.torch.index != "pypi") or any(each.assets for each in engines)):
            return []
        # Where versions are open, the packages have the first word. A lock's versions have had it before.
        if not (self.planning.keep and self.planning.keep.torch) and (fitted := self._scout(plan, compiled)):
            return [*fitted, attempt]
        if not self._is_first([plan.build(), learnt.with_torch, learnt.extensions, attempt.floors]):
            return []
        try:
            resolution = self._resolve(plan, compiled, lambda each: self._with_floors(each, attempt.floors))
        except Unsatisfiable as error:
            self._errors += [] if attempt.floors else [error]
            return self._scout(plan, compiled) or ([] if attempt.floors else self._other_python(plan, error))
        except GpurigError as error:
            if not (found := _IMPORTS_TORCH.search(error.cause)) or canonicalize_name(found[1]) in learnt.extensions:
                raise
            self._errors.append(error)
            return [Attempt(learnt + Learnt(extensions={canonicalize_name(found[1]): found[2]}))]
        return self._audit(plan, compiled, resolution)

    def _is_first(self, question: object) -> bool:
        is_first = (key := digest(question)) not in self._tried
        self._tried.add(key)
        return is_first

    def _plan(self, learnt: Learnt) -> tuple[Plan, list[LockedExtension]]:
        """The plan says which extensions are built, and what those require changes the plan."""
        while True:
            plan = self.planning.plan(learnt)
            compiled = self._extensions(plan)
            more = learnt + learning.from_extensions(
                self.planning.controller, self.planning.stack, self.projects, compiled
            )
            if more == learnt:
                return plan, compiled
            learnt = more

    def _extensions(self, plan: Plan) -> list[LockedExtension]:
        loaded = replace(self.planning.loaded, stack=with_extensions(self.planning.stack, plan.learnt))
        key = digest([plan.model_dump(include={"torch", "flash_attn", "left_out"}), plan.learnt.extensions])
        if key not in self._locked:
            earlier = (self.previous.get("extensions", []), *self._locked.values())
            old = {entry["name"]: entry for entries in earlier for entry in entries}
            controller, request = self.planning.controller, self._request(plan)
            self._locked[key] = extensions.lock_extensions(controller, loaded, plan, request, self.models, old)
        return self._locked[key]

    def _request(self, plan: Plan) -> ResolveRequest:
        old, loaded = self.previous.get("python", []), self.planning.loaded
        builders = [each for entry in old for each in entry.get("build", ())]
        builders += [each for entry in self.previous.get("sources", ()) for each in entry.get("build", ())]
        preferred = loaded.pins() | {entry["name"]: entry["version"] for entry in (*builders, *old)}
        preferred |= {each["name"]: each["version"] for each in self.previous.get("extensions", ()) if "sdist" in each}
        request = python.base_request(loaded, plan, preferred)
        # A project may ask for a patch release: open-r1 wants 3.10.9. conda keeps the lock's, or takes the newest.
        versions = [each["version"] for each in self.previous.get("conda", ()) if each["name"] == "python"]
        versions = [each for each in (*versions, f"{plan.python}.99") if each.startswith(f"{plan.python}.")]
        labels = dict.fromkeys(plan.learnt.with_torch, f"pytorch/{plan.torch.cuda}") if plan.torch else {}
        exact = plan.python if plan.python.count(".") > 1 else versions[0]
        return replace(request, python=exact, labels={**labels, **request.labels})

    def _with_floors(self, request: ResolveRequest, floors: Sequence[str]) -> ResolveRequest:
        return replace(request, constraints=[*request.constraints, *floors])

    def _resolve(
        self, plan: Plan, compiled: list[LockedExtension], change: Callable[[ResolveRequest], ResolveRequest]
    ) -> Resolution:
        """A CUDA extension whose version is not settled shows in the result, and its build script is not run."""
        self._resolves += 1
        request, stack = self._request(plan), self.planning.stack
        is_kept = self.planning.keep and self.planning.keep.flash_attn == plan.flash_attn
        if plan.flash_attn and not is_kept and self._is_open(FLASH_ATTN, plan.learnt):
            flash, *compiled = compiled
            needs = [*request.requirements, *flash["requires"], *extensions.build_tools(flash)]
            request = replace(
                request, requirements=needs, preferred={**request.preferred, FLASH_ATTN: flash["version"]}
            )
        own = {*learning.provided(stack, self.projects), *(each["name"] for each in request.metadata)}
        shown = [name for name in extensions.TABLE["source_only"] if name not in own]
        declared: list[DeclaredMetadata] = [{"name": name, "requires-dist": ["torch"]} for name in shown]
        never_build = [name for name in request.never_build if name not in shown]
        request = change(replace(request, metadata=[*request.metadata, *declared], never_build=never_build))
        return python.resolve_python(self.planning.controller, plan, request, self.projects, compiled, self.known(plan))

    def _is_open(self, name: str, learnt: Learnt) -> bool:
        wishes = self.planning.wishes(learnt)
        return wishes.components.get(name, "auto") in ("auto", "latest") and not pinned(wishes.range_of(name))

    def _scout(self, plan: Plan, compiled: list[LockedExtension]) -> list[Attempt]:
        """Asks the resolver what it would choose for the versions that the plan was free to choose."""
        learnt, stack = plan.learnt, self.planning.stack
        wishes = self.planning.wishes(learnt)
        planned = [name for name in (*ENGINES, "torch") if name in wishes.components]
        # An engine that is pinned pins torch.
        free = [name for name in planned if self._is_open(name, learnt)]
        free = free if free == planned else [name for name in free if name != "torch"]
        has_others = stack.packages or self.projects or compiled
        if not free or not has_others or not self._is_first(_scouted(learnt)):
            return []
        fixed = [line for line in plan.requirements if requirement_name(line) in set(planned) - set(free)]
        loose = plan.model_copy(
            update={"torch": None, "vllm": None, "sglang": None, "constraints": _tabled_bounds(wishes)}
            | {"requirements": [line.partition("+")[0] for line in fixed]}
        )

        def with_free(request: ResolveRequest) -> ResolveRequest:
            preferred = {name: each for name, each in request.preferred.items() if name != FLASH_ATTN}
            return replace(request, requirements=[*request.requirements, *free], preferred=preferred)

        # Whatever keeps this from resolving, the plan's own resolution will tell.
        with suppress(GpurigError):
            return self._fitted(plan, self._resolve(loose, compiled, with_free), free)
        return []

    def _other_python(self, plan: Plan, error: Unsatisfiable) -> list[Attempt]:
        tried = [who for who in plan.learnt.pythons if who.startswith("a package")]
        if self.planning.stack.python != "auto" or len(tried) > 1 or not _OTHER_PYTHON.search(error.cause):
            return []
        learnt = plan.learnt + Learnt(pythons={f"a package with no wheel for {plan.python}": f"!={plan.python}.*"})
        return [] if isinstance(self.planning.verdict(learnt), Refusal) else [Attempt(learnt)]

    def _auditor(self, plan: Plan, resolution: Resolution) -> Audit:
        own = learning.provided(self.planning.stack, self.projects) & set(COMPONENTS) - {"torch"}
        own |= set(resolution.request.projects)
        packages = {
            name: Resolved(each.version, each.requires, None if name in own else each.index)
            for name, each in resolution.packages.items()
        }
        return Audit(self.planning.stack, self.planning.hardware, plan, packages)

    def _fitted(self, plan: Plan, resolution: Resolution, free: Sequence[str]) -> list[Attempt]:
        """Plans for the components in a set that no plan chose: as if the stack named them, then ever more exactly."""
        audit = self._auditor(plan, resolution)
        unplanned = [name for name in audit.unplanned() if name not in plan.left_out]
        names = [*unplanned, *free, *[FLASH_ATTN] * bool(free and FLASH_ATTN in resolution.packages)]
        found = {name: parse(audit.packages[name].version).public for name in names if name in audit.versions}
        own = learning.provided(self.planning.stack, self.projects)
        shown = set(extensions.TABLE["source_only"]) & set(audit.versions) - own - {FLASH_ATTN}
        needs = [Need(who=audit.wanted_by(name), line=name) for name in unplanned]
        compiled = {name: audit.versions[name] for name in sorted(shown)}
        learnt = plan.learnt + Learnt(needs=needs, extensions=compiled, ceilings=found)
        self._tried.add(digest(_scouted(plan.learnt)))
        nearest = learnt + Learnt(newest=list(found))
        pins = {name: Need(who=audit.wanted_by(name), line=f"{name}=={version}") for name, version in found.items()}
        floors = self._floors(audit)
        attempts = [
            Attempt(learnt, floors),
            Attempt(nearest, floors, pypi_only=True),
            Attempt(learnt),
            Attempt(nearest),
        ]
        # The tables skip some releases, and begin somewhere.
        library = ReleaseLookup(audit.host.catalog, audit.host.arch)
        skipped = [
            pins[name]
            for name, version in found.items()
            if library.find(name, version).basis != "table" and parse(version) < parse(library.versions(name)[0])
        ]
        first = [Attempt(learnt + Learnt(needs=skipped), floors, pypi_only=True)] if skipped else []
        return [*first, *attempts, Attempt(learnt + Learnt(needs=list(pins.values())))]

    def _floors(self, audit: Audit) -> list[str]:
        """For the packages that are asked for by name, and that need torch."""
        lines = [*self.planning.stack.packages, *(line for project in self.projects for line in project.needs)]
        users = set(COMPONENTS)
        while more := {name for name, each in audit.packages.items() if users & set(each.requires)} - users:
            users |= more
        named = set(map(requirement_name, lines)) & users & set(audit.versions) - {*COMPONENTS, *COMPANIONS}
        return [f"{name}>={parse(audit.versions[name]).public}" for name in sorted(named)]

    def _audit(self, plan: Plan, compiled: list[LockedExtension], resolution: Resolution) -> Settled | list[Attempt]:
        audit, learnt = self._auditor(plan, resolution), plan.learnt
        own = learning.provided(self.planning.stack, self.projects)
        shown = set(extensions.TABLE["source_only"]) & set(audit.packages) - own - {FLASH_ATTN}
        if strays := [*audit.unplanned(), *sorted(shown)]:
            cause = f"{audit.wanted_by(strays[0])} needs it"
            self._errors.append(GpurigError(f"no plan for this host holds {strays[0]}", cause))
            return self._fitted(plan, resolution, [])
        flash = resolution.packages.get(FLASH_ATTN) if FLASH_ATTN not in own else None
        if flash and plan.flash_attn and parse(flash.version) != parse(plan.flash_attn.version):
            who = audit.wanted_by(FLASH_ATTN)
            self._errors.append(GpurigError(f"{who} does not accept {FLASH_ATTN} {plan.flash_attn.version}"))
            return [Attempt(learnt + Learnt(needs=[Need(who=who, line=f"{FLASH_ATTN}=={flash.version}")]))]
        if faults := audit.faults():
            self._errors.append(refused := self._refusal(faults[0]))
            self._faults[refused] = audit, faults[0]
            together = sum((fault.mends[0] for fault in faults), learnt)
            return [Attempt(each) for each in (together, *(learnt + mend for mend in faults[0].mends))]
        if flash:
            del resolution.packages[FLASH_ATTN]
            for package in resolution.packages.values():
                package.requires = [name for name in package.requires if name != FLASH_ATTN]
        final = self.planning.plan(learnt + audit.about_hosts())
        return Settled(final.model_copy(update={"warnings": final.warnings + audit.warnings()}), compiled, resolution)

    def _refusal(self, fault: Fault) -> Refused:
        refusal = Refusal(reason=fault.reason, message=fault.message, hint=fault.hint, nearest=None)
        return Refused(self.planning.host, self.planning.stack.name, refusal)


def _scouted(learnt: Learnt) -> object:
    """What can change the resolver's own choice."""
    return [[need.line for need in learnt.needs if need.why], learnt.held, learnt.bounds, learnt.extensions]


def _tabled_bounds(wishes: Requirements) -> dict[str, str]:
    """Those that hold whichever torch and engine are chosen."""
    names = {demand.package for demand in wishes.demands if demand.tabled}
    return {name: bound for name in sorted(names) if (bound := wishes.range_of(name))} | wishes.learnt.bounds
