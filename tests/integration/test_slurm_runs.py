"""Runs on a real Slurm, by an ordinary user over SSH. The cards are stand-ins. tests/full has the slow endings."""

import json

from tests.support.lab import ROOT
from tests.support.slurm_runs import Campus

TOKEN = "hf_" + "s3cr3t" * 6


def test_a_run_waits_with_its_reason_runs_stops_and_resumes(tmp_path, slurm):
    campus = Campus(tmp_path, slurm)
    campus.install()
    campus.env["HF_TOKEN"], gate = TOKEN, campus.gate()

    campus.slurm.update(partition="physics", account="lab")
    refusal = campus.gpurig("run", "full", code=1).hosts["login"]["error"]
    assert "Invalid account" in refusal and "set `account` in `gpurig_slurm`" in refusal
    assert not list(slurm.login.path(f"{ROOT}/runs").glob("counter-*"))

    campus.slurm.update(partition="gpu", time="2h")
    with slurm.cards(), slurm.full("--nodelist=gpu1 --gres=gpu:2"), slurm.full("--nodelist=gpu2 --gres=gpu:1"):
        dropped = campus.run("full", "--cards", "2")
        assert dropped["state"] == "queued" and "is pending (Resources): it is next" in dropped["detail"]
        job = slurm.jobs()[-1]
        assert (job["cpus"], job["memory"], job["gres"][-5:], job["time"]) == ("8", "15200M", "gpu:2", "2:00:00")
        [orders] = campus.secrets_left(dropped)
        assert TOKEN in orders.read_text() and orders.stat().st_mode & 0o777 == 0o600
        seen = f"scontrol show job -dd; grep -rl {TOKEN} /var/spool/slurmctld /var/log {dropped['folder']}"
        assert TOKEN not in (found := slurm.admin(seen, check=False)) and found.split()[-1].endswith(".orders")
        assert "/var/spool" not in found
        assert campus.run("--stop", dropped["id"])["state"] == "stopped" and not campus.secrets_left(dropped)
        assert [each["name"] for each in slurm.jobs()] == ["neighbour"] * 2

        # Without cgroups, the job sees the neighbour's card too.
        run = campus.run("full", "--", "--gate", gate)
        assert campus.at_step(run, 1)["slurm"]["node"] == "gpu2"
        assert "from 0 on gpu2 cards 1 cpus 4" in campus.log(run)
        assert campus.run("--stop", run["id"])["state"] == "stopped"
        slurm.login.write(gate, "")
        done = campus.run("--resume", run["id"], "--wait")
        assert (done["state"], done["attempt"]) == ("finished", 2) and "from 1 on gpu2" in campus.log(run)
        assert TOKEN not in json.dumps(campus.record(run))
    slurm.wait(lambda jobs: not jobs)
    assert not campus.secrets_left(run)
