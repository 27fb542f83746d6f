"""A CPU build of torch for Python 3.11. PyPI has none for x86_64, so pip must be set up to find it."""

import subprocess
import sys

from tests.support.hosts import lacking, state_dir

VERSION = "2.13.0+cpu"


def cpu_torch_wheel():
    folder = state_dir() / "cpu-torch"
    if not any(folder.glob("*.whl")):
        download = ["download", "--quiet", "--no-deps", "--python-version=3.11", f"--dest={folder}"]
        if subprocess.run([sys.executable, "-m", "pip", *download, f"torch=={VERSION}"], check=False).returncode:
            lacking(f"pip finds no torch {VERSION}: set PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu")
    return next(folder.glob("*.whl"))
