"""What one host does for a cluster: describe itself, start or stop its node, and as the head prove the whole."""

from __future__ import annotations

import contextlib
import json
import socket
from collections.abc import Mapping
from pathlib import Path
from secrets import token_hex
from typing import cast

from .. import probe
from ..activation import activate
from ..base import own_code, process, process_tree
from ..base.errors import GpurigError, certain
from ..base.files import digest, remove_tree, scratch
from ..base.records import read_record, write_record
from ..base.root_paths import Root
from ..checks import gpu_leases, verification
from ..contract import units
from ..contract.context import Context
from ..contract.lock import Lock
from ..contract.ray import ClusterMember, ClusterProof, NodeFacts, NodeOrder, NodeRecord, NodeReport, RaySurvey
from ..contract.results import CheckResult
from ..generations import lifecycle
from . import cluster_check, interfaces, node, resources
from .cluster_node import ClusterNode, Launch, need_of, no_cards, subject_of, supervise

CHECKS = ("ray_job", "ray_token", "ray_all_reduce")
_STOP_SECONDS = 120


def _head(member: ClusterNode) -> NodeRecord | None:
    record = member.read()
    return record if record and (record["state"], record["role"]) == ("running", "head") else None


def _drive(member: ClusterNode, record: NodeRecord, expected: int, *names: str) -> ClusterProof:
    """Run cluster_check.py. Its first answer lists the nodes, and the others are the named checks."""
    log = member.job.log.with_name("proof.log") if names else None
    with scratch(member.temp, "proof") as folder:
        argv = own_code.script_command(Path(record["prefix"], "bin/python"), folder, cluster_check)
        outcome = process.run(
            [*argv, str(expected), *names],
            env={**verification.users_environment(), **record["env"]},
            cwd=folder,
            log=log,
            timeout=cluster_check.SECONDS * (1 + 2 * len(names)),
            secrets=[(member.temp / "token").read_text()],
        )
    lines = outcome.output.splitlines()
    answers = [
        json.loads(line.removeprefix(cluster_check.MARK)) for line in lines if line.startswith(cluster_check.MARK)
    ]
    if len(answers) <= len(names):
        what = f"the Ray cluster at {record['address']} does not answer"
        raise GpurigError(what, outcome.tail(), "stop it with `gpurig ray stop`, and start it again", str(log or ""))
    checks = [cast(CheckResult, {**check, "log": str(log)}) for check in answers[1:]]
    return {"members": answers[0]["members"], "checks": checks}


def members(root: Root, stack: str) -> list[ClusterMember] | None:
    """The living nodes, as the head knows them now. None on any other host."""
    member = ClusterNode(root, stack)
    record = _head(member)
    return _drive(member, record, 0)["members"] if record else None


def stacks(root: Root) -> list[str]:
    """The stacks that have a node on this host."""
    return sorted(path.parent.name for path in ClusterNode.parent(root).glob("*/node.json"))


def describe(root: Root, stack: str) -> NodeReport:
    member = ClusterNode(root, stack)
    if not (record := member.read()):
        return {"state": "stopped"}
    shown = cast(NodeReport, {key: record.get(key) for key in NodeFacts.__annotations__} | {"log": str(member.job.log)})
    if record["state"] == "ended":
        return {**shown, "error": str(GpurigError(**record["error"]))}
    if _head(member):
        shown.update({"env_file": str(member.env_file), "token_file": str(member.temp / "token")})
        shown["checks"] = proof["checks"] if (proof := read_record(member.folder / "proof.json", ClusterProof)) else []
    return {**shown, "left_out": record.get("left_out", [])}


def _reaches(address: str) -> bool:
    host, __, port = address.rpartition(":")
    return resources.answers(host, int(port), timeout=15)


def as_peer(context: Context, lock: Lock) -> RaySurvey:
    """What must agree among hosts that work together, and their networks."""
    return {
        "node": None,
        "hostname": socket.gethostname(),
        "root": str(context.root.path),
        "digest": lock["digest"],
        "outdated": False,
        "contents": units.contents(lock),
        "parts": {key: digest(value) for key, value in lock.items() if key not in ("digest", "variant", "inputs")},
        "interfaces": interfaces.listed(),
        "nccl_interface": context.settings["env"].get("NCCL_SOCKET_IFNAME"),
        "obstacle": None,
    }


def survey(context: Context, stack: str, gpus: int | None) -> RaySurvey:
    """All that the controller needs to lay a cluster out. It writes nothing."""
    current, own = lifecycle.current_context(context, stack), describe(context.root, stack)
    # A worker lingers for a minute after it has lost its head.
    live = own["state"] in ("starting", "running") and (own["role"] == "head" or _reaches(certain(own["address"])))
    lock = (lifecycle.Generation(Path(own["prefix"])).lock if live else None) or current.lock
    facts = gpu_leases.settled(probe.collect(gpus_only=True))
    need, subject = need_of(gpus, facts), subject_of(context.root, current.prefix, {}, context.settings["gpus"])
    holds_cards = own["state"] in ("starting", "running")
    obstacle = gpu_leases.choose(need, subject, facts).obstacle if need and not holds_cards else None
    return {
        **as_peer(context, lock),
        "node": own if live else None,
        "outdated": lock["digest"] != current.lock["digest"],
        "obstacle": no_cards(obstacle).as_dict() if obstacle else None,
    }


