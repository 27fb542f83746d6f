"""`status`, a refusal and the queue, with runs that really compute on the first card."""

import os
import sys

import pytest

import gpurig
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control
from ansible_collections.gpurig.lab.plugins.module_utils.runs.placement import Busy
from tests.support.extensions import until
from tests.support.runs import ended
from tests.unit.plugins.module_utils.runs.test_submitted_runs import Desk

pytestmark = pytest.mark.gpu
PYTHON = os.environ.get("GPURIG_TEST_PYTHON", sys.executable)
COMPUTE = """
import sys, time, torch
kept = torch.ones(1 << 28, device="cuda")
print(f"step=1 loss={kept.mean().item()}", flush=True)
time.sleep(int(sys.argv[1]))
"""


def first_card():
    return gpurig.status(local=True)["hosts"]["localhost"]["gpus"][0]


def test_a_run_holds_its_card_until_the_queue_hands_it_on(tmp_path):
    desk = Desk(tmp_path, python=PYTHON, gpus=["0"])
    (desk.code / "train.py").write_text(COMPUTE)
    assert first_card()["state"] == "free"
    [holder] = desk.submit("python", "train.py", "600", cards=1)
    try:
        until(lambda: "loss=1.0" in (holder.path / "log").read_text() if (holder.path / "log").exists() else False, 120)
        card = first_card()
        print(card)
        assert card["state"] == "busy" and card["memory_used_mib"] > 1024 and card["holders"]
        with pytest.raises(Busy, match=holder.path.name):
            desk.submit("true", cards=1)
        [shared] = desk.submit("python", "train.py", "0", cards=1, share=True)
        [queued] = desk.submit("python", "train.py", "0", cards=1, queue=True)
        assert ended(shared)["state"] == "finished" and queued.standing()["state"] == "queued"
    finally:
        control.stop(holder, False)
    run = ended(queued)
    assert (run["state"], run["progress"]["loss"]) == ("finished", 1.0)
