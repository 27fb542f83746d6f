"""How what was seen on hosts becomes findings."""

import datetime
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import mutex
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_json
from ansible_collections.gpurig.lab.plugins.module_utils.contract import units
from ansible_collections.gpurig.lab.plugins.module_utils.generations import integrity
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import machine_baseline, running_applies
from ansible_collections.gpurig.lab.plugins.plugin_utils.apply import markers
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift import contents, groups, machine, verdict
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.findings import finding
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.settings import read_wishes
from gpurig import exit_code
from gpurig._commands.drift import show_drift
from tests.support.prefixes import SITE, generation, write_into

GIB = 1 << 30


def brief(found):
    return {(each["kind"], each["subject"]): (each["expected"], each["actual"], each["breaks"]) for each in found}


def examined(context):
    info = {"files": asdict(integrity.examine(context.prefix, context.lock)), "contents": units.contents(context.lock)}
    return contents.examine({**info, "digest": "d", "downloads": [], "checkouts": [], "due": [], "checks": []}, False)


def test_packages_and_files(tmp_path):
    packages = {name: {f"{name}/__init__.py": "", f"{name}/x.h": ""} for name in ("gone", "torch", "demo")}
    context = generation(tmp_path, "0001", packages | {"big": {f"big/m{n:02}.py": "" for n in range(30)}})
    site = context.site
    (site / "demo/__pycache__").mkdir()
    (site / "demo/__pycache__/x.pyc").touch()
    (site / "demo/x.h").touch()
    assert examined(context) == []

    for folder in ("gone", "gone-1.dist-info", "big"):
        shutil.rmtree(site / folder)
    (site / "demo/x.h").unlink()
    assert {each["fix"] for each in examined(context)} == {"`gpurig apply`"}
    (site / "torch-1.dist-info").rename(site / "torch-2.dist-info")
    (site / "six-1.16.0.dist-info").mkdir()
    write_into(site / "demo/__init__.py", "mine")
    found = examined(context)
    assert brief(found) == {
        ("package_added", "six"): (None, "1.16.0", False),
        ("package_changed", "torch"): ("1", "2", True),
        ("package_removed", "gone"): ("1", None, True),
        ("file_missing", "python big"): ("present", f"30 files missing, such as {SITE}/big/m00.py", True),
        ("file_missing", f"{SITE}/demo/x.h"): ("present", "missing", False),
        ("file_edited", f"{SITE}/demo/__init__.py"): ("as installed", "edited", False),
    }
    assert "gpurig add six==1.16.0" in found[0]["fix"] and all("--repair" in each["fix"] for each in found)


def facts(cards=2, **keys):
    gpus = [{"index": index, "name": "RTX 3090", "error": None} for index in range(cards)]
    return {"gpu_status": "ok" if cards else "none", "driver": "535.1", "glibc": "2.31", "gpus": gpus, **keys}


@pytest.mark.parametrize(
    ("now", "misfits", "expected"),
    [
        (facts(), [], {}),
        (facts(driver="550.2"), [], {("driver", "driver"): ("535.1", "550.2", False)}),
        (facts(driver="470.2"), ["driver"], {("driver", "driver"): ("535.1", "470.2", True)}),
        (facts(glibc="2.35"), ["driver"], {("glibc", "glibc"): ("2.31", "2.35", False)}),
        (facts(1), [], {("gpus", "gpus"): ("2 x RTX 3090", "1 x RTX 3090", False)}),
        (facts(0, driver=None), [], {("gpus", "gpus"): ("2 x RTX 3090", "no GPU", True)}),
        (
            facts(0, gpu_status="hung", gpu_error="mute"),
            [],
            {("driver_down", "nvidia-smi"): ("an answer", "mute", True)},
        ),
    ],
)
def test_the_machine_against_its_baseline(now, misfits, expected):
    assert brief(machine.examine(now, machine_baseline.of(facts()), misfits)) == expected


def test_an_apply_does_not_accept_a_driver_that_is_down():
    before = machine_baseline.of(facts())
    assert machine_baseline.of(facts(0, gpu_status="broken", driver=None), before) == before


@pytest.mark.parametrize(
    ("keys", "used", "expected"),
    [
        ({"free_bytes": 10 * GIB}, 90 * GIB, None),
        ({"free_bytes": 9 * GIB}, 40 * GIB, None),
        ({"free_bytes": 9 * GIB}, 91 * GIB, ("91% full, 9.0 GiB free", False)),
        ({"free_bytes": GIB}, 99 * GIB, ("99% full, 1.0 GiB free", True)),
        ({"quota_free_bytes": GIB}, GIB, ("1.0 GiB left of your quota", True)),
        ({"free_inodes": 0}, GIB, ("no room for another file (inodes)", True)),
    ],
)
def test_a_disk_is_as_full_as_df_says(keys, used, expected):
    disk = dict.fromkeys(("quota_free_bytes", "quota_free_inodes", "free_inodes", "folder"))
    disk |= {"mount": "/data", "total_bytes": 100 * GIB, "free_bytes": 50 * GIB, "used_bytes": used, **keys}
    not_ours = {**disk, "mount": "/mnt/image", "free_bytes": 0}
    found = machine.examine_disks({"disks": [not_ours], "root": {"disk": disk}}, 2 * GIB)
    assert [(each["actual"], each["breaks"]) for each in found] == ([expected] if expected else [])


def fleet(*drivers):
    traits = ({"driver": driver} if driver else {} for driver in drivers)
    alike = {"groups": ["lab"], "drift": [], "stacks": {}, "trees": {}}
    return {f"n{n}": {**alike, "traits": each} for n, each in enumerate(traits)}


