"""The CPUs and the disk that a run needs, and what counts as a checkpoint."""

import json
import os
import struct

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.runs import (
    checkpoints,
    command,
    cpus_and_disk,
    launch,
    preparation,
)
from ansible_collections.gpurig.lab.plugins.module_utils.runs.cpus_and_disk import TooSmall
from tests.support import recipes
from tests.support.runs import Cards, Rig, ended


def model_of(folder, parameters):
    """Only the header, which is all that is read."""
    folder.mkdir(parents=True)
    header = json.dumps({"__metadata__": {}, "weight": {"dtype": "BF16", "shape": [parameters // 2, 2]}}).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    return folder


@pytest.mark.parametrize(
    ("stack", "cpus"), [("easyr1", 7), ("verl-p40", 5), ("verl-vllm", 5), ("qwen35-vllm", 13), ("vlm-r1", 0)]
)
def test_the_cpus_that_each_framework_reserves_for_four_cards(stack, cpus):
    assert {cpus_and_disk.cpus_needed(run, {}, 4) for run in recipes.runs_of(stack).values()} == {cpus}


@pytest.mark.slow
def test_too_few_cpus_are_refused_with_the_numbers_or_take_fewer_cards(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/smi:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Cards(tmp_path / "smi", 4)
    real = preparation.probe.collect
    monkeypatch.setattr(preparation.probe, "collect", lambda: {**real(), "cpus": 5})
    rig = Rig(tmp_path / "root")
    with pytest.raises(TooSmall, match="it needs 7 CPUs with 4 GPUs, and this host gives you 5"):
        rig.start(framework="easyr1", ray=True, gpus="4")
    with pytest.raises(GpurigError, match="cannot work out `gpus \\* workers`"):
        rig.start(cpus="gpus * workers")
    assert not rig.context.root.runs.exists()
    assert len(rig.run(cpus="gpus + 3", gpus={"least": 1, "most": 4})["gpus"]) == 2


@pytest.mark.parametrize(
    ("stack", "run", "parameters", "gigabytes"),
    [
        ("easyr1", "full", 3.75e9, [90]),
        ("easyr1", "smoke", 3.75e9, [15]),
        ("verl-p40", "full", 0.5e9, [12, 12]),
        ("verl-p40", "smoke", 0.5e9, []),
        ("verl-vllm", "dapo-full", 0.5e9, [12]),
    ],
)
def test_the_disk_that_shipped_runs_keep(tmp_path, stack, run, parameters, gigabytes):
    definition = recipes.runs_of(stack)[run]
    values = {**recipes.values_for(stack, tmp_path), "gpus": 1, "steps": definition["steps"]}
    folder, saved = checkpoints.planned(definition["framework"], command.parameters(definition, values, []))
    assert folder == f"{tmp_path}/run/checkpoints"
    assert [each.kept * each.bytes_a_parameter * parameters / 1e9 for each in saved] == gigabytes


@pytest.mark.slow
def test_too_little_disk_is_refused_with_the_numbers(tmp_path):
    rig = Rig(tmp_path / "root")
    params = {"model_name_or_path": str(model_of(tmp_path / "huge", 2**46)), "save_total_limit": "1"}
    with pytest.raises(
        TooSmall, match=r"(?s)they need .* \(2 of about .*\), and its disk has .* free.*save_total_limit"
    ):
        rig.start(params=params)
    with pytest.raises(TooSmall, match="as the run's `disk_gib` says"):
        rig.start(disk_gib=2**30)
    assert not rig.context.root.runs.exists()
    assert rig.run(params=params, disk_gib=0)["warnings"] == []
    assert "the disk was not checked" in rig.run("--model_name_or_path=owner/name", params=params)["warnings"][0]


@pytest.mark.parametrize(
    ("framework", "beside", "tracker", "text"),
    [
        ("easyr1", "experiment_log.jsonl", "checkpoint_tracker.json", '{"last_global_step": 5}'),
        ("verl", "notes.txt", "latest_checkpointed_iteration.txt", "5\n"),
    ],
)
def test_only_what_the_framework_would_resume_from_is_a_checkpoint(tmp_path, framework, beside, tracker, text):
    (tmp_path / beside).touch()
    (tmp_path / "global_step_10").mkdir()
    assert not checkpoints.exists(framework, tmp_path)
    (tmp_path / tracker).write_text(text)
    assert not checkpoints.exists(framework, tmp_path)
    (tmp_path / "global_step_5").mkdir()
    assert checkpoints.exists(framework, tmp_path)


@pytest.mark.slow
def test_a_resume_keeps_the_logs_that_a_framework_empties(tmp_path):
    rig, writes = Rig(tmp_path / "root"), "--first=pathlib.Path(given.out, 'generations.log').write_text('{}')"
    folder = rig.start(writes.format("first"), resume={})
    ended(folder)
    ended(launch.resume(rig.context, folder, launch.RunRequest("", {}, [writes.format("")])))
    assert (folder.path / "attempts/1/generations.log").read_text() == "first"
