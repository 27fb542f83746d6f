"""How a stack's current generation stands against its own lock. Apply and drift share this. It writes nothing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, replace
from typing import cast

from ..activation import activate
from ..checks import verification
from ..contract import units
from ..contract.context import Context
from ..contract.requests import StackInfoRequest
from ..contract.results import FileFindings, InstalledStack, InstalledStacks
from ..downloads import datasets, models
from ..install import sources
from ..probe.facts import Facts
from ..root_state import host_records, machine_baseline, rollback_holds
from . import checkouts, integrity
from .generation import current


def look(context: Context, request: StackInfoRequest) -> InstalledStacks:
    facts, deep, known = request["facts"], request["deep"], request["known_locks"]
    return {
        "changed": False,
        "stacks": {name: info for name in request["stacks"] if (info := describe(context, name, facts, deep, known))},
        "hosts": host_records.hosts(context.root),
        "jit_folder": host_records.chosen_jit_folder(context.root),
    }


def describe(
    context: Context, stack: str, facts: Facts, deep: bool, known_locks: Collection[str] = ()
) -> InstalledStack | None:
    """With `deep`, every file is hashed."""
    generation = current(context.root, stack)
    if generation is None:
        return None
    lock = generation.lock
    findings = integrity.examine(generation.prefix, lock, deep)
    info: InstalledStack = {
        "generation": generation.prefix.name,
        "prefix": str(generation.prefix),
        "files": cast(FileFindings, asdict(findings)),
        "baseline": machine_baseline.read(context.root),
    }
    if lock is None:
        return {**info, "digest": None, "edits": findings.edits, "damage": ["its record of the lock is unreadable"]}
    if hold := rollback_holds.active(context.root, stack):
        info["held_lock"] = lock
    here = replace(context.at(generation.prefix, lock), check_mode=True)
    steps = [activate.converge(here), models.converge(here), datasets.converge(here), sources.converge(here)]
    results, due = verification.standing(here, facts)
    is_broken = findings.moved_from or findings.cut or findings.bytecode
    strayed = checkouts.strayed(here)
    return {
        **info,
        "digest": lock["digest"],
        "variant": lock["variant"],
        "lock": None if f"{stack}@{lock['variant']}" in known_locks else lock,
        "contents": units.contents(lock),
        "edits": findings.edits + [f"the checkout {each['folder']} has {each['actual']}" for each in strayed],
        "checkouts": strayed,
        "damage": findings.damage,
        "due": [subject for step in steps for subject in step.after] + [f"check {check.name}" for check in due],
        "notes": [warning for step in steps for warning in step.warnings],
        "checks": results,
        "verified": "failed" if is_broken else verification.graded(results, due),
        "hold": hold,
    }
