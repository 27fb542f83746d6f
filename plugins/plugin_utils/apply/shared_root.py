"""The other hosts of a shared root, as one host's apply sees them. They have one link for a stack, and so one lock."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from shlex import quote
from typing import cast

from ...module_utils.activation.sitehook import is_network
from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import digest, read_json
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.records import Claim, HostRecord
from ...module_utils.contract.requests import SHARED_ROOT, JoinRequest
from ...module_utils.probe.facts import Facts
from ...module_utils.root_state import host_records, running_applies
from ..inventory.project import Project
from ..lock.store import ChosenLock, LockRequest, LockStore
from ..planner.refused import Refused
from ..session.session import Session
from ..stack.load import LoadedStack
from . import markers

# These go into a generation's activation files, of which a root has one set.
_ACTIVATION = {"env", "nccl", "mirrors"}
_IN_MEMORY = ("tmpfs", "ramfs")


@dataclass
class SharedRoot:
    session: Session
    records: Sequence[HostRecord]
    project_of: Callable[[str], Project | None]
    """Another host's stacks and settings, if the inventory has that host."""
    claims: dict[str, Claim | None] = field(default_factory=dict)

    @property
    def _peers(self) -> list[HostRecord]:
        return host_records.peers(self.records, self.session.host.name, self.session.probed["hostname"])

    @property
    def _own(self) -> HostRecord:
        unrecorded = HostRecord(name="", hostname="", root="", stacks={})
        return next((each for each in self.records if each not in self._peers), unrecorded)

    @property
    def names(self) -> list[str]:
        return sorted(map(host_records.label, self._peers))

    def notes(self) -> list[str]:
        own = self.session.settings.model_dump(include=_ACTIVATION)
        projects = ((peer["name"], self.project_of(peer["name"])) for peer in self._peers)
        return [
            f"it shares its root with {name}, but not `gpurig_env`, `gpurig_nccl` or `gpurig_mirrors`: "
            "activate.sh has the values of the host that was applied last"
            for name, project in projects
            if project and project.settings.model_dump(include=_ACTIVATION) != own
        ]

    def _refusal(self, stack: str, peer: HostRecord, cause: str) -> GpurigError:
        self.claims[stack] = None
        return GpurigError(
            f"{self.session.host.name} shares its root with {host_records.label(peer)}, "
            f"but needs another stack {stack}",
            cause=cause,
            hint="give each kind of host a root of its own with `gpurig_root`, or a stack of another name; or declare "
            f"one `gpurig_hardware` that covers all their cards. {host_records.if_gone(self.session.root, peer)}",
        )

    def _users(self, loaded: LoadedStack) -> list[HostRecord]:
        """The peers that have claimed the stack, and still have it in the inventory."""
        name, users = loaded.stack.name, []
        for peer in (each for each in self._peers if name in each["stacks"]):
            project = self.project_of(peer["name"])
            theirs = [each for each in project.stacks if each.stack.name == name] if project else [loaded]
            if theirs and theirs[0].digest != loaded.digest:
                raise self._refusal(name, peer, f"it has {loaded.path}, and {peer['name']} has {theirs[0].path}")
            if theirs:
                users.append(peer)
        return users

    def select(self, store: LockStore, host: LockRequest, *, write: bool, upgrade: str | None) -> ChosenLock:
        """The lock that the other hosts use if it fits this one too, or a refusal. Alone on a root, a host's own."""
        name, users = store.loaded.stack.name, self._users(store.loaded)
        chosen = store.select(host, write=write, upgrade=upgrade) if upgrade else None
        if peer := next((each for each in users if _stands(store, host, each["stacks"][name])), None):
            claim = peer["stacks"][name]
            chosen = _adopt(store, replace(host, variant=claim["variant"]), write)
            if chosen is None or chosen.lock["digest"] != claim["lock"]:
                raise self._refusal(name, peer, f"their plans differ: the lock for {claim['variant']} does not fit it")
        chosen = chosen or store.select(host, write=write)
        claim = {"lock": chosen.lock["digest"], "variant": chosen.lock["variant"]}
        # After an edit of the stack no claim stands, and a host that was refused before must not be the first to move.
        known = {value for each in users for value in each["stacks"][name].values()}
        if users and name not in self._own["stacks"] and known.isdisjoint(claim.values()):
            theirs = users[0]["stacks"][name]["variant"]
            raise self._refusal(name, users[0], f"their plans differ: it needs {claim['variant']}, and not {theirs}")
        self.claims[name] = claim
        return chosen

    def is_recorded(self) -> bool:
        own = self._own
        same_claims = all(own["stacks"].get(stack) == claim for stack, claim in self.claims.items())
        return same_claims and (own["hostname"] == self.session.probed["hostname"] or not any(self.claims.values()))

    def join(self, note: str | None, jit_folder: str | None) -> bool:
        """Record the claims. False if another host came first with another lock: choose again, by the new records."""
        seen = [claim["lock"] for peer in self._peers for claim in peer["stacks"].values()]
        name, by = self.session.host.name, markers.applier()
        request = JoinRequest(name=name, claims=self.claims, seen=seen, note=note, by=by, jit_folder=jit_folder)
        result = self.session.ask(SHARED_ROOT, request)
        self.records = result["hosts"]
        return result["joined"]


