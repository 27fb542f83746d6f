"""What each earlier release has really made, taken over by this one: a root, locks, runs, a bundle and a history."""

import json
import subprocess
import sys

import pytest

from tests.support import datasets
from tests.support.cron import Crontab, as_cron
from tests.support.extensions import until
from tests.support.hosts import Host
from tests.support.hub import Hub
from tests.support.lab import BIN, CHECKOUT, ROOT, RTX_3090, Lab, call, in_stack, snapshot
from tests.support.mirrors import make_sdist
from tests.support.runs import TRAINER

pytestmark = pytest.mark.full
RELEASES = {
    "0.1.0": "076c157",
    "0.2.0": "e4e0039",
    "0.2.0+f58583d": "f58583d",
    "0.2.0+cc4bf26": "cc4bf26",
    "0.3.0": "7545ddb",
}
RUN = {"framework": "trl", "command": ["python", "-c", TRAINER], "gpus": 0, "params": {"out": "{run}/checkpoints"}}
# Once the test lets it, the run that the earlier release started prints one more step.
GOES_ON = """--then=
while not os.path.exists('go'): time.sleep(0.1)
print({'loss': 0.25, 'grad_norm': 1.0})
time.sleep(3600)"""


def only_run(finished):
    [run] = finished.hosts["node1"]["runs"]
    return run


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_changes_and_all_goes_on(tmp_path, tmp_path_factory, index, release):
    (old := tmp_path / "old").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASES[release]], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
    index.files.append(make_sdist(tmp_path, "compiled", "1.0"))
    published = {"openai/gsm8k": datasets.look_alikes(rows=4)["openai/gsm8k"]}
    with Host("node1") as host, Hub(None, published) as hub:
        lab, crontab, state = Lab(tmp_path, host), Crontab(tmp_path), ["--state", tmp_path / "nightly"]
        lab.mirrors["huggingface"], lab.env["PATH"] = hub.url, crontab.path
        lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"))
        # Under cron, the socket would lie in the test's folder, whose path is too long for it.
        lab.variables["ansible_control_path_dir"] = str(tmp_path_factory.mktemp("cp"))
        keys = {"packages": ["six", "pyarrow"], "models": ["Lab/Tiny"], "torch": "2.8.0", **index.keys()}
        keys |= {"datasets": [{"repo": "openai/gsm8k", "prepare": "gsm8k"}], "runs": {"full": RUN | {"resume": {}}}}
        lab.stack("kept", extensions={"compiled": {"version": "1.0"}}, **keys)
        env = {**lab.env, "PYTHONPATH": f"{old}/src:{old}/collections"}
        assert str(old) in call([sys.executable, "-c", "import gpurig; print(gpurig.__file__)"], tmp_path, env).stdout

        def earlier(*words, extra=(), code=0):
            return call([sys.executable, "-m", "gpurig", *words, "--json", *extra], tmp_path, env, code)

        before, lock = earlier("apply", *lab.save()).entry, lab.lock("kept")
        finished = only_run(earlier("run", "full", *lab.save(), "--wait"))
        going = only_run(earlier("run", "full", *lab.save(), extra=["--", GOES_ON]))
        small = lab.write("small.yml", "name: small\npython: '3.10'\npackages: [six]\n")
        earlier("bundle", small, *lab.save(), "--output", "bundle")
        entry = json.loads(earlier("nightly", "install", *lab.save(), *state).stdout)["entry"]
        earlier("nightly", "run", *state, code=None)
        history = snapshot(tmp_path / "nightly/default/history")
        kept = [snapshot(host.path(f"{ROOT}/{part}")) for part in ("datasets", "models", "wheels")]

        now = lab.apply().entry
        assert (now["changed"], now["generation"], now["checks"]) == (False, before["generation"], before["checks"])
        assert lab.lock("kept") == lock
        assert [
            each for each in lab.gpurig("drift", "--deep", code=None).entry["drift"] if each["kind"] != "disk"
        ] == []

        listed = lab.gpurig("run", "--list").hosts["node1"]["runs"]
        assert [(run["id"], run["state"]) for run in listed] == [(finished["id"], "finished"), (going["id"], "running")]
        follow = [BIN / "gpurig", "run", *lab.save(), "--follow", going["id"]]

        def see(line):
            if "step 10" in line:
                host.run(f"touch {going['folder']}/go")
            elif "step 11, loss 0.25" in line:
                assert only_run(lab.gpurig("run", "--stop", going["id"]))["state"] == "stopped"

        assert "stopped" in lab.watch(follow, see)
        until(lambda: "time.sleep(3600)" not in host.run("ps -eww -o args").stdout, 30)
        resumed = only_run(lab.gpurig("run", "--resume", going["id"], "--wait", "--", "--then="))
        assert (resumed["state"], resumed["attempt"]) == ("finished", 2)

        assert as_cron(entry, tmp_path) in (0, 3), (tmp_path / "nightly/default/last-run.log").read_text()
        assert history and history.items() < snapshot(tmp_path / "nightly/default/history").items()
        call([BIN / "gpurig", "report", *state, "--html", "fleet.html"], tmp_path, lab.env)
        assert "kept" in (tmp_path / "fleet.html").read_text()

        added = lab.gpurig("add", "humanize")
        assert added.entry["verified"] == before["verified"] and "building" not in added.stderr
        in_stack(host, "kept", "python -c 'import six, humanize, compiled'")
        assert kept == [snapshot(host.path(f"{ROOT}/{part}")) for part in ("datasets", "models", "wheels")]
        assert lab.gpurig("rollback").entry["generation"] == before["generation"]

        (tmp_path / ".locks").rename(tmp_path / "locks")
        assert lab.apply("small", "--bundle", "bundle", "--root", "/data/lab/from-bundle").entry["verified"] == "full"
