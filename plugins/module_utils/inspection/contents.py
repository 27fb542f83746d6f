"""What an interpreter would import, and with what it would compile. None of its packages is imported for this."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import platform
import re
import shlex
import shutil
import site
import struct
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..base.dists import normal_name
from ..wheel_build import elf
from .binaries import SharedLibrary
from .report import Compiler, Installation, Library, Nvcc, Package, PathLibrary, Survey, TorchVersion

_IS_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_TORCH_LIBRARY = re.compile(r"lib(torch|c10)(_cpu|_cuda|_python|_cuda_cu|_cuda_cpp)?\.so")
_NOT_SOURCE = ("build", "dist", "node_modules", "site-packages", "__pycache__")
# These packages import next to nothing until a name is used.
_LAZY = {"transformers": ["Trainer"], "trl": ["SFTTrainer", "DPOTrainer"]}
_UNREADABLE = (OSError, ValueError, LookupError, OverflowError, struct.error)


def _origin(dist: metadata.Distribution) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        return dict(json.loads(dist.read_text("direct_url.json") or "{}"))
    return {}


def _source_of(dist: metadata.Distribution) -> str | None:
    """The addresses of the repository that it was installed from. None for a release from an index."""
    origin = _origin(dist)
    if "archive_info" in origin or (not origin and dist.read_text("SOURCES.txt") is None):
        return None
    url = origin.get("url") or Path(str(dist.locate_file(""))).absolute().as_uri()
    folder = Path(unquote(urlsplit(url).path))
    for parent in [folder, *folder.parents][:3] if url.startswith("file:") else ():
        with contextlib.suppress(OSError):
            url = " ".join(re.findall(r"url = (\S+)", (parent / ".git/config").read_text(errors="replace")))
            break
    return re.sub(r"://[^/\s]+@", "://", url)


def _walk(name: str) -> Iterator[Path]:
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            yield Path(spec.origin)
        for top in (spec and spec.submodule_search_locations) or ():
            for parent, folders, files in os.walk(top):
                folders[:] = [each for each in folders if each not in _NOT_SOURCE and each[0] != "."]
                yield from (Path(parent, file) for file in files)


def _files(name: str, dist: metadata.Distribution) -> tuple[list[str], list[Path]]:
    """Its top-level modules, and its compiled libraries. Those of a source install lie where no RECORD lists them."""
    listed = [line.rsplit(",", 2)[0].strip('"') for line in (dist.read_text("RECORD") or "").splitlines()]
    tops = {re.split(r"[/.]", path)[0] for path in listed if path.endswith((".py", ".so"))}
    paths = [Path(str(dist.locate_file(path))) for path in listed if ".so" in path]
    if not listed or _origin(dist).get("dir_info", {}).get("editable"):
        tops = set((dist.read_text("top_level.txt") or name.replace("-", "_")).split())
        paths = [path for top in sorted(tops) if top.isidentifier() for path in _walk(top)]
    return sorted(filter(str.isidentifier, tops)), [path for path in paths if _IS_LIBRARY.search(path.name)]


def _torch_folder() -> Path | None:
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).parent if spec and spec.origin else None


def _torch(folder: Path) -> TorchVersion:
    text = (folder / "version.py").read_text() if (folder / "version.py").is_file() else ""
    found = dict(re.findall(r"^(__version__|cuda|hip)\b[^=\n]*= *['\"](.+)['\"]", text, re.M))
    return {"version": found.get("__version__"), "cuda": found.get("cuda"), "hip": found.get("hip")}


def _offered(folder: Path | None) -> set[bytes]:
    found: set[bytes] = set()
    for path in folder.glob("lib/lib*.so") if folder else ():
        with contextlib.suppress(*_UNREADABLE):
            found |= SharedLibrary(path).torch_symbols(defined=True)
    return found


def _libraries(paths: list[Path], offered: set[bytes]) -> list[Library]:
    found, opened = [], []
    for path in paths:
        with contextlib.suppress(*_UNREADABLE):
            library = SharedLibrary(path)
            needed = library.needed()
            glibc = elf.newest(elf.versions(path).needed, "GLIBC")
            entry: Library = {"path": str(path), "needed": needed, "glibc": glibc}
            found.append(entry)
            if any(map(_TORCH_LIBRARY.fullmatch, needed)):
                opened.append((entry, library.torch_symbols(False), library.torch_symbols(True)))
                entry["extension"], entry["architectures"] = True, sorted(library.architectures())
    # A package may add to torch's namespaces in one of its libraries, for the use of another.
    own = set().union(*(defined for *__, defined in opened))
    for entry, used, __ in opened if offered else ():
        entry["missing"] = sorted(name.decode(errors="replace") for name in used - offered - own)[:3]
    return found


def _packages(offered: set[bytes]) -> dict[str, Package]:
    """By name. Of two with one name the first on the path is imported, and it `hides` the other."""
    found: dict[str, Package] = {}
    for dist in metadata.distributions():
        with contextlib.suppress(*_UNREADABLE, TypeError):
            about = dist.metadata
            name = normal_name(about["Name"])
            entry: Installation = {"version": about["Version"] or "", "folder": str(dist.locate_file(""))}
            if name in found:
                found[name]["hides"].append(entry)
                continue
            modules, paths = _files(name, dist)
            pins = [each for each in about.get_all("Requires-Dist") or () if re.match(r"torch *\(?==", each)]
            libraries = _libraries(paths, set() if name == "torch" else offered)
            found[name] = Package(
                **entry, modules=modules, torch_pins=pins, source=_source_of(dist), hides=[], libraries=libraries
            )
    return found


def _compilers() -> dict[str, Compiler]:
    found: dict[str, Compiler] = {}
    for name in ("CC", "CXX", "CUDAHOSTCXX"):
        if value := os.environ.get(name, "").strip():
            try:
                words = shlex.split(value)
            except ValueError:
                words = [value]
            programs = words[:2] if os.path.basename(words[0]) in ("ccache", "sccache") else words[:1]
            found[name] = {"value": value, "exists": bool(shutil.which(value)) or all(map(shutil.which, programs))}
    return found


def _nvcc() -> Nvcc:
    """Where torch's cpp_extension would look. Its version is asked later, with a time limit."""
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(name):
            return {"path": os.path.join(os.environ[name], "bin/nvcc"), "by": name, "version": None}
    on_path = shutil.which("nvcc")
    return {"path": on_path or "/usr/local/cuda/bin/nvcc", "by": "PATH" if on_path else "default", "version": None}


