import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.node_choice import choose


def host(number, free=4, counts=(4, 2, 1), head=None, disk=None, **more):
    network = [{"name": "eth0", "address": f"10.0.0.{number}/255.255.255.0", "default": True}]
    peer = {"node": None, "root": "/data/r", "digest": "d", "outdated": False, "contents": {"python torch": "2.8.0"}}
    peer |= {"parts": {}, "interfaces": network, "nccl_interface": None, "settings": {"head": head, "address": None}}
    survey = {"host": peer | more, "fingerprints": {"code": {}, "data": {}, "checkpoint": {}}, "counts": list(counts)}
    survey |= {"free": free, "obstacle": "" if free else "no GPU is idle: bob's", "port": 20000 + number}
    return {"stack": "rl", "survey": survey | {"disk": disk or str(number)}}


def test_the_hosts_with_the_most_idle_cards_give_the_same_number_each():
    choice = choose({"a": host(1, 1), "b": host(2, 3), "down": {}, "c": host(3, 4)}, 2)
    assert (list(choice.places), choice.cards, choice.passed_over) == (["b", "c"], 2, {"down": "it cannot be reached"})
    place = choice.places["c"]
    assert (place["rank"], place["port"], place["interface"]) == (1, 20002, "eth0")
    assert [(node["address"], node["folder_of"]) for node in place["nodes"]] == [("10.0.0.2", 0), ("10.0.0.3", 1)]
    assert list(choose({name: host(n, head="c") for n, name in enumerate("abc", 1)}, 2).places) == ["c", "a"]


def test_a_resume_keeps_its_hosts_and_their_ranks():
    run = {"resumes": {"id": "r1", "nodes": [{"name": "c"}, {"name": "a"}]}}
    choice = choose({"a": host(1) | run, "b": {"is_login_node": False}, "c": host(3) | run}, None)
    assert (list(choice.places), choice.run_id) == (["c", "a"], "r1")
    with pytest.raises(GpurigError, match="c is not selected"):
        choose({"a": host(1) | run, "b": {}}, None)


@pytest.mark.parametrize(
    ("other", "count", "said"),
    [
        (host(2, 0), 2, "a: it has room with 1 or 2 or 4 cards\n    b: no GPU is idle: bob's"),
        ({}, 2, "b: it cannot be reached"),
        (host(2), 3, "--nodes is 3, and 2 hosts are selected"),
        ({"is_login_node": True}, 2, "b is a Slurm login node"),
        (host(2, root="/home/r"), 2, "a has /data/r, b has /home/r"),
        (host(2, digest="e", contents={"python torch": "2.6.0"}), 2, "python torch: 2.8.0 on a, 2.6.0 on b"),
        (host(1), 2, "cannot be told apart"),
    ],
)
def test_a_refusal_names_the_hosts_and_the_difference(other, count, said):
    with pytest.raises(GpurigError) as refusal:
        choose({"a": host(1), "b": other}, count)
    assert said in str(refusal.value)
