"""Runs each part of an inspection in a process of its own, with a time limit, so that none can end the rest."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import faulthandler
import json
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

from ..base import process_tree
from . import contents
from .report import Attempt, InspectionReport, Survey

MARK = "@gpurig-inspection "
# With the module to import, where that is not the package's name. Every extension of torch's is imported too.
_IMPORTED = {
    **{name: name.replace("-", "_") for name in ("numpy", "triton", "torchvision", "torchaudio", "flash-attn")},
    **{name: name for name in ("vllm", "sglang", "xformers", "deepspeed", "bitsandbytes", "accelerate", "datasets")},
    **{name: name for name in ("peft", "trl", "ray", "verl", "wandb")},
    "transformers": "transformers",
    "transformer-engine-torch": "transformer_engine.pytorch",
    "megatron-core": "megatron.core",
}
_CACHES = re.compile(r"(XDG|HF|TRITON|TORCHINDUCTOR|NUMBA|CUPY|VLLM|WANDB|CUDA)_\w*CACHE\w*|(HF|TORCH|TRITON)_HOME")
_SECRET_NAME = re.compile(r"TOKEN$|SECRET|PASSWORD|_KEY$")
_LOADER = ("LD_LIBRARY_PATH", "LD_PRELOAD")
_GRACE_SECONDS = 10
_KEPT_BYTES = 40_000


def _run(argv: Sequence[str], env: Mapping[str, str], folder: str, seconds: float, data: bytes = b"") -> Attempt:
    """`code` is None if it ran out of time. Files stand in for pipes, which a stray child would keep open."""
    with tempfile.TemporaryFile(dir=folder) as given, tempfile.TemporaryFile(dir=folder) as output:
        given.write(data)
        given.seek(0)
        try:
            child = subprocess.Popen(
                argv, env=dict(env), cwd=folder, stdin=given, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return {"code": 127, "output": str(error)}
        try:
            code = child.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            process_tree.end_child(child)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
        text = output.read(_KEPT_BYTES).decode(errors="replace")
    for name, value in env.items():
        if _SECRET_NAME.search(name) and len(value) >= 8:
            text = text.replace(value, "****")
    return {"code": code, "output": text}


def _login_environment(folder: str) -> dict[str, str] | None:
    """What the user has after logging in. A command over SSH skips most of .bashrc, where such settings go stale."""
    target = Path(folder, "login")
    argv = [os.environ.get("SHELL") or "/bin/sh", "-l", "-i", "-c", 'env -0 >"$GPURIG_ANSWER"']
    _run(argv, {**os.environ, "GPURIG_ANSWER": str(target)}, folder, 30)
    if not target.exists():
        return None
    pairs = [os.fsdecode(pair).partition("=") for pair in target.read_bytes().split(b"\0") if pair]
    target.unlink()
    return {name: value for name, __, value in pairs} or None


def _contained(env: Mapping[str, str], folder: str) -> dict[str, str]:
    """The user's variables with the environment's programs first, no cards, no network, and nowhere else to write."""
    moved = ["TMPDIR", "TORCH_EXTENSIONS_DIR", "FLASHINFER_WORKSPACE_BASE", "XDG_CONFIG_HOME", "HOME"]
    moved += ("XDG_CACHE_HOME", "HF_HOME", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "VLLM_CACHE_ROOT")
    return {
        **env,
        **dict.fromkeys([*moved, *filter(_CACHES.fullmatch, env)], folder),
        **dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "HF_HUB_OFFLINE", "DO_NOT_TRACK"), "1"),
        "PYTHONUSERBASE": env.get("PYTHONUSERBASE") or site.getuserbase(),
        "PATH": f"{os.path.dirname(sys.executable)}:{env.get('PATH', os.defpath)}",
        "CUDA_VISIBLE_DEVICES": "",
    }


def part(program: str, function: str, arguments: list[Any], seconds: float, answer: str) -> None:
    """The entry of a child. It leaves without the exit handlers, where a library that imports well may yet crash."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    Path(answer).write_text(json.dumps(getattr(contents, function)(*arguments)))
    os._exit(0)


