"""Which checks apply, and which cards they may take, from locks and facts as data."""

import dataclasses
import os
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import mutex
from ansible_collections.gpurig.lab.plugins.module_utils.checks import (
    CheckedEnvironment,
    catalogue,
    gpu_leases,
    obstacle,
)
from ansible_collections.gpurig.lab.plugins.module_utils.checks.model import GpuNeed
from ansible_collections.gpurig.lab.plugins.module_utils.checks.verification import graded
from ansible_collections.gpurig.lab.plugins.plugin_utils.planner.model import Plan
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack import schema

GPU_CHECKS = ["gpu_matmul", "gpu_bf16", "gpu_triton", "gpu_nccl"]
VLLM = {"version": "0.11.0", "cuda": "cu128"}
SMOKE_RUN = {"model": "a/b", "steps": 3, "timeout": 900}


def gpu(index, capability="8.6", **state):
    idle = {"memory_used_mib": 1, "utilization": 0, "processes": 0, "mig": False, "mig_devices": [], "error": None}
    return {"index": index, "uuid": f"GPU-{index}abc", "name": "card", "compute_capability": capability} | idle | state


def host(*gpus, **more):
    status = "ok" if gpus else "none"
    return {
        "gpu_status": status,
        "gpu_error": None,
        "gpus": list(gpus),
        "visible_devices": None,
        "scheduler": None,
    } | more


def lock(cuda="cu128", capabilities=("8.6",), checks=(), smoke_run=None, **plan):
    torch = {"version": "2.8.0", "cuda": cuda, "index": "pypi", "cxx11_abi": True}
    platform = {"arch": "x86_64", "glibc": "2.28"}
    return {
        "plan": Plan(python="3.10", platform=platform, torch=torch, capabilities=capabilities, **plan).model_dump(),
        "python": [{"name": "torch", "version": "2.8.0"}],
        "packages": [],
        "sources": [],
        "extensions": [],
        "overrides": [],
        "checks": [schema.CheckSpec.model_validate(check).model_dump() for check in checks],
        "smoke_run": smoke_run,
    }


@pytest.fixture
def subject(tmp_path):
    return CheckedEnvironment(
        Path("/no/python"), {}, tmp_path / "tmp", tmp_path / "logs", tmp_path / "leases", lock(), {}, None
    )


def listed(subject, facts, locked):
    return {check.name: check for check in catalogue(dataclasses.replace(subject, lock=locked), facts)}


def taken(subject, facts, need=GpuNeed(most=None)):  # noqa: B008
    choice = gpu_leases.choose(need, subject, facts)
    return choice.obstacle or [card["index"] for card in choice.cards]


def test_a_torch_that_no_plan_judged_gets_the_gpu_checks_in_a_role_that_runs(subject):
    locked = lock()
    locked["plan"]["torch"] = None
    locked["python"].append({"name": "vllm", "version": "0.11.0"})
    found = listed(subject, host(gpu(0)), locked)
    for name in ("torch", *GPU_CHECKS, "vllm"):
        assert found[name].role == "packages" and "lock --upgrade" in found[name].advice
    assert found["torch"].params == {"planned": None, "capabilities": ["8.6"]}

    passed = [{"name": "python", "status": "passed"}]
    assert (graded(passed, [found["gpu_matmul"]]), graded(passed, [])) == ("partial", "full")

    locked["python"] = [{"name": "torch", "version": "2.8.0+cpu"}]
    assert set(listed(subject, host(gpu(0)), locked)).isdisjoint(GPU_CHECKS)


def test_a_whole_stack_lists_its_checks_in_order_by_role(subject, tmp_path):
    toolchain = {"cuda": "12.8", "gcc": "12", "sysroot": "2.17"}
    locked = lock(vllm=VLLM, toolchain=toolchain, checks=["fsdp", "rollout"], smoke_run=SMOKE_RUN)
    found = listed(subject, host(gpu(0), gpu(1)), locked | {"packages": ["torch"]})
    assert [(check.role, name) for name, check in found.items()] == [
        ("conda_env", "python"),
        ("cuda_toolkit", "nvcc"),
        *(("torch", name) for name in ["torch", *GPU_CHECKS]),
        ("vllm", "vllm"),
        ("vllm", "vllm_tokenizer"),
        *(("packages", name) for name in ["requirements", "imports", "fsdp", "rollout", "rollout_tp2"]),
        ("smoke_run", "smoke_run"),
    ]
    assert found["rollout"].by_index and found["smoke_run"].by_index and not found["gpu_matmul"].by_index
    assert all(obstacle(found[name], subject, host(gpu(0))) is None for name in GPU_CHECKS)
    assert not list(tmp_path.iterdir())


