"""Before anything large: states what a host's stacks cost, and refuses those that lack disk or a source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import human_size
from ...module_utils.contract import locked_files
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.requests import PREFLIGHT, PreflightRequest, StackToSurvey
from ...module_utils.contract.results import Preflight, StackSurvey
from ...module_utils.downloads import disk_space
from ...module_utils.downloads.disk_space import DiskNeed
from ...module_utils.preflight import reachability, remaining_work, survey
from ...module_utils.probe.facts import Disk
from ..offline.downloads import Downloads
from ..planner import cost
from ..planner.cost import Cost
from ..session.session import Session
from ..transport.remote import COST, WARNING
from .pending import PendingStack
from .wheel_exchange import offered_names

_EXTENSION_ROLES = ("flash_attn", "cuda_extension")
_TO_REACH_WHEEL = "name a `github` mirror or a `proxy` in `gpurig_mirrors`, or list a copy under the stack's `wheels`"


@dataclass
class StackWork:
    """One stack that differs from its lock."""

    lock: Lock
    roles: Sequence[str]
    indexes: Mapping[str, list[str]]
    cost: Cost = field(default_factory=Cost)
    errors: list[GpurigError] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)
    """The ids of the files that the host must not try to fetch itself."""
    lacks_checkouts: bool = False

    @property
    def name(self) -> str:
        return self.lock["stack"]

    def task(self, pending: PendingStack) -> PendingStack:
        """The stack's entry for the role, with what the preflight has found."""
        from_git = [entry["name"] for entry in self.cost.builds.values() if "repository" in entry]
        # A stack that is known to need a build has its place already: only longer builds follow it.
        may_build = [] if self.cost.builds else [role for role in self.roles if role in _EXTENSION_ROLES]
        return {
            **pending,
            "host": {**pending["host"], "unreachable": self.unreachable},
            "fetches_git": self.lacks_checkouts or bool(from_git),
            "git_extensions": from_git,
            "extension_roles": may_build,
        }


def _require_room(session: Session, works: Sequence[StackWork], disk: Disk | None, more: DiskNeed) -> None:
    """A stack that cannot fit is refused alone. If the others do not fit together, it is for the user to choose."""

    def shortage(some: Sequence[StackWork]) -> GpurigError | None:
        try:
            disk_space.require(
                Cost.together(each.cost for each in some).need + more, disk, session.root, session.disk_reserve
            )
        except GpurigError as error:
            return error
        return None

    for work in works:
        if error := shortage([work]):
            work.errors.append(GpurigError(f"{error.what} for stack {work.name}", error.cause, error.hint))
    rest = [work for work in works if not work.errors]
    if len(rest) > 1 and (error := shortage(rest)):
        what = f"{error.what} for the stacks {', '.join(work.name for work in rest)} together"
        alone = ", ".join(f"{work.name} {human_size(work.cost.need.bytes)}" for work in rest)
        hint = f"{error.hint}; or list fewer stacks in `gpurig_stacks`"
        refusal = GpurigError(what, f"{error.cause}\neach alone would fit: {alone}", hint)
        for work in rest:
            work.errors.append(refusal)


def _provide_tools(session: Session, works: Sequence[StackWork]) -> bool:
    """On a bare host the tools are worth their download only if there is room for some packages beside them."""
    if not session.has_runtime:
        for work in works:
            # Only the host can tell which models and datasets it has somewhere already.
            packages: Lock = {**work.lock, "models": [], "datasets": []}
            work.cost = Cost(remaining_work.of(packages, roles=work.roles).parts)
        _require_room(session, works, session.root_facts["disk"], disk_space.RUNTIME)
    return any(not work.errors for work in works) and session.provide_tools(DiskNeed(0, 0))


def _look(session: Session, works: Sequence[StackWork]) -> Preflight:
    stored = remaining_work.stored_inputs(session.wheel_store)
    if not session.has_runtime:
        left = {work.name: remaining_work.of(work.lock, None, work.roles, stored) for work in works}
        stacks = {name: survey.summary(each, reachability.Reachability()) for name, each in left.items()}
        return {"stacks": stacks, "disk": session.root_facts["disk"]}
    given = [StackToSurvey(lock=work.lock, roles=work.roles, indexes=work.indexes) for work in works]
    session.offered = offered_names(session.wheel_store)
    return session.ask(PREFLIGHT, PreflightRequest(stacks=given, stored=stored))


