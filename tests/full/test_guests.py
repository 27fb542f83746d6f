"""A lab that shares: real Unix users on real SSH hosts, who work in the environments that `lab` has built."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cpu_torch import VERSION, cpu_torch_wheel
from tests.support.datasets import look_alikes
from tests.support.extensions import until
from tests.support.guests import guest_lab, log_in
from tests.support.hosts import Host, state_dir
from tests.support.hub import Hub
from tests.support.lab import BIN, CHECKOUT, ROOT, Lab, call, environment, in_stack, snapshot, users_conda
from tests.support.mirrors import Static, make_git_repo, project_files
from tests.support.runs import cards_on
from tests.support.slurm_runs import Campus

pytestmark = pytest.mark.full
CARD = "---\nconfigs:\n- {config_name: main, data_files: [{split: train, path: main/train-*}]}\n---\n"
OWNERS_TOKEN = "hf_" + "o" * 34
TRAIN = """
import os, pathlib, subprocess, sys
import datasets, huggingface_hub, ray, torch

print("temporary", subprocess.check_output("mktemp", text=True).strip())
print("commit", subprocess.check_output(["git", "-C", sys.argv[1], "rev-parse", "HEAD"], text=True).strip())
print("on Ray", ray.get(ray.remote(lambda: os.environ["TMPDIR"]).remote()))
print("token", huggingface_hub.get_token())
print("weights", open(huggingface_hub.hf_hub_download("Lab/Tiny", "model.safetensors")).read())
rows = datasets.load_dataset("openai/gsm8k", "main", split="train").map(lambda row: {"size": len(row["question"])})
sizes = torch.tensor([[float(each)] for each in rows["size"]]) / 100
model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(10):
    loss = (model(sizes) - 3 * sizes - 2).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print({"loss": loss.item(), "grad_norm": model.weight.grad.norm().item()})