def test_a_toolchain_without_cuda_checks_gcc(subject):
    found = listed(subject, host(), lock(toolchain={"cuda": None, "gcc": "12", "sysroot": "2.17"}))
    assert "gcc" in found and "nvcc" not in found


@pytest.mark.parametrize(
    ("facts", "locked", "expected"),
    [
        (host(), lock(), GPU_CHECKS),
        (host(), lock(capabilities=[]), GPU_CHECKS),
        (host(), lock(capabilities=["6.1"]), ["gpu_matmul", "gpu_nccl"]),
        (host(gpu(0, "7.5")), lock(), ["gpu_matmul", "gpu_triton", "gpu_nccl"]),
        (host(gpu(0, "6.1"), gpu(1, "12.0")), lock(), GPU_CHECKS),
        (host(gpu(0, processes=3)), lock(), GPU_CHECKS),
        (host(gpu(0)), lock(cuda="cpu", checks=["fsdp", "rollout"]), []),
    ],
)
def test_what_the_cards_can_never_do_is_left_out(subject, facts, locked, expected):
    assert [name for name, check in listed(subject, facts, locked).items() if check.gpus] == expected


@pytest.mark.parametrize(
    ("plan", "count", "engine", "tp2"),
    [
        ({"vllm": VLLM, "sglang": VLLM}, 2, "vllm", True),
        ({"sglang": VLLM}, 0, "sglang", True),
        ({"vllm": VLLM}, 1, "vllm", False),
        ({}, 2, "hf", False),
    ],
)
def test_rollout_picks_its_engine_and_adds_tp2_where_two_cards_can_be(subject, plan, count, engine, tp2):
    found = listed(subject, host(*map(gpu, range(count))), lock(checks=["rollout"], **plan))
    assert (found["rollout"].params["engine"], "rollout_tp2" in found) == (engine, tp2)


def test_a_left_out_extension_takes_its_checks_along(subject):
    locked = lock(checks=[{"name": "fused", "imports": ["amp_C"], "needs": ["Apex"]}])
    locked["extensions"] = [{"name": "apex", "imports": ["apex"]}]
    assert {"fused", "imports"} <= set(listed(subject, host(), locked))
    locked["plan"]["left_out"] = {"apex": "no nvcc"}
    assert {"fused", "imports"}.isdisjoint(listed(subject, host(), locked))


def test_a_stack_check_cannot_hide_one_of_gpurigs_by_its_name(subject):
    found = listed(subject, host(), lock(checks=[{"name": "torch", "python": "pass"}]))
    assert (found["torch"].role, found["stack_torch"].role) == ("torch", "packages")


@pytest.mark.parametrize(
    ("facts", "plan", "on_cpu", "reason"),
    [
        (host(), {"capabilities": []}, True, None),
        (host(gpu(0)), {"cuda": "cpu"}, True, None),
        (host(gpu(0)), {"capabilities": []}, False, None),
        (host(), {}, False, "no GPU is visible"),
        (host(gpu(0, processes=1)), {}, False, "no GPU is idle: GPU 0 is busy (1 process)"),
        (host(gpu_status="hung"), {"capabilities": []}, False, "the NVIDIA driver is hung"),
        (
            host(gpu_status="broken", gpu_error="version\nmismatch"),
            {},
            False,
            "the NVIDIA driver is broken: version mismatch",
        ),
    ],
)
def test_the_smoke_run_falls_to_the_cpu_only_where_no_gpu_is_expected(subject, tmp_path, facts, plan, on_cpu, reason):
    check = listed(subject, facts, lock(smoke_run=SMOKE_RUN, **plan))["smoke_run"]
    assert (check.gpus is None) == on_cpu
    assert obstacle(check, dataclasses.replace(subject, models={"a/b": tmp_path}), facts) == reason


