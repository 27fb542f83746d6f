"""Runs the module of this name with a run's definition or a snapshot of its code, and follows the run."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

from ..module_utils.base.errors import GpurigError, InputError
from ..module_utils.base.files import digest
from ..module_utils.contract.runs import RUN_OPTIONS, RunAnswer, RunArguments, RunReport
from ..module_utils.contract.sharing import StackRuns
from ..plugin_utils.ansible_glue.action import Action, plain
from ..plugin_utils.ansible_glue.following import follower_of
from ..plugin_utils.runs import host_choice, node_start, orders, ray_layout
from ..plugin_utils.runs.client import RunClient, as_check, is_under_way
from ..plugin_utils.runs.orders import Order
from ..plugin_utils.session.following import TurnOver
from ..plugin_utils.transport.tunnel import ssh_words


class ActionModule(Action):
    OPTIONS = {
        **RUN_OPTIONS,
        "code": {"type": "str"},
        **{name: {"type": "dict", "default": {}} for name in ("sweep", "rooms")},
        "following": {"type": "dict"},
        "node_step": {"type": "str", "choices": [*node_start.STEPS, "outcome"]},
    }

    @cached_property
    def client(self) -> RunClient:
        ssh = ssh_words(self.host, self.variable)
        return RunClient(self.session, self.project, ssh, follower_of(self), check_mode=self.check_mode)

    @cached_property
    def asked(self) -> RunArguments:
        """What the module takes of the task's options."""
        return cast(RunArguments, {name: self.arguments[name] for name in RUN_OPTIONS})

    @cached_property
    def nodes(self) -> node_start.NodeStart:
        hosts, name = plain(self.variables["ansible_play_hosts_all"]), self.host.name
        settings = partial(ray_layout.settings_of, self.variable, name)
        return node_start.NodeStart(
            name, hosts, self.run_folder, self.asked, self.check_mode, lambda: self.client, self._order, settings
        )

    def perform(self) -> dict[str, Any]:
        orders.require_sound(self.asked)
        state = self.asked["state"]
        if state == "surveyed":
            return self._survey()
        step, started = self.arguments["node_step"], None
        if step in node_start.STEPS:
            return {"changed": False, "runs": [], "goes_on": getattr(self.nodes, step)()}
        if is_joint := step and self.nodes.is_wanted and not self.arguments.get("following"):
            started = self.nodes.outcome()
        order = self._own_order() if state == "started" and not is_joint else None
        if (is_joint or state == "started") and not (order or started):
            return {"changed": False, "runs": [], "gpurig": {"runs": []}}
        client = self.client
        try:
            return self._prove() if state == "proven" else self._serve(order, started)
        except TurnOver:
            return {"changed": client.changed, "notes": client.notes, "runs": [], "following": client.follower.memory}

    def _order(self) -> Order:
        code, sweep = self.arguments["code"], self.arguments["sweep"]
        return orders.make(self.project, self.asked, code, sweep, digest(self.run_id), self._published)

    def _published(self) -> StackRuns | None:
        visit = self.session.visit if self.project.settings.root else None
        return visit["runs"] if visit else None

    def _survey(self) -> dict[str, Any]:
        order = self._order()
        try:
            # A smoke run is there to prove each host.
            room = {} if order.definition["steps"] else self.client.survey(order)
        except GpurigError as error:
            room = {"refusal": " ".join(f"{error.what}: {error.cause}".rstrip(": ").split())}
        return {"changed": False, "runs": [], "room": room}

    def _own_order(self) -> Order | None:
        """With the variants that fall to this host. Every host works out the same answer."""
        rooms, order = self.arguments["rooms"], self._order()
        if not rooms or order.definition["steps"]:
            return order
        speaker = max(rooms, key=lambda name: bool(rooms[name]))
        rooms = {name: room or {"refusal": "it cannot be reached"} for name, room in rooms.items()}
        try:
            hosts = host_choice.assign(rooms, len(order.variants), self.asked["queue"] or self.asked["share"])
        except GpurigError:
            if self.host.name == speaker:
                raise
            return None
        own = [variant for variant, host in zip(order.variants, hosts, strict=True) if host == self.host.name]
        if self.host.name == hosts[0]:
            passed_over = {name: room["refusal"] for name, room in rooms.items() if "refusal" in room}
            self.client.notes += [name + orders.PASSED_OVER + why for name, why in passed_over.items()]
        return replace(order, variants=own) if own else None

    def _serve(self, order: Order | None, started: RunAnswer | None) -> dict[str, Any]:
        client, state = self.client, self.asked["state"]
        memory, commands = client.follower.memory, {}
        if "unfollowed" not in memory:
            result = started or (client.start(order) if order else self._existing())
            if state == "listed":
                runs = list(map(client.with_tunnel, result["runs"]))
                return {"changed": False, "runs": runs, "gpurig": {"runs": runs}}
            if state == "stopped":
                return self._result({"runs": list(map(client.finish, result["runs"]))}, [])
            if state == "followed" and any(map(self._is_anothers, result["runs"])):
                return self._result({"runs": result["runs"]}, [])
            client.announce(result["runs"])
            client.note_what_has_moved(result, is_new=state == "started")
            memory.update({"unfollowed": result["runs"], "followed": []})
            commands = {key: value for key, value in result.items() if key in ("command", "commands", "sbatch")}
        to_end = self.arguments["wait"] or state == "followed"
        while memory["unfollowed"]:
            run = memory["unfollowed"][0]
            has_news = not is_under_way(run) or run.get("port") or run.get("dashboard_port")
            if to_end and run.get("sweep") and "run" not in memory:
                self.host.say(f"following {run['id']}")
            if run["id"] and (to_end or has_news):
                run = client.follow(run["id"], self.asked["output"], until_running=not to_end)
            memory.update({"unfollowed": memory["unfollowed"][1:], "followed": [*memory["followed"], run]})
        runs = list(map(client.finish, memory["followed"]))
        return self._result({"runs": runs, **commands}, runs)

    def _is_anothers(self, run: RunReport) -> bool:
        """The head of a run on several nodes speaks for it, if that host is asked too."""
        head = nodes[0]["name"] if (nodes := run.get("nodes")) and not run.get("slurm") else self.host.name
        return head != self.host.name and head in self.variables["ansible_play_hosts_all"]

    def _result(self, report: dict[str, Any], judged: list[RunReport]) -> dict[str, Any]:
        errors = [str(GpurigError(**error)) for run in judged if (error := run.get("error"))]
        own = {"changed": self.client.changed, "notes": self.client.notes, "runs": report["runs"]}
        return {**self.reported({**report, "errors": errors}), **own}

    def _existing(self) -> RunAnswer:
        if self.asked["state"] != "listed" and not self.asked["id"]:
            raise InputError(f"state {self.asked['state']} needs `id`", hint="`gpurig run --list` shows the runs")
        return self.client.call(self.asked, {}) if self.session.has_runtime else {"runs": []}

    def _prove(self) -> dict[str, Any]:
        stacks, runs = {}, []
        for loaded in self.project.stacks:
            if self.arguments["stack"] in (None, loaded.stack.name):
                try:
                    own = self.client.prove(loaded, self.arguments["prefix"], self.arguments["again"])
                except GpurigError:
                    if not self.check_mode:
                        raise
                    # A dry run has installed nothing that a run could start in.
                    self.client.changed = True
                    continue
                stacks[loaded.stack.name] = {"checks": list(map(as_check, own))}
                runs += own
        return self._result({"stacks": stacks, "runs": runs}, runs)
