"""A cold apply of torch and vLLM against the same work by hand, and one more package against the cold apply."""

from __future__ import annotations

import importlib
import json
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible_collections.gpurig.lab.plugins.module_utils import conda, detached, uv, verification
from ansible_collections.gpurig.lab.plugins.plugin_utils import tools
from ansible_collections.gpurig.lab.plugins.plugin_utils.controller import Controller
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.conda import with_real_channels
from tests.support.hosts import Host, state_dir
from tests.support.lab import BIN, ROOT, RTX_3090, Lab, in_stack

from .rows import Row, seconds

WORK = "/data/lab"
_CHECK = f"CUDA_HOME={WORK}/env PYTHONNOUSERSITE=1 python code/check.py"
_CHECKS = f"""
import json, os, pathlib, sys
from {detached.PACKAGE} import checks, probe
work = pathlib.Path("{WORK}")
lock = json.loads((work / "lock.json").read_text())
folders = (work / name for name in ("tmp", "logs", "leases"))
subject = checks.Subject(pathlib.Path(sys.executable), os.environ, *folders, lock, at_once={verification.AT_ONCE})
results = checks.run_checks(checks.catalogue(subject, probe.collect(gpus_only=True)), subject)
print(json.dumps({{result["name"]: result["status"] for result in results}}))
"""


def _settle() -> None:
    """So that no side pays for what the one before has left unwritten."""
    os.sync()


def _shell(host: Host, script: str) -> str:
    trust = ("SSL_CERT_FILE", "PIP_CERT", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY")
    variables = {"HOME": f"{WORK}/home", "TMPDIR": f"{WORK}/tmp", **dict.fromkeys(trust, host.ca_file)}
    start = f"set -e; export {shlex.join(f'{name}={value}' for name, value in variables.items())}; cd {WORK}"
    return str(host.run("bash -s", input=f"{start}; mkdir -p home tmp\n{script}", timeout=7200).stdout)


def _by_hand(host: Host, script: str, lock: Mapping[str, Any], wanted: Mapping[str, str], scratch: Path) -> float:
    """The time of `script`, which ends in the environment that it has made, and of gpurig's checks in that."""
    importlib.import_module(f"{detached.__package__}.checks")  # The copy holds what is imported.
    detached.copy_code(scratch)
    for path in scratch.rglob("*.py"):
        host.write(f"{WORK}/code/{path.relative_to(scratch)}", path.read_text())
    host.write(f"{WORK}/code/check.py", _CHECKS)
    host.write(f"{WORK}/lock.json", json.dumps(lock))
    said: list[str] = []
    _settle()
    took = seconds(lambda: said.append(_shell(host, f"{script}\n{_CHECK}")))
    if (found := json.loads(said[0].splitlines()[-1])) != wanted:
        raise SystemExit(f"the checks by hand ended {found}, and gpurig's {wanted}")
    return took


def _give_tools(host: Host, controller: Controller) -> None:
    host.write(f"{WORK}/micromamba", tools.micromamba(controller, os.uname().machine).read_bytes(), 0o755)
    host.write(f"{WORK}/uv", (BIN / "uv").read_bytes(), 0o755)


def _guide(lock: Mapping[str, Any], wanted: Mapping[str, str], controller: Controller, scratch: Path) -> float:
    """The guide's commands, with its smaller choice of CUDA packages, and the bound that makes vLLM work today."""
    versions = {entry["name"]: entry["version"] for entry in lock["python"]}
    pinned = {name: f"{name}=={versions[name]}" for name in ("torch", "torchvision", "torchaudio", "vllm")}
    cuda, channel = lock["plan"]["toolchain"]["cuda"], "--override-channels -c conda-forge"
    script = f"""
        . conda/etc/profile.d/conda.sh
        conda create -p {WORK}/env {channel} python=3.10 pip -y
        conda activate {WORK}/env
        pip install -U pip setuptools wheel ninja packaging
        pip install {pinned["torch"]} {pinned["torchvision"]} {pinned["torchaudio"]}
        conda install -y {channel} cuda-nvcc={cuda} cuda-cudart-dev={cuda}
        pip install {pinned["vllm"]} 'transformers<5'
    """
    with Host("guide") as host:
        _give_tools(host, controller)
        _shell(host, f"./micromamba create --yes --no-rc -r {WORK}/mamba -p {WORK}/conda -c conda-forge conda")
        return _by_hand(host, script, {**lock, "python": []}, wanted, scratch)


def _bare(lock: Mapping[str, Any], wanted: Mapping[str, str], controller: Controller, scratch: Path, how: str) -> float:
    script = f"""
        ./micromamba create --yes --no-rc -r {WORK}/mamba -p {WORK}/env --file conda.txt
        ./uv pip install --python env --no-deps --require-hashes {how} -r python.txt
        export PATH={WORK}/env/bin:$PATH CXX={WORK}/env/bin/g++
    """
    with Host("bare") as host:
        _give_tools(host, controller)
        host.write(f"{WORK}/conda.txt", conda.explicit_list(lock["conda"], with_real_channels(controller, [])[0]))
        host.write(f"{WORK}/python.txt", "\n".join(map(uv.pinned, lock["python"])))
        return _by_hand(host, script, lock, wanted, scratch)


def _gibibytes(host: Host) -> float:
    """Hard links count once."""
    return int(subprocess.check_output(["du", "-sB1", host.path(ROOT)]).split()[0]) / (1 << 30)


def _import_seconds(host: Host) -> float:
    return seconds(lambda: in_stack(host, "bench", "python -c 'import torch'"))


def measure(folder: Path, baselines: bool = True) -> Iterator[Row]:
    with Host("node1") as host:
        lab = Lab(folder, host)
        lab.variables["gpurig_hardware"] = RTX_3090
        lab.stack("bench", extends="torch-vllm")
        lab.gpurig("lock")
        controller = Controller(cache=state_dir() / "controller")
        for fetch in (tools.micromamba, tools.runtime_packages, tools.uv_wheel):
            fetch(controller, os.uname().machine)
        lock, applied = lab.lock("bench"), []
        _settle()
        cold = seconds(lambda: applied.append(lab.apply()))
        first, later = _import_seconds(host), min(_import_seconds(host) for __ in range(3))
        yield Row("First `import torch`", first, "a later one", later, None)
        before = _gibibytes(host)
        _settle()
        added = seconds(lambda: lab.gpurig("add", "humanize"))
        yield Row("`gpurig add humanize`", added, "the cold apply", cold, 0.25)
        yield Row("The disk that it adds", _gibibytes(host) - before, "the cold apply's", before, 0.03, "GiB")
    if baselines:
        wanted, work = applied[0].statuses, "Cold apply from a lock"
        yield Row(work, cold, "the guide's conda and pip", _guide(lock, wanted, controller, folder / "code"), 0.5)
        for how, most, which in (("--compile-bytecode", 1.25, "with"), ("", None, "without")):
            took = _bare(lock, wanted, controller, folder / "code", how)
            yield Row(work, cold, f"micromamba and uv, {which} bytecode", took, most)
