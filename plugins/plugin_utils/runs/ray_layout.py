"""Lays a Ray cluster out from its hosts' surveys: whether they may form one, which is the head, and on what network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from typing import Annotated, cast

from pydantic import Field, NonNegativeInt, model_validator

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.contract.ray import NodeOrder, RaySurvey
from ...module_utils.ray import interfaces, node
from ..config.documents import Document, Model

PREFIX = "gpurig_ray_"
Port = Annotated[int, Field(ge=1024, le=65535)]
_SHOWN_DIFFERENCES = 8
_MAIN = ("conda python", "python ray", "python torch", "python vllm", "python sglang", "python transformers")
_STOP_FIRST = "stop it there first, with `gpurig ray stop`"


class RaySettings(Model):
    head: str | None = None
    address: IPv4Address | None = None
    port: Port | None = None
    dashboard_port: Port | None = None
    gpus: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _distinct(self) -> RaySettings:
        if self.port and self.port == self.dashboard_port:
            raise ValueError("the head and its dashboard cannot share a port")
        return self


def settings_of(variable: Callable[[str], object], host: str) -> NodeOrder:
    given = {name: variable(PREFIX + name) for name in RaySettings.model_fields}
    return cast(NodeOrder, read_settings(given, host).model_dump(mode="json"))


def read_settings(given: Mapping[str, object], host: str) -> RaySettings:
    data = {name: value for name, value in given.items() if value not in (None, "")}
    return Document(f"the `{PREFIX}` variables of {host}", data).parse(RaySettings)


@dataclass(frozen=True)
class RayLayout:
    head: str
    places: dict[str, NodeOrder]
    """Each host's `ip` and `interface`."""
    starting: list[str]
    notes: list[str]


def _differences(first: str, other: str, surveys: Mapping[str, RaySurvey]) -> list[str]:
    ours, theirs = surveys[first]["contents"], surveys[other]["contents"]
    lines = [
        f"{subject}: {ours.get(subject, 'none')} on {first}, {theirs.get(subject, 'none')} on {other}"
        for subject in sorted(
            {*ours, *theirs}, key=lambda each: (each not in _MAIN, (each in ours) != (each in theirs), each)
        )
        if ours.get(subject) != theirs.get(subject)
    ]
    ours, theirs = surveys[first]["parts"], surveys[other]["parts"]
    parts = [key for key in sorted({*ours, *theirs}) if ours.get(key) != theirs.get(key)]
    more = [f"and {len(lines) - _SHOWN_DIFFERENCES} more"] * (len(lines) > _SHOWN_DIFFERENCES)
    return lines[:_SHOWN_DIFFERENCES] + more or [f"{first} and {other} differ in the lock's {', '.join(parts)}"]


def require_one_lock(stack: str, surveys: Mapping[str, RaySurvey]) -> None:
    groups: dict[str, list[str]] = {}
    for host, survey in surveys.items():
        groups.setdefault(survey["digest"], []).append(host)
    first, *others = groups.values()
    if others:
        lines = [line for group in others for line in _differences(first[0], group[0], surveys)]
        sides = " / ".join(", ".join(group) for group in groups.values())
        hint = "apply the stack to all of them; if their hardware needs different builds, make a cluster of each kind"
        if any(survey["outdated"] for survey in surveys.values()):
            hint = "the running nodes have an earlier generation: stop the cluster, and start it again"
        raise GpurigError(f"the hosts have different locks of stack {stack}: {sides}", "\n".join(lines), hint)


