"""The detached job that builds one wheel and puts it in the store."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import os
import re
import resource
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from ..base import files, own_code, slurm
from ..base.errors import GpurigError, certain
from ..base.jobs import wait_until
from ..base.root_paths import Root
from ..contract.builds import BuildCost, ExtensionSpec
from . import capacity, inside, launcher, recipes, store
from .target import Target, search_path
from .workspace import Workspace

_OUT_OF_MEMORY = re.compile(
    r"Killed signal terminated|(died due to|terminated with) signal 9|^Killed$|\bKilled +\S*(cicc|ptxas|cudafe)"
    r"|FAILED: \[code=137\]|<Signals\.SIGKILL|exit (code|status) -9|(error|cc1\w*|fatal) *:.*out of memory"
    r"|virtual memory exhausted|Cannot allocate memory|std::bad_alloc'?$|Memory allocation failure",
    re.MULTILINE | re.IGNORECASE,
)
_COMPILER_ERROR = re.compile(r"(\berror( #[\w-]+)?|\bfatal) *: |: undefined reference to|ld: cannot find")
_PYTHON_ERROR = re.compile(r"[\w.]*(Error|Exception)\b")
_RETRY = "run the command again after mending the cause; finished units are kept"


def prepare(space: Workspace, extension: ExtensionSpec, unpack_source: Callable[[Path], None]) -> Path:
    """Keep only the finished objects of earlier jobs, and return the project's folder in a fresh source."""
    space.end_processes()
    folder = space.folder
    # With the code lies the record by which the next start knows that the last Slurm job has ended.
    for name in ("source", "dist", "tmp", "bin", *([] if space.job.submission.ticket else ["code"])):
        files.remove_tree(folder / name)
    for name in ("source", "tmp", "objects"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for marker in folder.glob("objects/*.running"):
        marker.unlink()
    unpack_source(folder / "source")
    return recipes.prepare(folder / "source", extension)


def start(
    space: Workspace,
    extension: ExtensionSpec,
    target: Target,
    project: Path,
    jobs: int,
    through: slurm.Request | None = None,
) -> None:
    """The caller holds the start mutex, and no job is running."""
    folder, job = space.folder, space.job
    certain(job.stop_file).unlink(missing_ok=True)
    space.reported.unlink(missing_ok=True)
    script = [sys.executable, "-I", "-S", str(job.code / own_code.PACKAGE / "wheel_build" / "launcher.py")]
    for name, words in {"ninja": ["ninja", str(target.which("ninja"))], "gpurig-compile": ["compile"]}.items():
        files.write_file(folder / "bin" / name, f'#!/bin/sh\nexec {shlex.join(script + words)} "$@"\n', 0o777)
    job.update(
        {
            "name": extension["name"],
            "host": socket.gethostname(),
            "python": str(target.python),
            "started": time.time(),
            "jobs": jobs,
            "unit_seconds": recipes.recipe_for(extension).unit_seconds[bool(extension.get("kernels"))],
            "error": None,
        }
    )
    arguments = {"root": str(space.root.path.absolute()), "key": space.key, "extension": extension}
    env = {**target.env, launcher.FOLDER_VARIABLE: str(folder)}
    job.start(work, {**arguments, "project": str(project)}, env, through)


def _lower_priority() -> None:
    os.nice(19)
    # Where the kernel groups by session, `nice` counts only inside the job's own, and the group needs it too.
    for setting, value in (("oom_score_adj", "1000"), ("autogroup", "19")):
        with contextlib.suppress(OSError):
            Path("/proc/self", setting).write_text(value)
    with contextlib.suppress(OSError):
        subprocess.run(["ionice", "-t", "-c2", "-n7", "-p", str(os.getpid())], check=False)


def work(root: str, key: str, extension: ExtensionSpec, project: str) -> None:
    space = Workspace(Root(Path(root)), key)
    if in_job := space.job.submission.is_open:
        space.job.update({"host": socket.gethostname(), "jobs": capacity.allocated_count(extension, os.environ)})
    else:
        _lower_priority()
    try:
        _build(space, extension, project)
    except Exception as error:
        failure = space.job.failure(error, f"the build of {extension['name']} failed", _RETRY)
        space.job.update({"error": failure.as_dict()})
    else:
        # Slurm still writes beside the code, which the next look at the wheel removes.
        for path in [each for each in space.folder.iterdir() if each != space.job.code] if in_job else [space.folder]:
            files.remove_tree(path)


def _failure(space: Workspace, cause: str, hint: str) -> GpurigError:
    return GpurigError(f"the build of {space.job.status()['name']} failed", cause, hint, str(space.job.log))


def _environment(space: Workspace, extension: ExtensionSpec, target: Target) -> dict[str, str]:
    env = {name: value for name, value in target.env.items() if not recipes.UNKEYED.fullmatch(name)}
    paths, settings = target.compiler_env(), recipes.settings(extension)
    env.update(paths, **settings)
    if "LDFLAGS" in paths and "LDFLAGS" in settings:
        env["LDFLAGS"] = f"{settings['LDFLAGS']} {paths['LDFLAGS']}"
    if "CPATH" in settings:
        env["CPATH"] = search_path(settings["CPATH"], paths.get("CPATH"))
    for language in ("C", "CXX", "CUDA"):
        env[f"CMAKE_{language}_COMPILER_LAUNCHER"] = str(space.folder / "bin" / "gpurig-compile")
    return env | {
        "PATH": search_path(space.folder / "bin", env["PATH"]),
        "TMPDIR": str(space.folder / "tmp"),
        "XDG_CACHE_HOME": str(space.folder / "tmp"),
        "GIT_CEILING_DIRECTORIES": str(space.folder),
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        # The compilers' messages are read below.
        "LANGUAGE": "en",
    }


def _attempt(space: Workspace, target: Target, project: str, env: dict[str, str], jobs: int) -> tuple[int, str]:
    print(f"gpurig: building with {jobs} jobs; {len(space.finished_units())} units are already done", flush=True)
    space.job.update({"jobs": jobs})
    begin = space.job.log.stat().st_size
    (space.folder / "dist").mkdir(exist_ok=True)
    words = ["build", str(space.folder / "dist"), str(space.folder / "count.json")]
    child = subprocess.Popen(
        [*own_code.inline_command(target.python, inside), *words],
        env=env | dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(jobs)),
        cwd=project,
    )
    job = space.job
    wait_until(lambda: child.poll() is not None or job.is_asked_to_stop())
    space.end_processes()
    code = child.wait()
    if job.is_asked_to_stop():
        raise SystemExit("gpurig: the build was cancelled")
    with space.job.log.open("rb") as log:
        log.seek(begin)
        return code, log.read().decode(errors="replace")


