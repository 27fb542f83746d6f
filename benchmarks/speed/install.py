"""A cold apply of torch and vLLM against the same work by hand, and one more package against the cold apply."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import tomli_w

from ansible_collections.gpurig.lab.plugins.module_utils.base import own_code
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest, write_file
from ansible_collections.gpurig.lab.plugins.module_utils.checks import verification
from ansible_collections.gpurig.lab.plugins.module_utils.install import conda, uv
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import host_tools
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.conda import SUBDIRS, with_real_channels
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from tests.support.hosts import Host, state_dir
from tests.support.lab import BIN, ROOT, RTX_3090, Lab, in_stack

from .rows import ROUNDS, Row, seconds

WORK = "/data/lab"
_CHECK = "PYTHONNOUSERSITE=1 python code/check.py"
_CHECKS = f"""
import json, os, pathlib, sys
from {own_code.PACKAGE} import checks, probe
work = pathlib.Path("{WORK}")
lock = json.loads((work / "lock.json").read_text())
folders = (work / name for name in ("tmp", "logs", "leases"))
python = pathlib.Path(sys.executable)
subject = checks.CheckedEnvironment(python, os.environ, *folders, lock, at_once={verification.AT_ONCE})
results = checks.run_checks(checks.catalogue(subject, probe.collect(gpus_only=True)), subject)
print(json.dumps({{result["name"]: result["status"] for result in results}}))
"""


class Taken(NamedTuple):
    """One install's figures by name, and how its checks ended."""

    figures: Mapping[str, float]
    statuses: Mapping[str, str]


def _settle() -> None:
    """So that no side pays for what the one before has left unwritten."""
    os.sync()


