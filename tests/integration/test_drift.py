"""Drift and its repair on a real host. tests/full/test_drift.py plants every other kind."""

import hashlib
import json

import pytest

from tests.support.lab import ROOT, RTX_3090, in_stack, snapshot, stand_in_gpu

SITE = "lib/python3.10/site-packages"


def kinds(entry):
    """Without the disk, which is this machine's."""
    return {(each["kind"], each["subject"]) for each in entry["drift"] if each["kind"] != "disk"}


def ssh_commands(host):
    return host.sshd_log().count("Starting session: command")


def test_drift_is_found_without_a_write_and_repaired(lab, server, index):
    index.publish("wander", "1", {"wander/__init__.py": "A = 1\n", "wander/late.py": "B = 1\n"})
    index.publish("spare", "1")
    lab.stack("wander", packages=["wander", "spare"], **index.keys())
    lab.variables["gpurig_acknowledged"] = [{"kind": "disk", "until": "2999-01-01", "reason": "not the test's own"}]
    with stand_in_gpu(server):
        first = lab.apply().entry
        in_stack(server, "wander", "python -c 'import wander.late, json.tool'")
        start = ssh_commands(server)
        seen = lab.gpurig("drift", "--deep")
        assert ssh_commands(server) == start + 2
        assert not lab.apply().entry["changed"] and ssh_commands(server) == start + 4
    clean, activity = seen.entry, seen.hosts["node1"]["activity"]
    assert activity["stacks"]["wander"]["generation"] == first["generation"] and activity["gpus"][0]["state"] == "free"
    assert not kinds(clean) and all(clean[key] == first[key] for key in ("generation", "prefix", "verified", "lock"))

    site = f"{first['prefix']}/{SITE}"
    in_stack(server, "wander", "pip uninstall --quiet --yes spare")
    server.run(f"cd {site} && rm wander/late.py && chmod u+w wander/__init__.py && echo 'A = 2' >wander/__init__.py")
    server.run(f"mkdir {site}/mine-3.dist-info")
    places = [server.path(path) for path in (ROOT, server.home, "/tmp")]
    before = [snapshot(place) for place in places], server.path(f"{ROOT}/tmp").stat().st_mtime_ns
    with stand_in_gpu(server, driver="560.35.03"):
        found = lab.gpurig("drift", code=3)
    assert ([snapshot(place) for place in places], server.path(f"{ROOT}/tmp").stat().st_mtime_ns) == before
    assert kinds(found.entry) == {
        ("package_added", "mine"),
        ("package_removed", "spare"),
        ("file_missing", f"{SITE}/wander/late.py"),
        ("file_edited", f"{SITE}/wander/__init__.py"),
        ("driver", "driver"),
    }
    assert kinds(found.hosts["node1"]) == {("driver", "driver")}

    repaired = lab.apply("--repair")
    assert "gpurig add 'mine==3'" in repaired.stderr and "which drift now accepts" in repaired.stderr
    assert server.path(f"{site}/wander/__init__.py").read_text() == "A = 1\n"
    assert server.run(f"cat {ROOT}/cache/uv/archive-*/*/wander/__init__.py").stdout == "A = 1\n"

    lab.gpurig("edit", "wander")
    server.run(f"echo 'B = 2' >>{repaired.entry['prefix']}/{SITE}/wander/late.py")
    assert server.run(f"cat {ROOT}/cache/uv/archive-*/*/wander/late.py").stdout == "B = 1\n"
    lab.stack("wander", packages=["wander", "spare", "no-such-package"], **index.keys())
    shown = lab.playbook(playbook="playbooks/drift.yml", code=2).stdout
    assert f"file_edited {SITE}/wander/late.py" in shown and "no-such-package is wanted" in shown
    assert "package_" not in shown and "file_missing" not in shown and "gpus" not in shown


STAND_IN_TORCH = """
from types import SimpleNamespace as Fields
from unittest.mock import MagicMock

__version__, version, _C = "2.16.0", Fields(cuda="13.0"), Fields(_cuda_getArchFlags=lambda: "sm_86")
found = MagicMock()
found.__matmul__.return_value.tolist.return_value = [[19, 22], [43, 50]]
found.grad.tolist.return_value = [[11, 15], [11, 15]]
tensor = lambda *arguments, **options: found
"""


@pytest.mark.full
def test_an_old_lock_with_an_unplanned_torch_is_not_full_and_drift_names_the_way_out(lab, index):
    index.publish("torch", "2.16.0", {"torch/__init__.py": STAND_IN_TORCH})
    index.publish("nvidia-cuda-runtime", "13.0.0")
    lab.variables.update(gpurig_hardware=RTX_3090)
    lab.stack("unjudged", **index.keys())
    lab.gpurig("lock")
    # As gpurig 0.2.0 locked a torch that another package brought in.
    lock = lab.lock("unjudged")
    for wheel, requires in zip(index.files, (["nvidia-cuda-runtime"], []), strict=True):
        name, version = wheel.name.replace("_", "-").removesuffix("-py3-none-any.whl").rsplit("-", 1)
        entry = {"name": name, "version": version, "index": "index/lab", "size": 1, "requires": requires}
        lock["python"].append({**entry, "hashes": [hashlib.sha256(wheel.read_bytes()).hexdigest()]})
    lab.locks("unjudged")[0].write_text(json.dumps(lock))

    applied = lab.apply()
    assert applied.entry["verified"] == "partial" and lab.lock("unjudged") == lock
    assert (applied.statuses["torch"], applied.statuses["gpu_matmul"]) == ("passed", "not_run")
    assert "driver 580" in applied.stderr and "lock --upgrade" in applied.stderr
    verified = lab.gpurig("verify", code=None)
    assert (verified.statuses["torch"], verified.statuses["gpu_matmul"]) == ("passed", "not_run")
    [unfit] = [each for each in lab.gpurig("drift", code=3).entry["drift"] if each["kind"] == "stack_unfit"]
    assert unfit["breaks"] and "driver 580" in unfit["actual"] and "lock --upgrade" in unfit["fix"]
