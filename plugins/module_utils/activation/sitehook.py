"""Runs at the start of every Python of a generation, from its .pth files.

A process may be started through the link ROOT/envs/NAME, which a later apply moves. This pins it to the generation's
real folder. It also gives a process that no shell activated (an IDE, Jupyter, Slurm) the settings of activation,
and leaves the trace by which `gpurig clean` knows, on any host of the root, that the generation is in use.

For another user than the root's owner, guesthook.py adjusts the settings.

Every start pays for what this file imports, so that is `os` and `sys` alone.
"""

from __future__ import annotations

import os
import sys

# Spares every start of Python the import of `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    class SiteConfig(TypedDict):
        prefix: str
        site: str
        root: str
        key: str
        home: str
        jit: str
        per_host: dict[str, str]
        unset: list[str]
        defaults: dict[str, str]
        fixed: dict[str, str]


# Raise it when this file behaves differently. New generations get the new file, and others keep theirs until a repair.
REVISION = 3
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
FOREIGN_LIBRARIES = (
    *("libcudart.so", "libcublas.so", "libcublasLt.so", "libcudnn.so", "libnccl.so", "libnvJitLink.so"),
    *("libnvrtc.so", "libcufft.so", "libcurand.so", "libcusolver.so", "libcusparse.so", "libcupti.so", "libc10.so"),
)
DRIVER_LIBRARY = "libcuda.so.1"
_PRELOADED = ("libgcc_s.so.1", "libstdc++.so.6", "libnuma.so.1")
_NETWORK = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "9p", "wekafs", "panfs", "afs", "ocfs2", "gfs2")
_LOCAL_FUSE = ("fuse.fuse-overlayfs", "fuse.mergerfs", "fuse.squashfuse")
LOCAL_FOLDERS = ("/var/tmp", "/tmp", "/dev/shm")
USERS = ".gpurig/users"
DATASETS = ".gpurig/datasets"
AS_GUEST = "guest"
_LONGEST_TRACE = 200
_started: list[bool] = []


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []


