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
    commands = chance("short").sample(["apply", "rollback", "clean"], 3)
    machine.play(["add", *commands, "add", "repair"], 0, faults=[3], struck=[4])


@pytest.mark.full
@pytest.mark.parametrize("root", range(ROOTS))
def test_a_long_night(machine, root):
    number = 0
    while machine.faults.total() < FAULTS / ROOTS:
        draw = chance("long", root, number := number + 1)
        machine.play(
            draw.sample(ROUND, len(ROUND)),
            number,
            faults=[0, 1, 4, 8, 12, 16],
            struck=draw.sample(range(len(ROUND)), 4),
        )
    machine.play(["repair"], 0, faults=[0])
