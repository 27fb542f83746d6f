"""Python environments such as people make for themselves, to break in tests. Each is a prefix, as conda's are."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.hosts import lacking, state_dir
from tests.support.lab import BIN, call, environment

_MODULE = """
#include <Python.h>
%s
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""


def compile_library(target, source, *flags, compiler="gcc"):
    if not shutil.which(compiler):
        lacking(f"this test needs {compiler}")
    target.parent.mkdir(parents=True, exist_ok=True)
    language = "c++" if compiler == "g++" else "c"
    argv = [compiler, "-shared", "-fPIC", "-o", target, "-x", language, "-", "-x", "none", "-Wl,--no-as-needed", *flags]
    subprocess.run(argv, input=source, text=True, check=True)
    return target


def module_source(name, source):
    return _MODULE.replace("NAME", name) % source


def compile_module(site, name, source, *flags, compiler="gcc", version="1.0"):
    """Install the package `name`: one extension module, which holds `source`."""
    text = module_source(name, source)
    compile_library(site / f"{name}.so", text, f"-I{sysconfig.get_path('include')}", *flags, compiler=compiler)
    record(site, name, version, [f"{name}.so"])


def record(site, name, version, files, requires=()):
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir(parents=True)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
    (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))
    return info


def add_package(site, name, version, code="", requires=()):
    file = site / name.replace("-", "_") / "__init__.py"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(code)
    return record(site, name, version, [file.relative_to(site)], requires)


class Environment:
    """`variables` are those of its user's shell. `under` is an environment whose packages it has too."""

    def __init__(self, folder, under=None):
        self.folder, self.prefix = folder, folder / "envs/mine"
        library = Path("lib", f"python{sysconfig.get_python_version()}")
        self.python, self.site = self.prefix / "bin/python", self.prefix / library / "site-packages"
        self.user_site = folder / "home/.local" / library / "site-packages"
        for each in (self.python.parent, self.site, self.user_site, self.prefix / "conda-meta", folder / "tmp"):
            each.mkdir(parents=True)
        shutil.copy(Path(sys.executable).resolve(), self.python)
        for each in Path(sysconfig.get_path("stdlib")).iterdir():
            if each.name != "site-packages":
                (self.site.parent / each.name).symlink_to(each)
        for each in Path(sys.base_prefix, "lib").glob("libpython*"):
            (self.prefix / "lib" / each.name).symlink_to(each)
        if under:
            (self.site / "under.pth").write_text(f"{under.site}\n")
        self.variables = {"PATH": os.defpath, "HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}

    def install(self, *arguments, target=None):
        place = ["--python", self.python, "--target", target or self.site]
        call([BIN / "uv", "pip", "install", "-q", *place, *arguments], self.folder, environment(self.folder))

    def run(self, *arguments):
        return call([self.python, *arguments], self.folder, self.variables)

    def follow(self, finding, *starts, pip=None):
        """Run the fix's last command that begins with each of `starts`, in the user's shell. uv stands in for pip."""
        commands = [re.findall(rf"`({start}[^`]*)`", finding["fix"])[-1] for start in starts]
        script = f"""
            pip() {{ {pip or f'{BIN}/uv pip "$@" --python {self.python}'}; }}
            conda() {{ micromamba "$@" --yes --quiet --prefix "$CONDA_PREFIX" --root-prefix {state_dir()}/mamba; }}
            {{ {" && ".join(commands)}; }} >&2 && env -0
        """
        shell = {**environment(self.folder), **self.variables, "HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}
        done = call(["bash", "-c", script], self.folder, {**shell, "CONDA_PREFIX": str(self.prefix)})
        after = dict(each.partition("=")[::2] for each in done.stdout.rpartition("\0")[0].split("\0"))
        exported = re.findall(r"export (\w+)=", " ".join(commands))
        kept = {name: value for name, value in self.variables.items() if name in after}
        self.variables = kept | {name: after[name] for name in exported}

    def traceback(self, code):
        failed = call([self.python, "-c", code], self.folder, self.variables, code=None)
        assert failed.code != 0, failed.output
        return failed.output

    def doctor(self, *arguments, hardware=None, code=3):
        if hardware:
            (self.folder / "hardware.json").write_text(json.dumps(hardware))
            arguments += ("--hardware", "hardware.json")
        return call([BIN / "gpurig", "doctor", "--json", *arguments], self.folder, self.variables, code)

    def inspected(self, **options):
        return self.doctor("--python", self.python, **options).hosts["localhost"]

    def diagnosed(self, code):
        """The findings in the traceback that `code` really gives."""
        (self.folder / "log").write_text(self.traceback(code))
        return json.loads(self.doctor("--log", "log").stdout)["findings"]