def _text(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return os.fsdecode(stream.read())
    except OSError:
        return ""


def is_network(file_system: str) -> bool:
    is_fuse = file_system.partition(".")[0] == "fuse"
    return file_system not in _LOCAL_FUSE if is_fuse else file_system.startswith(_NETWORK)


def lies_on_network(path: str) -> bool:
    mounts = [line.split(" ")[1:3] for line in _text("/proc/self/mounts").split("\n") if line.count(" ") > 2]
    holders = [mount for mount in mounts if (path + "/").startswith(mount[0].rstrip("/") + "/")]
    # Of two mounts at one path, the later hides the earlier.
    return bool(holders) and is_network(max(reversed(holders), key=lambda mount: len(mount[0]))[1])


def local_jit(base: str, key: str) -> tuple[str, str]:
    """This user's private folder under `base`, and in it the one for this host and the root with that `key`."""
    private = f"{os.path.expanduser(base)}/gpurig-jit-{os.getuid()}"
    return private, f"{private}/{os.uname().nodename}-{key}"


def jit_folder(config: SiteConfig) -> str:
    """Where this host compiles kernels. Hosts share these files, and one may have the root on a disk of its own."""
    node = os.uname().nodename
    noted = _text(f"{config['root']}/hosts/{node}.jit").strip()
    is_sound = noted.startswith(("/", "~/")) and "\0" not in noted
    chosen = os.environ.get("GPURIG_JIT_DIR") or (noted if is_sound else "")
    if chosen or lies_on_network(config["jit"]):
        for base in [chosen] * bool(chosen) + [each for each in LOCAL_FOLDERS if not lies_on_network(each)]:
            private, folder = local_jit(base, config["key"])
            try:
                os.makedirs(private, 0o700, exist_ok=True)
                # Whoever else owned it could plant code there.
                if os.lstat(private).st_uid == os.getuid() and os.access(private, os.W_OK):
                    return folder
            except OSError:
                continue
    return f"{config['jit']}/{node}"


def start_time(pid: str) -> str | None:
    fields = _text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if len(fields) > 19 and fields[0] != "Z" else None


def living_shells(trace: str) -> list[str]:
    """The lines of this host's trace whose process still runs."""
    return [line for line in _text(trace).splitlines() if start_time(line.split(" ")[0]) == line.partition(" ")[2]]


def leave_trace(config: SiteConfig, shell: str | None = None) -> None:
    """Touch this host's file. A shell is listed in it, since /proc does not show what a running shell has exported."""
    if os.environ.get("HOME") == config["home"]:
        return  # One of gpurig's own installers or checks.
    trace = f"{config['prefix']}/{USERS}/{os.uname().nodename}"
    try:
        if shell:
            is_long = _text(trace).count("\n") > _LONGEST_TRACE
            lines = {*(living_shells(trace) if is_long else ()), f"{shell} {start_time(shell)}"}
            with open(trace, "w" if is_long else "a", opener=lambda path, flags: os.open(path, flags, 0o664)) as stream:
                stream.write("".join(line + "\n" for line in lines))
            return
        try:
            os.utime(trace)
        except FileNotFoundError:
            os.close(os.open(trace, os.O_WRONLY | os.O_CREAT, 0o664))
    except OSError:
        _share_lock(f"{config['prefix']}/.gpurig/lock.json")


def _share_lock(path: str) -> None:
    """The trace of one who may not write here, such as another user. It lasts as long as the process."""
    try:
        fcntl = __import__("fcntl")
        fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (ImportError, OSError):
        return


def clean_library_path(value: str, prefix: str, site: str) -> str:
    """Drop folders with another CUDA. One that also holds the driver must stay, so the environment's own go first."""
    kept, shadowed = [], False
    for folder in filter(None, value.split(":")):
        names = _names(folder)
        foreign = not folder.startswith(prefix + "/") and any(name.startswith(FOREIGN_LIBRARIES) for name in names)
        if not foreign or DRIVER_LIBRARY in names:
            kept.append(folder)
            shadowed = shadowed or foreign
    own = [f"{site}/nvidia/{name}/lib" for name in sorted(_names(site + "/nvidia"))] if shadowed else []
    return ":".join([*(folder for folder in own if os.path.isdir(folder) and folder not in kept), *kept])


def _native(value: Any) -> Any:
    """gpurig writes names in UTF-8. Under another locale, such as GBK, other text stands for the same bytes."""
    if isinstance(value, dict):
        return {name: _native(each) for name, each in value.items()}
    return os.fsdecode(value.encode("utf-8", "surrogateescape")) if isinstance(value, str) else value


def pin_paths(prefix: str) -> None:
    started_in = __file__.rsplit("/", 4)[0]
    if started_in == prefix:
        return

    def real(path: Any) -> Any:
        inside = isinstance(path, str) and (path + "/").startswith(started_in + "/")
        return prefix + path[len(started_in) :] if inside else path

    for name in ("prefix", "exec_prefix", "base_prefix", "base_exec_prefix", "executable", "_base_executable"):
        setattr(sys, name, real(getattr(sys, name, None)))
    if hasattr(sys, "_stdlib_dir"):
        sys._stdlib_dir = real(sys._stdlib_dir)
    sys.path[:] = dict.fromkeys(map(real, sys.path))
    sys.path_importer_cache.clear()
    if "site" in sys.modules:
        sys.modules["site"].PREFIXES[:] = map(real, sys.modules["site"].PREFIXES)
    for name, module in list(sys.modules.items()):
        members = getattr(module, "__dict__", {})
        if isinstance(members.get("__path__"), list):
            members["__path__"][:] = map(real, members["__path__"])
        if "__file__" in members and name != __name__:
            members["__file__"] = real(members["__file__"])


def _adopt_settings(config: SiteConfig) -> None:
    prefix, env = config["prefix"], os.environ
    env.setdefault("HF_TOKEN_PATH", env.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")) + "/token")
    for name, value in config["defaults"].items():
        env.setdefault(name, value)
    jit = jit_folder(config)
    for name, folder in config["per_host"].items():
        env.setdefault(name, f"{jit}/{folder}")
    for name in config["unset"]:
        env.pop(name, None)
    env.update(config["fixed"])
    env["PATH"] = f"{prefix}/bin:{env.get('PATH', os.defpath)}"

    libraries = env.get("LD_LIBRARY_PATH", "")
    cleaned = clean_library_path(libraries, prefix, config["site"])
    if cleaned:
        env["LD_LIBRARY_PATH"] = cleaned
    else:
        env.pop("LD_LIBRARY_PATH", None)
    user_site = getattr(sys.modules.get("site"), "USER_SITE", None)
    leaked = user_site in sys.path
    sys.path[:] = [path for path in sys.path if path != user_site]
    wants_utf8 = env.get("PYTHONUTF8") == "1" and sys.getfilesystemencoding() != "utf-8"
    if cleaned != libraries.strip(":") or leaked or (wants_utf8 and not sys.flags.ignore_environment):
        _start_again(prefix)


def _start_again(prefix: str) -> None:
    """LD_LIBRARY_PATH and PYTHONUTF8 are read once, and the user site's .pth files have run. Only exec undoes that."""
    try:
        if not os.readlink("/proc/self/exe").startswith(prefix + "/bin/python"):
            return
        with open("/proc/self/cmdline", "rb") as stream:
            arguments = stream.read().split(b"\0")[1:-1]
        os.execv(sys.executable, [os.fsencode(sys.executable), *arguments])
    except OSError:
        return


def _preload(prefix: str) -> None:
    """Wheels look for these on the system, whose copy may be missing, or too old for what conda and our gcc built.

    The first copy that is loaded serves the whole process. LD_LIBRARY_PATH would do too, but breaks ssh and curl.
    """
    for name in _PRELOADED:
        try:
            __import__("_ctypes").dlopen(f"{prefix}/lib/{name}", os.RTLD_LOCAL)
        except (ImportError, OSError):
            continue


class _AfterImport:
    """An entry of sys.meta_path that hands some modules to a function as soon as they are loaded."""

    def __init__(self, config: SiteConfig, actions: dict[str, Callable[[Any, SiteConfig], None]]) -> None:
        self.config, self.actions = config, actions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.actions:
            return None
        spec = __import__("importlib.machinery").machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_act(module: Any) -> None:
                load(module)
                self.actions[name](module, self.config)

            spec.loader.exec_module = load_and_act
        return spec


def _name_the_link_in_kernels(kernelspec: Any, config: SiteConfig) -> None:
    """A kernel's spec outlives the generation, so it gets ROOT/envs/NAME in place of the pinned sys.executable."""
    write, prefix = getattr(kernelspec, "write_kernel_spec", None), config["prefix"]
    shelf, stack, __ = prefix.rsplit("/", 2)
    link = f"{config['root']}/envs/{stack}"
    if not write or shelf != os.path.realpath(config["root"] + "/generations"):
        return

    def write_kernel_spec(*arguments: Any, **options: Any) -> Any:
        pinned = sys.executable
        # Whoever starts an earlier generation by its own path means that one. A shell has only stayed behind.
        if os.path.realpath(link) == prefix or os.environ.get("_GPURIG_BIN") == prefix + "/bin":
            sys.executable = link + "/bin/python"
        try:
            return write(*arguments, **options)
        finally:
            sys.executable = pinned

    kernelspec.write_kernel_spec = write_kernel_spec


def _find_datasets_offline(load: Any, config: SiteConfig) -> None:
    """Without the Hub, `datasets` looks only among what it has loaded before, and not in the Hub's cache."""
    find = getattr(load, "dataset_module_factory", None)
    if not find:
        return

    def dataset_module_factory(path: Any, *arguments: Any, **options: Any) -> Any:
        link, revision = f"{config['prefix']}/{DATASETS}/{path}", str(options.get("revision") or "main")
        is_locked = os.path.islink(link) and os.path.isdir(link) and not os.path.exists(path)
        if not is_locked or not (revision == "main" or os.readlink(link).endswith("--" + revision[:12])):
            return find(path, *arguments, **options)
        if not any(getattr(load.config, name, False) for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE")):
            try:
                return find(path, *arguments, **options)
            except ConnectionError:
                return find(link, *arguments, **options)
        return find(link, *arguments, **options)

    load.dataset_module_factory = dataset_module_factory


def _watch_imports(config: SiteConfig) -> None:
    actions: dict[str, Callable[[Any, SiteConfig], None]] = {}
    if os.path.isdir(config["site"] + "/ipykernel"):
        actions["ipykernel.kernelspec"] = _name_the_link_in_kernels
    if os.path.isdir(f"{config['prefix']}/{DATASETS}"):
        actions["datasets.load"] = _find_datasets_offline
    if actions:
        sys.meta_path.insert(0, _AfterImport(config, actions))


def _keep_terminal_encoding() -> None:
    """UTF-8 mode is on for the sake of the root's name. A terminal still speaks the locale's encoding."""
    locale = __import__("_locale")
    encoding = locale.nl_langinfo(locale.CODESET)
    if encoding not in ("UTF-8", "ANSI_X3.4-1968") and "PYTHONIOENCODING" not in os.environ:
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if stream and stream.isatty():
                stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def _guest_hook(config: SiteConfig) -> Any:
    """None for the root's owner, and for gpurig's own installers and checks."""
    try:
        is_owner = os.stat(config["root"] + "/.gpurig-root").st_uid == os.geteuid()
    except OSError:
        return None
    if is_owner or os.environ.get("HOME") == config["home"]:
        return None
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    # Activation runs this file without its folder on the path.
    sys.path.append(config["site"])
    hook = __import__("_gpurig_guest")
    sys.path.pop()
    if hook.guests.owner_of(config["root"]) is None:
        sys.dont_write_bytecode = before
        return None
    return hook


def _start_as_guest(config: SiteConfig, hook: Any) -> None:
    env = os.environ
    is_set_up = env.get("GPURIG_PREFIX") == config["prefix"] and hook.PLACE in env
    _share_lock(f"{config['prefix']}/.gpurig/lock.json")
    hook.claim(config, os.getpid())
    if is_set_up:
        return
    try:
        own = hook.prepare(config, USERS_CACHES, JIT_CACHES)
    except SystemExit as refusal:
        # An exception here would be a fatal error of the interpreter, with a traceback.
        os.write(2, os.fsencode(f"{refusal}\n"))
        os._exit(1)
    for name in (*own["defaults"], *own["per_host"]):
        if env.get(name, "").startswith(config["root"] + "/"):
            del env[name]
    _adopt_settings(own)


def start(config: SiteConfig) -> None:
    # Python may read the .pth files twice.
    if not _started:
        _started.append(True)
        if sys.getfilesystemencoding() != "utf-8":
            config.update(_native(config))
        elif "PYTHONUTF8" in config["defaults"] and not config["root"].isascii():
            _keep_terminal_encoding()
        _watch_imports(config)
    pin_paths(config["prefix"])
    if hook := _guest_hook(config):
        _start_as_guest(config, hook)
    else:
        if os.environ.get("GPURIG_PREFIX") != config["prefix"]:
            _adopt_settings(config)
        leave_trace(config)
    _preload(config["prefix"])


def serve_shell(config: SiteConfig, pid: str) -> None:
    """What activation needs of this file, which it runs as a script. AS_GUEST in place of a pid gives shell code."""
    config = _native(config)
    hook = _guest_hook(config)
    if pid != AS_GUEST:
        hook.claim(config, int(pid)) if hook else leave_trace(config, pid)
        sys.stdout.buffer.write(os.fsencode(jit_folder(config)))
    elif hook:
        own = hook.prepare(config, USERS_CACHES, JIT_CACHES)
        if lies_on_network(config["root"]) and not hook.guests.is_invited(config["root"]):
            sys.stderr.write(hook.UNSEEN)
        sys.stdout.buffer.write(os.fsencode(hook.as_shell(config, own, jit_folder(own))))
