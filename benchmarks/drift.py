"""Times a drift check against a playbook of one ping. The target is at most 3 times as long.

    python benchmarks/drift.py INVENTORY PYTHON

Its hosts must have been applied. PYTHON is an interpreter there for the ping, such as ROOT/tools/python-1.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
ROUNDS = 5


def seconds(inventory: str, *arguments: str) -> float:
    argv = [str(Path(sys.executable).with_name("ansible-playbook")), "-i", inventory, *arguments]
    start = time.monotonic()
    subprocess.run(argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.monotonic() - start


def main(inventory: str, python: str) -> None:
    inventory = str(Path(inventory).absolute())
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as ping:
        ping.write("- {hosts: all, gather_facts: false, tasks: [{ansible.builtin.ping: }]}\n")
        ping.flush()
        kinds = {
            "ping": [ping.name, f"-eansible_python_interpreter={python}"],
            "drift": ["playbooks/drift.yml", "-egpurig_report_only=true"],
        }
        rounds = [{kind: seconds(inventory, *arguments) for kind, arguments in kinds.items()} for __ in range(ROUNDS)]
    medians = {kind: statistics.median(each[kind] for each in rounds) for kind in kinds}
    print(
        f"ping {medians['ping']:.2f} s, drift {medians['drift']:.2f} s: {medians['drift'] / medians['ping']:.1f} times"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
