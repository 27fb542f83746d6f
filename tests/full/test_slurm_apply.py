"""An apply on a real Slurm, with stand-in cards: waiting and failing jobs, unlike nodes, and a compile."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cpu_torch import VERSION, cpu_torch_wheel
from tests.support.lab import ROOT, RTX_3090, Lab, in_stack, snapshot
from tests.support.mirrors import Static
from tests.support.runs import TRAINER
from tests.support.slurm_apply import Applicant, on_card

pytestmark = pytest.mark.full
NO_WAIT = ("-e", "gpurig_queue_wait=0")
PENDING = r"Slurm job \d+ is pending"


@pytest.fixture(autouse=True)
def cards(slurm):
    with slurm.cards():
        yield
    slurm.admin("scancel --user=lab")


def error(finished):
    return finished.hosts["login"]["error"]


def kept(lab):
    report = lab.gpurig("clean", "--yes").hosts["login"]["clean"]
    return {each["path"]: each["reason"] for each in report["kept"]}


def test_only_apply_and_lock_learn_and_a_node_that_differs_is_noticed(tmp_path, slurm):
    lab = Applicant(tmp_path, slurm, "learner", constraint="gpu1|gpu2")
    before = lab.submitted(), snapshot(slurm.login.data)
    assert "is not known yet" in error(lab.gpurig("plan", code=1))
    assert "is not known yet, so no stack was compared" in lab.apply("--check").output
    lab.gpurig("drift", code=None)
    assert (lab.submitted(), snapshot(slurm.login.data)) == before

    with slurm.full():
        for __ in range(2):
            assert re.search(f"(?s)has not been learned yet.*{PENDING}", error(lab.apply(*NO_WAIT, code=1)))
        assert len(slurm.jobs("PD")) == 1
    lab.settle()
    assert lab.gpurig("plan").entry["capabilities"] == ["8.6"]
    with slurm.full("--nodelist=gpu2 --gres=gpu:2"):
        assert lab.apply().entry["verified"] == "full"
    before = lab.submitted()
    assert not lab.apply().entry["changed"] and lab.submitted() == before

    smi = slurm.nodes[1].path("/usr/bin/nvidia-smi")
    smi.write_text(smi.read_text().replace("550.54.15", "535.161.08"))
    with slurm.full("--nodelist=gpu1 --gres=gpu:2"):
        verified = lab.gpurig("verify")
    assert on_card(verified)["node"] == "gpu2"
    assert re.search("gpu2 has .*driver 535.161.08.*but gpurig knew: gpu1 has .*550.54.15", str(verified.hosts))
    [found] = lab.gpurig("drift", code=None).hosts["login"]["drift"]
    assert (found["kind"], found["expected"], found["actual"]) == ("driver", "550.54.15", "535.161.08")
    assert "the nodes of the default partition (gpu1|gpu2) differ" in str(lab.apply().hosts)
    with slurm.full("--nodelist=gpu2 --gres=gpu:2"):
        again = str(lab.apply("-e", "gpurig_relearn=true").hosts)
    assert "differ" not in again and "the driver changed from 535.161.08 to 550.54.15" in again

    # What has passed on these nodes says nothing of others, and their cards have not vanished.
    lab.slurm["constraint"] = "gpu1&gpu1"
    drift = lab.gpurig("drift")
    assert drift.entry["verified"] == "partial" and drift.hosts["login"]["drift"] == []


def test_a_root_that_the_nodes_do_not_see_is_named(tmp_path, slurm):
    lab = Applicant(tmp_path, slurm, "lonely")
    slurm.login.as_root("install -d -o lab /scratch")
    said = error(lab.apply("--root", "/scratch/gpurig", code=1))
    assert re.search(r"check that gpu\d sees /scratch/gpurig", said) and "compute nodes mount" in said


def test_results_count_only_for_their_generation_and_only_as_evidence(tmp_path, slurm):
    lab = Applicant(tmp_path, slurm, "declared", partition="short", constraint="gpu1")
    lab.variables["gpurig_hardware"], before = RTX_3090, len(lab.submitted())
    first = lab.apply()
    assert first.entry["verified"] == "full" and lab.submitted()[before:] == ["checks"]
    assert lab.gpurig("drift").hosts["login"]["drift"] == []

    # A generation that waits for its checks does not replace a proven one, and is not cleaned away.
    lab.edit(env={"FORM": "2"})
    with slurm.full():
        assert re.search(f"(?s)only partly verified.*{PENDING}", error(lab.apply(*NO_WAIT, code=1)))
        assert "a Slurm job is to check it, or its results wait for the next apply" in kept(lab).values()
    lab.settle()
    lab.edit(env={"FORM": "3"})
    with slurm.full():
        third = lab.apply(*NO_WAIT, "--allow-unverified")
        assert third.entry["verified"] == "partial"
        slurm.admin("scancel --user=lab")
        slurm.login.write("/data/lab/fail", "")
        assert re.search(PENDING, on_card(lab.gpurig("verify", *NO_WAIT))["detail"])
    lab.settle()
    slurm.login.path("/data/lab/fail").unlink()
    assert [each["kind"] for each in lab.gpurig("drift", code=None).entry["drift"]] == ["check_failed"]
    before = lab.submitted()
    assert "told to fail" in error(lab.gpurig("verify", code=1)) and lab.submitted() == before
    assert lab.apply().entry["verified"] == "full"

    with slurm.full():
        back = lab.gpurig("rollback")
        assert back.entry["generation"] == first.entry["generation"] and not slurm.jobs("PD")
    assert lab.gpurig("drift", code=None).entry["verified"] == "full"


def test_a_check_whose_node_dies_has_not_run(tmp_path, slurm):
    lab, node = Applicant(tmp_path, slurm, "orphan", constraint="gpu2"), slurm.nodes[1]
    lab.stack("orphan", checks=[{"name": "on_card", "gpus": 1, "python": "import time; time.sleep(500)"}])

    def see(line):
        if "on a compute node: its Slurm job is running" in line and slurm.jobs("R"):
            slurm.kill(node)

    try:
        lab.watch(lab.playbook_command(), see)
    finally:
        slurm.revive(node)
    [record] = slurm.login.path(f"{ROOT}/generations/orphan").glob("*/.gpurig/checks/login.json")
    assert re.search(r'"Slurm job \d+ lost its node gpu2"', record.read_text())
    assert lab.gpurig("drift").entry["verified"] == "partial"


def test_an_extension_is_compiled_in_a_job(tmp_path, slurm, index):
    lab = Applicant(tmp_path, slurm, "compiled", partition="short", constraint="gpu1|gpu2")
    # An extension brings torch, whose checks would fail on stand-in cards.
    lab.variables["gpurig_hardware"] = RTX_3090
    for node in slurm.nodes:
        node.path("/usr/bin/nvidia-smi").write_text("")
    lab.add_extension(index, VALUE_b="oops")
    with slurm.full("--nodes=2 --exclusive"):
        assert re.search(f"(?s)build of demo has not started yet.*{PENDING}", error(lab.apply(*NO_WAIT, code=1)))
        [build] = lab.gpurig("builds").hosts["login"]["builds"]
        assert re.match(PENDING, build["waits_for"]) and slurm.jobs("PD")[0]["gres"] == "N/A"
        assert {"an extension is being built in it", "it is running"} <= set(kept(lab).values())
        assert lab.gpurig("builds", "--cancel").hosts["login"]["builds"][0]["state"] == "cancelled"
        assert not slurm.jobs("PD")
        lab.apply(*NO_WAIT, code=1)
    lab.settle()
    # Its failure is told, though nobody was waiting for it.
    before = lab.submitted()
    assert "oops" in error(lab.apply(code=1)) and lab.submitted() == before

    lab.add_extension(index)
    slurm.login.write("/data/lab/hold", "")
    with ThreadPoolExecutor() as pool:
        applying = pool.submit(lab.apply)
        [job] = slurm.wait(lambda jobs: (slurm.login.path("/data/lab/held").exists() or applying.done()) and jobs, 3600)
        slurm.admin(f"scontrol update JobId={job['id']} EndTime=now+2seconds")
        applied = applying.result()
    assert (applied.statuses["imports"], applied.entry["verified"]) == ("passed", "partial")
    assert "no GPU is visible" in on_card(applied)["detail"] and slurm.jobs("all")[-1]["gres"].endswith("gpu:2")
    assert f"Time limit exhausted for JobId={job['id']}" in slurm.login.path("/var/log/slurm.log").read_text()
    logs = "".join(path.read_text() for path in slurm.login.path(f"{ROOT}/logs/builds").glob("demo-*.log"))
    assert re.search(r"compiled on gpu\d in job \d+", logs) and "compiled on login" not in logs
    in_stack(slurm.login, "compiled", "python -c 'import demo'")
    assert [each["state"] for each in lab.gpurig("builds").hosts["login"]["builds"]] == ["failed"]
    assert len(list(slurm.login.path(f"{ROOT}/cache/builds").iterdir())) == 1


def test_an_import_that_needs_a_driver_and_a_smoke_run_wait_for_their_jobs(tmp_path, slurm, index):
    code = "import os\nif not os.environ['CUDA_VISIBLE_DEVICES']: raise ImportError('libcuda.so.1: cannot open it')"
    index.publish("kernels", "1.0", {"kernels.py": code})
    lab = Applicant(tmp_path, slurm, "smoked", partition="short")
    smoke = {"framework": "trl", "command": ["python", "-c", TRAINER], "steps": 2, "gpus": "1"}
    smoke["params"] = {"out": "{run}/checkpoints", "steps": 2}
    lab.stack("smoked", packages=["kernels"], runs={"smoke": smoke}, **index.keys())
    lab.variables["gpurig_full"] = True
    lab.gpurig("lock")
    with slurm.full():
        first = lab.apply(*NO_WAIT)
    assert [name for name, status in first.statuses.items() if status != "passed"] == ["imports", "run-smoke"]
    assert first.entry["verified"] == "partial" and re.search(PENDING, first.entry["checks"][-1]["detail"])
    lab.settle()
    before = lab.submitted()
    assert lab.apply().entry["verified"] == "full" and lab.submitted() == before
    checks = {check["name"]: check for check in lab.gpurig("verify").entry["checks"]}
    assert checks["imports"]["node"].startswith("gpu") and "node" not in checks["python"]


def test_a_real_model_takes_its_steps_on_a_node_without_network(tmp_path, slurm):
    (folder := tmp_path / "pytorch/cpu/torch").mkdir(parents=True)
    (folder / cpu_torch_wheel().name).symlink_to(cpu_torch_wheel())
    lab, model = Applicant(tmp_path, slurm, "trained", partition="short"), "HuggingFaceTB/SmolLM2-135M-Instruct"
    keys = {"python": "3.11", "torch": {"version": VERSION.partition("+")[0], "cuda": "cpu"}, "smoke_run": model}
    packages = ["trl==0.24.0", "transformers>=4.56,<5"]
    lab.stack("trained", packages=packages, models=[{"repo": model, "exclude": ["onnx/*", "runs/*"]}], **keys)
    with Static(tmp_path / "pytorch") as mirror:
        lab.mirrors["pytorch"] = mirror.url
        entry = lab.apply().entry
    assert entry["verified"] == "full" and [each["name"] for each in entry["checks"] if "node" in each] == ["smoke_run"]
    assert slurm.jobs("all")[-1]["gres"] == "N/A"


def test_outside_a_job_a_node_gives_no_card(tmp_path, slurm):
    lab = Lab(tmp_path, slurm.nodes[0])
    lab.stack("direct", checks=[{"name": "on_card", "gpus": 1, "python": "pass"}])
    assert "slurm hands out this host's GPUs" in on_card(lab.apply())["detail"]
    lab.write("code/train.py", "")
    submit, show = (
        ("--code", "code", "--gpus", "0", "--", "true"),
        ("--", "sh", "-c", "echo [${CUDA_VISIBLE_DEVICES-all}]"),
    )
    assert "slurm hands out this host's GPUs" in lab.gpurig("submit", *submit, code=1).output
    assert lab.gpurig("exec", *show).hosts["gpu1"]["stdout"] == "[]\n"
    lab.variables["gpurig_gpus"] = [1]
    assert lab.gpurig("exec", *show).hosts["gpu1"]["stdout"] == "[1]\n"
    assert lab.apply().entry["verified"] == "full"
