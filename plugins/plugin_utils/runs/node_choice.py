"""Chooses the inventory hosts of a run on several nodes, or says why they cannot work together. It asks no host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.contract.nodes import NodePlace, NodeSurvey, RunNode
from ...module_utils.contract.runs import RunReport
from ...module_utils.runs.nodes import agreement
from . import ray_layout


class Candidate(TypedDict, total=False):
    """What a host has answered. One that could not be reached has no key."""

    stack: str | None
    survey: NodeSurvey
    refusal: dict[str, str]
    is_login_node: bool
    resumes: RunReport
    """The run on several nodes that it knows by the given ID."""


@dataclass(frozen=True)
class NodeChoice:
    places: dict[str, NodePlace]
    """By rank."""
    cards: int
    """On each."""
    passed_over: dict[str, str]
    run_id: str | None

    @property
    def head(self) -> str:
        return next(iter(self.places))


def _why_not(host: Candidate) -> str:
    if refusal := host.get("refusal"):
        return " ".join(f"{refusal['what']}: {refusal['cause']}".rstrip(": ").split())
    if not (survey := host.get("survey")):
        return "it cannot be reached" if not host else "it has no folder of the run"
    return survey["obstacle"] or f"it has room with {_numbers(survey)} cards"


def _numbers(survey: NodeSurvey) -> str:
    return " or ".join(str(count) for count in sorted(survey["counts"]) if count <= survey["free"])


def _with_room(hosts: Mapping[str, Candidate], count: int) -> tuple[list[str], int]:
    """The hosts with the most idle cards, and the number of cards that each of them can give."""
    surveys = {name: host["survey"] for name, host in hosts.items() if "survey" in host}
    wished = {survey["host"]["settings"]["head"] for survey in surveys.values()}
    ranked = sorted(surveys, key=lambda name: (name not in wished, -surveys[name]["free"]))
    # A run that can do without a GPU still prefers one.
    for cards in sorted(
        dict.fromkeys(each for name in ranked for each in surveys[name]["counts"]), key=lambda n: not n
    ):
        able = [name for name in ranked if cards in surveys[name]["counts"] and cards <= surveys[name]["free"]][:count]
        if len(able) == count:
            return sorted(able, key=lambda name: (name not in wished, list(hosts).index(name))), cards
    refusals = [host["refusal"] for host in hosts.values() if "refusal" in host]
    if len(refusals) == len(hosts) and all(each == refusals[0] for each in refusals):
        raise GpurigError(**refusals[0])
    cause = "\n".join(f"{name}: {_why_not(host)}" for name, host in hosts.items())
    hint = "every node needs the same number of idle cards; see --cards and --share"
    raise GpurigError(f"{count} hosts do not have room for the run", cause, refusals[0]["hint"] if refusals else hint)


def _require_agreement(hosts: Mapping[str, Candidate]) -> None:
    peers = {name: host["survey"]["host"] for name, host in hosts.items()}
    for what, hint, values in (
        ("stacks", "name the STACK", {name: host["stack"] for name, host in hosts.items()}),
        ("roots", "give them the same `gpurig_root`", {name: peer["root"] for name, peer in peers.items()}),
    ):
        if len(set(values.values())) > 1:
            cause = ", ".join(f"{name} has {value}" for name, value in values.items())
            raise GpurigError(f"the hosts have different {what}, so a path is not the same on all", cause, hint)
    ray_layout.require_one_lock(str(next(iter(hosts.values()))["stack"]), peers)
    agreement.require({name: host["survey"]["fingerprints"] for name, host in hosts.items()})


def _of_resumed(hosts: Mapping[str, Candidate]) -> tuple[str | None, list[str]]:
    runs = {host["resumes"]["id"]: host["resumes"] for host in hosts.values() if "resumes" in host}
    if len(runs) > 1:
        raise InputError(f"the hosts mean different runs: {', '.join(map(str, runs))}", hint="give one of these ids")
    names = [node["name"] for run in runs.values() for node in run["nodes"] or ()]
    if absent := [name for name in names if name not in hosts]:
        what = f"run {next(iter(runs))} is on {', '.join(names)}, and {absent[0]} is not selected"
        raise InputError(what, hint=f"select them all: -l {','.join(names)}")
    return next(iter(runs), None), names


def choose(hosts: Mapping[str, Candidate], count: int | None) -> NodeChoice:
    """`hosts` are in the inventory's order. Without a `count` it is a resume, which keeps each host's rank."""
    run_id, fixed = (None, []) if count else _of_resumed(hosts)
    if logins := [name for name, host in hosts.items() if count and host.get("is_login_node")]:
        what = f"{logins[0]} is a Slurm login node, and one run cannot span a cluster and other hosts"
        raise InputError(what, hint="select that host alone with -l, or leave it out")
    if (count or 0) > len(hosts):
        raise InputError(f"--nodes is {count}, and {len(hosts)} hosts are selected", hint="select more, or give fewer")
    names, cards = _with_room({name: hosts[name] for name in fixed or hosts}, count or len(fixed))
    names = fixed or names
    _require_agreement({name: hosts[name] for name in names})
    found = ray_layout.places(names[0], {name: hosts[name]["survey"]["host"] for name in names})
    disks = [hosts[name]["survey"]["disk"] for name in names]
    nodes: list[RunNode] = [
        {"name": name, "host": "", "address": found[name]["ip"], "gpus": [], "folder_of": disks.index(disk)}
        for name, disk in zip(names, disks, strict=True)
    ]
    port = hosts[names[0]]["survey"]["port"]
    places = {
        name: NodePlace(rank=rank, nodes=nodes, interface=found[name]["interface"], port=port)
        for rank, name in enumerate(names)
    }
    unable = {name: _why_not(host) for name, host in hosts.items() if not host or "refusal" in host}
    return NodeChoice(places, cards, unable, run_id)
