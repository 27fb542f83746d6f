"""What must be true of a stack on a host. None of these runs gpurig's code there, or takes a GPU."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import pytest
from packaging.utils import canonicalize_name, canonicalize_version
from testinfra.host import Host

from ansible_collections.gpurig.lab.plugins.module_utils.activation.sitehook import is_network
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import human_size
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items

from .._api.testinfra import DOES_NOT_APPLY
from .plugin import Stack

_CACHES = ("TMPDIR", "HF_HOME", "XDG_CACHE_HOME", "PIP_CACHE_DIR")
_JIT_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUDA_CACHE_PATH")
# Other values may be secrets, so only their hashes leave the host.
_LOOK = """
import hashlib, importlib.metadata, json, os, site, sys
print(json.dumps({
    "prefix": sys.prefix,
    "version": "%d.%d" % sys.version_info[:2],
    "user_site": bool(site.ENABLE_USER_SITE),
    "packages": [[each.metadata["Name"], each.version] for each in importlib.metadata.distributions()],
    "paths": {name: os.environ.get(name, "") for name in sys.argv[1:]},
    "hashes": {name: hashlib.sha256(os.fsencode(value)).hexdigest() for name, value in os.environ.items()},
}))
"""


class _Seen(dict[str, Any]):
    def __repr__(self) -> str:
        return "<what the activated Python sees>"


@pytest.fixture(scope="session")
def seen(stack: Stack) -> _Seen:
    names = (*_CACHES, *_JIT_CACHES)
    done = stack.run("cd %s && python -B -c %s" + " %s" * len(names), f"{stack.prefix}/.gpurig", _LOOK, *names)
    if done.rc != 0:
        pytest.fail(f"Python does not start after activation: {done.stderr.strip()[-300:]}", pytrace=False)
    return _Seen(json.loads(done.stdout.splitlines()[-1]))


def _own_env(stack: Stack) -> dict[str, str]:
    locked = {name: hashlib.sha256(value.encode()).hexdigest() for name, value in stack.lock["env"].items()}
    return {**locked, **stack.target.wanted["env_hashes"]}


def test_root(host: Host, stack: Stack) -> None:
    """the root is a folder that you can write, and that not everyone can"""
    assert host.run("test -d %s && test -w %s", stack.root, stack.root).succeeded, f"you cannot write {stack.root}"
    assert not host.file(stack.root).mode & 0o002, f"everyone can write {stack.root}"


def test_disk(host: Host, stack: Stack) -> None:
    """the root's disk has its reserve free"""
    free = int(host.check_output("df -Pk %s", stack.root).splitlines()[-1].split()[-3]) * 1024
    reserve = stack.target.disk_reserve
    assert free >= reserve, f"{human_size(free)} are free, less than the reserve of {human_size(reserve)}"


def test_link(host: Host, stack: Stack) -> None:
    """the stack's link leads to one of its generations"""
    folder = host.file(f"{stack.root}/generations/{stack.name}").linked_to
    assert stack.prefix.rpartition("/")[0] == folder, f"{stack.link} leads to {stack.prefix}, which is no generation"


def test_lock(stack: Stack) -> None:
    """the current generation is that of the stack's lock"""
    wanted, lock = stack.target.wanted, stack.lock
    if stack.read(f"{stack.root}/generations/{stack.name}/hold.json").get("lock") == lock["digest"]:
        pytest.skip("the stack is held at an earlier lock by a rollback")
    # A controller that lacks the lock's file takes the host's copy, as an apply does.
    digest, made_from = wanted["locks"].get(lock["variant"], (lock["digest"], lock["inputs"]["stack"]))
    assert made_from == wanted["digest"], "the stack has changed since it was applied"
    assert digest == lock["digest"], f"the host has the lock {lock['digest']}, and the controller {digest}: apply it"


def test_python(stack: Stack, seen: _Seen) -> None:
    """activation gives the generation's Python, of the planned version and without the user site"""
    version = ".".join(stack.lock["plan"]["python"].split(".")[:2])
    assert seen["prefix"] == stack.prefix, f"activation gives the Python of {seen['prefix']}"
    assert seen["version"] == version, f"Python is {seen['version']}, and the plan has {version}"
    assert not seen["user_site"], "the user site is on"


