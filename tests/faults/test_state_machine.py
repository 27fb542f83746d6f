"""Commands, edits, planted files, damage and kills in a seeded order. Nothing is lost, and `ok` means that it works."""

import os

import pytest

from tests.support.hosts import Host
from tests.support.state_machine import StateMachine
from tests.support.strikes import chance

FAULTS = int(os.environ.get("GPURIG_FAULTS") or 1000)
ROOTS = 4
ROUND = [*["apply"] * 3, *["repair"] * 2, "add", "remove", "bad add", *["rollback", "clean"] * 2, "drift"]


@pytest.fixture
def machine(tmp_path, request):
    with Host("node1", data=tmp_path / "data") as host, StateMachine(tmp_path, host, request.node.name) as made:
        yield made
        for name, counts in (("faults", made.faults), ("commands", made.commands)):
            print(f"\n{counts.total()} {name}: {dict(counts)}")


def test_a_short_night(machine):
    for name in ("add", *chance("short").sample(["apply", "rollback", "clean"], 3)):
        machine.step(name, faults=3)
    machine.step("add", faults=3, is_struck=True)
    machine.step("repair", faults=3)


@pytest.mark.full
@pytest.mark.parametrize("root", range(ROOTS))
def test_a_long_night(machine, root):
    draw, waiting = chance("long", root), []
    while machine.faults.total() < FAULTS / ROOTS:
        waiting = waiting or draw.sample(ROUND, len(ROUND))
        name = waiting.pop()
        # An earlier generation is never mended, so after many faults there would be none to go back to.
        faults = draw.choice([0, 2] if name == "rollback" else [0, 2, 6, 10, 15, 20])
        machine.step(name, faults, is_struck=draw.random() < 0.3)
    machine.step("repair", faults=0)
