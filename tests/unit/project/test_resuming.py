import os
import subprocess
import sys

import pytest

from tests.support.lab import CHECKOUT

TEST = """
import os, pathlib, pytest

def test_it():
    name = pathlib.Path(__file__).stem[-1]
    with open("ran", "a") as stream:
        stream.write(name)
    if os.environ["DIES"] == name:
        os._exit(9)
    if os.environ["SKIPS"] == name:
        pytest.skip()
    assert os.environ["FAILS"] != name
"""


@pytest.mark.slow
def test_a_run_goes_on_where_it_stopped_and_trusts_only_passes_on_the_same_code(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("ran\nrecord\n__pycache__\n")
    for name in "abcd":
        (tmp_path / f"test_{name}.py").write_text(TEST)

    def run(**troubles):
        env = {**os.environ, "PYTHONPATH": str(CHECKOUT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        env |= dict.fromkeys(("DIES", "SKIPS", "FAILS"), "") | troubles
        (tmp_path / "ran").write_text("")
        argv = [sys.executable, "-m", "pytest", "-p", "tests.support.resuming", "--resume=record"]
        code = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, check=False).returncode
        return (tmp_path / "ran").read_text(), code

    assert run(FAILS="b", SKIPS="c", DIES="d") == ("abcd", 9)
    (tmp_path / "README.md").write_text("Docs are no code.")
    assert run(FAILS="c") == ("bcd", 1)
    (tmp_path / "mended.py").touch()
    assert run() == ("cabd", 0)
    assert run() == ("", 0)