def test_packages(stack: Stack, seen: _Seen) -> None:
    """every locked package is installed at its version"""
    found: dict[str, str] = {canonicalize_name(name): version for name, version in reversed(seen["packages"]) if name}
    wrong = [
        f"{entry['name']} is {found.get(entry['name'], 'missing')}, not {entry['version']}"
        for entry in stack.lock["python"]
        if canonicalize_version(found.get(entry["name"], "")) != canonicalize_version(entry["version"])
    ]
    wrong += [f"{each['name']} is missing" for each in stack.lock["extensions"] if each["name"] not in found]
    assert not wrong, "; ".join(wrong[:10])


def test_variables(stack: Stack, seen: _Seen) -> None:
    """activation sets the variables of the stack and of the inventory"""
    # Activation goes on to change these two.
    own = {name: value for name, value in _own_env(stack).items() if name not in ("PATH", "LD_LIBRARY_PATH")}
    if not own:
        pytest.skip(f"{DOES_NOT_APPLY}neither sets a variable")
    wrong = [name for name, value in own.items() if seen["hashes"].get(name) != value]
    assert not wrong, f"not as the stack or the inventory has them: {', '.join(wrong)}"


def test_caches(host: Host, stack: Stack, seen: _Seen) -> None:
    """caches and temp files lie under the root, and compiled kernels on a local disk"""
    paths = {name: path for name, path in seen["paths"].items() if name not in _own_env(stack)}
    outside = [name for name in _CACHES if name in paths and not paths[name].startswith(stack.root + "/")]
    assert not outside, f"outside the root: {', '.join(outside)}"
    for name in (each for each in _JIT_CACHES if each in paths):
        assert paths[name].startswith("/"), f"{name} is not set"
        nearest = 'p=%s; until [ -e "$p" ]; do p=$(dirname "$p"); done; df -PT "$p"'
        kind = host.check_output(nearest, paths[name]).splitlines()[-1].split()[-6]
        assert not is_network(kind), f"{name} lies on {kind}, a network file system: {paths[name]}"


def test_toolchain(stack: Stack) -> None:
    """the compilers of the environment start, and nvcc is the planned release"""
    toolchain = stack.lock["plan"]["toolchain"]
    if not toolchain:
        pytest.skip(f"{DOES_NOT_APPLY}the plan has no toolchain")
    assert stack.run('"$CXX" --version').succeeded, "$CXX does not start"
    if toolchain["cuda"]:
        found = re.search(r"release (\d+\.\d+)", stack.run('"$CUDA_HOME/bin/nvcc" --version').stdout)
        release = found[1] if found else "missing"
        assert toolchain["cuda"].split(".")[:2] == release.split("."), f"nvcc is {release}, not {toolchain['cuda']}"


def test_gpus(host: Host, stack: Stack) -> None:
    """the driver answers, and shows a card"""
    if not stack.lock["plan"]["capabilities"]:
        pytest.skip(f"{DOES_NOT_APPLY}the plan has no GPU")
    done = host.run("timeout 60 nvidia-smi --query-gpu=uuid --format=csv,noheader")
    shows_none = done.rc == 127 or "No devices were found" in done.stdout + done.stderr
    if shows_none and stack.target.declares_hardware:
        pytest.skip("its cards are declared or behind Slurm, and it shows none")
    assert done.succeeded and "GPU-" in done.stdout, f"nvidia-smi shows no card: {(done.stdout + done.stderr)[:200]}"


def test_downloads(host: Host, stack: Stack) -> None:
    """every file of the models and datasets is there, with its locked size"""
    listed = [item for item in download_items.of(stack.lock, Root(Path(stack.root))) if not item.own_path]
    if not listed:
        pytest.skip(f"{DOES_NOT_APPLY}the stack downloads no model or dataset")
    for item in listed:
        lines = host.run("find -L %s -type f -printf %s", str(item.folder), r"%s %P\n").stdout.splitlines()
        wrong = sorted({f"{file['size']} {file['path']}" for file in item.files} - set(lines))
        assert not wrong, f"{item.subject}: {wrong[0].partition(' ')[2]} is missing, or has another size"


def test_checked(host: Host, stack: Stack) -> None:
    """this very host has run the generation's checks, and none failed"""
    results = stack.read(f"{stack.prefix}/.gpurig/checks/{host.check_output('uname -n')}.json").get("results")
    assert results, "this host has not checked the current generation: apply or verify on it"
    failed = [name for name, result in results.items() if result["status"] == "failed"]
    assert not failed, f"failed when last run: {', '.join(failed)}"
