"""The interpreter that an extension is built for, and the compilers that go with it."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..base import own_code, process
from ..base.errors import GpurigError
from . import inside

BUILD_MODULES = ("setuptools", "wheel", "packaging")


_OLDER_GLIBC: ContextVar[str | None] = ContextVar("older_glibc", default=None)


def host_glibc() -> str:
    return _OLDER_GLIBC.get() or (os.confstr("CS_GNU_LIBC_VERSION") or "glibc 0").split()[1]


@contextmanager
def for_glibc(version: str | None) -> Iterator[None]:
    """During the block, a wheel must do with this glibc: a cluster's compute nodes may have an older one."""
    token = _OLDER_GLIBC.set(version)
    try:
        yield
    finally:
        _OLDER_GLIBC.reset(token)


@dataclass(frozen=True)
class Target:
    """An interpreter, its complete activated environment, and a log for the short commands run in it."""

    python: Path
    env: Mapping[str, str]
    log: Path

    def ask(self, *words: str, env: Mapping[str, str] | None = None) -> tuple[process.Outcome, Any]:
        """Call a function of `inside` in the interpreter. The answer is None if the call failed."""
        argv = [*own_code.inline_command(self.python, inside), *words]
        outcome = process.run(argv, env={**self.env, **(env or {})}, timeout=900)
        answers = re.findall(f"^{inside.ANSWER}(.*)$", outcome.output, re.MULTILINE)
        if outcome.ok and answers:
            return outcome, json.loads(answers[-1])
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"$ {self.python}: {' '.join(words)}\n{outcome.output}\n")
        return outcome, None

    @cached_property
    def survey(self) -> dict[str, Any]:
        outcome, answer = self.ask("survey", *BUILD_MODULES)
        if answer is None:
            raise GpurigError(
                f"cannot examine {self.python}",
                cause=outcome.tail(3),
                hint="name a Python 3.8 or newer in which `import torch` works",
                log=str(self.log),
            )
        return answer

    @property
    def torch_cuda(self) -> str | None:
        return (self.survey["torch"] or {}).get("cuda")

    def which(self, name: str) -> str | None:
        return shutil.which(name, path=os.pathsep.join([str(self.python.parent), self.env.get("PATH", os.defpath)]))

    @cached_property
    def cuda_home(self) -> Path | None:
        if named := self.env.get("CUDA_HOME") or self.env.get("CUDA_PATH"):
            return Path(named)
        nvcc = self.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
        return Path(nvcc).resolve().parent.parent if nvcc else None

    def compiler(self, variable: str, name: str) -> str | None:
        """The compiler that the environment names, else the toolkit prefix's own, else the one on PATH."""
        if self.env.get(variable):
            return self.which(self.env[variable])
        own = sorted(self.cuda_home.glob(f"bin/*-conda-linux-gnu-{name}")) if self.cuda_home else []
        return str(own[0]) if own else self.which(name)

    @cached_property
    def toolchain(self) -> dict[str, str | None]:
        """The versions of nvcc, of gcc, and of the glibc that gcc compiles against. None for what is missing."""
        found: dict[str, str | None] = {"nvcc": None, "gcc": None, "sysroot": None}
        if self.cuda_home:
            output = process.run([self.cuda_home / "bin" / "nvcc", "--version"], env=self.env, timeout=120).output
            if version := re.search(r"release [\d.]+, V([\d.]+)", output):
                found["nvcc"] = version[1]
        if cxx := self.compiler("CXX", "g++"):
            argv = [cxx, "-E", "-dM", "-include", "features.h", "-x", "c++", os.devnull]
            macros = dict(re.findall(r"#define (\w+) (\d+)\n", process.run(argv, env=self.env, timeout=120).output))
            if "__GLIBC__" in macros:
                found["gcc"] = "{__GNUC__}.{__GNUC_MINOR__}.{__GNUC_PATCHLEVEL__}".format_map(macros)
                found["sysroot"] = "{__GLIBC__}.{__GLIBC_MINOR__}".format_map(macros)
        return found

    def _in_toolkit(self, *patterns: str) -> list[Path]:
        home = self.cuda_home
        return [path for pattern in patterns for path in sorted(home.glob(pattern))] if home else []

    @property
    def driver_stub(self) -> Path | None:
        return next(iter(self._in_toolkit("targets/*/lib/stubs/libcuda.so", "lib*/stubs/libcuda.so")), None)

    def compiler_env(self) -> dict[str, str]:
        """Settings with which the compilers find the toolkit, and after it what torch's nvidia-* wheels bring."""
        wheels = [path for folder in self.survey["folders"] for path in sorted(Path(folder).glob("nvidia/*"))]
        includes = [*self._in_toolkit("targets/*/include", "targets/*/include/cccl"), *(w / "include" for w in wheels)]
        libraries = [*self._in_toolkit("targets/*/lib", "targets/*/lib/stubs"), *(w / "lib" for w in wheels)]
        programs = [self.python.parent, *self._in_toolkit("bin")]
        settings = {
            "CC": self.compiler("CC", "gcc"),
            "CXX": self.compiler("CXX", "g++"),
            "CUDA_HOME": self.cuda_home,
            "CPATH": search_path(*filter(Path.is_dir, includes), self.env.get("CPATH")),
            "LDFLAGS": shlex.join(f"-L{path}" for path in libraries if path.is_dir()),
            "PATH": search_path(*programs, self.env.get("PATH", os.defpath)),
        }
        return {name: str(value) for name, value in settings.items() if value}


def search_path(*parts: Path | str | None) -> str:
    return os.pathsep.join(str(part) for part in parts if part)
