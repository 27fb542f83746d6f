"""The controller obtains what a bare host needs, by package name and checked by hash: micromamba, uv and a Python."""

from __future__ import annotations

import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import certifi

from ..module_utils.files import building, digest, read_json, write_json
from ..module_utils.network import DEFAULT, succeeded
from .controller import Controller
from .lock import conda
from .planner.model import Platform
from .settings import Mirrors

# Raise the number in a name whenever hosts need more of it: a host keeps whatever it has under that name.
RUNTIME = "python-1"
MICROMAMBA = "micromamba-1"
_RUNTIME_SPECS = ["python=3.12"]
_MICROMAMBA_SPEC = "micromamba>=2.3,<3"
_OLDEST_GLIBC = "2.17"


def certificates(mirrors: Mirrors) -> bytes:
    """A bare or old host may trust nothing current, so it gets Mozilla's authorities, and the user's own if here."""
    files = [certifi.where(), os.path.expanduser(mirrors.ca_file or "")]
    return b"\n".join(Path(file).read_bytes() for file in files if os.path.isfile(file))


def tool_names(mirrors: Mirrors) -> dict[str, str]:
    """The file of each tool under ROOT/tools."""
    return {
        "python": RUNTIME,
        "micromamba": MICROMAMBA,
        "uv": f"uv-{version('uv')}",
        "certificates": f"certificates-{digest(certificates(mirrors).decode('latin-1'))}.pem",
    }


def _solved(controller: Controller, name: str, specs: list[str], arch: str) -> list[dict[str, Any]]:
    path = controller.cache / "tools" / f"{name}-{digest(specs)}-{arch}.json"
    with controller.once(path):
        if not (known := read_json(path)):
            known = {"packages": conda.solve(controller, specs, Platform(arch=arch, glibc=_OLDEST_GLIBC))}
            write_json(path, known)
    return list(known["packages"])


def runtime_packages(controller: Controller, arch: str) -> list[dict[str, Any]]:
    return _solved(controller, RUNTIME, _RUNTIME_SPECS, arch)


def micromamba(controller: Controller, arch: str) -> Path:
    entry = next(
        each for each in _solved(controller, MICROMAMBA, [_MICROMAMBA_SPEC], arch) if each["name"] == "micromamba"
    )
    folder = controller.cache / "tools" / f"micromamba-{entry['sha256'][:16]}"

    def attempt(address: str) -> None:
        url = f"{conda.with_real_channels(controller, [address])[0]}/{entry['subdir']}/{entry['file']}"
        with building(folder) as part:
            archive = controller.network.download(url, part / entry["file"], entry["sha256"])
            conda.ask_rattler(controller, {"verb": "extract", "archive": str(archive), "folder": str(part / "files")})

    with controller.once(folder):
        if not folder.is_dir():
            controller.network.through("conda", "download micromamba", attempt)
    return folder / "files" / "bin" / "micromamba"


def uv_wheel(controller: Controller, arch: str) -> Path:
    """The Linux build of the uv that the controller locks with. pip checks it against the index's hash."""
    folder = controller.cache / "tools" / f"uv-{version('uv')}-{arch}"

    def attempt(address: str) -> None:
        env = controller.environment(address)
        if address != DEFAULT:
            env["PIP_INDEX_URL"] = controller.network.signed(address)
            env["PIP_TRUSTED_HOST"] = address.split("/")[2] if address.startswith("http:") else ""
        argv = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--retries=2"]
        argv += ["--only-binary=:all:", f"--platform=manylinux_2_17_{arch}", f"--platform=musllinux_1_1_{arch}"]
        with building(folder) as part:
            succeeded(controller.run([*argv, "--dest=.", f"uv=={version('uv')}"], env, part))

    with controller.once(folder):
        if not folder.is_dir():
            controller.network.through("pypi", "download uv", attempt)
    return next(folder.glob("*.whl"))
