"""The steps of playbooks/results.yml. Each reads what the hosts have answered to the one before."""

from __future__ import annotations

import json
import time
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from ..module_utils.base.files import expanded
from ..module_utils.contract.run_results import RUN_RESULTS, Question, ResultsArguments, ResultsRequest, RunEntry, Told
from ..module_utils.runs.nodes import launchers
from ..plugin_utils.ansible_glue.action import Action, plain
from ..plugin_utils.runs import choice, differences
from ..plugin_utils.runs.pulling import Puller
from ..plugin_utils.session.session import Session

# Within this, a host's clock is as good as an estimate of it over the network.
_SKEW_SECONDS = 10


class ActionModule(Action):
    OPTIONS = {
        "step": {"type": "str", "choices": ["list", "read", "diff", "pull", "pull_rest"], "default": "list"},
        "request": {"type": "dict", "default": {}},
    }

    @cached_property
    def session(self) -> Session:
        known = plain(self.variables.get("__runs_listed", {}).get("known"))
        return Session(self.host, self.project.settings, known) if known else super().session

    def perform(self) -> dict[str, Any]:
        steps = {"list": self._list, "read": self._read, "diff": self._diff, "pull": self._pull}
        steps["pull_rest"] = self._pull_rest
        return {"changed": False, **steps[self.arguments["step"]](cast(ResultsRequest, self.arguments["request"]))}

    def _ask(self, question: Question) -> Told:
        answer = self.session.ask(RUN_RESULTS, ResultsArguments(question=json.dumps(question)))
        return cast(Told, json.loads(answer["told"]))

    def _answers(self, variable: str, key: str) -> dict[str, Any]:
        """By host, of those that have given one."""
        hosts = {name: self.variables["hostvars"][name] for name in self.variables["ansible_play_hosts_all"]}
        given = {str(name): host.get(variable, {}).get("gpurig", {}).get(key) for name, host in hosts.items()}
        return {name: json.loads(text) for name, text in given.items() if text}

    def _chosen(self, request: ResultsRequest) -> list[RunEntry]:
        known = choice.Known(self._answers("__runs_listed", "entries"), plain(self.variables["ansible_play_hosts_all"]))
        return [known.one(request["ids"][0])] if request["purpose"] == "pull" else known.several(request["ids"])

    def _own(self, request: ResultsRequest) -> list[str]:
        return [each["id"] for each in self._chosen(request) if each["host"] == self.host.name]

    def _list(self, request: ResultsRequest) -> dict[str, Any]:
        if not self.session.has_runtime:
            return {"gpurig": {"entries": "[]", "runs": []}}
        told = self._ask({"topic": "reports" if request.get("purpose", "list") == "list" else "entries"})
        skew = time.time() - told["now"]
        for entry in told["entries"]:
            entry["host"] = self.host.name
            entry["asked"] += skew if abs(skew) > _SKEW_SECONDS else 0
        return {"known": self.session.known, "gpurig": {"entries": json.dumps(told["entries"]), "runs": told["runs"]}}

    def _read(self, request: ResultsRequest) -> dict[str, Any]:
        if not (own := self._own(request)):
            return {}
        details = self._ask({"topic": "details", "ids": own})["details"]
        has_code = len(self._chosen(request)) > 1 and any(each["code"] for each in details)
        code = json.dumps([each["code"] for each in details])
        return {"has_code": has_code, "gpurig": {"details": json.dumps(details), "code": code}}

    def _diff(self, request: ResultsRequest) -> dict[str, Any]:
        code = [each for trees in self._answers("__runs_read", "code").values() for each in trees]
        if not (paths := differences.worth_showing(code)):
            return {}
        texts = self._ask({"topic": "texts", "ids": self._own(request), "paths": paths})["texts"]
        return {"gpurig": {"texts": json.dumps({"paths": paths, "texts": texts})}}

    def _pull(self, request: ResultsRequest) -> dict[str, Any]:
        if not (own := self._own(request)):
            return {}
        wanted: Question = {"checkpoints": request.get("checkpoints", []), "include": request.get("include", [])}
        told = self._ask({"topic": "files", "ids": own, **wanted})
        if self.check_mode:
            return {"changed": True, "gpurig": {"runs": told["runs"]}}
        files, run = told["files"], told["runs"][0]
        if run.get("node_rank") or not launchers.have_own_folders(run.get("nodes") or ()):
            return self._bring(request, told)
        head = {"id": run["id"], "taken": files["taken"], "paths": [each["path"] for each in files["files"]]}
        hosts = self.variables["ansible_play_hosts"]
        absent = [node["name"] for node in run["nodes"] or () if node["name"] not in hosts]
        notes = [f"what the run has saved on {name} did not come: select that host too" for name in absent]
        return {**self._bring(request, told), "head": json.dumps(head), "notes": notes}

    def _pull_rest(self, request: ResultsRequest) -> dict[str, Any]:
        """Of a run on several hosts that share no root: what this one has, and its head has not."""
        [entry] = self._chosen(request)
        if self.host.name not in entry["nodes"][1:]:
            return {}
        head = json.loads(self.variables["hostvars"][entry["host"]]["__runs_pulled"]["head"])
        question: Question = {"topic": "files", "ids": [head["id"]], "checkpoints": [], "include": []}
        told = self._ask(question)
        if taken := [name for name in head["taken"] if name in told["files"]["checkpoints"]]:
            told = self._ask({**question, "checkpoints": taken})
        known = set(head["paths"])
        told["files"]["files"] = [each for each in told["files"]["files"] if each["path"] not in known]
        return self._bring(request, told) if told["files"]["files"] else {}

    def _bring(self, request: ResultsRequest, told: Told) -> dict[str, Any]:
        def run(command: str, data: bytes) -> tuple[int, bytes, bytes]:
            # Not `host.shell`, which takes the output for text.
            return self.host.connection.exec_command(command, in_data=data, sudoable=False)

        puller = Puller(run, self.session.python, self.host.say)
        folder = Path(expanded(request.get("folder") or ".")).absolute()
        pulled, errors = puller.pull(told["runs"][0], told["files"], folder)
        report = self.reported({"runs": told["runs"], "pulled": json.loads(json.dumps(pulled)), "errors": errors})
        return {**report, "changed": bool(pulled["new"] or pulled["updated"] or pulled["beside"])}
