"""Reads the requirement files of a user's own working tree, on a host or on the controller, to lock them."""

from __future__ import annotations

import base64
import io
import posixpath
import shutil
import tarfile
from pathlib import Path
from shlex import quote

from ...module_utils.base.errors import GpurigError
from ...module_utils.base.files import digest, sha256_file
from ..config.values import shell_path
from ..stack.schema import Stack
from ..stack.working_tree import files_in, require_folder
from ..transport.remote import Shell

_MARK = "@gpurig-tree@"
_METADATA = ("pyproject.toml", "setup.py", "setup.cfg")
# A build script may read its version or its description from any of these.
_SMALL_FILES = ("*.py", "*.toml", "*.cfg", "*.txt", "*.in", "*.md", "*.rst", "LICEN*", "VERSION", "version")


def _in_tree(host: Shell, path: str, command: str) -> str:
    code, output = host.shell(
        "/bin/sh", f"cd {shell_path(path)} || exit; echo {_MARK}; {command}; echo {_MARK}".encode()
    )
    if code != 0 or output.count(_MARK) != 2:
        hint = "correct the source's `path`; it names a folder on the host"
        raise GpurigError(f"cannot read {path} on {host.name}", output.strip()[-300:], hint)
    return output.split(_MARK)[1]


def fingerprint(host: Shell, stack: Stack) -> str:
    """Changes when a `path` or `local` source's requirements may have. Empty for a stack without one."""
    sums = []
    for source in stack.live_sources.values():
        files = [*(posixpath.join(source.subdirectory, name) for name in _METADATA), *source.requirements]
        if source.local:
            top = require_folder(Path(source.local))
            paths = [*(top / name for name in files), *sorted((top / source.subdirectory).glob("requirements*.txt"))]
            sums.append([sha256_file(path) for path in paths if path.is_file()])
        elif source.path:
            words = f"{' '.join(map(quote, files))} {quote(source.subdirectory)}/requirements*.txt"
            sums.append(_in_tree(host, source.path, f"cat {words} 2>/dev/null | cksum").split())
    return digest(sums) if sums else ""


def copy_local(top: str, folder: Path) -> None:
    """A build script may write where it runs, so it gets a copy."""
    folder.mkdir(parents=True)
    for name, status in files_in(source := Path(top).resolve()):
        if status.st_size < 256 << 10 and any(map(Path(name).match, _SMALL_FILES)) and (source / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, folder / name)


def copy_small_files(host: Shell, path: str, folder: Path) -> None:
    names = " -o ".join(f"-name {quote(name)}" for name in _SMALL_FILES)
    skipped = "-name '.?*' -o -name wandb -o -name node_modules -o -name site-packages"
    find = rf"find . -maxdepth 5 \( {skipped} \) -prune -o -type f -size -256k \( {names} \) -print0"
    packed = base64.b64decode(_in_tree(host, path, f"{find} 2>/dev/null | tar --null -T - -cf - | base64"))
    folder.mkdir(parents=True)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if member.isfile() and folder.resolve() in target.parents and (stream := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(stream.read())
