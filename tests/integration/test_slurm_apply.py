"""An apply on a real Slurm, by an ordinary user over SSH. The cards are stand-ins. tests/full has the other cases."""

import re

from tests.support.slurm_apply import Applicant, on_card


def test_jobs_learn_the_hardware_and_check_and_a_full_queue_only_puts_the_checks_off(tmp_path, slurm):
    lab = Applicant(tmp_path, slurm, "checked", partition="physics", account="lab")
    refusal = lab.apply(code=1).hosts["login"]["error"]
    assert "Invalid account" in refusal and "set `account` in `gpurig_slurm`" in refusal

    lab.slurm["partition"] = "short"
    with slurm.cards():
        assert "has NVIDIA GeForce RTX 3090, driver 550.54.15, glibc 2.31" in lab.gpurig("lock").stderr
        assert lab.lock("checked")["plan"]["capabilities"] == ["8.6"]
        with slurm.full():
            first = lab.apply("-e", "gpurig_queue_wait=0")
            assert first.entry["verified"] == "partial" and on_card(first)["status"] == "not_run"
            assert re.search(r"Slurm job \d+ is pending \((Resources|Priority)\)", on_card(first)["detail"])
            assert (slurm.jobs()[-1]["gres"][-5:], slurm.jobs()[-1]["time"]) == ("gpu:1", "15:00")
        lab.settle()

    second = lab.apply()
    assert (second.entry["verified"], second.entry["generation"]) == ("full", first.entry["generation"])
    assert re.fullmatch(rf"job \d+ on {on_card(second)['node']} with GPU-\d+-\d", on_card(second)["detail"])
    assert lab.submitted()[-2:] == ["hardware", "checks"]
    assert lab.gpurig("drift").hosts["login"]["drift"] == []
