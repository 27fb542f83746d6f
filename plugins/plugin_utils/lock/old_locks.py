"""Audits a lock that exists already. It may be older than the audit, or than a row of the tables."""

from __future__ import annotations

from ...module_utils.contract.lock import Lock
from ..planner.audit import Audit, Fault, Resolved
from ..planner.model import Hardware, Plan
from ..stack.schema import Stack

WAY_OUT = "run `gpurig lock --upgrade` for this host, then apply"


def faults(stack: Stack, hardware: Hardware, plan: Plan, lock: Lock) -> list[Fault]:
    """What the planner would refuse in it. An unplanned component comes first."""
    packages = {each["name"]: Resolved(each["version"], each["requires"], each["index"]) for each in lock["python"]}
    audit = Audit(stack, hardware, plan, packages)
    from_indexes = {name for index in stack.indexes.values() for name in index.packages} - {"torch"}
    unplanned = [
        Fault(
            name, "conflict", f"it holds {name} {audit.versions[name]}, which its plan never judged", is_certain=False
        )
        for name in audit.unplanned()
        if name not in from_indexes
    ]
    return [*unplanned, *audit.faults()]


def warnings(stack: Stack, hardware: Hardware, plan: Plan, lock: Lock) -> list[str]:
    found = [fault.message for fault in faults(stack, hardware, plan, lock)]
    return [f"the lock needs mending: {'; '.join(found)}. To mend it, {WAY_OUT}"] if found else []
