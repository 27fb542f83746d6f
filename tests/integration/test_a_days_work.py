"""A day with one's own project, on two SSH hosts. The cards are stand-ins."""

import json
import random

from tests.support.extensions import twin_of, until
from tests.support.lab import BIN, Lab, call
from tests.support.runs import cards_on

TRAIN = """
import argparse, os, pathlib, random, sys, time
import rewards
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1.0)
parser.add_argument("--gate")
given = parser.parse_known_args()[0]
print(ascii([rewards.NAME, sys.argv[1:], sorted(os.listdir())]))
while given.gate and not os.path.exists(given.gate):
    time.sleep(0.1)
for step in (1, 2, 3):
    print(f"step={step} loss={given.lr * SCALE / step:.3f}")
weights = random.Random(given.lr).randbytes(3 << 20)
pathlib.Path(os.environ["GPURIG_RUN_DIR"], "checkpoints", "last.pt").write_bytes(weights)
"""
ODD = 'it\'s "$(touch pwned)" {{ 6 * 7 }} {run}\n<b>&'


def test_submit_edit_queue_a_sweep_compare_and_pull(tmp_path, server):
    def lab_of(*hosts):
        lab = Lab(tmp_path, *hosts)
        lab.stack("day", sources={"rewards": {"local": "library", "install": False, "import_paths": ["."]}})
        return lab

    lab = lab_of(server)
    lab.write("library/rewards.py", "NAME = 'first'")
    files = {"train.py": TRAIN.replace("SCALE", "1"), ".gitignore": "data/", "data/big": "", ".env": "", ODD: ""}
    for name, text in files.items():
        lab.write(f"project/{name}", text)
    lab.apply()
    with twin_of(server, "node2") as other:
        (lab := lab_of(server, other)).apply("-l", "node2")
        with cards_on(server, 1), cards_on(other, 2), server.popen("echo $$ | tee /tmp/card-0; exec cat") as neighbour:
            try:
                work_through_the_day(lab, other, neighbour.stdout.readline().strip())
            finally:
                server.path("/tmp/card-0").unlink()


def work_through_the_day(lab, host, neighbour):
    def submit(*words, code=0):
        done = call([BIN / "gpurig", "submit", *lab.save(), "--json", *words], lab.folder / "project", lab.env, code)
        assert not done.hosts["node1"].get("runs")
        return done, done.hosts["node2"].get("runs")

    def record(run):
        return json.loads(host.path(f"{run['folder']}/run.json").read_text())

    def first_line(run):
        return host.path(run["log"]).read_text().splitlines()[0]

    # The only card of node1 is a neighbour's.
    done, [first] = submit("--label", ODD, "--wait", "--", "python", "train.py", ODD)
    assert (first["state"], first["label"], len(first["gpus"])) == ("finished", ODD, 1)
    assert first_line(first) == ascii(["first", [ODD], [".gitignore", ODD, "train.py"]])
    assert "as private: .env" in done.stderr

    lab.write("project/train.py", TRAIN.replace("SCALE", "2"))
    lab.write("library/rewards.py", "NAME = 'second'")
    done, [second] = submit("--label", "doubled", "--wait", "--", "python", "train.py")
    assert "project has 3 files; sent 1 (" in done.stderr and first_line(second).startswith("['second'")
    assert "* 1 /" in host.path(f"{first['folder']}/code/train.py").read_text()

    sweep = ["--sweep", "lr=1,2,3", "--label", "rates", "--", "python", "train.py", "--gate", "/tmp/gate"]
    refusal = submit(*sweep, code=1)[0].hosts["node1"]["error"]
    assert (
        "no room for all 3 runs" in refusal and f"GPU 0 is busy (1 process): lab's process {neighbour} (cat)" in refusal
    )
    done, swept = submit("--queue", *sweep)
    assert [run["state"] for run in swept] == ["running", "running", "queued"] and "Slurm" in done.stderr
    assert swept[0]["gpus"] != swept[1]["gpus"] and swept[0]["id"] in swept[2]["detail"]

    # From here on, nothing of the controller is left, and the working tree is broken.
    host.drop_connections()
    lab.write("project/train.py", "raise SystemExit('half an edit')")
    host.write("/tmp/gate", "")
    until(lambda: all(record(run)["state"] == "finished" for run in swept), 120)
    assert record(swept[2])["started"] > min(record(run)["ended"] for run in swept[:2])

    compared = json.loads(lab.gpurig("runs", ODD, "doubled").stdout)["comparison"]
    assert [run["curves"]["loss"]["last"] for run in compared["runs"]] == [0.333, 0.667]
    assert any("train.py" in name for name in compared["code"]) and not compared["lock"]
    compared = json.loads(lab.gpurig("runs", "rates").stdout)["comparison"]
    assert compared["parameters"] == {"lr": ["1", "2", "3"]} and not compared["code"]

    lab.gpurig("pull", "last", "-o", "results", "--checkpoint", "last")
    pulled = lab.folder / "results" / swept[2]["id"]
    assert (pulled / "checkpoints/last.pt").read_bytes() == random.Random(3.0).randbytes(3 << 20)
    assert "loss=2.000" in (pulled / "log").read_text()
