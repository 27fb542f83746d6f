"""`gpurig submit` after a one-line edit in a tree of 5,000 files: what it sends, and when its process starts."""

from __future__ import annotations

import shlex
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.extensions import until
from tests.support.hosts import Host
from tests.support.lab import BIN, Lab, call
from tests.support.runs import cards_on

from .fleet import _lab, _ping
from .rows import ROUNDS, Row, seconds

_FILES = 5000
_CLOCK = "import time; print(time.time())\n"


def _project(folder: Path) -> int:
    """Real Python files, those of this environment's packages, no two of them the same. Returns their bytes."""
    packages = Path(sysconfig.get_path("purelib"))
    files, size = sorted(packages.rglob("*.py")), 0
    for number in range(_FILES - 1):
        copy, file = number // len(files), files[number % len(files)]
        (target := folder / f"part{copy}" / file.relative_to(packages)).parent.mkdir(parents=True, exist_ok=True)
        size += target.write_bytes(file.read_bytes() + b"# %d\n" % number)
    (folder / "train.py").write_text(_CLOCK)
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@invalid", "-c", "gc.auto=0"]
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return size


def _until_started(lab: Lab, *options: str) -> float:
    """From before the command to the clock that the script reads. The test hosts share this machine's clock."""
    with (lab.folder / "project/train.py").open("a") as script:
        script.write(f"edited = {time.time()}\n")
    command = [BIN / "gpurig", "submit", *lab.save(), "--json", *options, "--", "python", "train.py"]
    began = time.time()
    [run] = call(command, lab.folder / "project", lab.env).hosts["node1"]["runs"]
    folder = lab.hosts[0].path(run["folder"])
    until(lambda: not (folder / ".gpurig/supervisor").is_symlink(), 60)
    if (folder / "code/train.py").read_text() != (lab.folder / "project/train.py").read_text():
        raise SystemExit("the run does not have the edit")
    return float((folder / "log").read_text()) - began


def _sent(lab: Lab) -> int:
    """All that is given to ssh, commands and input, before any compression of its own."""
    log = shlex.quote(str(lab.folder / "sent"))
    ssh = lab.write("counting-ssh", f'#!/bin/bash\necho "$@" >>{log}\nexec ssh "$@" < <(tee -a {log} 2>/dev/null)\n')
    ssh.chmod(0o755)
    _until_started(lab, "-e", f"ansible_ssh_executable={ssh}")
    return (lab.folder / "sent").stat().st_size


def measure(folder: Path) -> Iterator[Row]:
    with Host("node1") as host:
        lab = _lab(folder, [host])
        lab.playbook()
        size, ping = _project(folder / "project"), _ping(lab)
        with cards_on(host, 2):
            _until_started(lab)
            rounds = [(seconds(ping), _until_started(lab), _until_started(lab, "--cards", "0")) for __ in range(ROUNDS)]
            pinged, with_card, without = zip(*rounds, strict=True)
            work = f"`gpurig submit` after an edit in {_FILES:,} files"
            yield Row(f"{work}, until its process starts on a card", with_card, "one ping", pinged, 3)
            yield Row(f"{work}, the same with no card", without, "one ping", pinged, 3)
            yield Row(f"{work}, sent", [_sent(lab) / 1024], "the tree", [size / 1024], 0.01, "KiB")
