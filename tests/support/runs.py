"""Runs without an install: a generation around an existing interpreter, and stand-ins for GPUs and a trainer."""

import contextlib
import json
import os
import shlex
import sys
import uuid
from pathlib import Path

from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control, launch
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import LIVE
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import Run, definition
from tests.support.extensions import until

TRAINER = """
import argparse, os, pathlib, subprocess, sys, time
parser = argparse.ArgumentParser()
defaults = dict(steps=10, batch=8, length=8, fits=999, gradient=0.5, clipped=0.5, pause=0.0, out="", then="", first="")
for name, value in defaults.items():
    parser.add_argument("--" + name, type=type(value), default=value)
given = parser.parse_known_args()[0]
print("arguments", sys.argv[1:], "on cards", repr(os.environ["CUDA_VISIBLE_DEVICES"]))
exec(given.first)
if given.batch * given.length > given.fits:
    sys.exit("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.")
for step in range(1, given.steps + 1):
    time.sleep(given.pause)
    metrics = {"loss": 1 / step, "grad_norm": given.gradient, "reward": step / 10}
    print({**metrics, "completions/clipped_ratio": given.clipped})
    pathlib.Path(given.out, f"checkpoint-{step}").touch()
exec(given.then)
"""

_SMI = """
import json, sys
cards = json.load(open(sys.argv[0] + ".json"))
for word in sys.argv[1:]:
    option, _, fields = word.partition("=")
    apps = [{"gpu_uuid": card["uuid"], "pid": pid} for card in cards for pid in card["pids"]]
    rows = {"--query-gpu": cards, "--query-compute-apps": apps}
    for row in rows.get(option, ()):
        print(", ".join(str(row.get(field, "[N/A]")) for field in fields.split(",")))
"""
_SMI_SH = """
IFS=', '
for word; do for n in $cards; do
    pid=; [ -f /tmp/card-$n ] && read -r pid </tmp/card-$n
    case $word in --query-gpu=*) ;; --query-compute-apps=*) [ -n "$pid" ] || continue ;; *) continue ;; esac
    row=
    for field in ${word#*=}; do
        case $field in
            index) cell=$n ;; uuid | gpu_uuid) cell=GPU-$id-$n ;; name) cell='NVIDIA GeForce RTX 3090' ;;
            pid) cell=$pid ;; driver_version) cell=550.54.15 ;; compute_cap) cell=8.6 ;; memory.total) cell=24576 ;;
            memory.used | utilization.gpu) cell=0 ;; *) cell='[N/A]' ;;
        esac
        row="$row, $cell"
    done
    echo "${row#, }"
done; done
"""


class Cards:
    """An nvidia-smi in `folder`, whose cards a test can occupy."""

    def __init__(self, folder, count):
        folder.mkdir(parents=True)
        self.program, self.state = folder / "nvidia-smi", folder / "nvidia-smi.json"
        self.program.write_text(f"#!{sys.executable} -IS\n{_SMI}")
        self.program.chmod(0o755)
        card = {"name": "NVIDIA GeForce RTX 3090", "driver_version": "550.54.15", "compute_cap": "8.6", "pids": []}
        card |= {"memory.total": 24576, "memory.used": 1, "utilization.gpu": 0}
        self.state.write_text(json.dumps([{**card, "index": n, "uuid": f"GPU-{uuid.uuid4()}"} for n in range(count)]))

    def occupying(self, index, pids="[999999]"):
        """Python code that puts processes on a card."""
        return (
            f"import json; path = pathlib.Path({str(self.state)!r}); cards = json.loads(path.read_text()); "
            f"cards[{index}]['pids'] = {pids}; path.write_text(json.dumps(cards))"
        )

    def occupy(self, index):
        exec("import pathlib; " + self.occupying(index))


@contextlib.contextmanager
def cards_on(host, count):
    """An nvidia-smi on a test host. A card is busy while /tmp/card-N holds a process's number."""
    host.write(
        "/usr/bin/nvidia-smi",
        f"#!/bin/sh\ncards='{' '.join(map(str, range(count)))}' id={host.port}{_SMI_SH}",
        0o755,
        "root",
    )
    try:
        yield
    finally:
        host.path("/usr/bin/nvidia-smi").unlink()


class Rig:
    def __init__(self, root, python=sys.executable, sources=(), **settings):
        prefix = root / "generations/rl/0001-00000000"
        for folder in (prefix / "bin", prefix / ".gpurig", root / "tools"):
            folder.mkdir(parents=True)
        (prefix / "bin/python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (prefix / "bin/python").chmod(0o755)
        (prefix / "activate.sh").write_text(f"export PATH={shlex.quote(str(prefix))}/bin:$PATH\n")
        lock = {"stack": "rl", "digest": "0" * 16, "variant": "test", "models": [], "sources": list(sources)}
        (prefix / ".gpurig/lock.json").write_text(json.dumps(lock))
        secrets = {"hf_token": settings.pop("hf_token", None)}
        known = {"mirrors": {}, "proxy": None, "no_proxy": None, "ca_file": None, "env": {}, "gpus": None}
        known |= {"tools": {"certificates": os.devnull}, "model_dirs": []}
        self.context = Context(Root(root), known | settings, secrets, prefix, lock)

    def start(self, *arguments, cards=(), **keys):
        params = ({} if "command" in keys else {"out": "{run}/checkpoints"}) | keys.pop("params", {})
        run = Run(**{"framework": "trl", "command": ["python", "-c", TRAINER], "gpus": "0", "params": params, **keys})
        return launch.start(
            self.context, launch.RunRequest("test", definition({"test": run}, "test"), arguments, cards)
        )

    def run(self, *arguments, **keys):
        return ended(self.start(*arguments, **keys))


def ended(folder):
    until(lambda: folder.standing()["state"] not in LIVE and not os.path.lexists(folder.job.mutex), 300)
    return control.describe(folder)


def is_alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"
