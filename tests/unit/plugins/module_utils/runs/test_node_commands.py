"""What each node of a run is told to start, and what must agree among the nodes."""

import base64
import json
import shlex

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.runs.nodes import agreement, launchers
from ansible_collections.gpurig.lab.plugins.module_utils.runs.run_job import RunJob
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import definition, submitted

TORCHRUN = "--nnodes=2 --nproc_per_node=4 --node_rank=1 --master_addr=10.0.0.1 --master_port=2500"
ACCELERATE = (
    "--num_machines=2 --num_processes=8 --machine_rank=1 --main_process_ip=10.0.0.1 --main_process_port=2500 "
    "--rdzv_backend=static --deepspeed_multinode_launcher=standard"
)


class Anything(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return f"/root/{name}"


def nodes(*folders):
    cards = [{"index": index, "uuid": None} for index in (1, 2, 5, 6)]
    return [
        {"name": f"n{rank}", "host": "", "address": f"10.0.0.{rank + 1}", "gpus": cards, "folder_of": folder}
        for rank, folder in enumerate(folders)
    ]


def job_of(wanted, *arguments, count=2, cwd="/root/runs/r"):
    values = {"run": "/root/runs/r", "name": "r", "cpus": 8, "steps": 10, "entity": "", "project": ""}
    values |= {table: Anything() for table in ("models", "datasets", "sources")}
    return RunJob({**wanted, "nodes": count}, arguments, values, cwd, "/root/env", {}, [], {}, [], None, "/root")


def on_second(job, folders=(0, 0)):
    return job.command_for(4, 2500, (), {"rank": 1, "nodes": nodes(*folders), "interface": "eth1"})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "python -u a.py --nnodes 9",
            f"python -m torch.distributed.run {TORCHRUN} --no_python python -u a.py --nnodes 9",
        ),
        ("python -m pkg.train", f"python -m torch.distributed.run {TORCHRUN} --no_python python -m pkg.train"),
        ("./train.py", f"python -m torch.distributed.run {TORCHRUN} --no_python ./train.py"),
        ("torchrun --standalone --nnodes 1 a.py --master_port 7", f"torchrun {TORCHRUN} a.py --master_port 7"),
        ("torchrun --rdzv-endpoint localhost:1 --tee 3 -m pkg", f"torchrun {TORCHRUN} --tee 3 -m pkg"),
        (
            "python -m torch.distributed.run --nproc-per-node 2 a.py",
            f"python -m torch.distributed.run {TORCHRUN.replace(' --nproc_per_node=4', '')} --nproc-per-node 2 a.py",
        ),
        ("accelerate launch --num_processes 4 a.py", f"accelerate launch {ACCELERATE} --multi_gpu a.py"),
        ("accelerate launch --use_fsdp a.py", f"accelerate launch {ACCELERATE} --use_fsdp a.py"),
        (
            "accelerate launch --config_file one.yml a.py",
            f"accelerate launch {ACCELERATE} --multi_gpu --config_file one.yml a.py",
        ),
        ("bash train.sh python", "bash train.sh python"),
    ],
)
def test_a_submitted_command(tmp_path, given, expected):
    (tmp_path / "one.yml").write_text("distributed_type: 'NO'\n")
    found = on_second(job_of(submitted(), *given.split(), cwd=str(tmp_path)))
    assert shlex.join(found.argv) == expected
    assert (found.env["NODE_RANK"], found.env["GLOO_SOCKET_IFNAME"]) == ("1", "eth1")
    assert found.env.get("PET_NPROC_PER_NODE") == ("4" if given.startswith("bash") else None)


def test_deepspeed_gets_each_nodes_cards_and_needs_no_ssh():
    argv = on_second(
        job_of(submitted(), *["deepspeed", "--num_gpus", "8", "-H", "hosts", "--no_local_rank", "a.py", "--x"])
    ).argv
    assert argv[:6] == ["python", "-m", "deepspeed.launcher.launch", *TORCHRUN.split()[2:]]
    assert json.loads(base64.urlsafe_b64decode(argv[6].partition("=")[2])) == {"n0": [1, 2, 5, 6], "n1": [1, 2, 5, 6]}
    assert argv[7:] == ["--no_local_rank", "a.py", "--x"]


