"""A user's folder for a Slurm cluster, with a stack that has a check for a card, and perhaps an extension in C."""

import io
import tarfile

from tests.support.c_project import MODULE, SETUP
from tests.support.lab import Lab

# It fails on the login node, and where the job could reach a package source.
ON_CARD = """
import os
assert open("/proc/net/route").read().count("\\n") == 2
assert not os.path.exists("/data/lab/fail"), "told to fail"
print("job", os.environ["SLURM_JOB_ID"], "on", os.uname().nodename, "with", os.environ["CUDA_VISIBLE_DEVICES"])
"""
_WHERE = """
import os, time
print("compiled on", os.uname().nodename, "in job", os.environ["SLURM_JOB_ID"])
if os.path.exists("/data/lab/hold"):
    os.rename("/data/lab/hold", "/data/lab/held")
    time.sleep(3600)
"""


class Applicant(Lab):
    def __init__(self, folder, cluster, name, **slurm):
        super().__init__(folder, cluster.login)
        self.cluster, self.login, self.name, self.slurm = cluster, cluster.login, name, slurm
        self.variables.update(gpurig_slurm=slurm, gpurig_wheel_store=str(folder / "store"))
        self.edit()

    def edit(self, **keys):
        self.stack(self.name, checks=[{"name": "on_card", "gpus": 1, "python": ON_CARD}], **keys)

    def add_extension(self, index, **env):
        files = {"setup.py": _WHERE + SETUP.replace('"Some_Thing>=1,<3"', ""), "demo.c": MODULE}
        files["PKG-INFO"] = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"
        if not index.files:
            with tarfile.open(path := self.folder / "demo-1.0.tar.gz", "w:gz") as archive:
                for name, text in files.items():
                    entry = tarfile.TarInfo(f"demo-1.0/{name}")
                    entry.size = len(text)
                    archive.addfile(entry, io.BytesIO(text.encode()))
            index.files.append(path)
        extension = {"version": "1.0", "imports": ["demo"], "env": env}
        self.edit(extensions={"demo": extension}, **index.keys())

    def submitted(self):
        """What each of gpurig's jobs so far was for."""
        return [job["name"].split("-")[1] for job in self.cluster.jobs("all") if job["name"].startswith("gpurig-")]

    def settle(self):
        self.cluster.wait(lambda jobs: not jobs)


def on_card(finished):
    return next(check for check in finished.entry["checks"] if check["name"] == "on_card")