# As Hydra does.
pathlib.Path("outputs").mkdir()
pathlib.Path("outputs/rows.txt").write_text(str(len(rows)))
torch.save(model.state_dict(), os.environ["GPURIG_RUN_DIR"] + "/checkpoints/last.pt")
"""
KERNEL = """
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name="theirs", startup_timeout=600)
reply = client.execute_interactive("", user_expressions={"it": "__import__('tempfile').mkdtemp()"})
print(reply["content"]["user_expressions"]["it"]["data"]["text/plain"])
manager.shutdown_kernel(now=True)
"""
BY_NAME = """
import datasets, huggingface_hub as hub
print(hub.hf_hub_download("Lab/Tiny", "model.safetensors"), hub.get_token())
print(len(datasets.load_dataset("openai/gsm8k", "main", split="train")))
"""
# It goes on from its checkpoint, or else saves one and waits.
WAITS = """
cd $GPURIG_RUN_DIR/checkpoints
[ -e 1 ] && exec python -c "import demo; print(demo.__version__)"
touch 1 && sleep 1d
"""


def only_run(finished):
    [run] = (run for host in finished.hosts.values() for run in host["runs"])
    return run


def submit(lab, *words, options=(), code=0):
    folder = lab.write("code/empty.py", "").parent
    return only_run(lab.gpurig("submit", "--code", folder, *options, "--", *words, code=code))


def kept(lab, *arguments):
    """Frees what it can. Why each generation stays, by its number."""
    found = (each for host in lab.gpurig("clean", "--yes", *arguments).hosts.values() for each in host["clean"]["kept"])
    return {int(Path(each["path"]).name[:4]): each["reason"] for each in found if each["kind"] == "generation"}


def versions(lab, index, name="small"):
    def apply(version, *arguments):
        index.publish("demo", version)
        lab.stack(name, packages=[f"demo=={version}"], **index.keys())
        return lab.apply(*arguments)

    return apply


def test_a_guest_trains_and_changes_nothing(tmp_path, index):
    call(
        [BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path / "dist", CHECKOUT],
        tmp_path,
        environment(tmp_path),
    )
    index.files += (tmp_path / "dist").glob("*.whl")
    (folder := tmp_path / "pytorch/cpu/torch").mkdir(parents=True)
    (folder / cpu_torch_wheel().name).symlink_to(cpu_torch_wheel())
    published = {"openai/gsm8k": look_alikes(8)["openai/gsm8k"] | {"README.md": CARD}}
    with Host("node1") as host, Static(tmp_path / "pytorch") as mirror, Hub(None, published) as hub:
        lab, bob = Lab(tmp_path, host), log_in(host, "bob")
        # The worst case: bob is in the owner's group, and the owner's umask lets that write.
        host.as_root("usermod --append --groups lab bob")
        host.write(f"{host.home}/.bashrc", "umask 002\n")
        host.write(f"{host.home}/.cache/huggingface/token", OWNERS_TOKEN, 0o600)
        host.write(f"{host.home}/.gitconfig", "[safe]\n\tdirectory = *\n")
        files = project_files("trainer", "1", {"trainer/__init__.py": "", "trainer/main.py": TRAIN})
        make_git_repo(host.path("/data/lab/github/lab/trainer.git"), files)
        lab.mirrors.update(huggingface=hub.url, pytorch=mirror.url, github="file:///data/lab/github")
        lab.variables["gpurig_controller_mirrors"] = {**lab.mirrors, "github": host.path("/data/lab/github").as_uri()}
        del lab.variables["gpurig_controller_mirrors"]["ca_file"]
        lab.variables["gpurig_hf_token"] = OWNERS_TOKEN
        command = ["sh", "-c", f"python -m trainer.main {ROOT}/src/train/trainer*"]
        run = {"framework": "trl", "source": "trainer", "command": command, "gpus": 0, "env": {"HF_HUB_OFFLINE": "1"}}
        run["ray"] = True
        keys = {"torch": {"version": VERSION.partition("+")[0], "cuda": "cpu"}, **index.keys()}
        keys["packages"] = ["datasets", "ipykernel", "ray", "gpurig"]
        keys |= {"models": ["Lab/Tiny"], "datasets": [{"repo": "openai/gsm8k"}], "runs": {"full": run}}
        stack = lab.stack("train", python="3.11", sources={"trainer": {"git": "lab/trainer", "ref": "main"}}, **keys)
        lab.apply()
        conda = users_conda(host)
        assert bob.run(f"find {ROOT} -writable -not -type l", check=False).stdout == ""
        before, theirs = snapshot(host.path(ROOT)), guest_lab(tmp_path / "bob", bob)
        hub.requests.clear()

        # With neither the stack's file nor its lock.
        done = only_run(theirs.gpurig("run", "train", "full", "--wait"))
        place, log = done["folder"].partition("/runs/")[0], host.path(done["log"]).read_text()
        assert (done["state"], done["progress"]["step"]) == ("finished", 10) and place.startswith("/data/bob/")
        commit = lab.lock("train")["sources"][0]["commit"]
        assert all(each in log for each in (f"temporary {place}/tmp/", commit, "token None", "weights weights"))
        assert f"on Ray {place}/tmp" in log
        losses = [json.loads(line)["loss"] for line in host.path(f"{done['folder']}/metrics.jsonl").open()]
        assert losses[-1] < losses[0] / 2
        assert json.loads(host.path(f"{done['folder']}/sources.json").read_text())["trainer"]["commit"] == commit
        theirs.gpurig("pull", "last", "-o", tmp_path / "pulled")
        pulled = {path.name: path for path in (tmp_path / "pulled").rglob("*")}
        assert pulled["rows.txt"].read_text() == "8" and "main.py" not in pulled
        assert only_run(theirs.gpurig("runs"))["id"] == only_run(theirs.gpurig("status"))["id"] == done["id"]
        assert lab.gpurig("runs").hosts["node1"]["runs"] == []

        # Their own HF_HOME and token, in each way to enter the environment.
        bob.run("mkdir /data/bob/hf && printf bobs >/data/bob/hf/token")
        python, own = f"{ROOT}/envs/train/bin/python", "export HF_HOME=/data/bob/hf HF_HUB_OFFLINE=1"
        ways = [
            f". {ROOT}/envs/train/activate.sh; python",
            f"{conda}; conda activate {ROOT}/envs/train; python",
            python,
        ]
        for way in ways:
            model, token, rows = bob.run(f"{own}; {way} -", input=BY_NAME).stdout.split()
            assert model.startswith("/data/bob/hf/hub/models--Lab--Tiny/") and (token, rows) == ("bobs", "8")
        theirs.variables["gpurig_env"] = {"HF_HOME": "/data/bob/other"}
        said = theirs.gpurig("exec", "--", "sh", "-c", "echo $HF_HUB_CACHE; mktemp").hosts["node1"]["stdout"]
        assert said.startswith(f"/data/bob/other/hub\n{place}/tmp/")
        assert not hub.requests
        bob.run(f"{python} -m ipykernel install --user --name theirs")
        assert bob.run(f"{python} -", input=KERNEL).stdout.startswith(f"'{place}/tmp/")

        in_stack(
            bob, "train", "python -m venv --without-pip --system-site-packages mine && mine/bin/python -c 'import zmq'"
        )
        assert in_stack(bob, "train", "pip uninstall --yes pyzmq", check=False).returncode

        # On the machine itself, with the gpurig that the stack holds.
        here = f"{ROOT}/envs/train/bin/gpurig"
        said = bob.run(f"mkdir code && cd code && touch a && {here} submit --root {ROOT} --cards 0 -- sleep 1d").stderr
        assert f"gpurig run --root {ROOT} --follow train-submit-" in said
        assert "stopped" in bob.run(f"{here} run --root {ROOT} --stop last").stdout
        assert "trainer.main" in bob.run(f"{here} run train full --root {ROOT} --check").stdout

        # With a copy of the stack's file.
        copy = theirs.write("train.yml", stack.read_text())
        theirs.variables["gpurig_stacks"], theirs.mirrors["huggingface"] = [str(copy)], hub.url
        assert theirs.gpurig("run", "full", "--check").hosts["node1"]["command"] == command
        changes = [["apply"], ["apply", "--repair"], ["add", "six"], ["remove", "ipykernel"], ["rollback"], ["verify"]]
        for words in (*changes, ["edit", "torch"], ["share", "bob"]):
            assert f"{ROOT} on node1 belongs to lab" in theirs.gpurig(*words, code=1).hosts["node1"]["error"], words
        assert copy.read_text() == stack.read_text()
        cleaned = theirs.gpurig("clean", "--yes").hosts["node1"]["clean"]
        assert "it belongs to lab, and only they can clean it" in [each["reason"] for each in cleaned["kept"]]

        assert snapshot(host.path(ROOT)) == before
        assert (
            bob.run(
                f"grep -rl {OWNERS_TOKEN} {ROOT}/envs/train/ {ROOT}/.gpurig* {place} -s --exclude-dir=lib", check=False
            ).stdout
            == ""
        )
        assert [
            each for each in lab.gpurig("drift", "--deep", code=None).entry["drift"] if each["kind"] != "disk"
        ] == []


def test_clean_spares_what_guests_use_and_frees_it_later(tmp_path, index):
    with Host("node1") as host, cards_on(host, 1):
        lab, bob, carol = Lab(tmp_path, host), log_in(host, "bob"), log_in(host, "carol", folder=False)
        host.as_root("mount -o remount,hidepid=2 /proc")
        apply, theirs = versions(lab, index), guest_lab(tmp_path / "bob", bob)
        theirs.variables["gpurig_guest_dir"] = "/data/bob/chosen"
        apply("1")
        stopped = submit(theirs, "sh", "-c", WAITS)
        assert stopped["folder"].startswith("/data/bob/chosen/") and len(stopped["gpus"]) == 1
        for shell in ("zsh", "dash"):
            made = bob.run(f"{shell} -euc '. {ROOT}/envs/small/activate.sh; mktemp'").stdout
            assert made.startswith("/data/bob/chosen/")
        until(host.path(f"{stopped['folder']}/checkpoints/1").exists)
        assert (
            "taken by another gpurig"
            in lab.gpurig("submit", "--code", lab.write("code/a", "").parent, "--", "true", code=1).output
        )
        owners = submit(lab, "sleep", "1d", options=["--queue"])
        assert owners["state"] == "queued"
        assert only_run(theirs.gpurig("run", "--stop", "last"))["state"] == "stopped"
        until(lambda: json.loads(host.path(f"{owners['folder']}/run.json").read_text())["state"] == "running")

        apply("2")
        queued = submit(theirs, "python", "-c", "import demo; print(demo.__version__)", options=["--queue"])
        assert queued["state"] == "queued"
        apply("3")
        with carol.popen(f". {ROOT}/envs/small/activate.sh; mktemp; read line") as shell:
            assert shell.stdout.readline().startswith("/home/carol/gpurig-guest/")
            apply("4")
            with carol.popen(f"{ROOT}/envs/small/bin/python -uc 'print(); input()'") as python:
                python.stdout.readline()
                for version in "567":
                    apply(version)
                assert "carol" not in host.run("ps -eo user").stdout
                reasons = kept(lab)
                assert sorted(reasons) == [1, 2, 3, 4, 6, 7]
                assert all(reasons[n].startswith("carol's process ") for n in (3, 4))
                assert reasons[1] == f"bob's waiting, live or resumable run {stopped['id']} uses it"
                assert queued["id"] in reasons[2]
                python.communicate("\n")
            shell.communicate("\n")
        lab.gpurig("run", "--stop", owners["id"])
        assert only_run(theirs.gpurig("run", "--follow", queued["id"]))["state"] == "finished"
        assert host.path(queued["log"]).read_text().strip() == "2"
        assert sorted(kept(lab)) == [1, 6, 7]
        shown = lab.gpurig("clean", "--ignore-user", "bob").hosts["node1"]["clean"]["items"]
        assert stopped["prefix"] in [each["path"] for each in shown]
        resumed = only_run(theirs.gpurig("run", "--resume", stopped["id"], "--wait"))
        assert host.path(resumed["log"]).read_text().strip() == "1"
        assert sorted(kept(lab)) == [6, 7]
        freed = theirs.gpurig("clean", "--yes").hosts["node1"]["clean"]["items"]
        assert [each["path"] for each in freed if each["path"].startswith("/data/")] == [
            stopped["folder"].partition("/runs/")[0] + "/cache/snapshots"
        ]


def test_a_released_root_is_shared_over_two_hosts(tmp_path, index):
    (old := tmp_path / "old").mkdir()
    subprocess.run(
        ["tar", "-x", "-C", old], input=subprocess.check_output(["git", "archive", "e4e0039"], cwd=CHECKOUT), check=True
    )
    with (
        tempfile.TemporaryDirectory(dir=state_dir()) as data,
        Host("node1", data=data) as one,
        Host("node2", data=data) as two,
    ):
        lab, bobs = Lab(tmp_path, one, two), [log_in(host, "bob") for host in (one, two)]
        lab.variables["gpurig_root"] = ROOT
        apply, theirs = versions(lab, index), guest_lab(tmp_path / "bob", *bobs)
        one.write(f"{one.home}/.bashrc", "umask 002\n")
        index.publish("demo", "0")
        lab.stack("small", packages=["demo==0"], **index.keys())
        env = {**lab.env, "PYTHONPATH": f"{old}/src:{old}/collections"}
        call([sys.executable, "-m", "gpurig", "apply", *lab.save(), "-l", "node1"], tmp_path, env)
        assert not lab.apply("-l", "node1").entry["changed"]

        def refusal():
            return theirs.gpurig("exec", "-l", "node2", "--", "mktemp", code=1).hosts["node2"]["error"]

        one.run("chmod 700 /data/lab")
        assert "/data/lab belongs to lab, and you may not read or write there" in refusal()
        assert "chmod go+x /data/lab" in lab.gpurig("share", "bob", "-l", "node1", "--check").output
        one.run("chmod go+x /data/lab")
        assert "an earlier gpurig installed it" in refusal()
        assert "no user 'bobby'" in lab.gpurig("share", "bobby", "-l", "node1", code=1).output
        shared = lab.gpurig("share", "bob", "-l", "node1").hosts["node1"]
        assert (shared["sharing"]["users"], shared.get("notes")) == (["bob"], None)
        assert one.run(f"find {ROOT} -perm /022 -not -type l").stdout == f"{ROOT}/.gpurig-guests\n"
        assert not lab.apply("-l", "node1").entry["changed"]
        drift = lab.gpurig("drift", "--deep", "-l", "node1", code=None).entry["drift"]
        assert [each for each in drift if each["kind"] != "disk"] == []

        failed = submit(
            theirs,
            "sh",
            "-c",
            "touch $GPURIG_RUN_DIR/checkpoints/1; false",
            options=["-l", "node2", "--cards", "0", "--wait"],
            code=1,
        )
        apply("1")
        with bobs[1].popen(f". {ROOT}/envs/small/activate.sh; echo; read line") as shell:
            shell.stdout.readline()
            for version in "23":
                apply(version)
            reasons = kept(lab, "-l", "node1")
            assert failed["id"] in reasons[1] and reasons[2].startswith("a job of bob's on node2 may use it")
            assert kept(lab)[2].startswith("bob's process ")
            shell.communicate("\n")
        assert sorted(kept(lab)) == [1, 3, 4]
        bobs[1].run(f"rm -r {failed['folder']}")
        theirs.gpurig("clean", "--yes", "-l", "node2")
        assert sorted(kept(lab)) == [3, 4]


def test_a_guests_job_waits_and_runs_on_slurm(tmp_path, slurm):
    owner = Campus(tmp_path, slurm)
    owner.stack("visited", runs=owner.runs)
    owner.install()
    bob, *__ = (log_in(host, "bob") for host in (slurm.login, *slurm.nodes))
    theirs = guest_lab(tmp_path / "bob", bob)
    theirs.variables["gpurig_slurm"] = {"partition": "gpu"}
    assert owner.gpurig("share", "bob").hosts["login"]["sharing"]["users"] == ["bob"]
    with slurm.cards():
        with slurm.full():
            run = submit(theirs, "sh", "-c", "id -un; hostname; mktemp; python -c 'import os'", options=["visited"])
            assert run["state"] == "queued"
            # Without its link, nothing but the waiting job keeps the generation.
            slurm.login.run(f"rm {ROOT}/envs/visited")
            assert run["id"] in kept(owner, "visited")[1]
        assert only_run(theirs.gpurig("run", "--follow", run["id"]))["state"] == "finished"
    user, node, made = slurm.login.path(run["log"]).read_text().split()
    assert (user, node[:3]) == ("bob", "gpu") and made.startswith("/data/bob/gpurig-guest/")
    assert kept(owner, "visited") == {} and not slurm.login.path(run["prefix"]).exists()
