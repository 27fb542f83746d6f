"""The files that set an environment up: activate.sh, conda's hooks, the .pth files, pip's and Cargo's settings."""

from __future__ import annotations

import hashlib
import inspect
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..base import permissions
from ..base.errors import GpurigError
from ..base.files import digest, sha256_file, write_file
from ..base.network import CA_VARIABLES, DEFAULT, ORIGINS
from ..base.root_paths import Root
from ..contract import manifests
from ..contract.context import Change, Context
from ..root_state import offline_inbox
from . import shell_scripts, sitehook

UNIT = manifests.Unit("settings", "activation", "1", "1")

USERS_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "HF_HOME": "huggingface",
    "HF_HUB_CACHE": "huggingface/hub",
    "HF_DATASETS_CACHE": "huggingface/datasets",
    "MODELSCOPE_CACHE": "modelscope",
    "TORCH_HOME": "torch",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv-user",
    "CONDA_PKGS_DIRS": "conda-user",
    "WANDB_CACHE_DIR": "wandb",
    "WANDB_DATA_DIR": "wandb-data",
}
# Compiled on first use for one host's driver and cards, and unsafe to share over NFS.
JIT_CACHES = {
    "TRITON_CACHE_DIR": "triton",
    "TRITON_HOME": "triton-home",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TORCH_EXTENSIONS_DIR": "torch-extensions",
    "CUDA_CACHE_PATH": "cuda",
    "VLLM_CACHE_ROOT": "vllm",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "NUMBA_CACHE_DIR": "numba",
    "CUPY_CACHE_DIR": "cupy",
}
_UNSET = ["PYTHONHOME", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"]
_UNSET += ["PIP_FIND_LINKS", "PIP_CONSTRAINT", "TRANSFORMERS_CACHE"]
_PROTECTED = ("torch", "torchvision", "torchaudio", "triton", "vllm", "sglang")
# A Unix socket's path holds 107 bytes, of which Ray adds 68 to its temp folder.
_LONGEST_SOCKET_FOLDER = 39
_AS_SCRIPT = '\nif __name__ == "__main__":\n    serve_shell(CONFIG, sys.argv[1])\n'


def _mirror(context: Context, label: str) -> str | None:
    first = next(iter(context.settings["mirrors"].get(label, ())), DEFAULT)
    return None if first in (DEFAULT, ORIGINS.get(label)) else first


def _toolchain(context: Context) -> dict[str, str]:
    toolchain, prefix = context.lock["plan"]["toolchain"], context.prefix
    if not toolchain:
        return {}
    cxx = f"{prefix}/bin/g++"
    variables = {"CC": f"{prefix}/bin/gcc", "CXX": cxx}
    if toolchain["cuda"]:
        variables.update(CUDA_HOME=str(prefix), CUDA_PATH=str(prefix), CUDACXX=f"{prefix}/bin/nvcc", CUDAHOSTCXX=cxx)
    if toolchain["origin"] == "nvidia":
        # Triton's own ptxas is CUDA 12's, whose output a CUDA 11 driver cannot load.
        variables["TRITON_PTXAS_PATH"] = f"{prefix}/bin/ptxas"
    return variables


def root_key(root: Root) -> str:
    return digest(str(root.path), 8)


def _depends_on_locale(context: Context, revision: int) -> bool:
    """Whether the prefix's name is other text under a locale such as GBK. The first hook took no notice of that."""
    return revision > 1 and not str(context.prefix).isascii()


def settings_of(context: Context, revision: int = sitehook.REVISION) -> sitehook.SiteConfig:
    """Activation sets them all. A direct start of Python keeps its own values for those under `defaults`."""
    root, tmp = context.root, str(context.root.tmp)
    sockets = tmp if len(os.fsencode(tmp)) <= _LONGEST_SOCKET_FOLDER else "/tmp"
    defaults = {name: str(root.cache(folder)) for name, folder in USERS_CACHES.items()}
    defaults.update(TMPDIR=tmp, VLLM_RPC_BASE_PATH=sockets, CUDA_DEVICE_ORDER="PCI_BUS_ID")
    defaults["RAY_TMPDIR"] = tmp if sockets == tmp else f"/tmp/gpurig-{os.getuid()}"
    defaults["CARGO_HOME"] = str(root.cache("cargo"))
    if endpoint := _mirror(context, "huggingface"):
        defaults.update(HF_ENDPOINT=endpoint, HF_HUB_DISABLE_XET="1")
    if endpoint := _mirror(context, "modelscope"):
        defaults["MODELSCOPE_ENDPOINT"] = endpoint
    if index := _mirror(context, "pypi"):
        defaults["UV_DEFAULT_INDEX"] = index
    if context.settings["ca_file"]:
        defaults.update(dict.fromkeys(CA_VARIABLES, str(root.certificates)))
    defaults.update(offline_inbox.hub_variables(context))
    own = {**context.lock["env"], **context.settings["env"]}
    fixed = {
        "GPURIG_PREFIX": str(context.prefix),
        "GPURIG_ROOT": str(root.path),
        "PYTHONNOUSERSITE": "1",
        "PIP_CONFIG_FILE": str(context.prefix / "pip.conf"),
        "UV_CONSTRAINT": str(context.state / "constraints.txt"),
        **_toolchain(context),
    }
    if _depends_on_locale(context, revision):
        # Libraries in Rust and C++ take every path as UTF-8. pip reads pip.conf in the locale's encoding all the same.
        defaults["PYTHONUTF8"] = "1"
        fixed["PIP_CONSTRAINT"] = fixed["UV_CONSTRAINT"]
    return {
        "prefix": str(context.prefix),
        "site": str(context.site),
        "root": str(root.path),
        "key": root_key(root),
        "home": str(root.cache("home")),
        "jit": str(root.cache("jit")),
        "per_host": {name: folder for name, folder in JIT_CACHES.items() if name not in own},
        "unset": _UNSET,
        "defaults": {**defaults, **own},
        "fixed": {name: own.get(name, value) for name, value in fixed.items()},
    }


def _pip_conf(context: Context, revision: int) -> str:
    options = {"index-url": _mirror(context, "pypi"), "proxy": context.settings["proxy"]}
    if (options["index-url"] or "").startswith("http:"):
        options["trusted-host"] = str(options["index-url"]).split("/")[2]
    lines = ["[global]", *(f"{key} = {value}" for key, value in options.items() if value)]
    lines += ["disable-pip-version-check = true", "", "[install]"]
    if not _depends_on_locale(context, revision):
        lines.append(f"constraint = {context.state}/constraints.txt")
    return "\n".join([*lines, "user = false", ""])


def _constraints(context: Context) -> str:
    pins = [f"{each['name']}=={each['version']}" for each in context.lock["python"] if each["name"] in _PROTECTED]
    return "\n".join(["# Written by gpurig, so that pip cannot replace these. Change them in the stack.", *pins, ""])


def _site_module(context: Context, manifest: manifests.Manifest) -> tuple[int, str]:
    """Its revision and text. The generation's own copy stays while it is unedited and has these settings."""

    def ending(revision: int) -> str:
        return f"\n\nCONFIG = {settings_of(context, revision)!r}\n{_AS_SCRIPT}"

    path = context.site / shell_scripts.SITE_MODULE
    recorded = manifest.files.get(str(path.relative_to(context.prefix)))
    if recorded and path.is_file() and sha256_file(path) == recorded[2]:
        text = path.read_text(encoding="utf-8")
        revision = int(found[1]) if (found := re.search(r"^REVISION = (\d+)$", text, re.MULTILINE)) else 1
        if text.endswith(ending(revision)) and (revision >= sitehook.REVISION or not context.settings.get("repair")):
            return revision, text
    return sitehook.REVISION, inspect.getsource(sitehook) + ending(sitehook.REVISION)


def _wanted_files(context: Context, manifest: manifests.Manifest) -> dict[str, str]:
    revision, module = _site_module(context, manifest)
    config = settings_of(context, revision)
    site = context.site.relative_to(context.prefix)
    hooks = context.prefix / "etc/conda/activate.d"
    package_scripts = [str(path) for path in sorted(hooks.glob("*.sh")) if path.name != shell_scripts.HOOK]
    return {
        "activate.sh": shell_scripts.activate(str(context.prefix), package_scripts),
        f"etc/conda/activate.d/{shell_scripts.HOOK}": shell_scripts.hook(config),
        f"etc/conda/deactivate.d/{shell_scripts.HOOK}": shell_scripts.DEACTIVATE,
        f"{site}/{shell_scripts.SITE_MODULE}": module,
        f"{site}/00-gpurig.pth": "import _gpurig_site; _gpurig_site.start(_gpurig_site.CONFIG)\n",
        # The .pth files in between may add paths through the link again.
        f"{site}/~gpurig.pth": "import _gpurig_site; _gpurig_site.pin_paths(_gpurig_site.CONFIG['prefix'])\n",
        "pip.conf": _pip_conf(context, revision),
        str((context.state / "constraints.txt").relative_to(context.prefix)): _constraints(context),
    }


def converge(context: Context) -> Change:
    manifest = manifests.read_all(context.prefix).get(UNIT.subject) or manifests.Manifest(UNIT)
    change, mode = Change(), 0o666 & permissions.allowed_with(context.lock["env"], context.settings["env"])
    for name, text in _wanted_files(context, manifest).items():
        path = context.prefix / name
        found = sha256_file(path) if path.is_file() else None
        if found != hashlib.sha256(text.encode()).hexdigest():
            if found and name in manifest.files and found != manifest.files[name][2]:
                continue  # A person's edit. The comparison of files reports it.
            change.note(f"settings {name}", "out of date" if found else None, "written")
        if not context.check_mode:
            write_file(path, text, mode)
            manifest.files[name] = manifests.stamp(path)
    _cargo_mirror(context, change)
    if not context.check_mode:
        context.root.tmp.mkdir(parents=True, exist_ok=True)
        (context.prefix / sitehook.USERS).mkdir(parents=True, exist_ok=True)
        context.write_certificates()
        manifests.write(context.prefix, manifest)
    return change


def _cargo_mirror(context: Context, change: Change) -> None:
    header = "# Written by gpurig from `cargo` in `gpurig_mirrors`.\n"
    mirror, path = _mirror(context, "cargo"), context.root.cache("cargo", "config.toml")
    body = f'[source.crates-io]\nreplace-with = "mirror"\n\n[source.mirror]\nregistry = "sparse+{mirror}/"\n'
    found, wanted = path.read_text() if path.is_file() else None, header + body if mirror else None
    if found == wanted or (found is not None and not found.startswith(header)):
        return
    change.note("settings cargo", "out of date" if found else None, mirror or "removed")
    if not context.check_mode:
        write_file(path, wanted) if wanted else path.unlink()


def activated(context: Context, base: Mapping[str, str]) -> dict[str, str]:
    """`base` as a shell has it after sourcing activate.sh, so that checks and builds see what users will."""
    return sourced(context.prefix, base)


def sourced(prefix: Path, base: Mapping[str, str]) -> dict[str, str]:
    script = '. "$1" >&2 && exec env -0'
    argv = [shutil.which("bash") or "sh", "-c", script, "activate", str(prefix / "activate.sh")]
    result = subprocess.run(argv, env=dict(base), stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode != 0:
        raise GpurigError(f"cannot activate {prefix}", cause=result.stderr.decode(errors="replace"))
    pairs = (os.fsdecode(pair).partition("=") for pair in result.stdout.split(b"\0") if pair)
    return {name: value for name, __, value in pairs}