def _shell(host: Host, script: str) -> str:
    trust = ("SSL_CERT_FILE", "PIP_CERT", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY")
    variables = {"HOME": f"{WORK}/home", "TMPDIR": f"{WORK}/tmp", **dict.fromkeys(trust, host.ca_file)}
    start = f"set -e; export {shlex.join(f'{name}={value}' for name, value in variables.items())}; cd {WORK}"
    return str(host.run("bash -s", input=f"{start}; mkdir -p home tmp\n{script}", timeout=7200).stdout)


def _by_hand(name: str, host: Host, script: str, lock: Mapping[str, Any], scratch: Path) -> Taken:
    """The time of `script`, which ends in the environment that it has made, and of gpurig's checks in that."""
    own_code.copy(scratch)  # It holds what is imported, and so the checks.
    for path in scratch.rglob("*.py"):
        host.write(f"{WORK}/code/{path.relative_to(scratch)}", path.read_text())
    host.write(f"{WORK}/code/check.py", _CHECKS)
    host.write(f"{WORK}/lock.json", json.dumps(lock))
    said: list[str] = []
    _settle()
    took = seconds(lambda: said.append(_shell(host, f"{script}\n{_CHECK}")))
    return Taken({name: took}, json.loads(said[0].splitlines()[-1]))


def _give_tools(host: Host, controller: Controller) -> None:
    host.write(f"{WORK}/micromamba", host_tools.micromamba(controller, os.uname().machine).read_bytes(), 0o755)
    host.write(f"{WORK}/uv", (BIN / "uv").read_bytes(), 0o755)


def _guide(lock: Mapping[str, Any], controller: Controller, scratch: Path) -> Taken:
    """The guide's commands, with its smaller choice of CUDA packages, and the bound that makes vLLM work today."""
    versions = {entry["name"]: entry["version"] for entry in lock["python"]}
    pinned = {name: f"{name}=={versions[name]}" for name in ("torch", "torchvision", "torchaudio", "vllm")}
    cuda, channel = lock["plan"]["toolchain"]["cuda"], "--override-channels -c conda-forge"
    script = f"""
        . conda/etc/profile.d/conda.sh
        conda create -p {WORK}/env {channel} python=3.10 pip -y
        conda activate {WORK}/env
        export CUDA_HOME={WORK}/env
        pip install -U pip setuptools wheel ninja packaging
        pip install {pinned["torch"]} {pinned["torchvision"]} {pinned["torchaudio"]}
        conda install -y {channel} cuda-nvcc={cuda} cuda-cudart-dev={cuda}
        pip install {pinned["vllm"]} 'transformers<5'
    """
    with Host("guide") as host:
        _give_tools(host, controller)
        _shell(host, f"./micromamba create --yes --no-rc -r {WORK}/mamba -p {WORK}/conda -c conda-forge conda")
        return _by_hand("guide", host, script, {**lock, "python": []}, scratch)


def _activated(prefix: str) -> str:
    return f"export PATH={prefix}/bin:$PATH CXX={prefix}/bin/g++ CUDA_HOME={prefix}"


def _bare(lock: Mapping[str, Any], controller: Controller, scratch: Path, bytecode: bool) -> Taken:
    name, how = ("uv", "--compile-bytecode") if bytecode else ("uv-lazy", "")
    script = f"""
        ./micromamba create --yes --no-rc -r {WORK}/mamba -p {WORK}/env --file conda.txt
        ./uv pip install --python env --no-deps --require-hashes {how} -r python.txt
        {_activated(f"{WORK}/env")}
    """
    with Host("bare") as host:
        _give_tools(host, controller)
        host.write(f"{WORK}/conda.txt", conda.explicit_list(lock["conda"], with_real_channels(controller, [])[0]))
        host.write(f"{WORK}/python.txt", "\n".join(map(uv.pinned, lock["python"])))
        return _by_hand(name, host, script, lock, scratch)


def _pixi_manifest(lock: Mapping[str, Any]) -> str:
    """Every package is pinned. With an empty map of names, pixi asks no server but the channel and the index."""
    platform = lock["plan"]["platform"]
    subdirs, system = [SUBDIRS[platform["arch"]]], {"libc": platform["glibc"]}
    workspace = {"name": "bench", "channels": ["conda-forge"], "platforms": subdirs, "conda-pypi-map": {}}
    builds = {each["name"]: {"version": f"=={each['version']}", "build": each["build"]} for each in lock["conda"]}
    wheels = {each["name"]: f"=={each['version']}" for each in lock["python"]}
    tables = {"system-requirements": system, "dependencies": builds, "pypi-dependencies": wheels}
    return tomli_w.dumps({"workspace": workspace, **tables})


def _give_pixi_lock(host: Host, lock: Mapping[str, Any]) -> None:
    """pixi's own, made once for all runs. It must name the very files of gpurig's."""
    host.write(f"{WORK}/pixi.toml", manifest := _pixi_manifest(lock))
    if not (kept := state_dir() / f"pixi-{digest(manifest)}.lock").exists():
        _shell(host, f"PIXI_CACHE_DIR={WORK}/locking pixi/bin/pixi lock && rm -rf .pixi")
        write_file(kept, host.path(f"{WORK}/pixi.lock").read_text())
    theirs = set(re.findall(r"sha256[:=] ?(\w{64})", text := kept.read_text()))
    ours = [*({each["sha256"]} for each in lock["conda"]), *(set(each["hashes"]) for each in lock["python"])]
    if len(theirs) != len(ours) or not all(theirs & each for each in ours):
        raise SystemExit(f"{kept} has other packages than gpurig's lock")
    host.write(f"{WORK}/pixi.lock", text)


def _pixi(lock: Mapping[str, Any], controller: Controller, scratch: Path, bytecode: bool) -> Taken:
    """pixi cannot compile bytecode, so Python does it afterwards, on all cores, for the files that gpurig compiles."""
    prefix = f"{WORK}/.pixi/envs/default"
    # Packages ship files that are not valid for this Python, and compileall then ends with 1.
    compiling = f"python -W ignore -m compileall -qq -j 0 -x /tests/ {prefix}/lib/python3.?? || [ $? = 1 ]"
    script = f"""
        pixi/bin/pixi install --frozen
        {_activated(prefix)}
        {compiling if bytecode else ""}
    """
    with Host("pixi") as host:
        _give_tools(host, controller)
        tool = host_tools._solved(controller, "pixi", ["pixi"], os.uname().machine)
        host.write(f"{WORK}/pixi.txt", conda.explicit_list(tool, with_real_channels(controller, [])[0]))
        _shell(host, f"./micromamba create --yes --no-rc -r {WORK}/mamba -p {WORK}/pixi --file pixi.txt")
        _give_pixi_lock(host, lock)
        return _by_hand("pixi" if bytecode else "pixi-lazy", host, script, lock, scratch)


class Peer(NamedTuple):
    label: str
    way: Callable[[Mapping[str, Any], Controller, Path], Taken]


PEERS = {
    "uv": Peer("micromamba and uv, with bytecode", partial(_bare, bytecode=True)),
    "pixi": Peer("pixi, with bytecode", partial(_pixi, bytecode=True)),
    "guide": Peer("the guide's conda and pip", _guide),
    "uv-lazy": Peer("micromamba and uv, without bytecode", partial(_bare, bytecode=False)),
    "pixi-lazy": Peer("pixi, without bytecode", partial(_pixi, bytecode=False)),
}
WITH_TARGETS = ("uv", "pixi", "guide")


def _gibibytes(host: Host) -> float:
    """Hard links count once."""
    return int(subprocess.check_output(["du", "-sB1", host.path(ROOT)]).split()[0]) / (1 << 30)


def _import_seconds(host: Host) -> float:
    return seconds(lambda: in_stack(host, "bench", "python -c 'import torch'"))


def _lab(folder: Path, host: Host) -> Lab:
    lab = Lab(folder, host)
    lab.variables["gpurig_hardware"] = RTX_3090
    lab.stack("bench", extends="torch-vllm")
    lab.gpurig("lock")
    return lab


def _apply(lock: Mapping[str, Any], folder: Path) -> Taken:
    with Host("node1") as host:
        lab = _lab(Path(tempfile.mkdtemp(dir=folder)), host)
        if lab.lock("bench")["digest"] != lock["digest"]:
            raise SystemExit("a package has had a release during the benchmark: start it again")
        applied = []
        _settle()
        figures = {"cold": seconds(lambda: applied.append(lab.apply()))}
        figures |= {"first": _import_seconds(host), "later": min(_import_seconds(host) for __ in range(3))}
        figures["disk"] = _gibibytes(host)
        _settle()
        figures["add"] = seconds(lambda: applied.append(lab.gpurig("add", "humanize")))
        carried = [each["name"] for each in applied[1].entry["checks"] if "carried_from" in each]
        print("`add` has carried over:", ", ".join(carried) or "no check", file=sys.stderr)
        figures["more disk"] = _gibibytes(host) - figures["disk"]
    return Taken(figures, applied[0].statuses)


def _in_turns(ways: Sequence[Callable[[], Taken]], rounds: int) -> dict[str, list[float]]:
    """Each round starts with another way, since the first to ask for a package may find the index's cache cold."""
    figures, statuses = defaultdict(list), []
    for number in range(rounds):
        start = number % len(ways)
        for way in (*ways[start:], *ways[:start]):
            taken = way()
            statuses.append(taken.statuses)
            if taken.statuses != statuses[0]:
                raise SystemExit(f"the checks by hand ended {taken.statuses}, and gpurig's {statuses[0]}")
            for name, figure in taken.figures.items():
                figures[name].append(figure)
            print(f"round {number + 1}:", *(f"{n} {f:.1f};" for n, f in taken.figures.items()), file=sys.stderr)
    return figures


def measure(folder: Path, peers: Sequence[str] = WITH_TARGETS, rounds: int = ROUNDS) -> Iterator[Row]:
    with Host("node1") as host:
        lock = _lab(folder, host).lock("bench")
    controller = Controller(cache=state_dir() / "controller")
    for fetch in (host_tools.micromamba, host_tools.runtime_packages, host_tools.uv_wheel):
        fetch(controller, os.uname().machine)
    by_hand = [partial(PEERS[name].way, lock, controller, folder / "code") for name in peers]
    took = _in_turns([partial(_apply, lock, folder), *by_hand], rounds)
    faster = min({"uv", "pixi"} & set(peers), key=lambda name: median(took[name]), default="")
    for name in peers:
        most = {faster: 1.0, "guide": 0.33}.get(name)
        yield Row("Cold apply from a lock", took["cold"], PEERS[name].label, took[name], most)
    yield Row("`gpurig add humanize`", took["add"], "the cold apply", took["cold"], 0.10)
    yield Row("The disk that it adds", took["more disk"], "the cold apply's", took["disk"], 0.03, "GiB")
    yield Row("First `import torch`", took["first"], "a later one", took["later"], None)
