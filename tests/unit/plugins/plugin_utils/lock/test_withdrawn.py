"""Releases that have left PyPI, and names that have passed to someone else."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from ansible_collections.gpurig.lab.plugins.module_utils.install import patches
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import withdrawn
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.releases import nearest_version
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.resolver import Unsatisfiable
from tests.support.mirrors import make_sdist


@pytest.mark.parametrize(("name", "gone", "near"), [("xgrammar", "0.1.16", "0.1.17"), ("untabled", "2.1.1", "2.1.2")])
def test_a_withdrawn_pin_gives_way_to_its_neighbour(world, name, gone, near):
    for version in ("0.1.15", near, "2.9"):
        world.publish(name, version, uploaded="2025-06-01")
    world.publish("engine", "1", [f"{name}=={gone}; platform_machine == 'x86_64'"])
    assert world.pins(packages=["engine"], as_of="2025-02-01") == {"engine": "1", name: near}
    assert world.said == [f"{name} {gone} is no longer on PyPI: {near} takes its place"]
    assert [each["package"] for each in withdrawn.overrides(world.entries, [])] == [f"{name}=={near}"]


def test_the_stacks_own_pin_is_mended_only_by_the_table(world):
    for name in ("av", "typo"):
        for version in ("14.2.0", "14.4.0"):
            world.publish(name, version)
    assert world.pins(packages=["av==14.3.0"]) == {"av": "14.2.0"}
    with pytest.raises(Unsatisfiable, match="no version of typo"):
        world.pins(packages=["typo==14.3.0"])


@pytest.mark.slow
def test_a_neighbour_has_a_wheel_and_is_of_the_same_series(world, tmp_path):
    for version in ("0.1.0", "0.3.0", "1.0.0", "1.2.0", "3.0.0"):
        world.publish("a", version)
    world.index.files.append(make_sdist(tmp_path / "wheels", "a", "1.1.1"))
    asked = {"1.1.0": "1.0.0", "1.2.1": "1.2.0", "0.2.0": None, "2.0.0": None, "3.0.1": None}
    assert {version: nearest_version(world.controller, "a", version) for version in asked} == asked
    assert nearest_version(world.controller, "pyairports", "2.1.1") is None


def test_a_name_that_has_passed_on_is_neither_run_nor_installed_silently(world, tmp_path):
    ran = f"open({str(tmp_path / 'ran')!r}, 'w')"
    world.index.files.append(make_sdist(tmp_path / "wheels", "pyairports", "0.0.1", static=False, build=ran))
    world.publish("outlines", "0.0.46", ["pyairports"])
    assert world.pins(packages=["outlines", "pyairports==2.1.1"]) == {"outlines": "0.0.46"}
    assert "pyairports is left out" in world.said[0] and not (tmp_path / "ran").exists()
    assert [(each["package"], each["drop"]) for each in withdrawn.overrides(world.entries, [])] == [
        ("pyairports", True)
    ]
    assert "pyairports" in world.pins(packages=["outlines"], overrides=[{"package": "pyairports", "reason": "mine"}])
    assert "passed to someone else" in world.said[1] and not withdrawn.patches(world.entries)


def test_the_real_outlines_has_its_airports_without_pyairports(tmp_path, needs_network):
    install = ["pip", "install", "--no-config", "--system-certs", "--no-deps", f"--python={sys.executable}"]
    subprocess.run([find_uv_bin(), *install, f"--target={tmp_path}", "outlines==0.0.46"], check=True)
    [patch] = withdrawn.patches([{"name": "outlines", "requires": ["pyairports"]}])
    [path] = patches.apply(patch, tmp_path, "git")
    subprocess.run([sys.executable, "-P", path], check=True)
