"""Turns a command for one node into that of each node of several: ranks, sizes and the address where they meet."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import GpurigError
from ...contract.nodes import RunNode
from ...contract.runs import RunDefinition

_ON_RAY = ("verl", "easyr1")
_PYTHON = re.compile(r"python[\d.]*")
_MODULES = {
    "torch.distributed.run": "torchrun",
    "torch.distributed.launch": "torchrun",
    "accelerate.commands.launch": "accelerate",
    "deepspeed.launcher.runner": "deepspeed",
}
# The launchers' options that take no value, and may stand just before a program whose name does not end with .py.
_SWITCHES = re.compile(r"m|module|no_python|run_path|standalone|use_\w+|multi_gpu|cpu|debug|q|quiet|no_local_rank")
_REPLACED = {
    "torchrun": r"nnodes|node_rank|master_(addr|port)|standalone|rdzv_(backend|endpoint|id)|local_addr",
    "accelerate": r"num_(processes|machines)|machine_rank|main_process_\w+|rdzv_backend|deepspeed_multinode_launcher",
    # All but these are for the program that reaches the other hosts by SSH, whose place the workers take.
    "deepspeed": r"(?!(module|no_python|no_local_rank|enable_each_rank_log|bind_core\w+)$).*",
}
_SPREADS = ("multi_gpu", "use_deepspeed", "use_fsdp", "use_tp", "use_megatron_lm")
_ONE_PROCESS = re.compile(r"distributed_type\W+(NO|MULTI_CPU)\b")


def count(definition: RunDefinition) -> int:
    return definition.get("nodes", 1)


def uses_ray(definition: RunDefinition) -> bool:
    """verl and EasyR1 start a Ray of their own where they find none, but only on one node."""
    return definition["ray"] or (count(definition) > 1 and definition["framework"] in _ON_RAY)


def have_own_folders(nodes: Sequence[RunNode]) -> bool:
    return any(node["folder_of"] for node in nodes)


def splits_checkpoints(definition: RunDefinition, nodes: Sequence[RunNode]) -> bool:
    """In verl and EasyR1, each rank saves its own share."""
    return definition["framework"] in _ON_RAY and not definition["steps"] and have_own_folders(nodes)


def params(definition: RunDefinition, given: Mapping[str, str], run: str, nodes: Sequence[RunNode]) -> dict[str, str]:
    """What the framework must be told beyond `given`, its parameters on one node."""
    if count(definition) == 1 or definition.get("submitted"):
        return {}
    if definition["framework"] in _ON_RAY:
        return {"trainer.nnodes": str(count(definition))}
    is_inside = f"{given.get('output_dir')}/".startswith(f"{run}/")
    if definition["framework"] != "trl" or not is_inside or not have_own_folders(nodes):
        return {}
    if len({node["folder_of"] for node in nodes}) < len(nodes):
        cause = "those that share it would write the same checkpoint files at the same time"
        raise GpurigError("only some of the nodes share their root", cause, "choose hosts that all share it, or none")
    # Each node loads the whole checkpoint when the run is resumed.
    return {"save_on_each_node": "true"}


def kind(argv: Sequence[str]) -> tuple[str | None, int]:
    """The launcher, or `python` for a script without one, and the number of words that name it."""
    program = os.path.basename(argv[0])
    if _PYTHON.fullmatch(program):
        at = next((at for at, word in enumerate(argv) if at and word not in ("-u", "-B", "-O")), 0)
        module = argv[at + 1] if argv[at] == "-m" and at + 1 < len(argv) else ""
        return (_MODULES[module], at + 2) if module in _MODULES else ("python", 0)
    if program == "accelerate-launch" or [program, *argv[1:2]] == ["accelerate", "launch"]:
        return "accelerate", 1 + (program == "accelerate")
    return (program, 1) if program in ("torchrun", "deepspeed") else ("python" if program.endswith(".py") else None, 0)


def _options(words: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """A launcher's own options by name, and the rest."""
    found, rest = {}, list(words)
    while rest and rest[0].startswith("-"):
        name, has_value, __ = rest[0].lstrip("-").partition("=")
        name, after = name.replace("-", "_"), "".join(rest[1:2]) or "-"
        length = 1 if has_value or _SWITCHES.fullmatch(name) or after.startswith("-") or after.endswith(".py") else 2
        found[name], rest = rest[:length], rest[length:]
    return found, rest


def _spreads(options: Mapping[str, list[str]], cwd: str) -> bool:
    """Unless it is told how to spread the work, accelerate lets each node with one card train alone, in silence."""
    if "cpu" in options:
        hint = "leave --cpu out, and give --cards 0"
        raise GpurigError("`accelerate launch --cpu` starts processes that do not work together", hint=hint)
    if any(name in options for name in _SPREADS) or "config_file" not in options:
        return any(name in options for name in _SPREADS)
    with contextlib.suppress(OSError):
        path = Path(cwd, options["config_file"][-1].removeprefix("--config_file=").removeprefix("--config-file="))
        return not _ONE_PROCESS.search(path.read_text(errors="replace"))
    return True


@dataclass(frozen=True)
class Rendezvous:
    nodes: Sequence[RunNode]
    rank: int
    cards: int
    port: int | str

    @property
    def _torchrun(self) -> dict[str, object]:
        place = {"node_rank": self.rank, "master_addr": self.nodes[0]["address"], "master_port": self.port}
        return {"nnodes": len(self.nodes), "nproc_per_node": self.cards or 1, **place}

    def variables(self, argv: Sequence[str], on_ray: bool) -> dict[str, str]:
        """By the names that scripts commonly read. With `PET_` they are the defaults of a script's torchrun."""
        found = {name.upper(): str(value) for name, value in self._torchrun.items()}
        if on_ray:
            return {name: found[name] for name in ("NNODES", "NPROC_PER_NODE")}
        return found if kind(argv)[0] else {**found, **{f"PET_{name}": value for name, value in found.items()}}

    def command(self, argv: Sequence[str], cwd: str) -> list[str]:
        launcher, length = kind(argv)
        if launcher is None:
            return list(argv)
        start, (options, rest), own = argv[:length], _options(argv[length:]), self._torchrun
        switches = []
        if launcher == "python":
            start, switches = ["python", "-m", "torch.distributed.run"], ["--no_python"]
        elif launcher == "torchrun" and any(name.startswith("nproc") for name in options):
            del own["nproc_per_node"]
        elif launcher == "accelerate":
            own = {"num_machines": len(self.nodes), "num_processes": len(self.nodes) * (self.cards or 1)}
            own.update(machine_rank=self.rank, main_process_ip=self.nodes[0]["address"], main_process_port=self.port)
            own.update(rdzv_backend="static", deepspeed_multinode_launcher="standard")
            switches = [] if _spreads(options, cwd) else ["--multi_gpu"]
        elif launcher == "deepspeed":
            cards = {node["name"]: [gpu["index"] for gpu in node["gpus"]] or [0] for node in self.nodes}
            del own["nnodes"], own["nproc_per_node"]
            own["world_info"] = base64.urlsafe_b64encode(json.dumps(cards).encode()).decode()
            start = ["python", "-m", "deepspeed.launcher.launch"]
        kept = [words for name, words in options.items() if not re.fullmatch(_REPLACED[launcher], name)]
        added = [f"--{name}={value}" for name, value in own.items()]
        return [*start, *added, *switches, *(word for words in kept for word in words), *rest]