@pytest.mark.parametrize(
    ("drivers", "odd"), [("aaa", ""), ("aab", "2"), ("ab", "01"), ("aabbc", "01234"), (["a", None], "")]
)
def test_hosts_outside_the_majority_of_their_group(drivers, odd):
    hosts = fleet(*drivers) | {"stranger": {"groups": ["other"], "traits": {"driver": "z"}}}
    assert "".join(name[1] for name in hosts if groups.examine(name, hosts)) == odd


def test_an_apply_is_not_advised_alone_where_working_trees_differ():
    hosts = fleet("a", "a", "a", "a")
    for host, (lock, trees) in zip(hosts.values(), ["1x", "1x", "2x", "3y"], strict=True):
        host.update(traits={"stack s": lock}, trees={"stack s": trees})
    assert groups.examine("n2", hosts)[0]["fix"].startswith("`gpurig apply` to the whole group")
    assert groups.examine("n3", hosts)[0]["fix"].startswith("give its `path` sources the requirement files")


def test_acknowledgements_hold_through_their_day_and_only_for_what_they_name():
    hosts = fleet("a", "b")
    edited = [finding("file_edited", path, "", "", "") for path in ("lib/demo/a.py", "lib/other.py")]
    hosts["n0"]["stacks"] = {"train": edited, "serve": edited}
    given = [
        {"kind": "group", "until": datetime.date(2027, 1, 31), "reason": "upgrade under way"},
        {"kind": "file_edited", "subject": "*/demo/*", "stack": "train", "until": "2027-01-30", "reason": "paper"},
    ]
    known = read_wishes({"acknowledged": given}, "n0").acknowledged

    def marks(day, stack):
        report = verdict.conclude("n0", hosts, known, datetime.date(2027, 1, day))
        assert report["stacks"][stack]["drift"][2:] == report["drift"] and report["drift"][0]["scope"] == "host"
        return [each["acknowledged"] for each in report["stacks"][stack]["drift"]]

    assert marks(30, "train") == ["2027-01-30", None, "2027-01-31"]
    assert marks(30, "serve") == marks(31, "train") == [None, None, "2027-01-31"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"kind": "disc"}, "not a known choice"), ({"until": "soon"}, "not a date"), ({"reason": ""}, "reason")],
)
def test_a_bad_acknowledgement_is_refused(wrong, message):
    with pytest.raises(InputError, match=message):
        read_wishes({"acknowledged": [{"kind": "disk", "until": "2027-01-31", "reason": "known", **wrong}]}, "n0")


def test_busy_ends_with_the_apply(tmp_path):
    context = generation(tmp_path, "0001", {})
    session = SimpleNamespace(probed={"hostname": "node"}, root=str(tmp_path), host=SimpleNamespace(name="node"))
    note, claim = tmp_path / "hosts/applying/run.json", {"lock": "0" * 16, "variant": "any"}

    def state(builds=()):
        seen = {
            "stacks": ["train", "serve"],
            "applies": running_applies.applies(context.root),
            "steps": {},
            "builds": builds,
        }
        return markers.at_work(session, tmp_path, seen)

    with markers.preparing(session, tmp_path / "another"):
        assert state() == (None, {})
    with markers.preparing(session, tmp_path):
        assert set(state()[1]) == {"train", "serve"}
    assert state() == (None, {})
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as playbook:
        by = {**markers.applier(), "process": mutex.process_identity(playbook.pid)}
        write_json(note, {"name": "node", "hostname": socket.gethostname(), "stacks": {"train": claim}, "by": by})
        os.utime(note, (1, 1))
        assert set(state()[1]) == {"train"}
        playbook.kill()
    os.utime(note)
    assert state() == (None, {})
    assert state(["flash-attn"]) == ("flash-attn is being built", {"train": "flash-attn is being built"})

    write_json(note, {**json.loads(note.read_text()), "by": {**by, "who": "wang@laptop"}})
    os.utime(note, (1, 1))
    assert state() == (None, {})
    os.utime(note, (1 << 32, 1 << 32))
    assert state() == (None, {}) and not running_applies.unfinished(context.root)
    with running_applies.renewing(context):
        assert state()[0] == "wang@laptop is applying stack train on node"


def test_only_a_host_that_was_examined_is_clean(capsys):
    def host(status="ok", entry=None, **keys):
        return {"status": status, "error": None, "busy": None, "stacks": {"train": entry or {}}, **keys}

    odd = finding("file_edited", "a\x1b[2J.py", "as installed", "edited", "mend it")
    hosts = {
        "fine": host(entry={"drift": []}),
        "known": host(entry={"drift": [{**odd, "acknowledged": "2027-01-31"}]}),
        "rented": host("unreachable", ephemeral=True),
        "working": host(entry={"drift": [], "busy": "applying"}, busy="applying"),
    }
    assert exit_code({"hosts": hosts}) == 0
    assert exit_code({"hosts": {"rented": hosts["rented"]}}) == 1
    hosts["odd"] = host(entry={"drift": [odd]})
    assert exit_code({"hosts": hosts}) == 3
    hosts["down"] = host("unreachable")
    assert exit_code({"hosts": hosts}) == 1
    show_drift({"hosts": hosts})
    shown = capsys.readouterr().out
    states = [line.split()[2] for line in shown.splitlines()[-6:]]
    assert states == ["clean", "acknowledged", "off", "busy", "drift", "unreachable"]
    assert "\x1b" not in shown and "fix: mend it" in shown