def _stop(member: ClusterNode) -> None:
    if record := member.read():
        # The supervisor alone is asked first, so that it can end Ray in order and keep its logs.
        member.job.stop()
        member.job.follow(_STOP_SECONDS)
        if stuck := process_tree.end_recorded(record["processes"]):
            cause = f"the processes {', '.join(map(str, stuck))} outlive SIGKILL, as when the GPU driver hangs"
            raise GpurigError("cannot stop the Ray node", cause, "only an administrator can reset the cards")
        resources.remove_link(resources.link_path(record["cluster"]), member.temp)
    job = member.job
    for path in (member.temp, member.env_file, member.folder / "proof.json", job.code, job.mutex, job.status_file):
        remove_tree(path)
    with contextlib.suppress(OSError):
        member.folder.rmdir()


def _turn(context: Context, stack: str) -> contextlib.AbstractContextManager[None]:
    return context.exclusive(f"ray-{socket.gethostname()}-{stack}")


def stop(context: Context, stack: str) -> bool:
    member = ClusterNode(context.root, stack)
    if not member.read():
        return False
    if not context.check_mode:
        with _turn(context, stack):
            _stop(member)
    return True


def _require_ports(order: NodeOrder) -> None:
    if order["head"] and not _reaches(order["head"]):
        hint = (
            "choose the network that the hosts share with `interface` in `gpurig_nccl`, or `gpurig_ray_address`; "
            "if a firewall is between them, only an administrator can open it"
        )
        raise GpurigError(f"{socket.gethostname()} cannot reach the head at {order['head']}", hint=hint)
    for name, port in () if order["head"] else (("port", order["port"]), ("dashboard_port", order["dashboard_port"])):
        if port and not resources.is_free(port):
            hint = f"change `gpurig_ray_{name}`, or leave it out to get a free one"
            raise GpurigError(f"port {port} is in use on {socket.gethostname()}", hint=hint)


def start(context: Context, stack: str, order: NodeOrder, token: str | None, wandb_key: str | None) -> None:
    """Start the head, with a new token, or with `head` in the order a worker."""
    here, member = lifecycle.current_context(context, stack), ClusterNode(context.root, stack)
    _require_ports(order)
    env = {**activate.activated(here, verification.users_environment()), **context.settings["env"]}
    network = interfaces.variables(order["interface"])
    network.update({name: context.settings["env"][name] for name in network if name in context.settings["env"]})
    keys = {"HF_TOKEN": context.secrets.get("hf_token"), "WANDB_API_KEY": wandb_key}
    keys["MODELSCOPE_API_TOKEN"] = context.secrets.get("modelscope_token")
    env.update({**network, **{name: key for name, key in keys.items() if key}})
    record: NodeRecord = {
        "role": "worker" if order["head"] else "head",
        "prefix": str(here.prefix),
        "address": order["head"],
        "cluster": order["cluster"] or token_hex(4),
        "ip": order["ip"],
        "interface": order["interface"],
    }
    token, secrets = token if order["head"] else token_hex(32), [env.get(name, "") for name in keys]
    allowed = context.settings["gpus"]
    launch: Launch = {**order, "token": token, "secrets": secrets, "network": network, "allowed_gpus": allowed}
    arguments = {"root": str(context.root.path), "stack": stack, "record": record, "order": launch, "env": env}
    with _turn(context, stack):
        found = member.read()
        if found and found["state"] != "ended" and (found["role"] == "head" or found["cluster"] == order["cluster"]):
            raise GpurigError("another gpurig has just started this node", hint="run the command again")
        _stop(member)
        remove_tree(node.logs_of(member.job.log))
        member.job.start(supervise, arguments)
        member.job.follow(until=lambda status: status.get("state") == "running")
        if (found := member.read()).get("state") != "running":
            _stop(member)
            raise GpurigError(**{"what": "cannot start Ray", **found.get("error", {}), "log": str(member.job.log)})


def read_token(root: Root, stack: str) -> str:
    return (ClusterNode(root, stack).temp / "token").read_text()


def prove(context: Context, stack: str, expected: Mapping[str, str]) -> ClusterProof:
    """Check the cluster, unless these very nodes are proven. `expected` gives each host's address."""
    member = ClusterNode(context.root, stack)
    if not (record := _head(member)):
        raise GpurigError("the head has ended", node.tail(member.job.log), log=str(member.job.log))
    known = read_record(member.folder / "proof.json", ClusterProof)
    is_due = not known or any(
        each["status"] == "failed" or cluster_check.BUSY in each["detail"] for each in known["checks"]
    )
    if known and not is_due and _drive(member, record, len(expected))["members"] == known["members"]:
        return known
    proof = _drive(member, record, len(expected), *CHECKS)
    joined = {each["address"] for each in proof["members"]}
    if absent := [host for host, address in expected.items() if address not in joined]:
        hint = "the head must reach every worker, on any port: look for a firewall, or a wrong network"
        raise GpurigError(f"the head does not count {', '.join(absent)} among its nodes", hint=hint)
    write_record(member.folder / "proof.json", proof)
    return proof
