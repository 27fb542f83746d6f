"""Pairs of versions: real tracebacks, an index on loopback, and the printed command run by a real installer.

`base` gains `Fresh` and the keyword `fast` in 3.0, and loses `Stale` in 4.0. `user` follows it a month later.
"""

import re
import shlex
from dataclasses import replace

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Mirrors, read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import HostContext, diagnose_text
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from tests.support.builders import make_wheel
from tests.support.environments import Environment, add_package
from tests.support.mirrors import PythonIndex, dead_url

# Well-known names, since the doctor asks an index about no other unless it sees it installed.
BASE, USER = "accelerate", "peft"
pytestmark = pytest.mark.slow


def base(major):
    names = "class Stale: pass\n" * (major < 4) + "class Fresh: pass\n" * (major >= 3)
    engine = (
        f"class Parent:\n    def __init__(self{', fast=0' * (major >= 3)}): pass\nclass Accelerator(Parent): pass\n"
    )
    return {f"{BASE}/__init__.py": "from .names import *\nfrom .engine import Accelerator\n"} | {
        f"{BASE}/names.py": names,
        f"{BASE}/engine.py": engine,
    }


def user(major):
    names = ", ".join(["Stale"] * (major < 4) + ["Fresh"] * (major >= 3))
    start = f"import {BASE}\n{BASE}.Accelerator({'fast=1' * (major >= 3)})\n"
    return {f"{USER}/__init__.py": "", f"{USER}/model.py": f"from {BASE} import {names}\n", f"{USER}/start.py": start}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for major in range(1, 6):
        make_wheel(folder, BASE, f"{major}.0", base(major), ["leaf"], uploaded=f"{2021 + major}-01-01")
        make_wheel(folder, USER, f"{major}.0", user(major), [BASE], uploaded=f"{2021 + major}-02-01")
        make_wheel(folder, "leaf", f"{major}.0")
    make_wheel(folder, USER, "2.1", user(2), [BASE, "leaf>=2"], uploaded="2023-06-01")
    return folder


@pytest.fixture
def case(tmp_path, wheels):
    class Case:
        mine, script = Environment(tmp_path), tmp_path / "paper/src/train.py"

        def install(self, *requirements):
            self.mine.install("--no-index", f"--find-links={wheels}", *requirements)

        def broken(self, versions, code, pins=""):
            self.install(*(f"{name}=={each}" for name, each in zip((BASE, USER, "leaf"), (*versions, 1), strict=True)))
            self.script.parent.mkdir(parents=True)
            self.script.write_text(code)
            (tmp_path / "paper/requirements.txt").write_text(pins)
            self.log = self.mine.traceback(f"import runpy; runpy.run_path({str(self.script)!r})")

        def finding(self, url=None, *, dates=True, **setting):
            with PythonIndex(wheels.iterdir(), json=dates) as index:
                controller = Controller(Mirrors(pypi=[url or index.url]), cache=tmp_path / "cache")
                context = replace(HostContext(shell=ThisMachine(), controller=controller), **setting)
                [found] = diagnose_text(self.log, context)["findings"]
                self.requests = index.requests
            return found

        def mend(self, found):
            """Runs the first command of the fix, and then the script."""
            words = shlex.split(re.search(r"`pip install (.*?)`", found["fix"])[1])
            self.install(*words)
            self.mine.run(self.script)
            return words

    return Case()


MODEL, START = f"import {USER}.model", f"import {USER}.start"


@pytest.mark.parametrize(
    ("versions", "code", "pins", "command"),
    [
        ((2, 4), MODEL, "", "peft==2.1 accelerate==2.0"),
        ((2, 4), START, "accelerate==2.0\nleaf==1.0  # old\n", "peft==2.0 accelerate==2.0 leaf==1.0"),
        ((2, 4), MODEL, "peft==4.0", "accelerate==4.0 peft==4.0"),
        ((5, 2), MODEL, "", "accelerate==3.0 peft==2.0"),
        ((5, 2), MODEL, "accelerate>=4.5", "peft==5.0 accelerate==5.0"),
        ((5, 2), MODEL, "accelerate==2.0", "accelerate==2.0"),
        ((5, 5), f"from {BASE} import Stale", "", "accelerate==3.0"),
    ],
    ids=["asker-down", "keeps-pins", "lacker-up", "lacker-down", "asker-up", "unmet-pin", "own-code"],
)
def test_the_command_works_and_keeps_the_projects_pins(case, versions, code, pins, command):
    case.broken(versions, code, pins)
    found = case.finding()
    assert (found["code"], found["move"]["requirement"]) == ("known-bad-pair", command.split()[0])
    assert case.mend(found) == command.split()


def test_where_both_are_pinned_the_pin_that_gives_way_is_named(case):
    case.broken((2, 4), MODEL, "accelerate==2.0\npeft==4.0\n")
    found = case.finding()
    assert "change `peft==4.0` there too" in found["fix"] and case.mend(found)[0] == "peft==2.1"


def test_a_mirror_without_dates_is_enough(case):
    case.broken((2, 4), MODEL)
    assert case.mend(case.finding(dates=False)) == ["peft==2.1", "accelerate==2.0"]


@pytest.mark.parametrize(
    ("versions", "code", "bound"),
    [((2, 4), MODEL, "peft<3.0"), ((2, 4), START, "peft<3.0"), ((5, 2), MODEL, "accelerate<4.0")],
)
def test_the_log_alone_gives_a_bound_from_the_wheels(case, versions, code, bound):
    case.broken(versions, code)
    assert case.mend(case.finding(shell=None)) == [bound]


def test_a_stacks_pins_hold_and_the_command_is_gpurigs(case, tmp_path):
    case.broken((2, 4), MODEL)
    (case.mine.prefix / ".gpurig").mkdir()
    (case.mine.prefix / ".gpurig/lock.json").write_text('{\n"stack": "paper"\n}')
    (tmp_path / "paper.yml").write_text("name: paper\npackages: [peft==4.0]\n")
    project = Project(read_settings({"gpurig_stacks": [str(tmp_path / "paper.yml")]}, "the test"))
    assert "`gpurig add 'accelerate==4.0'`" in case.finding(project=project)["fix"]


def test_without_an_index_the_shipped_dates_decide(case):
    add_package(case.mine.site, "transformers", "4.37.2")
    add_package(case.mine.site, "trl", "0.15.2", "from transformers import SomethingLater")
    case.log = case.mine.traceback("import trl")
    fix = case.finding(dead_url())["fix"]
    assert "`pip install 'trl==0.7.11' 'transformers==4.37.2'`" in fix and "The index did not answer" in fix


def test_a_private_name_is_not_sent_to_the_index(case):
    add_package(case.mine.site, "lab-core", "1")
    add_package(case.mine.site, "lab-tools", "1", "from lab_core import Thing")
    case.log = case.mine.traceback("import lab_tools")
    assert "lab-tools asks lab-core for `Thing`" in case.finding(shell=None)["fix"] and not case.requests


def test_a_strangers_project_of_the_same_name_is_never_installed(case):
    add_package(case.mine.site, BASE, "2.0")
    add_package(case.mine.site, "leaf", "7.7", f"from {BASE} import Fresh")
    case.log = case.mine.traceback("import leaf")
    assert case.finding()["move"]["requirement"].startswith(BASE)