def _library_path(packages: Mapping[str, Package]) -> Iterator[PathLibrary]:
    shipped = {Path(each["path"]).name: each["path"] for entry in packages.values() for each in entry["libraries"]}
    for folder in dict.fromkeys(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        with contextlib.suppress(OSError):
            for path in sorted(Path(folder).iterdir()):
                if path.name.startswith(("libcu", "libnv", "libnccl")) and path.is_file():
                    own = shipped.get(path.name)
                    differs = own and os.path.getsize(own) != os.path.getsize(path)
                    yield {"path": str(path), "real": str(path.resolve()), "instead_of": own if differs else None}


def survey() -> Survey:
    folder = _torch_folder()
    lock: dict[str, Any] = {}
    with contextlib.suppress(OSError, ValueError):
        lock = json.loads(Path(sys.prefix, ".gpurig/lock.json").read_bytes())
    packages = _packages(_offered(folder))
    return {
        "python": platform.python_version(),
        "prefix": sys.prefix,
        "is_environment": sys.prefix != sys.base_prefix or Path(sys.prefix, "conda-meta").is_dir(),
        "managed": bool(lock),
        "overridden": [each.get("package") for each in lock.get("overrides", ())],
        "user_site": site.getusersitepackages() if site.ENABLE_USER_SITE else None,
        "torch": _torch(folder) if folder else None,
        "packages": packages,
        "compilers": _compilers(),
        "nvcc": _nvcc(),
        "library_path": list(_library_path(packages)),
    }


def try_import(module: str, torch_first: bool) -> dict[str, list[str]]:
    """The one function here that runs the environment's code."""
    if torch_first:
        # An extension finds torch's libraries only once they are loaded.
        importlib.import_module("torch")
    imported = importlib.import_module(module)
    for name in set(_LAZY.get(module, ())) & set(dir(imported)) if _torch_folder() else ():
        getattr(imported, name)
    if module != "torch":
        return {}
    # torch.cuda.get_arch_list() is empty without a GPU.
    flags = getattr(getattr(imported, "_C", None), "_cuda_getArchFlags", lambda: "")() or ""
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    return {
        "architectures": flags.split(),
        "loaded": sorted({line.split(None, 5)[-1] for line in lines if "/" in line}),
    }