def _head(surveys: Mapping[str, RaySurvey]) -> str:
    asked = sorted({head for survey in surveys.values() if (head := survey["settings"]["head"])})
    nodes = {host: survey["node"] for host, survey in surveys.items() if survey["node"]}
    running = [host for host, each in nodes.items() if each["role"] == "head"]
    if len(asked) > 1 or (asked and asked[0] not in surveys):
        what = f"`{PREFIX}head` names {' and '.join(asked)}"
        raise InputError(what, hint=f"name one of {', '.join(surveys)}, the same for every host")
    head = [*asked, *running, *surveys][0]
    for host, each in nodes.items():
        if each["state"] == "starting":
            raise GpurigError(f"another gpurig is starting Ray on {host}", hint="wait for it, and try again")
        if head not in nodes or each["cluster"] != nodes[head]["cluster"] or nodes[head]["role"] != "head":
            what = f"{host} is a {each['role']} of the cluster at {each['address']}, whose head is not {head}"
            raise GpurigError(what, hint=f"select that cluster's head too and leave it the head, or {_STOP_FIRST}")
    return head


def _candidates(host: str, survey: RaySurvey, alone: bool) -> dict[IPv4Interface, str]:
    """The addresses that the host's settings allow, the default route's first."""
    listed = sorted(survey["interfaces"], key=lambda each: (each["name"] == "lo", not each["default"]))
    every = {IPv4Interface(each["address"]): each["name"] for each in listed if alone or each["name"] != "lo"}
    address, pattern = survey["settings"]["address"], survey["nccl_interface"]
    if survey["node"]:
        address = survey["node"]["ip"]
    if address:
        found, asked = {key: name for key, name in every.items() if str(key.ip) == address}, f"address {address}"
    else:
        found = {key: name for key, name in every.items() if not pattern or interfaces.matches(name, pattern)}
        asked = f"interface {pattern}" if pattern else "network"
    if not found:
        cause = "it has " + (", ".join(f"{name} ({key.ip})" for key, name in every.items()) or "only loopback")
        hint = f"name one that the hosts share, as `interface` in `gpurig_nccl` or as `{PREFIX}address`"
        raise GpurigError(f"{host} has no {asked}", cause, hint)
    return found


def places(head: str, surveys: Mapping[str, RaySurvey]) -> dict[str, NodeOrder]:
    every = {host: _candidates(host, survey, len(surveys) == 1) for host, survey in surveys.items()}
    # Docker's and libvirt's bridges have the same address on every host.
    counts = Counter(key.ip for found in every.values() for key in found)
    usable = {host: [key for key in found if counts[key.ip] == 1] for host, found in every.items()}
    if twins := [host for host, found in usable.items() if not found]:
        cause = f"{twins[0]} has only {', '.join(str(key.ip) for key in every[twins[0]])}, and so has another"
        hint = "list each machine once; containers on different machines need a network that joins them"
        raise GpurigError("the hosts cannot be told apart by their addresses", cause, hint)
    shared = (key.network for key in usable[head])
    network = next((net for net in shared if all(any(key.ip in net for key in each) for each in usable.values())), ())
    chosen = {host: next((key for key in found if key.ip in network), found[0]) for host, found in usable.items()}
    return {host: {"ip": str(key.ip), "interface": every[host][key]} for host, key in chosen.items()}


def lay_out(stack: str, surveys: Mapping[str, RaySurvey]) -> RayLayout:
    """Raises, before any node starts, whatever is known to keep these hosts from forming a cluster."""
    require_one_lock(stack, surveys)
    node.require_tokens(stack, next(iter(surveys.values()))["contents"].get("python ray"))
    head = _head(surveys)
    found = places(head, surveys)
    for survey in surveys.values():
        if survey["obstacle"]:
            raise GpurigError(**survey["obstacle"])
    notes = []
    if any(survey["outdated"] for survey in surveys.values()):
        notes.append(f"the cluster runs an earlier generation of {stack}; stop and start it to use the current one")
    if len(roots := sorted({survey["root"] for survey in surveys.values()})) > 1:
        notes.append(f"the hosts' roots differ ({', '.join(roots)}), so a model's path is not the same on all")
    return RayLayout(head, found, [host for host, survey in surveys.items() if not survey["node"]], notes)
