"""Runs uv on the controller. It may start a stranger's setup.py, so its environment holds no secret."""

from __future__ import annotations

import datetime
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import tomli_w
from uv import find_uv_bin

from ...module_utils.base import permissions, process
from ...module_utils.base.errors import GpurigError
from ...module_utils.base.network import CA_VARIABLES, DEFAULT
from ..transport.controller import Controller

_HARMLESS = {"PATH", "HOME", "USER", "LOGNAME", "LC_ALL", "TMPDIR", "NO_COLOR", "PIP_CONFIG_FILE", *CA_VARIABLES}
_HARMLESS |= {"no_proxy", "NO_PROXY"}
_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|USERNAME|KEY|://[^/]*@", re.IGNORECASE)
# What PyPI says of its files. Where a mirror says nothing, uv would fetch and build each sdist again at every call.
_NEVER_CHANGES = "max-age=365000000, immutable"
MOST_SECONDS = 1200


@cache
def builder(python: str) -> str:
    """The interpreter that asks a project for its requirements. uv's own search can take seconds at every call."""
    found = shutil.which("python" + ".".join(python.split(".")[:2]))
    works = found and subprocess.run([found, "-V"], capture_output=True, check=False).returncode == 0
    return f"--python={found if works else sys.executable}"


@cache
def default_index() -> str:
    argv = [find_uv_bin(), "pip", "compile", "--no-config", "--no-cache", "--no-header", "--emit-index-url", os.devnull]
    return subprocess.check_output(
        [*argv, f"--python={sys.executable}"], env={}, stderr=subprocess.DEVNULL, text=True
    ).split()[1]


def end_of(day: datetime.date) -> str:
    return f"{day + datetime.timedelta(days=1)}T00:00:00Z"


def lacks_dates(output: str) -> bool:
    return "upload date" in output or "publish time" in output


def run(
    controller: Controller,
    arguments: Sequence[str],
    options: Mapping[str, object],
    address: str,
    work: Path,
    folder: Path | None = None,
) -> process.Outcome:
    """`options` are uv's settings, and `address` is PyPI's. Logins go into a private file in `work`."""
    whole = controller.environment(address)
    env = {
        name: value
        for name, value in whole.items()
        if name in _HARMLESS
        or ((name.startswith("UV_") or name in controller.env) and not _SECRET.search(f"{name}={value}"))
    }
    env.update(CUDA_VISIBLE_DEVICES="", UV_NO_WRAP="1")
    settings = dict(options)
    for scheme in ("http", "https"):
        if proxy := whole.get(f"{scheme}_proxy") or whole.get(f"{scheme.upper()}_PROXY"):
            settings[f"{scheme}-proxy"] = proxy
    if direct := whole.get("no_proxy") or whole.get("NO_PROXY"):
        settings["no-proxy"] = direct.replace(",", " ").split()
    url = default_index() if address == DEFAULT else controller.network.signed(address)
    settings["index"] = [{"url": url, "default": True, "cache-control": {"files": _NEVER_CHANGES}}]
    (path := work / "options.toml").touch(0o600)
    path.write_text(tomli_w.dumps(settings))
    argv = [find_uv_bin(), f"--config-file={path}", *arguments]
    outcome = process.run(argv, env=env, cwd=folder or work, timeout=MOST_SECONDS, secrets=controller.network.secrets)
    permissions.close_uv_locks(controller.cache / "uv")
    if outcome.timed_out:
        cause = "the resolver was trying one old release after another, or waiting for a build script"
        hint = "set `as_of`, or pin the packages that have no wheel; what it has read so far is kept for the next try"
        raise GpurigError(f"resolving did not end within {MOST_SECONDS // 60} minutes", cause, hint)
    return outcome
