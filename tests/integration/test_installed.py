"""gpurig as users install it, outside the checkout, and the quickstart stack."""

import json
import shutil
import subprocess

import pytest

from tests.support.lab import BIN, CHECKOUT, call


def test_from_a_wheel_the_quickstart_trains(quickstart):
    assert quickstart.statuses["smoke_run"] == "passed"
    assert quickstart.entry["changed"]
    assert "Then it wrote: Once upon a time, a small robot " in quickstart.entry["checks"][-1]["detail"]
    assert (quickstart.folder / "root/models/HuggingFaceTB/SmolLM2-135M-Instruct/model.safetensors").is_file()


@pytest.mark.full
def test_its_smoke_run_takes_ten_real_steps_and_leaves_no_drift(quickstart):
    def gpurig(verb, *words):
        return call(["venv/bin/gpurig", verb, "--root", "root", "--json", *words], quickstart.folder, quickstart.env)

    followed = gpurig("run", "quickstart", "--wait", "--", "--max_completion_length=3")
    [run] = followed.hosts["localhost"]["runs"]
    assert run["state"] == "passed" and run["detail"].startswith("10 steps")
    assert "step 10 of 10, loss" in followed.stderr and "  response: " in followed.stderr
    assert [each for each in gpurig("drift", "quickstart").entry["drift"] if each["scope"] == "stack"] == []


@pytest.mark.full
def test_from_a_git_address_it_does_the_same_and_mends_a_cut_off_model(quickstart):
    folder, env = quickstart.folder, quickstart.env
    # The working tree, not the last commit, is what is under test.
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "-z"], cwd=CHECKOUT, text=True)
    for name in filter(lambda name: name and (CHECKOUT / name).exists(), listed.split("\0")):
        (folder / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / "repository" / name, follow_symlinks=False)
    for words in ("init -q", "add -A", "-c user.name=test -c user.email=test@invalid commit -qm test"):
        call(["git", *words.split()], folder / "repository", env)
    call([BIN / "uv", "venv", "--quiet", "--python", BIN / "python", "from-git"], folder, env)
    call(
        [BIN / "uv", "pip", "install", "--quiet", "--python", "from-git", f"git+{folder.as_uri()}/repository"],
        folder,
        env,
    )

    (folder / "root/envs/quickstart").unlink()
    weights = folder / "root/models/HuggingFaceTB/SmolLM2-135M-Instruct/model.safetensors"
    size, config = weights.stat().st_size, weights.with_name("config.json").stat()
    with weights.open("r+b") as stream:
        stream.truncate(1000)
    applied = call(["from-git/bin/gpurig", "apply", "quickstart", "--root", "root", "--json"], folder, env)
    assert applied.entry["changed"] and applied.statuses["smoke_run"] == "passed"
    assert (folder / "root/envs/quickstart/activate.sh").is_file()
    assert weights.stat().st_size == size
    assert weights.with_name("config.json").stat().st_mtime_ns == config.st_mtime_ns


def test_the_wheel_gives_ansible_the_collection(quickstart, tmp_path):
    call([quickstart.folder / "venv/bin/gpurig", "init", "--host", "localhost"], tmp_path, quickstart.env)
    variables = {"ansible_connection": "local", "gpurig_root": str(tmp_path / "root")}
    command = [quickstart.folder / "venv/bin/ansible-playbook", "gpurig.lab.plan", "-e", json.dumps(variables)]
    assert call(command, tmp_path, quickstart.env).recap("localhost")["ok"] == 2