class _Inspection:
    def __init__(self, program: str, env: dict[str, str], folder: str, seconds: float) -> None:
        self.program, self.env, self.folder, self.seconds = program, env, folder, seconds

    def ask(self, function: str, *arguments: Any, env: Mapping[str, str] | None = None) -> Attempt:
        seconds = self.seconds * (3 if function == "survey" else 1)
        answer = Path(tempfile.mkdtemp(dir=self.folder), "answer")
        request = {"function": function, "arguments": arguments, "seconds": seconds, "answer": str(answer)}
        script = f"{self.program}\ncall({self.program!r}, 'part', {json.dumps(request)!r})\n".encode()
        result = _run([sys.executable, "-"], env or self.env, self.folder, seconds + _GRACE_SECONDS, script)
        if answer.exists():
            return {"status": "ok", "answer": json.loads(answer.read_text())}
        hung = result["code"] is None or re.search(r"^Timeout \(\d.*\)!$", result["output"], re.M)
        crashed = not hung and ((result["code"] or 0) < 0 or "Traceback" not in result["output"])
        return {**result, "status": "hung" if hung else "crashed" if crashed else "failed"}

    def tried(self, module: str, torch_first: bool, user_site: bool) -> Attempt:
        """An import that fails is tried again without each suspect, which proves that suspect or clears it."""
        result = self.ask("try_import", module, torch_first)
        cures = {}
        if any(self.env.get(name) for name in _LOADER):
            cures["library_path"] = {name: value for name, value in self.env.items() if name not in _LOADER}
        if user_site:
            cures["user_site"] = {**self.env, "PYTHONNOUSERSITE": "1"}
        for cure, env in cures.items() if result["status"] in ("failed", "crashed") else ():
            if self.ask("try_import", module, torch_first, env=env)["status"] == "ok":
                return {**result, "cured_by": cure}
        return result

    def imports(self, survey: Survey) -> list[Attempt]:
        packages = survey["packages"]
        user_site = any(entry["folder"] == survey["user_site"] for entry in packages.values())

        def attempt(package: str, module: str, torch_first: bool) -> Attempt:
            return {"package": package, "module": module, **self.tried(module, torch_first, user_site)}

        first = [attempt("torch", "torch", False)] if survey["torch"] else []
        if first and first[0]["status"] != "ok":
            return first
        wanted = []
        for name, entry in packages.items():
            extends = name != "torch" and any(each.get("extension") for each in entry["libraries"])
            own = [each for each in entry["modules"] if each.lower() == name.replace("-", "_")]
            for module in [_IMPORTED[name]] if name in _IMPORTED else (own or entry["modules"])[:1] * extends:
                wanted.append((name, module, extends and bool(first)))
        with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as pool:
            return first + list(pool.map(lambda each: attempt(*each), wanted))


def _inspect(program: str, folder: str, login: bool, seconds: float) -> InspectionReport:
    env = _login_environment(folder) if login else dict(os.environ)
    inspection = _Inspection(program, _contained(env or os.environ, folder), folder, seconds)
    report: InspectionReport = {"executable": sys.executable, "login_failed": env is None, "seconds": seconds}
    report["loader"] = {name: inspection.env[name] for name in _LOADER if inspection.env.get(name)}
    start = inspection.ask("survey")
    if start["status"] != "ok":
        return {**report, "start": start}
    survey = cast(Survey, start["answer"])
    nvcc = _run([survey["nvcc"]["path"], "--version"], inspection.env, folder, 30)["output"]
    survey["nvcc"]["version"] = "".join(re.findall(r"release (\d+\.\d+)", nvcc)[:1]) or None
    return {**report, **survey, "imports": inspection.imports(survey)}


def main(program: str, login: bool, seconds: float) -> None:
    # A full /tmp is among the troubles that bring people here.
    roomy = [each for each in (os.environ.get("TMPDIR"), "/tmp", "/dev/shm") if each and os.access(each, os.W_OK)]
    parent = next((each for each in roomy if shutil.disk_usage(each).free > 1 << 24), None)
    with tempfile.TemporaryDirectory(prefix="gpurig-inspect-", dir=parent) as folder:
        report = _inspect(program, folder, login, seconds)
    print(f"\n{MARK}{json.dumps(report)}")
