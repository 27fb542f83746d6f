"""The doctor on what real pip, uv, git and Python print when they fail."""

import os
import subprocess

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import diagnose_text
from tests.support.builders import make_sdist, make_wheel
from tests.support.lab import BIN
from tests.support.mirrors import dead_url

PYTHON = BIN / "python"
INSTALLERS = {
    "pip": [PYTHON, "-m", "pip", "install", "--retries=1", "--disable-pip-version-check", "--target=target"],
    "uv": [BIN / "uv", "pip", "install", "--no-config", "--python", PYTHON, "--target=target"],
}
LOCAL = ["--no-index", "--find-links=."]


@pytest.fixture
def cause_of(tmp_path):
    def run(*argv):
        env = {"PATH": os.defpath, "HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull, "UV_HTTP_RETRIES": "0"}
        done = subprocess.run(
            argv, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        found = diagnose_text(done.stdout)["findings"]
        assert done.returncode and found, done.stdout
        return found[-1]["code"]

    return run


@pytest.mark.parametrize("install", INSTALLERS.values(), ids=INSTALLERS)
@pytest.mark.slow
def test_installers(install, cause_of, tmp_path):
    make_sdist(tmp_path, "kernels", "1", build="import torch")
    make_wheel(tmp_path, "engine", "1", requires=["base==2"])
    make_wheel(tmp_path, "base", "1")
    make_wheel(tmp_path, "base", "2")
    make_wheel(tmp_path, "ancient", "1", tag="cp27-cp27m-win32")
    assert cause_of(*install, *LOCAL, "kernels") == "build-isolation"
    assert cause_of(*install, *LOCAL, "engine", "base==1") == "dependency-conflict"
    assert cause_of(*install, *LOCAL, "ancient") == "no-matching-wheel"
    assert cause_of(*install, "--index-url", dead_url(), "base") == "index-unreachable"


@pytest.mark.slow
def test_a_release_that_pip_hides_or_compiles(cause_of, tmp_path):
    make_wheel(tmp_path, "engine", "1")
    make_wheel(tmp_path, "engine", "2", tag="py3-none-manylinux_2_99_x86_64")
    make_wheel(tmp_path, "tiktoken", "1")
    make_sdist(tmp_path, "tiktoken", "2", build="raise SystemExit('error: no compiler')")
    install = [*INSTALLERS["pip"], *LOCAL]
    assert cause_of(*install, "engine==2") == "only-older-releases"
    assert cause_of(*install, "engine==0.5") == "only-newer-releases"
    assert cause_of(*install, "tiktoken") == "no-wheel-to-install"
    subprocess.run([*install, "--isolated", "--prefer-binary", "tiktoken"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("shell", "script"), [("bash", b"true\r\n\r\n"), ("dash", b"echo ${a:0:1}\n")])
def test_shells(shell, script, cause_of, tmp_path):
    (tmp_path / "train.sh").write_bytes(script)
    assert cause_of(shell, "train.sh") == "script-shell"


def test_git(cause_of):
    assert cause_of("git", "clone", f"{dead_url()}/verl.git") == "index-unreachable"


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("with open('/dev/full', 'w') as file: file.write('x')", "disk-full"),
        ("from socket import *; a = create_server(('127.0.0.1', 0)); create_server(a.getsockname())", "port-in-use"),
        ("import socket; socket.socket(socket.AF_UNIX).bind('a' * 200)", "ray-socket-path"),
        ("import ctypes; ctypes.CDLL('libcudart.so.99')", "cuda-major-mix"),
        ("import subprocess; subprocess.run('/usr/bin/gcc-99')", "stale-cc"),
        ("open('datasets.py', 'w'); from datasets import load_dataset", "module-shadowed"),
        ("import crashing", "import-crash"),
    ],
)
def test_python(program, code, cause_of, tmp_path):
    crash = "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nctypes.string_at(0)\n"
    (tmp_path / "crashing.py").write_text(crash)
    assert cause_of(PYTHON, "-X", "faulthandler", "-c", program) == code
