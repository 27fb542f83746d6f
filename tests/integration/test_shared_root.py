"""Two real hosts on one root: upgrades under a running job, `clean`, a rollback, and the testinfra checks."""

import pytest

from tests.support.hosts import Host
from tests.support.lab import BIN, ROOT, Lab, call

JOB = "import sys; print('started', flush=True); input(); import demo, encodings.rot_13; print(demo.VERSION)"


@pytest.fixture
def second(server):
    with Host("node2", data=server.data) as host:
        yield host
    # The other tests have the root to one host.
    server.path(f"{ROOT}/hosts/node2.json").unlink(missing_ok=True)


@pytest.mark.full
def test_the_life_of_a_stack_on_a_shared_root(tmp_path, server, second, index):
    lab, folder = Lab(tmp_path, server, second), server.path(f"{ROOT}/generations/shared")

    def want(version):
        index.publish("demo", version, {"demo/__init__.py": f"VERSION = {version!r}  # shared\n"})
        return lab.stack("shared", packages=[f"demo=={version}"], **index.keys())

    want("1")
    hosts = lab.apply().hosts
    [first] = folder.iterdir()
    assert [host["shares_root_with"] for host in hosts.values()] == [["node2"], ["node1"]]
    assert [host["stacks"]["shared"]["verified"] for host in hosts.values()] == ["full", "full"]
    assert sorted(path.stem for path in first.glob(".gpurig/checks/*")) == ["node1", "node2"]
    log = server.path(f"{ROOT}/logs/shared/{first.name}/install.log").read_text()
    assert (log.count("micromamba-1 install"), log.count("+ demo==1")) == (1, 1)

    job = second.popen(f'{ROOT}/envs/shared/bin/python -c "{JOB}"')
    assert job.stdout.readline() == "started\n"
    for version in "23":
        stack = want(version)
        lab.apply("-l", "node1")
    outcome = lab.gpurig("clean", stack, "--yes").hosts["node1"]["clean"]
    assert "(python) on node2 uses it" in outcome["kept"][0]["reason"]
    assert job.communicate("\n", timeout=60)[0] == "1\n"
    lab.gpurig("clean", stack, "--yes")
    assert [path.name[:4] for path in sorted(folder.iterdir())] == ["0002", "0003"]

    # Both hosts check it, and the link moves once. No package source is asked, then or by the routine apply.
    asked = len(index.requests)
    entries = [host["stacks"]["shared"] for host in lab.gpurig("rollback").hosts.values()]
    assert [(entry["generation"][:4], entry["verified"]) for entry in entries] == [("0002", "full")] * 2
    assert sorted(entry["changed"] for entry in entries) == [False, True]
    lab.host_variables["node2"]["gpurig_hardware"] = {"gpu": "none", "glibc": "2.28"}
    routine = lab.apply(code=1)
    held = routine.hosts["node1"]["stacks"]["shared"]
    assert held["held"] and not held["changed"] and held["generation"][:4] == "0002"
    assert "node2 shares its root with node1, but needs another stack shared" in routine.hosts["node2"]["error"]
    assert len(index.requests) == asked

    lab.variables["gpurig_env"]["GREETING"] = "{{ inventory_hostname }}"
    arguments = ["--pyargs", "gpurig.testinfra_checks", "--ansible-inventory", lab.save()[1], "--hosts", "node2"]
    checked = call([BIN / "pytest", *arguments, "-q"], lab.folder, lab.env, code=1).stdout
    assert "1 failed, 7 passed" in checked and "test_variables[node2/shared]" in checked
