"""The controller's side of the network: its cache, its mirrors, and the tools that it runs to lock."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import certifi

from ...module_utils.base.errors import InputError
from ...module_utils.base.files import digest, expanded, scratch
from ...module_utils.base.network import DEFAULT, Network, merge_certificates
from ...module_utils.base.process import Outcome, run
from ..config.settings import Mirrors, Settings


def _xdg(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / fallback) / "gpurig"


def default_cache() -> Path:
    return Path(os.environ.get("GPURIG_CACHE_DIR") or _xdg("XDG_CACHE_HOME", ".cache")).absolute()


def default_lock_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config") / "locks"


def hf_token(settings: Settings) -> str | None:
    return settings.hf_token or os.environ.get("HF_TOKEN") or None


def modelscope_token(settings: Settings) -> str | None:
    return settings.modelscope_token or os.environ.get("MODELSCOPE_API_TOKEN") or None


@dataclass(frozen=True)
class Controller:
    mirrors: Mirrors = field(default_factory=Mirrors)
    env: Mapping[str, str] = field(default_factory=dict)
    token: str | None = None
    cache: Path = field(default_factory=default_cache)
    say: Callable[[str], None] = lambda message: None
    modelscope_token: str | None = None

    @classmethod
    def of(cls, settings: Settings, host_is_local: bool, say: Callable[[str], None]) -> Controller:
        """Without settings of its own, the controller uses the host's mirrors, but not a proxy meant for that host."""
        mirrors = settings.controller_mirrors or settings.mirrors
        if settings.controller_mirrors is None and not host_is_local:
            mirrors = mirrors.model_copy(update={"proxy": None, "no_proxy": None})
        elif mirrors.ca_file and not expanded(mirrors.ca_file).is_file():
            raise InputError(f"there is no CA file {mirrors.ca_file}", hint="correct `ca_file` in the mirror settings")
        return cls(mirrors, settings.env, hf_token(settings), say=say, modelscope_token=modelscope_token(settings))

    def with_indexes(self, indexes: Mapping[str, list[str]]) -> Controller:
        """A stack's own addresses for its extra indexes hold where the settings name none."""
        merged = {**indexes, **self.mirrors.indexes}
        return replace(self, mirrors=self.mirrors.model_copy(update={"indexes": merged}))

    def _in_cache(self, name: str) -> Path:
        """A new cache is private, since it comes to hold copies of private repositories and of gated models."""
        self.cache.mkdir(0o700, parents=True, exist_ok=True)
        return self.cache / name

    @cached_property
    def network(self) -> Network:
        ca_file = self.mirrors.ca_file and os.path.expanduser(self.mirrors.ca_file)
        bundle = merge_certificates(self._in_cache(f"ca-{digest(ca_file)}.pem"), [certifi.where(), ca_file])
        secrets = {"logins": self.mirrors.logins(), "hf_token": self.token, "modelscope_token": self.modelscope_token}
        return Network.of({**self.mirrors.public(), "env": self.env}, secrets, bundle)

    def wheel_store(self, settings: Settings) -> Path:
        return expanded(settings.wheel_store) if settings.wheel_store else self.cache / "wheels"

    def environment(self, url: str = DEFAULT) -> dict[str, str]:
        home = self._in_cache("home")
        home.mkdir(parents=True, exist_ok=True)
        own = {"HOME": str(home), "UV_CACHE_DIR": str(self.cache / "uv"), "PIP_CONFIG_FILE": os.devnull}
        own.update(UV_PYTHON_DOWNLOADS="never", UV_NO_PROGRESS="1", UV_PYTHON=sys.executable, NO_COLOR="1")
        return {**self.network.environment(url), **own}

    def run(self, argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path) -> Outcome:
        return run(argv, env=env, cwd=cwd, secrets=self.network.secrets)

    @contextmanager
    def scratch(self, label: str) -> Iterator[Path]:
        with scratch(self._in_cache("tmp"), label) as folder:
            yield folder

    @contextmanager
    def once(self, *key: object) -> Iterator[None]:
        """Ansible works on hosts in parallel processes. Those that need the same thing wait here for the first."""
        # Imported here, since an apply with nothing to do waits for nobody.
        from filelock import FileLock

        self._in_cache("once").mkdir(exist_ok=True)
        with FileLock(self.cache / "once" / digest([str(part) for part in key])):
            yield
