"""`--nodes 2` over real SSH, on two hosts that share their root. tests/full/test_nodes.py has torch, Ray and Slurm."""

from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab
from tests.support.lan import Lan

TOKEN = "hf_plantedPlantedPlanted0123"
MEETS = """
import os, socket, time
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["NODE_RANK"] == "0":
    print("step 1 loss 0.5, heard from", socket.create_server(address).accept()[0].recv(99).decode())
else:
    while (peer := socket.socket()).connect_ex(address):
        time.sleep(0.1)
    peer.sendall(socket.gethostname().encode())
    print("step 1 loss 9.0, with", os.environ["HF_TOKEN"])
"""


def test_a_command_runs_on_two_hosts_as_one_run(tmp_path, server):
    with Host("node2", data=server.data) as second, Lan(tmp_path, server, second) as lan:
        lab = Lab(tmp_path, server, second)
        lab.stack("pair")
        lab.apply("-l", "node1")
        lab.write("code/meet.py", MEETS)
        lab.env["HF_TOKEN"] = TOKEN
        lan.carry(lab)
        options = ["--code", "code", "--nodes", "2", "--cards", "0", "--wait"]
        hosts = lab.gpurig("submit", *options, "--", "sh", "-c", "python meet.py").hosts
        [run], nothing = hosts["node1"]["runs"], hosts["node2"]["runs"]
        assert (run["state"], run["progress"]["loss"], nothing) == ("finished", 0.5, [])
        assert [(node["name"], node["address"], node["folder_of"]) for node in run["nodes"]] == [
            ("node1", "10.77.0.1", 0),
            ("node2", "10.77.0.2", 0),
        ]
        log = server.path(run["log"]).read_text()
        assert "heard from node2\n" in log and "[node2] step 1 loss 9.0, with " in log
        assert second.run(f"grep -rlF {TOKEN} {ROOT}/runs/{run['id']}", check=False).stdout == ""