def _from_controller(session: Session, want: locked_files.LockedFile) -> int:
    """The size of a release's file that the host cannot reach. Raises if the controller cannot either."""
    held = want.find(Downloads(session.controller).folder)
    return held.stat().st_size if held else reachability.release_file(session.controller.network, want)


def _judge(session: Session, work: StackWork, found: StackSurvey, is_alone: bool) -> None:
    work.errors += [
        GpurigError(**{**error, "what": f"{error['what']} for stack {work.name}"}) for error in found["errors"]
    ]
    work.unreachable, work.lacks_checkouts = list(found["unreachable"]), found["lacks_checkouts"]
    sizes: dict[str, int | None] = dict(found["sizes"])
    known, relayed, lost = locked_files.of_lock(work.lock), [], {}
    for key, cause in found["unreachable"].items():
        want = known[key]
        try:
            if want.kind == "prebuilt" or want.entry.get("index") == "github":
                sizes[key] = _from_controller(session, want)
            relayed += [want.label] if want.kind == "git" or key in sizes else []
        except GpurigError as error:
            sizes[key], lost[key] = None, f"{cause}\nthe controller cannot get it either: {error.cause}"
            if not want.optional:
                work.errors.append(GpurigError(f"{error.what} for stack {work.name}", lost[key], error.hint))
    if relayed and session.can_relay:
        session.host.say(f"out of this host's reach, and so to come from the controller: {', '.join(relayed)}")
    extensions = [
        entry
        for entry in work.lock["extensions"]
        if entry["name"] in found["extensions"] and entry["name"] not in session.bundled_names
    ]
    work.cost = cost.of_lock(
        work.lock, {key: DiskNeed(*each) for key, each in found["parts"].items()}, extensions, sizes
    )
    for entry in work.cost.builds.values():
        if not (causes := [lost[want.id] for want in disk_space.candidates(entry)]):
            continue
        why = f"neither this host nor the controller reaches its prebuilt wheel ({causes[0].splitlines()[0]})"
        if is_alone and (refusal := found["unbuildable"].get(entry["name"])):
            what, cause = f"{refusal['what']} for stack {work.name}", f"{why}\n{refusal['cause']}"
            work.errors.append(GpurigError(what, cause, f"{_TO_REACH_WHEEL}; or {refusal['hint']}"))
        else:
            session.host.say(
                f"{WARNING}stack {work.name} will compile {entry['name']}, since {why}. "
                f"To avoid that, stop now, and {_TO_REACH_WHEEL}"
            )


def _state_cost(session: Session, works: Sequence[StackWork]) -> None:
    costly = [work for work in works if work.cost.parts or work.cost.builds]
    for work in costly:
        for line in work.cost.lines():
            session.host.say(f"{COST}stack {work.name}: {line}")
    if len(costly) > 1:
        session.host.say(f"{COST}together: {Cost.together(work.cost for work in costly).lines()[0]}")


def run(session: Session, works: Sequence[StackWork], check_mode: bool, is_alone: bool = False) -> bool:
    """Fills in each work's cost and errors. True if it had to give the host its tools.

    Unless it `is_alone` in the play, a host that cannot compile may get its wheel from one that can.
    """
    changed = not check_mode and _provide_tools(session, works)
    found = _look(session, works)
    for work in works:
        _judge(session, work, found["stacks"][work.name], is_alone)
    _state_cost(session, works)
    _require_room(session, [work for work in works if not work.errors], found["disk"], DiskNeed(0, 0))
    return changed


def in_order(works: Sequence[StackWork]) -> list[StackWork]:
    """Those that need no build, and then the shortest build first. A build of unknown length is the longest."""
    return sorted(works, key=lambda work: (work.cost.cpu_seconds is None, work.cost.cpu_seconds or 0))