def first_error(output: str) -> str:
    """The compiler's first error, which lies far above the traceback that ends the log."""
    lines = [line.strip()[:400] for line in output.splitlines() if line.strip()]
    compiler = [line for line in lines if _COMPILER_ERROR.search(line) and not line.startswith("[")]
    python = [line for line in lines if _PYTHON_ERROR.match(line)]
    return "\n".join(compiler[:1] or python[-1:] or lines[-5:])


def _build(space: Workspace, extension: ExtensionSpec, project: str) -> None:
    status = space.job.status()
    jobs = status["jobs"]
    target = Target(Path(status["python"]), dict(os.environ), space.job.log)
    env = _environment(space, extension, target)
    earlier = sum(unit["cpu_seconds"] for unit in space.finished_units())
    killed_alone_at = None
    while True:
        code, output = _attempt(space, target, project, env, jobs)
        if code == 0:
            break
        if "No space left on device" in output or "Disk quota exceeded" in output:
            raise _failure(space, f"the disk that holds {space.folder} is full", _RETRY)
        if code != -9 and not _OUT_OF_MEMORY.search(output):
            raise _failure(space, first_error(output), _RETRY)
        if jobs == 1:
            if killed_alone_at == len(space.finished_units()):
                cause = "the compiler was killed twice with one job running, most likely for lack of memory"
                raise _failure(space, cause, "run the command again when more memory is free; finished units are kept")
            killed_alone_at = len(space.finished_units())
        print("gpurig: a compiler was killed, most likely for lack of memory", flush=True)
        jobs = max(1, jobs // 2)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost: BuildCost = {
        "cpu_seconds": round(earlier + usage.ru_utime + usage.ru_stime, 1),
        "jobs": jobs,
        "units": sorted(space.finished_units(), key=lambda unit: unit["unit"]),
    }
    wheels = list(space.folder.glob("dist/*.whl"))
    reason = (
        store.admit(space.root, space.key, wheels[0], extension, target, store.BUILT, cost) if wheels else "no file"
    )
    if reason:
        hint = "a missing module belongs in the stack's `packages`, and a missing symbol version needs an older gcc"
        raise _failure(space, f"its wheel does not work: {reason}", hint)
    print(f"gpurig: stored {wheels[0].name}", flush=True)
