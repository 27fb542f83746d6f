"""`--nodes 2` with the real torch, TRL and Ray: on two hosts that share nothing, and inside a Slurm allocation."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.cpu_torch import VERSION, cpu_torch_wheel
from tests.support.extensions import until
from tests.support.hosts import Host, state_dir
from tests.support.lab import CHECKOUT, ROOT, Lab, in_stack
from tests.support.lan import Lan
from tests.support.mirrors import Static
from tests.support.runs import cards_on
from tests.support.slurm import Cluster

pytestmark = pytest.mark.full

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = "/data/lab/tiny"
MAKE_TINY = f"""
import transformers as t
own = "{ROOT}/models/{MODEL}"
small = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=2)
t.AutoModelForCausalLM.from_config(t.AutoConfig.from_pretrained(own, head_dim=8, **small)).save_pretrained("{TINY}")
t.AutoTokenizer.from_pretrained(own).save_pretrained("{TINY}")
"""
QUICK = ["--", "--model_name_or_path", TINY, "--max_completion_length", "6"]
SUMS = """
import os, socket, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()} on {socket.gethostname()} has {total}")
while "--for-ever" in sys.argv:
    time.sleep(0.2)
    dist.barrier()
"""
ON_RAY = """
import os, socket, time, sys, ray, helper
ray.init()
where = ray.remote(num_cpus=0)(helper.where)
tasks = [where.options(resources={f"node:{node['NodeManagerAddress']}": 0.01}).remote() for node in ray.nodes()]
print("ran on", *sorted(ray.get(tasks)), os.environ["RAY_AUTH_MODE"])
time.sleep(900 * ("--for-ever" in sys.argv))
"""


def furnish(lab):
    """The quickstart stack and its runs, with a torch for the CPU, and Ray."""
    shipped = yaml.safe_load((CHECKOUT / "stacks/quickstart.yml").read_text())
    torch = {"version": VERSION.partition("+")[0], "cuda": "cpu"}
    keys = {"models": shipped["models"], "runs": shipped["runs"], "packages": [*shipped["packages"], "ray==2.55.1"]}
    lab.stack("joint", python="3.11", torch=torch, **keys)
    for name, text in {"sums.py": SUMS, "on_ray.py": ON_RAY}.items():
        lab.write(f"code/{name}", text)
    lab.write("code/helper.py", "import socket\ndef where(): return socket.gethostname()\n")
    return lab


@pytest.fixture(scope="module")
def installed(needs_root, needs_network):
    """A /data with the stack. It is kept, since it takes minutes to make."""
    folder = state_dir() / f"nodes-{VERSION}"
    if not (folder / "done").exists():
        (index := folder / "pytorch/cpu/torch").mkdir(parents=True, exist_ok=True)
        shutil.copy(cpu_torch_wheel(), index)
        with Static(folder / "pytorch") as mirror, Host("node1", data=folder / "data") as host:
            lab = furnish(Lab(folder, host))
            lab.mirrors["pytorch"] = mirror.url
            lab.apply("--allow-unverified")
            in_stack(host, "joint", "python -", input=MAKE_TINY)
        (folder / "done").touch()
    return folder


def copy_of(installed, folder):
    subprocess.run(["cp", "-al", installed / "data", folder], check=True)
    # By this file's inode, a dry run tells whether hosts share their root.
    [lock] = folder.glob("lab/gpurig/generations/*/*/.gpurig/lock.json")
    subprocess.run(
        ["cp", "-a", "--remove-destination", installed / "data" / lock.relative_to(folder), lock], check=True
    )
    return folder


@pytest.fixture(scope="module")
def pair(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with (
        Host("node1", data=copy_of(installed, folder / "one")) as one,
        Host("node2", data=copy_of(installed, folder / "two")) as two,
        Lan(folder, one, two) as lan,
    ):
        lan.carry(lab := furnish(Lab(folder, one, two)))
        lab.lan = lan
        yield lab


def the_run(finished):
    [run] = [run for host in finished.hosts.values() for run in host.get("runs", ())]
    return run


def submit(lab, *words, code=0):
    return lab.gpurig("submit", "--code", "code", "--nodes", "2", *words, code=code)


def log_of(host, run):
    return path.read_text() if (path := host.path(run["log"])).exists() else ""


def record_of(host, run):
    return json.loads(host.path(f"{run['folder']}/run.json").read_text())


def leftovers(hosts):
    processes = [host.as_root("ps -u lab -ww -o args=", check=False).stdout for host in hosts]
    links = [host.as_root(f"find /tmp {ROOT}/mutex -name 'gpurig-*' -o -name 'GPU-*'").stdout for host in hosts]
    return re.findall(r".*(?:python|ray|srun|gpurig-|GPU-).*", "".join(processes + links))


def kill(host, pattern):
    """The one process of this test host that fits."""
    rows = [line.split(None, 1) for line in host.as_root("ps -u lab -ww -o pid=,args=").stdout.splitlines()]
    [pid] = [pid for pid, command in rows if re.search(pattern, command)]
    host.run(f"kill -9 {pid}")


def trained_together(host, run, steps):
    log = log_of(host, run)
    rows = [json.loads(line) for line in host.path(f"{run['folder']}/metrics.jsonl").read_text().splitlines()]
    rows = [row for row in rows if not row.get("evaluation")]
    assert [row["step"] for row in rows] == list(steps), log
    assert all(row["grad_norm"] > 0 for row in rows)
    # Two ranks take two of the 1,000 prompts in each step, and one alone would take one.
    assert rows[-1]["metrics"]["epoch"] == pytest.approx(steps[-1] / 500, abs=0.005)


def test_grpo_on_two_hosts_is_one_run_from_its_start_to_its_resume(pair):
    one, two = pair.hosts
    planned = pair.gpurig("run", "full", "--nodes", "2", "--check", *QUICK).hosts
    for rank, name in enumerate(planned):
        assert {f"--node_rank={rank}", "--master_addr=10.77.0.1", "--save_on_each_node"} < set(planned[name]["command"])
    assert not one.path(f"{ROOT}/runs").exists()

    run = the_run(pair.gpurig("run", "full", "--nodes", "2", *QUICK, "--save_steps", "5", "--max_steps", "9999"))
    until(lambda: "'loss'" in log_of(one, run) and two.path(f"{run['folder']}/checkpoints/checkpoint-10").exists())
    for listing in (["runs"], ["run", "--list"]):
        assert [node["name"] for node in the_run(pair.gpurig(*listing))["nodes"]] == ["node1", "node2"]
    assert the_run(pair.gpurig("run", "--stop", run["id"]))["state"] == "stopped"
    assert record_of(two, run)["state"] == "stopped"
    until(lambda: not leftovers(pair.hosts), 60)

    saved = [
        {path.parent.name for path in host.path(run["folder"]).glob("checkpoints/*/trainer_state.json")}
        for host in pair.hosts
    ]
    last = max(saved[0] & saved[1], key=lambda name: int(name.partition("-")[2]))
    for host in pair.hosts:
        host.run(f"cd {run['folder']}/checkpoints && ls -d checkpoint-* | grep -vx {last} | xargs rm -rf")
    assert "select them all: -l node1,node2" in pair.gpurig("run", "--resume", "last", "-l", "node1", code=1).output
    step = int(last.partition("-")[2])
    resumed = the_run(pair.gpurig("run", "--resume", "last", "--wait", "--", "--max_steps", str(step + 10)))
    assert (resumed["id"], resumed["state"], resumed["attempt"]) == (run["id"], "finished", 2)
    trained_together(one, resumed, range(step + 1, step + 11))
    weights = f"sha256sum {run['folder']}/checkpoints/checkpoint-{step + 10}/model.safetensors"
    assert one.run(weights).stdout == two.run(weights).stdout
    pair.gpurig("pull", "last", "--checkpoint", "last", "-o", "pulled")
    pulled = pair.folder / "pulled" / run["id"] / f"checkpoints/checkpoint-{step + 10}"
    assert {"model.safetensors", "rng_state_0.pth", "rng_state_1.pth"} <= {path.name for path in pulled.iterdir()}


@pytest.mark.parametrize("launcher", ["python", "torchrun --standalone", "accelerate launch", "sh -c"])
def test_each_launcher_joins_the_hosts(pair, launcher):
    command = [*launcher.split(), "torchrun sums.py" if launcher == "sh -c" else "sums.py"]
    log = log_of(pair.hosts[0], the_run(submit(pair, "--cards", "0", "--wait", "--", *command)))
    assert re.search(r"^rank 0 of 2 on node1 has 3$", log, re.M) and "[node2] rank 1 of 2 on node2 has 3\n" in log


def test_a_job_runs_on_their_ray_until_a_raylet_is_killed(pair):
    one, two = pair.hosts
    run = the_run(submit(pair, "--cards", "0", "--ray", "--", "python", "on_ray.py", "--for-ever"))
    until(lambda: "ran on node1 node2 token" in log_of(one, run) or record_of(one, run)["ended"])
    [token] = {path.read_text() for host in pair.hosts for path in host.path(run["folder"]).glob(".ray-*/token")}
    assert token not in "".join(host.as_root("ps -eww e").stdout for host in pair.hosts)
    pair.gpurig("pull", run["id"], "-o", "pulled")
    assert not list((pair.folder / "pulled").rglob("token"))
    kill(two, r"^\S+/raylet/raylet ")
    ended = the_run(pair.gpurig("run", "--follow", run["id"], code=1))
    assert ended["detail"] == "node node2 has failed: its Ray node has ended"
    until(lambda: not leftovers(pair.hosts), 120)
    assert not [host for host in pair.hosts if host.run(f"grep -rlFf - {ROOT}/runs", input=token, check=False).stdout]


def test_hosts_that_differ_or_are_cut_apart_start_nothing(pair):
    one, two = pair.hosts
    before = [sorted(host.path(f"{ROOT}/runs").glob("*")) for host in pair.hosts]
    two.write(f"{TINY}/notes.txt", "mine")
    refused = pair.gpurig("run", "--nodes", "2", *QUICK, code=1).hosts["node1"]["error"]
    two.path(f"{TINY}/notes.txt").unlink()
    assert "node1, node2 do not have the same data" in refused and f"{TINY}: notes.txt is only on node2" in refused
    assert "--queue cannot be used" in submit(pair, "--queue", "--", "true", code=2).output
    with cards_on(one, 1):
        assert "node2: this host cannot give" in submit(pair, "--", "true", code=1).hosts["node1"]["error"]
    assert before == [sorted(host.path(f"{ROOT}/runs").glob("*")) for host in pair.hosts]
    pair.lan.plug(two, False)
    refused = submit(pair, "--cards", "0", "--", "true", code=1).hosts["node1"]["error"]
    pair.lan.plug(two, True)
    assert "because of node2" in refused and "node2 cannot reach the head node1 at 10.77.0.1" in refused
    until(lambda: not leftovers(pair.hosts), 60)


@pytest.mark.parametrize("fault", ["rank", "cable", "worker's reboot", "head's reboot"])
def test_a_node_that_dies_ends_the_run_with_its_name(pair, fault):
    one, two = pair.hosts
    with cards_on(one, 1), cards_on(two, 1):
        run = the_run(submit(pair, "--", "python", "sums.py", "--for-ever"))
        until(lambda: log_of(one, run).count(" has 3") == 2)
        if fault == "rank":
            shown = pair.gpurig("status", "-l", "node2").stdout
            assert shown.count(f'"run": "{run["id"]}"') == 1, shown
            kill(two, r"^python sums.py")
        elif fault == "cable":
            pair.lan.plug(two, False)
        else:
            before = (host := one if fault == "head's reboot" else two).pid
            host.reboot()
            pair.lan.config.write_text(
                pair.lan.config.read_text().replace(f"--target={before} ", f"--target={host.pid} ")
            )
        ended = the_run(pair.gpurig("run", "--follow", run["id"], code=1))
        until(lambda: not [each for each in leftovers(pair.hosts) if "reboot" not in fault or "GPU-" not in each], 180)
        pair.lan.plug(two, True)
    said = {
        "rank": "on node node2 it ended with status 1: signal 9 ended rank 0",
        "cable": "node node2 was lost: it has not answered for 60 s",
        "worker's reboot": "node node2 was lost",
        "head's reboot": "node node1 was lost: its supervisor is gone: the host has restarted",
    }
    assert ended["state"] == "failed" and ended["detail"].startswith(said[fault]), ended
    if fault == "head's reboot":
        assert the_run(pair.gpurig("run", "--follow", run["id"], "-l", "node2", code=1))["detail"].startswith(
            said[fault][:19]
        )


@pytest.fixture(scope="module")
def allocation(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("allocation")
    with Cluster(data=copy_of(installed, folder / "data")) as slurm:
        lab = furnish(Lab(folder, slurm.login))
        lab.variables["gpurig_slurm"], lab.slurm = {"partition": "gpu"}, slurm
        yield lab


def test_grpo_and_ray_inside_one_allocation(allocation):
    login = allocation.slurm.login
    run = the_run(allocation.gpurig("run", "--nodes", "2", "--cards", "0", "--wait", *QUICK))
    assert (run["state"], [node["name"] for node in run["nodes"]]) == ("passed", ["gpu1", "gpu2"])
    trained_together(login, run, range(1, 11))
    run = the_run(submit(allocation, "--cards", "0", "--ray", "--wait", "--", "python", "on_ray.py"))
    assert "ran on gpu1 gpu2 token" in log_of(login, run)
    assert [job["nodes"] for job in allocation.slurm.jobs("all")][-2:] == ["gpu[1-2]"] * 2
    until(lambda: not leftovers(allocation.slurm.nodes), 120)


@pytest.mark.parametrize("fault", ["stop", "worker", "gpu2", "gpu1"])
def test_an_allocation_ends_as_a_whole(allocation, fault):
    slurm = allocation.slurm
    with slurm.cards():
        run = the_run(submit(allocation, "--", "python", "sums.py", "--for-ever"))
        until(lambda: log_of(slurm.login, run).count(" has 3") == 2 or record_of(slurm.login, run)["ended"])
        assert [len(node["gpus"]) for node in record_of(slurm.login, run)["nodes"]] == [1, 1]
        victims = [node for node in slurm.nodes if node.name == fault]
        if fault == "worker":
            kill(slurm.nodes[1], r"nodes\.worker$")
        for node in victims:
            slurm.kill(node)
        ended = the_run(allocation.gpurig("run", "--stop" if fault == "stop" else "--follow", run["id"], code=None))
        until(lambda: not [each for each in leftovers(slurm.nodes) if "GPU-" not in each], 180)
        for node in victims:
            slurm.revive(node)
    slurm.wait(lambda jobs: not jobs)
    assert ended["state"] == ("stopped" if fault == "stop" else "failed")
    assert re.findall(r"gpu[\d\[]", ended["detail"]) == {"stop": [], "worker": ["gpu2"]}.get(fault, [fault]), ended
