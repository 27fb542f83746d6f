"""Runs the steps of the role `ray`. Those of a start read what earlier ones registered, on every host of the play.

They return a `trouble` instead of failing, so that the last step can undo a start that succeeded only in part.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..module_utils.base.errors import GpurigError, InputError
from ..module_utils.contract.ray import RAY_CLUSTER, NodeOrder, NodeReport, RayAnswer, RayKeys, RayRequest, RaySurvey
from ..module_utils.contract.results import Answer
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.runs import ray_layout
from ..plugin_utils.stack.load import load_stack
from ..plugin_utils.transport.tunnel import ssh_words, tunnel

_TENTATIVE = ("survey", "head", "worker", "prove")
_NETWORK_HINT = (
    "choose the network with `interface` in `gpurig_nccl`, and set `infiniband: false` there if the hosts share none; "
    "a firewall between them must let every port through"
)


class _StepResult(Answer, total=False):
    trouble: dict[str, str]
    bad_input: bool
    stack: str
    survey: RaySurvey
    known: Mapping[str, object]
    node: NodeReport
    token: str
    usage: list[str]
    gpurig: dict[str, object]


class ActionModule(Action):
    OPTIONS = {
        "step": {"type": "str", "required": True, "choices": [*_TENTATIVE, "token", "finish", "status", "stop"]},
        "stack": {"type": "str"},
    }

    def perform(self) -> dict[str, Any]:
        step = self.arguments["step"]
        if step not in _TENTATIVE:
            return {"changed": False, **getattr(self, f"_{step}")()}
        try:
            if step != "survey" and (self._troubles(before=step) or (self.check_mode and step == "prove")):
                return {"changed": False}
            return {"changed": False, **getattr(self, f"_{step}")()}
        except GpurigError as error:
            return {"changed": False, "trouble": error.as_dict(), "bad_input": isinstance(error, InputError)}

    def _registered(self, host: str, step: str) -> _StepResult:
        return self.variables["hostvars"][host].get(f"__ray_{step}") or _StepResult()

    def _troubles(self, before: str | None = None) -> dict[str, _StepResult]:
        """What went wrong first, by host. Once a step has gone wrong on any host, the later ones do nothing."""
        for step in _TENTATIVE[: _TENTATIVE.index(before) if before else None]:
            results = {host: self._registered(host, step) for host in self.variables["ansible_play_hosts_all"]}
            found = {host: result for host, result in results.items() if "trouble" in result}
            if found:
                return found
        for host in self.variables["ansible_play_hosts_all"]:
            if host not in self.variables["ansible_play_hosts"]:
                return {
                    host: {"trouble": {"what": f"{host} has failed or is unreachable", "hint": "leave it out with -l"}}
                }
        return {}

    @cached_property
    def settings(self) -> NodeOrder:
        return ray_layout.settings_of(self.variable, self.host.name)

    @cached_property
    def named_stack(self) -> str | None:
        """Of a stack's file, or else the name as given: a node must stop even if its stack's file is gone."""
        given = self.arguments["stack"]
        if given and ("/" in given or given.startswith(".") or given.endswith((".yml", ".yaml"))):
            return load_stack(given, [self.project.inventory_dir] if self.project.inventory_dir else []).stack.name
        return given or None

    @cached_property
    def stack(self) -> str:
        names = [self.named_stack] if self.named_stack else self.project.validate()
        if len(names) != 1:
            what = f"{self.host.name} has the stacks {', '.join(names)}" if names else f"{self.host.name} has no stack"
            raise InputError(what, hint="name the cluster's: `gpurig ray start STACK`, or the role's `ray_stack`")
        return names[0]

    @cached_property
    def layout(self) -> ray_layout.RayLayout:
        results = {host: self._registered(host, "survey") for host in self.variables["ansible_play_hosts_all"]}
        if len(names := sorted({result["stack"] for result in results.values()})) > 1:
            hint = "select the hosts of one cluster with -l, or name its stack"
            raise InputError(f"the hosts have different stacks: {', '.join(names)}", hint=hint)
        return ray_layout.lay_out(self.stack, {host: result["survey"] for host, result in results.items()})

    def _call(self, step: str, stack: str | None, order: NodeOrder | None = None) -> RayAnswer:
        return self.session.ask(RAY_CLUSTER, RayRequest(step=step, stack=stack, order=order or {}))

    def _survey(self) -> _StepResult:
        stack, settings = self.stack, self.settings
        if not self.session.has_runtime:
            raise GpurigError(f"nothing is installed under {self.session.root} on {self.host.name}", hint="apply first")
        survey = self._call("survey", stack, settings)["survey"]
        return {"stack": stack, "survey": {**survey, "settings": settings}, "known": self.session.known}

    def _start(self, step: str, head: NodeReport, token: str | None = None) -> _StepResult:
        place = self.layout.places[self.host.name]
        diff = {"before": "", "after": f"Ray {step} of {self.stack}: {place['ip']} ({place['interface']})\n"}
        if self.check_mode:
            return {"changed": True, "diff": diff}
        order: NodeOrder = {**self.settings, **place, "head": head.get("address"), "cluster": head.get("cluster")}
        keys = RayKeys(token=token, wandb=self.project.settings.wandb_key or os.environ.get("WANDB_API_KEY") or None)
        started = self.session.ask(RAY_CLUSTER, RayRequest(step=step, stack=self.stack, order=order, keys=keys))
        return {"changed": True, "diff": diff, "node": started["nodes"][self.stack]}

    def _head(self) -> _StepResult:
        if self.host.name != self.layout.head:
            return {}
        running = self._registered(self.host.name, "survey")["survey"]["node"]
        return {"node": running} if running else self._start("head", {})

    def _token(self) -> _StepResult:
        if not self.no_log:
            raise InputError("the step `token` returns a secret", hint="set `no_log: true` on its task")
        if self._troubles(before="worker") or self.check_mode or self.host.name != self.layout.head:
            return {}
        joining = set(self.layout.starting) - {self.host.name}
        return {"token": self._call("token", self.stack)["token"]} if joining else {}

    def _worker(self) -> _StepResult:
        head = self.layout.head
        if self.host.name == head or self.host.name not in self.layout.starting:
            return {}
        # The token is registered under the name of the next step, which overwrites it.
        token = self._registered(head, "prove").get("token")
        return self._start("worker", self._registered(head, "head").get("node") or {}, token)

    def _prove(self) -> _StepResult:
        if self.host.name != self.layout.head:
            return {}
        addresses = {host: place["ip"] for host, place in self.layout.places.items()}
        result = self._call("prove", self.stack, {"addresses": addresses})
        if failed := [check for check in result["proof"]["checks"] if check["status"] == "failed"]:
            cause = "\n".join(f"{check['name']}: {check['detail']}" for check in failed)
            raise GpurigError("the cluster failed its checks", cause, _NETWORK_HINT, failed[0]["log"] or "")
        return {"node": {**result["nodes"][self.stack], "members": result["proof"]["members"]}}

    def _finish(self) -> _StepResult:
        name = self.host.name
        started = any(self._registered(name, step).get("changed") for step in ("head", "worker"))
        if troubles := self._troubles():
            if started and not self.check_mode:
                self._call("stop", self.stack)
            origin = name if name in troubles else next(iter(troubles))
            trouble, kind = (
                troubles[origin]["trouble"],
                InputError if troubles[origin].get("bad_input") else GpurigError,
            )
            if origin != name and kind is GpurigError:
                raise GpurigError(f"the cluster was not started, because of {origin}", trouble["what"])
            raise kind(**trouble)
        nodes = [self._registered(name, step).get("node") for step in ("prove", "worker", "head")]
        nodes.append(self._registered(name, "survey")["survey"]["node"])
        node: NodeReport = next(filter(None, nodes), None) or {"state": "stopped"}
        notes = [*self.layout.notes * (name == self.layout.head), *node.get("left_out", ())]
        return self._report({self.stack: node}, [self.stack] * started) | {"notes": notes}

    def _status(self) -> _StepResult:
        if not self.session.has_runtime:
            return self._report({}, [])
        result = self._call("status", self.named_stack)
        for stack, members in result["members"].items():
            if members:
                result["nodes"][stack]["members"] = members
        return self._report(result["nodes"], [])

    def _stop(self) -> _StepResult:
        if not self.session.has_runtime:
            return self._report({}, [])
        result = self._call("stop", self.named_stack)
        diff = {"before": "".join(f"Ray node of {stack}\n" for stack in result["stopped"]), "after": ""}
        return self._report(result["nodes"], result["stopped"]) | {"changed": bool(result["stopped"]), "diff": diff}

    def _usage(self, node: NodeReport) -> dict[str, str | None]:
        port, ssh = node["dashboard_port"], ssh_words(self.host, self.variable)
        submit = "ray job submit --working-dir . -- " if port else ""
        return {
            "tunnel": tunnel(port, ssh) if port and ssh else None,
            "dashboard": f"http://127.0.0.1:{port}" if port else None,
            "submit": f"source {node['env_file']} && {submit}python train.py",
        }

    def _report(self, nodes: Mapping[str, NodeReport], changed: list[str]) -> _StepResult:
        stacks, lines = {}, []
        for stack, node in nodes.items():
            own = {key: value for key, value in node.items() if key not in ("checks", "left_out")}
            usage = self._usage(node) if node.get("env_file") else {}
            lines += [f"{key}: {value}" for key, value in usage.items() if value]
            stacks[stack] = {"changed": stack in changed, "ray": own | usage, "checks": node.get("checks", [])}
        return {"gpurig": {"stacks": stacks}, "usage": lines}
