"""Starts or resumes a run on several inventory hosts, in steps that all hosts take one after the other.

Each step leaves a note in a private folder of the controller, and fails no host. `outcome` then reports the first
trouble once, and stops what was started. So the token is never among Ansible's variables.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import TypedDict, cast

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import digest, read_json, write_json
from ...module_utils.contract.ray import NodeOrder
from ...module_utils.contract.runs import RunAnswer, RunArguments, RunInstructions
from ...module_utils.runs.folder import LIVE
from . import node_choice, orders
from .client import RunClient
from .node_choice import Candidate, NodeChoice
from .orders import Order

STEPS = ("survey", "head", "worker")


class _Start(TypedDict, total=False):
    token: str
    answer: RunAnswer
    notes: list[str]
    error: dict[str, str]


@dataclass
class NodeStart:
    own: str
    hosts: Sequence[str]
    folder: Path
    asked: RunArguments
    is_check_mode: bool
    client: Callable[[], RunClient]
    """A host that has no part in a step is not contacted."""
    order: Callable[[], Order]
    settings: Callable[[], NodeOrder]

    @property
    def is_resume(self) -> bool:
        return self.asked["state"] == "resumed"

    def _file(self, step: str, host: str) -> Path:
        return self.folder / f"nodes-{step}-{digest(host)}.json"

    def _note(self, step: str, note: Candidate | _Start) -> None:
        write_json(self._file(step, self.own), note, 0o600, sync=False)

    def _start_of(self, host: str) -> _Start:
        return cast(_Start, read_json(self._file("start", host)) or {})

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        return {host: cast(Candidate, read_json(self._file("survey", host)) or {}) for host in self.hosts}

    @property
    def is_wanted(self) -> bool:
        """A resume may turn out to be that of a run on one host."""
        return not self.is_resume or any("resumes" in each for each in self._candidates.values())

    @cached_property
    def choice(self) -> NodeChoice:
        return node_choice.choose(self._candidates, None if self.is_resume else self.asked["nodes"])

    def survey(self) -> bool:
        """False if this host sees no reason for the later steps."""
        for step in ("survey", "start"):
            self._note(step, {})
        client, order = self.client(), None if self.is_resume else self.order()
        found: Candidate = {"is_login_node": client.project.settings.slurm is not None}
        try:
            if self.is_resume and client.session.has_runtime and not found["is_login_node"]:
                runs = client.call({**self.asked, "state": "followed"}, {"seen": {}})["runs"]
                found.update({"resumes": runs[0]} if runs and runs[0].get("nodes") else {})
            if not found["is_login_node"] and (order or "resumes" in found):
                orders.require_no_waiting(self.asked, order)
                answer = client.survey_node(order, self.asked)
                answer["survey"]["host"]["settings"] = self.settings()
                found.update({"survey": answer["survey"], "stack": answer["stack"]})
        except InputError:
            raise
        except GpurigError as error:
            found["refusal"] = error.as_dict()
        self._note("survey", found)
        return not self.is_resume or "resumes" in found

    def _ask(self, token: str, more: RunInstructions) -> RunAnswer:
        client, choice = self.client(), self.choice
        more = {**more, "place": choice.places[self.own]}
        own: RunArguments = {"cards": choice.cards, "node_token": token}
        if self.is_resume:
            return client.call({**self.asked, **own, "id": choice.run_id}, more)
        order = self.order()
        return client.start(replace(order, arguments={**order.arguments, **own}), more)

    def _start(self, token: str, more: RunInstructions) -> None:
        try:
            self._note("start", {"answer": self._ask(token, more), "token": token, "notes": self.client().notes})
        except GpurigError as error:
            self._note("start", {"error": error.as_dict()})

    def head(self) -> None:
        with contextlib.suppress(GpurigError):
            if self.is_wanted and self.own == self.choice.head:
                self._start(token_hex(32), {})

    def worker(self) -> None:
        with contextlib.suppress(GpurigError):
            if self.is_wanted and self.own in list(self.choice.places)[1:]:
                head = self._start_of(self.choice.head)
                if "answer" in head and self.is_check_mode:
                    self._start(head["token"], {})
                elif "answer" in head and (run := head["answer"]["runs"][0])["state"] in LIVE:
                    self._start(head["token"], {"joins": run})

    def _trouble(self) -> GpurigError | None:
        head = self._start_of(self.choice.head)
        if any(run["state"] not in LIVE for run in head.get("answer", {}).get("runs", ())):
            return None  # It has a verdict of its own.
        for host in self.choice.places:
            if "answer" not in (start := self._start_of(host)):
                error = GpurigError(**start.get("error") or {"what": "it cannot be reached", "hint": "try again"})
                cause = f"{error.what}\n{error.cause}".strip()
                return GpurigError(f"the run was not started, because of {host}", cause, error.hint, error.log)
        return None

    def outcome(self) -> RunAnswer | None:
        """The head's answer on the head, and in check mode each node's on that node."""
        try:
            choice = self.choice
        except GpurigError:
            if self.own == max(self.hosts, key=lambda host: bool(self._candidates[host])):
                raise
            return None
        start = self._start_of(self.own)
        if self.own != choice.head:
            return start.get("answer") if self.is_check_mode else None
        client = self.client()
        if trouble := self._trouble():
            for run in start.get("answer", {}).get("runs", ()):
                client.call({"state": "stopped", "id": run["id"]}, {})
            raise trouble
        client.changed = True
        client.notes += [
            *start["notes"],
            *(name + orders.PASSED_OVER + why for name, why in choice.passed_over.items()),
        ]
        return start["answer"]