@pytest.mark.parametrize(
    ("stack", "has"),
    [
        *[(name, "trainer.n_gpus_per_node=4 trainer.nnodes=2") for name in ("easyr1", "verl-vllm", "qwen35-vllm")],
        ("open-r1", f"{ACCELERATE} --config_file=recipes/accelerate_configs/zero3.yaml"),
        ("vlm-r1", TORCHRUN),
        ("quickstart", f"torch.distributed.run {TORCHRUN} --no_python"),
    ],
)
def test_a_shipped_run_needs_no_edit(stack, has):
    wanted = definition(load_stack(stack, []).stack.runs, "full")
    argv = on_second(job_of(wanted)).argv
    assert set(has.split()) <= set(argv) and "--multi_gpu" not in argv and "127.0.0.1" not in " ".join(argv)
    assert len([word for word in argv if word.startswith(("--num_processes", "--nproc", "trainer.nnodes"))]) == 1
    assert "nnodes" not in " ".join(job_of(wanted, count=1).command_for(4, 2500, (), None).argv)
    assert "--save_on_each_node" not in argv
    assert ("--save_on_each_node" in on_second(job_of(wanted), (0, 1)).argv) == (wanted["framework"] == "trl")


def test_the_rules_count_the_cards_of_all_nodes():
    wanted = definition(load_stack("easyr1", []).stack.runs, "full")
    assert not job_of(wanted, count=2).arithmetic(4).broken
    assert "gpus is 12 (4 on each of 3 nodes)" in job_of(wanted, count=3).arithmetic(4).broken[0]


def test_what_cannot_work_is_refused():
    with pytest.raises(GpurigError, match="do not work together"):
        on_second(job_of(submitted(), "accelerate", "launch", "--cpu", "a.py"))
    wanted = {**definition(load_stack("quickstart", []).stack.runs, "full"), "nodes": 3}
    with pytest.raises(GpurigError, match="only some of the nodes share"):
        launchers.params(wanted, {"output_dir": "/r/checkpoints"}, "/r", nodes(0, 1, 1))
    assert launchers.params(wanted, {"output_dir": "/nfs/out"}, "/r", nodes(0, 1, 1)) == {}


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("src/a.py", "y", "same code for the run\n  cause: the source s: a.py differs between one and two"),
        ("src/zero.json", "{}", "the source s: zero.json is only on two"),
        (
            "model/config.json",
            "y",
            "same data for the run\n  cause: the model m: config.json differs between one and two",
        ),
        ("data/train.jsonl", None, "data/train.jsonl is on one, but not on two"),
        ("val/b/part.txt", "y", "val: b/part.txt differs"),
        ("run/checkpoints/checkpoint-10/x", "", "checkpoint-10 is only on two"),
        *[(path, "y", None) for path in ("out/log.txt", "model/.gpurig-verified.json", "src/__pycache__/a.py")],
    ],
)
def test_nodes_must_have_the_same_code_and_data(tmp_path, path, text, said):
    def put(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).unlink() if text is None else (tmp_path / name).write_text(text)

    def look():
        values = {"run": f"{tmp_path}/run", "models": {"m": f"{tmp_path}/model"}, "datasets": {}}
        words = ["sh", "-c", f"python a.py --data {tmp_path}/data/train.jsonl val=['{tmp_path}/val']"]
        words += ["--output_dir", f"{tmp_path}/out", "https://example.org/a/b"]
        return agreement.fingerprints({**submitted(), "framework": "trl"}, values, words, {"s": f"{tmp_path}/src"})

    for name in (
        "src/a.py",
        "model/config.json",
        "data/train.jsonl",
        "val/b/part.txt",
        "run/checkpoints/checkpoint-9/x",
    ):
        put(name, "x")
    put("run/run.json", '{"id": "run"}')
    before = look()
    put(path, text)
    if said is None:
        assert look() == before and len(before["data"]) == 3
        return
    with pytest.raises(GpurigError, match="one, two do not have the same") as refusal:
        agreement.require({"one": before, "same": before, "two": look()})
    assert said in str(refusal.value)