def _stands(store: LockStore, host: LockRequest, claim: Claim) -> bool:
    """Whether the claimed lock is still what the stack gives, and so what its host would choose again."""
    lock = read_json(store.path(claim["variant"])) or host.installed or {}
    inputs = lock.get("inputs", {})
    is_current = (inputs.get("stack"), inputs.get("trees")) == (store.loaded.digest, host.trees)
    if not is_current or lock.get("digest") != claim["lock"]:
        return False
    # With a `path` source, it gives way to the lock that more hosts have.
    return not host.trees or store.is_usual(cast(Lock, lock))


def _adopt(store: LockStore, host: LockRequest, write: bool) -> ChosenLock | None:
    try:
        return store.select(host, write=write)
    except (Refused, InputError):
        raise
    except GpurigError:
        return None


def local_jit_folder(facts: Facts, chosen: str | None) -> str | None:
    """For a root on a network file system: a folder on the roomiest local disk. An earlier choice stays."""
    if not facts["root"] or not is_network(facts["root"]["disk"]["fstype"] or ""):
        return None
    rooms = {
        disk["folder"]: disk["free_bytes"] or 0
        for disk in facts["disks"]
        if disk["folder"] and disk["folder"] != facts["home"] and not disk["noexec"]
        if disk["fstype"] and not is_network(disk["fstype"]) and disk["fstype"] not in _IN_MEMORY
    }
    return chosen if chosen in rooms else max(rooms, key=lambda folder: rooms[folder], default=None)


def note_name(run_id: str, host: str) -> str:
    return digest([run_id, host])


def leave(session: Session, note: str) -> list[str]:
    """End an apply's note, and name the hosts that share the root by now. A shell costs less than a module."""
    script = f"cd {quote(session.root)} && rm -f {running_applies.FOLDER}/{quote(note)}.json"
    output = session.host.shell(
        "/bin/sh", f'{script} && echo "@$(uname -n)" && cat {host_records.FOLDER}/*.json'.encode()
    )[1]
    lines = output.splitlines()
    hostname = next((line[1:] for line in lines if line.startswith("@")), "")
    return sorted(map(host_records.label, host_records.peers(_records(lines), session.host.name, hostname)))


def _records(lines: Collection[str]) -> list[HostRecord]:
    found = []
    for line in lines:
        try:
            record = json.loads(line)
            found.append(HostRecord(name=record["name"], hostname=record["hostname"], root="", stacks={}))
        except (ValueError, KeyError, TypeError):
            continue
    return found
