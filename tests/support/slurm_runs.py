"""A user's folder for a Slurm cluster, with a stack whose run counts steps and can go on from its checkpoint."""

import json
import uuid

from tests.support.extensions import until
from tests.support.lab import BIN, Lab, call

# Like a real trainer, it saves when it is told to end, and then ends well.
COUNTER = """
import argparse, os, pathlib, signal, sys, time
parser = argparse.ArgumentParser()
for name in ("gate", "resume", "cpus", "lr"):
    parser.add_argument("--" + name)
given = parser.parse_args()
saved = pathlib.Path(os.environ["GPURIG_RUN_DIR"], "checkpoints", "step")
step = int(saved.read_text()) if given.resume else 0
print("from", step, "on", os.uname().nodename, "cards", os.environ["CUDA_VISIBLE_DEVICES"], "cpus", given.cpus)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
saved.write_text(str(step + 1))
print(f"step={step + 1} loss=0.5")
while given.gate and not os.path.exists(given.gate):
    time.sleep(0.2)
"""
FULL = {"command": ["python", "-c", COUNTER], "params": {"cpus": "{cpus}"}, "resume": {"resume": "latest"}}


class Campus(Lab):
    def __init__(self, folder, cluster, **runs):
        super().__init__(folder, cluster.login)
        self.cluster, self.login = cluster, cluster.login
        self.slurm = self.variables["gpurig_slurm"] = {}
        self.variables["gpurig_owner"] = "campus"
        self.runs = {"full": FULL, **runs}
        self.stack("counter", runs=self.runs)
        self.write("project/train.py", COUNTER)

    def install(self):
        """With the checks on the login node, since those in jobs have tests of their own."""
        del self.variables["gpurig_slurm"]
        self.apply()
        self.variables["gpurig_slurm"] = self.slurm

    def gate(self):
        """A file that a run waits for, on the disk that all nodes share."""
        return f"/data/lab/gate-{uuid.uuid4().hex}"

    def run(self, *words, code=0):
        [run] = self.gpurig("run", *words, code=code).hosts["login"]["runs"]
        return run

    def submit(self, *words, code=0):
        return self.gpurig("submit", "--code", "project", *words, code=code)

    def plain(self, *words, code=0):
        """Without --json."""
        return call([BIN / "gpurig", words[0], *self.save(), *words[1:]], self.folder, self.env, code)

    def record(self, run):
        return json.loads(self.login.path(f"{run['folder']}/run.json").read_text())

    def log(self, run):
        path = self.login.path(run["log"])
        return path.read_text() if path.exists() else ""

    def at_step(self, run, step):
        """Waits for it, and gives the run's record."""

        def has_come():
            record = self.record(run)
            assert record["state"] in ("queued", "starting", "running"), record
            return record["progress"].get("step") == step and record

        return until(has_come, 300)

    def secrets_left(self, run):
        return list(self.login.path(run["folder"]).rglob("*.orders"))
