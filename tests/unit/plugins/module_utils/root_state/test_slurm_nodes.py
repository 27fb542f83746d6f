"""A partition's nodes as one host, and what gpurig's own jobs ask of them."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import slurm, slurm_errands, slurm_partition
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import machine_baseline, slurm_nodes
from ansible_collections.gpurig.lab.plugins.module_utils.wheel_build import capacity

LOGIN = {"glibc": "2.34", "gcc": "11.4", "driver": None, "gpus": [], "gpu_status": "broken", "gpu_error": "no module"}
FLASH = {"name": "flash-attn", "version": "2.8.3", "capabilities": ["8.0"]}


def node(name, card, count, driver, glibc):
    cards = [{"name": card, "compute_capability": "8.0", "memory_total_mib": 1, "mig": False}]
    return {"name": name, "cards": cards, "count": count, "driver": driver, "glibc": glibc, "gcc": None}


def test_the_plan_must_fit_every_node_and_the_login_node():
    nodes = [node("a", "A100", 4, "535.161.08", "2.35"), node("b", "A30", 2, "535.54.03", "2.35")]
    nodes.append(node("c", "A100", 8, "570.1", "2.35"))
    traits = machine_baseline.traits(machine_baseline.of(slurm_nodes.as_one(LOGIN, nodes)))
    assert traits == {"driver": "535.54.03", "glibc": "2.34", "gpus": "8 x A100, 2 x A30"}
    assert slurm_nodes.as_one(LOGIN, [node("d", "A30", 1, "570.1", "2.9")])["glibc"] == "2.9"


def test_the_cards_of_an_unseen_partition_have_not_vanished():
    before = machine_baseline.of(slurm_nodes.as_one(LOGIN, [node("a", "A100", 4, "570.1", "2.34")]))
    unseen = slurm_nodes.as_one(LOGIN, [])
    assert unseen["gpu_status"] == "none" and machine_baseline.of(unseen, before) == before


def test_only_what_chooses_nodes_has_a_memory_of_its_own():
    choices = [{}, {"partition": "a"}, {"constraint": "a"}, {"gpu_type": "a"}, {"options": ["--exclude=a"]}]
    assert len(set(map(slurm_nodes.key, choices))) == len(choices)
    assert slurm_nodes.key({"account": "a", "time": "5", "options": ["--mem=1G"]}) == slurm_nodes.key({})


@pytest.fixture
def tried(monkeypatch):
    nodes = [slurm_partition.Node("a", "idle", 64, 512_000, 8, [])]
    monkeypatch.setattr(slurm_partition, "of", lambda _: slurm_partition.Partition("p", nodes, {"MaxTime": "1:00:00"}))
    monkeypatch.setattr(slurm, "try_out", (found := []).append)
    return found


def test_a_compile_asks_for_no_card_and_for_what_its_compilers_use(tried):
    request = capacity.slurm_request(FLASH, {}, {})
    assert (request.gpus, request.cpus) == (0, 16) and tried == [request] and 30 < int(request.time) <= 60
    given = {"SLURM_CPUS_ON_NODE": "16", "SLURM_MEM_PER_NODE": str(request.memory_mib)}
    assert capacity.allocated_count(FLASH, given) == 16
    assert capacity.allocated_count(FLASH, given | {"SLURM_MEM_PER_NODE": str(request.memory_mib // 2)}) == 8
    limited = capacity.slurm_request(FLASH, {"time": "20"}, {"MAX_JOBS": "2"})
    assert (limited.cpus, limited.time) == (2, "20")


def test_a_job_takes_a_card_where_the_site_wants_that(tried, monkeypatch):
    def refuse(request):
        raise GpurigError("QOSMinGRES")

    monkeypatch.setattr(slurm, "try_out", refuse)
    assert slurm_errands.request({}, "build", 60, gpus=0).gpus == 1
    assert slurm_errands.request({}, "checks", 7200, gpus=16).options()[0:4:3] == ["--time=60", "--gres=gpu:8"]