def test_a_missing_model_is_an_obstacle(subject):
    check = listed(subject, host(gpu(0)), lock(smoke_run=SMOKE_RUN))["smoke_run"]
    assert "a/b is not on this host" in obstacle(check, subject, host(gpu(0)))


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"processes": 2}, "is busy (2 processes)"),
        ({"memory_used_mib": 9000}, "is busy (9000 MiB in use)"),
        ({"utilization": 80, "memory_used_mib": 260}, "is busy (80% load)"),
        ({"processes": None}, "does not report its use"),
        ({"memory_used_mib": None}, "does not report its use"),
        ({"utilization": None}, "does not report its use"),
        ({"mig": True}, "is split by MIG, which hides its use"),
        ({"error": "GPU is lost", "uuid": None}, "is faulty (GPU is lost)"),
    ],
)
def test_a_card_that_is_not_known_to_be_idle_is_left_alone(subject, state, said):
    assert taken(subject, host(gpu(0, **state))) == f"no GPU is idle: GPU 0 {said}"
    assert taken(subject, host(gpu(0, **state), gpu(1))) == [1]


def slurm(job, gpus):
    return {"scheduler": {"name": "slurm", "job": job, "gpus": gpus}}


@pytest.mark.parametrize(
    ("allowed", "more", "expected"),
    [
        ([2, "GPU-0abc"], {}, [0, 2]),
        ([], {}, "gpurig_gpus [] leaves no GPU"),
        (["0", "1"], {"visible_devices": "1,2"}, [1]),
        (["0"], {"visible_devices": "1"}, "gpurig_gpus [0] leaves no GPU"),
        (None, {"visible_devices": "GPU-2a"}, [2]),
        (None, {"visible_devices": "0,-1,2"}, [0]),
        (None, {"visible_devices": ""}, "CUDA_VISIBLE_DEVICES='' leaves no GPU"),
        (None, slurm("7", ["1"]), [1]),
        (None, slurm("7", []), "slurm job 7 has no GPU"),
        (None, slurm("7", ["4", "5", "6"]), [0, 1, 2]),
        (None, slurm(None, None), "slurm hands out this host's GPUs: run inside a job, or name cards in gpurig_gpus"),
        (["2"], slurm(None, None), [2]),
    ],
)
def test_every_limit_narrows_the_cards(subject, allowed, more, expected):
    facts = host(gpu(0), gpu(1), gpu(2), **more)
    assert taken(dataclasses.replace(subject, allowed_gpus=allowed), facts) == expected


def test_a_stacks_own_visible_devices_narrow_them_too(subject):
    assert taken(dataclasses.replace(subject, env={"CUDA_VISIBLE_DEVICES": "1"}), host(gpu(0), gpu(1))) == [1]


def test_mixed_cards_give_each_check_those_that_can_do_it(subject):
    assert taken(subject, host(gpu(0, "6.1"), gpu(1)), GpuNeed(1, None, 8.0)) == [1]


def test_two_runs_never_lease_one_card(subject):
    facts = host(gpu(0), gpu(1))
    with (
        gpu_leases.take(GpuNeed(), subject, facts) as first,
        gpu_leases.take(GpuNeed(most=None), subject, facts) as second,
    ):
        assert [card["index"] for card in first.cards + second.cards] == [0, 1]
    with mutex.hold(subject.leases / "GPU-1abc"):
        assert (
            taken(subject, facts, GpuNeed(2, 2))
            == "it needs 2 idle GPUs, and found 1: GPU 1 is taken by another gpurig"
        )
    assert os.listdir(subject.leases) == []


def test_verls_hf_rollout_is_also_checked_without_a_card(subject):
    locked = lock(checks=["rollout"])
    assert "rollout_cpu" not in listed(subject, host(), locked)
    locked["python"].append({"name": "verl", "version": "0.4.1"})
    check = listed(subject, host(), locked)["rollout_cpu"]
    assert (check.gpus, check.params) == (None, {"engine": "hf", "verl": True})
