"""A compiled copy of gpurig's modules under a host's root, so that a call need not pack, send and compile them.

That is over a second of CPU time for each task and host. Where the copy is absent or broken, Ansible's own way is
used, so the copy is only a cache, and nothing that must not write depends on it.
"""

from __future__ import annotations

import hashlib
import importlib.util
import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from shlex import join
from typing import Any

from ...module_utils.base.errors import certain
from ...module_utils.base.process import redact
from .remote import Shell

_PLUGINS = Path(__file__).parents[2]
_PACKAGE = "ansible_collections/gpurig/lab/plugins"
_RESULT = "gpurig-result"
# The copy is not synced, and after a power cut an empty module would still import.
REQUIRE_WHOLE = """
def require_whole(folder):
    import json, os
    with open(folder + "/sizes.json") as stream:
        if any(os.stat(f"{folder}/{name}").st_size != size for name, size in json.load(stream).items()):
            raise ImportError("the copy is cut short")
"""
# A module that is given no arguments in any other way reads them from its input, as when it is debugged.
# A module makes many objects and little garbage, for which Python would search them all on its way out.
_CALL = f"""
import atexit, gc, importlib, sys
gc.set_threshold(200_000)
atexit.register(gc.freeze)
sys.path.insert(0, sys.argv.pop(1))
{REQUIRE_WHOLE}
try:
    require_whole(sys.path[0])
    main = importlib.import_module("{_PACKAGE.replace("/", ".")}.modules." + sys.argv.pop(1)).main
except Exception:
    sys.stdin.buffer.read()
    raise
print("\\n{_RESULT}", flush=True)
main()
"""
_UNPACK = """
import compileall, contextlib, io, json, os, pathlib, re, shutil, sys, time, zipfile
target, part = pathlib.Path(sys.argv[1]), pathlib.Path(f"{sys.argv[1]}.{os.uname().nodename}.{os.getpid()}")
try:
    zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read())).extractall(part)
    compileall.compile_dir(part, ddir=target, quiet=2)
    sizes = {str(path.relative_to(part)): path.stat().st_size for path in part.rglob("*.py*")}
    (part / "sizes.json").write_text(json.dumps(sizes))
    # Another apply may be running from the old copy, so the name must not stay empty for long.
    if target.exists():
        target.rename(f"{part}.old")
    part.rename(target)
finally:
    for each in (part, f"{part}.old"):
        shutil.rmtree(each, ignore_errors=True)
# People may keep their own things here. A copy is known by gpurig's code in it, and must hold nothing else.
def is_copy(folder):
    if folder.is_symlink() or not (folder / "{_PACKAGE}/module_utils/adapter.py").is_file():
        return False
    paths = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return all(re.fullmatch(r"(ansible|{_PACKAGE})/.*[.]pyc?|sizes[.]json", path) for path in paths)
if not any(each.is_symlink() for each in target.parents[:2]):
    for other in target.parent.glob("[0-9a-f]" * 16 + "*"):
        with contextlib.suppress(OSError):
            is_named = re.fullmatch(r"[0-9a-f]+([.].+[.][0-9]+([.]old)?)?", other.name)
            if is_named and time.time() - other.lstat().st_mtime > 30 * 86400 and is_copy(other):
                shutil.rmtree(other)
""".replace("{_PACKAGE}", _PACKAGE)


def _ansible() -> Path:
    return Path(certain(certain(importlib.util.find_spec("ansible")).origin)).parent


@cache
def _files() -> dict[str, bytes]:
    found = {"ansible/__init__.py": b"", "ansible/release.py": (_ansible() / "release.py").read_bytes()}
    # Every playbook reads them all, and pathlib would take three times as long.
    for folder, inner, names in (each for part in ("modules", "module_utils") for each in os.walk(_PLUGINS / part)):
        inner[:] = set(inner) - {"__pycache__"}
        for name in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            with open(name, "rb", buffering=0) as stream:
                found[_PACKAGE + name.removeprefix(str(_PLUGINS))] = stream.read()
    return found


@cache
def content_hash() -> str:
    hasher = hashlib.sha256()
    for name, data in sorted(_files().items()):
        hasher.update(f"{name}\0{len(data)}\0".encode() + data)
    return hasher.hexdigest()


def _archive() -> bytes:
    ansible = _ansible()
    theirs = [
        path for path in (ansible / "module_utils").rglob("*.py") if "facts" not in path.relative_to(ansible).parts
    ]
    files = _files() | {f"ansible/{path.relative_to(ansible)}": path.read_bytes() for path in theirs}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value


@dataclass(frozen=True)
class HostCode:
    host: Shell
    python: str
    """gpurig's own, in ROOT/tools."""

    @cached_property
    def folder(self) -> str:
        name = hashlib.sha256(f"{self.python}\0{content_hash()}".encode()).hexdigest()[:16]
        return f"{self.python.rsplit('/', 2)[0]}/cache/code/{name}"

    @property
    def module_utils(self) -> str:
        return f"{self.folder}/{_PACKAGE}/module_utils"

    def provide(self) -> bool:
        return self.host.shell(join([self.python, "-c", _UNPACK, self.folder]), _archive())[0] == 0

    def call(self, module: str, arguments: Mapping[str, object]) -> dict[str, Any] | None:
        """The module's result, or None if it has not started. The arguments are in no process list."""
        data = json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode()
        code, output = self.host.shell(join([self.python, "-c", _CALL, self.folder, module]), data)
        __, started, said = output.partition(f"\n{_RESULT}\n")
        if not started:
            return None
        for line in said.splitlines():
            if line.startswith('{"'):
                try:
                    result = dict(json.loads(line))
                except ValueError:
                    continue
                # From ansible-core 2.22 on, a module hides no secret itself, but lists them for its caller.
                secrets = result.pop("_ansible_new_secrets", None)
                return _without(result, sorted(secrets, key=len, reverse=True)) if secrets else result
        return {
            "failed": True,
            "rc": code,
            "msg": "the module has ended without a result",
            "module_stderr": said.strip(),
        }
