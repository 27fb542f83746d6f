"""A project on the controller as a stack's source, installed by the real setuptools and hatchling."""

import pytest

from tests.support.lab import ROOT, in_stack

pytestmark = pytest.mark.full

PROJECT = """
    [build-system]
    requires = [{requires}]
    build-backend = "{backend}"
    [project]
    name = "{name}"
    version = "1"
    dependencies = [{needs}]
"""
SHOW = ["python", "-Ic", "import flat, nested; print(flat.EDIT, nested.EDIT, flat.__file__, nested.__file__)"]


def test_each_run_takes_the_edits_and_only_new_requirements_need_an_apply(lab, server):
    def edit(number):
        lab.write("flat/flat/__init__.py", f"EDIT = {number}")
        lab.write("nested/src/nested/__init__.py", f"EDIT = {number}")

    def declare(needs):
        setuptools = {"requires": '"setuptools"', "backend": "setuptools.build_meta"}
        lab.write("flat/pyproject.toml", PROJECT.format(name="flat", needs=needs, **setuptools))

    def shown():
        done = lab.gpurig("run", "show", "--wait")
        [run] = done.hosts["node1"]["runs"]
        *edits, flat, nested = server.path(run["log"]).read_text().split()
        assert flat.startswith(f"{run['folder']}/sources/flat/") and nested.startswith(f"{run['folder']}/sources/")
        return edits

    def installed():
        return in_stack(server, "laptop", "python -c 'import flat; print(flat.EDIT)'").stdout.strip()

    edit(1), declare("")
    hatchling = {"requires": '"hatchling", "editables"', "backend": "hatchling.build"}
    lab.write("nested/pyproject.toml", PROJECT.format(name="nested", needs="", **hatchling))
    run = {"command": SHOW, "source": "flat", "gpus": 0}
    lab.stack("laptop", sources={name: {"local": name} for name in ("flat", "nested")}, runs={"show": run})
    generation = lab.apply().entry["generation"]
    assert str(lab.folder) not in lab.locks("laptop")[0].read_text() and not lab.apply().entry["changed"]

    edit(22)
    assert shown() == ["22", "22"] and installed() == "1"
    assert lab.apply("--check").entry["changed"] and installed() == "1"
    again = lab.apply().entry
    assert (again["changed"], again["generation"], installed()) == (True, generation, "22")
    assert lab.gpurig("drift").entry["drift"] == []

    declare('"six"')
    assert "has changed its requirements" in lab.gpurig("run", "show", "--wait").stderr
    assert lab.apply().entry["generation"] != generation and "six" in lab.pins("laptop")
    assert server.path(f"{ROOT}/local/laptop/flat").stat().st_mode & 0o077 == 0
