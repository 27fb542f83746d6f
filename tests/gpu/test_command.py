"""`gpurig probe`, `verify --python` and `doctor --python` on this machine's real GPUs."""

import json
import os
import subprocess
import sys

import pytest

import gpurig

pytestmark = pytest.mark.gpu
PYTHON = os.environ.get("GPURIG_TEST_PYTHON", sys.executable)
CARDS = """
import json, torch
cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
print(json.dumps(sorted([f"GPU-{card.uuid}", card.name, f"{card.major}.{card.minor}"] for card in cards)))
"""


def test_the_probe_sees_the_cards_that_cuda_sees():
    facts = gpurig.probe(local=True)["hosts"]["localhost"]["facts"]
    assert facts["gpu_status"] == "ok"
    probed = sorted([gpu["uuid"], gpu["name"], gpu["compute_capability"]] for gpu in facts["gpus"])
    assert probed == json.loads(subprocess.check_output([PYTHON, "-c", CARDS]))


def test_verify_passes_the_gpu_checks_of_an_existing_interpreter():
    [entry] = gpurig.verify(python=PYTHON)["hosts"]["localhost"]["stacks"].values()
    statuses = {check["name"]: check["status"] for check in entry["checks"]}
    print(json.dumps(entry, indent=1))
    assert {statuses[name] for name in ("torch", "gpu_matmul", "gpu_bf16", "gpu_triton", "gpu_nccl")} == {"passed"}


def test_the_inspection_finds_the_driver_and_the_kernels_fit_for_the_cards():
    host = gpurig.doctor(python=PYTHON)["hosts"]["localhost"]
    print(json.dumps(host, indent=1))
    statuses = {check["name"]: check["status"] for check in host["checks"]}
    assert [statuses[name] for name in ("driver", "kernels", "imports")] == ["passed"] * 3
