"""The controller obtains what a host needs, by package name and checked by hash: micromamba, uv, Python, patchelf."""

from __future__ import annotations

import os
import sys
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

import certifi

from ...module_utils.base.files import building, digest, read_json, remove_tree, write_json
from ...module_utils.base.network import DEFAULT, succeeded
from ...module_utils.contract.lock import CondaPackage
from ...module_utils.contract.locked_files import PATCHELF
from ...module_utils.install.unpacked_caches import has_published_files
from ..config.settings import Mirrors
from ..planner.model import Platform
from ..transport.controller import Controller
from . import conda

# Raise the number in a name whenever hosts need more of it: a host keeps whatever it has under that name.
RUNTIME = "python-1"
MICROMAMBA = "micromamba-1"
_RUNTIME_SPECS = ["python=3.12"]
# They serve terminals, windows and compilers, and are over half of its files.
_RUNTIME_SPARES = ("ncurses", "readline", "tk", "ld_impl_")
_MICROMAMBA_SPEC = "micromamba>=2.3,<3"
# 0.18 is the first that renames symbols. Hosts may have no libstdc++ that is new enough, so it brings its own.
_PATCHELF_SPEC = "patchelf>=0.18"
_PATCHELF_FILES = {"patchelf": "bin/patchelf", "libstdcxx": "lib/libstdc++.so.6", "libgcc": "lib/libgcc_s.so.1"}
_OLDEST_GLIBC = "2.17"


@cache
def uv_version() -> str:
    return version("uv")


def certificates(mirrors: Mirrors) -> bytes:
    """A bare or old host may trust nothing current, so it gets Mozilla's authorities, and the user's own if here."""
    files = [certifi.where(), os.path.expanduser(mirrors.ca_file or "")]
    return b"\n".join(Path(file).read_bytes() for file in files if os.path.isfile(file))


def tool_names(mirrors: Mirrors) -> dict[str, str]:
    """The file of each tool under ROOT/tools."""
    return {
        "python": RUNTIME,
        "micromamba": MICROMAMBA,
        "uv": f"uv-{uv_version()}",
        "certificates": f"certificates-{digest(certificates(mirrors).decode('latin-1'))}.pem",
    }


def _solved(controller: Controller, name: str, specs: list[str], arch: str) -> list[CondaPackage]:
    path = controller.cache / "tools" / f"{name}-{digest(specs)}-{arch}.json"
    with controller.once(path):
        if not (known := read_json(path)):
            known = {"packages": conda.solve(controller, specs, Platform(arch=arch, glibc=_OLDEST_GLIBC))}
            write_json(path, known)
    return list(known["packages"])


def runtime_packages(controller: Controller, arch: str) -> list[CondaPackage]:
    solved = _solved(controller, RUNTIME, _RUNTIME_SPECS, arch)
    return [each for each in solved if not each["name"].startswith(_RUNTIME_SPARES)]


def _unpacked(controller: Controller, entry: CondaPackage) -> Path:
    """The folder with a conda package's files."""
    folder = controller.cache / "tools" / f"{entry['name']}-{entry['sha256'][:16]}"
    archive = folder.with_name(f"{entry['subdir']}-{entry['file']}")

    def attempt(address: str) -> None:
        url = f"{conda.with_real_channels(controller, [address])[0]}/{entry['subdir']}/{entry['file']}"
        controller.network.download(url, archive, entry["sha256"])
        with building(folder) as part:
            conda.ask_rattler(controller, {"verb": "extract", "archive": str(archive), "folder": str(part / "files")})
        archive.unlink()

    with controller.once(folder):
        if not has_published_files(folder / "files", by_hash=True):
            remove_tree(folder)
            controller.network.through("conda", f"download {entry['name']}", attempt)
    return folder / "files"


def micromamba(controller: Controller, arch: str) -> Path:
    entry = next(
        each for each in _solved(controller, MICROMAMBA, [_MICROMAMBA_SPEC], arch) if each["name"] == "micromamba"
    )
    return _unpacked(controller, entry) / "bin" / "micromamba"


def patchelf(controller: Controller, arch: str) -> Path:
    """A zip file with conda-forge's patchelf and the libraries that it needs."""
    folder = controller.cache / "tools" / f"{PATCHELF}-{arch}"
    with controller.once(folder):
        if not zipfile.is_zipfile(folder / "patchelf.zip"):
            remove_tree(folder)
            entries = _solved(controller, PATCHELF, [_PATCHELF_SPEC], arch)
            with building(folder) as part, zipfile.ZipFile(part / "patchelf.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                for entry in entries:
                    if name := _PATCHELF_FILES.get(entry["name"]):
                        archive.write(_unpacked(controller, entry) / name, name)
    return folder / "patchelf.zip"


def uv_wheel(controller: Controller, arch: str) -> Path:
    """The Linux build of the uv that the controller locks with. pip checks it against the index's hash."""
    folder = controller.cache / "tools" / f"uv-{uv_version()}-{arch}"

    def attempt(address: str) -> None:
        env = controller.environment(address)
        if address != DEFAULT:
            env["PIP_INDEX_URL"] = controller.network.signed(address)
            env["PIP_TRUSTED_HOST"] = address.split("/")[2] if address.startswith("http:") else ""
        argv = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--retries=2"]
        argv += ["--only-binary=:all:", f"--platform=manylinux_2_17_{arch}", f"--platform=musllinux_1_1_{arch}"]
        with building(folder) as part:
            succeeded(controller.run([*argv, "--dest=.", f"uv=={uv_version()}"], env, part))

    with controller.once(folder):
        if not any(map(zipfile.is_zipfile, folder.glob("*.whl"))):
            remove_tree(folder)
            controller.network.through("pypi", "download uv", attempt)
    return next(folder.glob("*.whl"))
