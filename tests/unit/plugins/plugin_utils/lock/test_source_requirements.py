"""What a source requires beyond names on PyPI: repositories, folders, submodules, wheels and indexes."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import withdrawn
from tests.support.mirrors import PythonIndex, Static, make_git_repo, make_wheel, project_files
from tests.support.repositories import with_submodule

APP = {"app": {"git": "lab/app"}}
LISTED = {"app": {"git": "lab/app", "install": False, "requirements": ["requirements.txt"]}}
HELPER = "git+https://github.com/lab/helper.git"
LINUX = "cp310-cp310-manylinux_2_28_x86_64"


@pytest.mark.parametrize(
    ("line", "uv"),
    [
        (f"helper[more] @ {HELPER}", ""),
        ("helper[more]@git+ssh://git@github.com/lab/helper@main", ""),
        ("helper[more] @ https://github.com/lab/helper/archive/refs/heads/main.zip", ""),
        ("helper[more]", '[tool.uv.sources]\nhelper = {git = "https://github.com/lab/helper", branch = "main"}'),
    ],
)
@pytest.mark.slow
def test_a_git_requirement_is_locked_to_a_commit_through_the_mirror(world, line, uv):
    world.publish("six", "1", ["helper>=1"])
    commit = world.commit("helper", uv='[project.optional-dependencies]\nmore = ["six"]')
    world.commit("app", [line], uv=uv)
    assert world.pins(sources=APP) == {"six": "1"}
    world.commit("helper", version="2")
    world.pins(sources=APP)
    wanted = {"name": "helper", "package": "helper", "git": "lab/helper", "commit": commit, "editable": False}
    assert wanted.items() <= world.sources[1].items() and "build" in world.sources[1]
    assert world.sources[1]["required_by"] == "app"


def test_the_stack_has_the_last_word_on_a_git_requirement(world):
    world.publish("helper", "3")
    world.commit("app", ["helper @ git+https://github.com/lab/gone.git"])
    with pytest.raises(GpurigError, match=r"(?s)lab/gone, which the source app requires.*pin a release of helper"):
        world.pins(sources=APP)
    assert world.pins(sources=APP, packages=["helper==3"]) == {"helper": "3"}
    assert world.pins(sources=APP, overrides=[{"package": "helper", "drop": True, "reason": "gone"}]) == {}
    world.commit("helper")
    assert world.pins(sources={**APP, "mine": {"git": "lab/helper"}}) == {}
    assert [each["name"] for each in world.sources] == ["app", "mine"]


def test_a_source_takes_the_place_of_the_version_that_another_pins(world):
    world.commit("helper", version="2.dev0")
    world.commit("app", ["helper==1"])
    assert world.pins(sources={**APP, "helper": {"git": "lab/helper"}}) == {}
    assert [each["package"] for each in withdrawn.overrides([], world.sources)] == ["helper"]


def test_a_source_whose_version_only_a_build_tells_meets_every_bound(world):
    world.publish("six", "1", ["app>=2"])
    world.publish("setuptools", "70")
    project = '[project]\nname = "app"\ndynamic = ["version"]\ndependencies = ["six"]'
    make_git_repo(world.github / "lab/app.git", {"pyproject.toml": project})
    assert world.pins(sources=APP) == {"six": "1"}


@pytest.mark.parametrize("url", ["https://github.com/lab/inner.git", "git@github.com:lab/inner.git"])
def test_a_submodule_gives_requirements_and_a_project(world, url):
    for name in ("six", "idna", "attrs"):
        world.publish(name, "1")
    files = project_files("inner", "1", requires=["attrs"]) | {"requirements.txt": "idna"}
    inner = make_git_repo(world.github / "lab/inner.git", files)
    listed = {"requirements.txt": "six\n-r third/inner/requirements.txt\n-e third/inner"}
    with_submodule(world.github / "lab/app.git", listed, "third/inner", url, inner)
    assert set(world.pins(sources=LISTED)) == {"six", "idna", "attrs"}
    assert {"package": "inner", "git": "lab/app", "subdirectory": "third/inner"}.items() <= world.sources[1].items()


def test_a_submodule_that_nothing_leads_into_is_not_fetched(world):
    with_submodule(world.github / "lab/app.git", {"requirements.txt": ""}, "data", "../gone.git", "1" * 40)
    assert world.pins(sources=LISTED) == {}


def test_a_member_of_a_workspace_is_a_source(world):
    member = {f"libs/a/{path}": text for path, text in project_files("core", "1").items()}
    uv = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\ncore = {workspace = true}'
    world.commit("app", ["core"], uv=uv, more=member)
    world.pins(sources=APP)
    assert [(each["package"], each["subdirectory"]) for each in world.sources] == [("app", "."), ("core", "libs/a")]


@pytest.mark.parametrize(
    "line",
    ["-e ../outside", "-e /etc", "--extra-index-url https://lab.invalid/simple", "git+https://u:secret@a.invalid/b"],
)
def test_a_line_that_cannot_be_locked_is_named(world, line):
    make_git_repo(world.github / "lab/app.git", {"requirements.txt": f"\n{line}"})
    with pytest.raises(GpurigError, match=r"requirements\.txt:2: cannot lock the line") as caught:
        world.pins(sources=LISTED)
    assert "secret" not in str(caught.value)


def test_a_wheel_on_a_github_release_comes_through_the_mirror(world, tmp_path):
    path = "lab/words/releases/download/v1/words-1-py3-none-any.whl"
    make_wheel((world.github / path).parent, "words", "1")
    world.commit("app", [f"words @ https://github.com/{path}"])
    with Static(world.github) as releases:
        world.mirrors["github"] = [releases.url, world.mirrors["github"]]
        assert world.pins(sources=APP) == {"words": "1"}
    assert [(each["index"], each["path"]) for each in world.entries if "path" in each] == [("github", path)]


def test_the_plan_picks_torchs_index_and_a_source_keeps_its_others(world, tmp_path):
    world.publish("torch", "2.9.1", tag=LINUX)
    with PythonIndex([make_wheel(tmp_path / "own", "kernels", "5")]) as own:
        uv = '[tool.uv.sources]\ntorch = {index = "cu128"}\nkernels = {index = "own"}\n'
        for name, url in (("cu128", "https://download.pytorch.org/whl/cu128"), ("own", own.url)):
            uv += f'[[tool.uv.index]]\nname = "{name}"\nurl = "{url}"\nexplicit = true\n'
        world.commit("app", ["torch==2.9.1", "kernels"], uv=uv)
        world.mirrors["pytorch"] = world.index.url
        assert world.pins(sources=APP, torch="2.9.1") == {"torch": "2.9.1", "kernels": "5"}
        assert world.sources[0]["indexes"] == {"own": own.url.rstrip("/")}
    assert {each["name"]: each["index"] for each in world.entries if each["index"] != "pypi"} == {
        "kernels": "index/own"
    }


def test_a_conflict_is_not_blamed_on_the_index(world):
    world.publish("strict", "1", ["base==1"])
    for version in ("1", "2"):
        world.publish("base", version)
    indexes = {"lab": {"url": world.index.url, "packages": ["strict", "base"]}}
    with pytest.raises(GpurigError, match=r"(?s)no set of Python packages.*`overrides`"):
        world.pins(packages=["strict", "base==2"], indexes=indexes)


def test_a_stale_or_broken_pytorch_mirror_gives_way_to_the_next(world, tmp_path):
    make_wheel(tmp_path / "stale/cu126", "torch", "2.7.0+cu126", tag=LINUX)
    make_wheel(tmp_path / "broken/cu126", "torch", "2.8.0+cu126", tag=LINUX).write_text("a login page")
    make_wheel(tmp_path / "good/cu126", "torch", "2.8.0+cu126", tag=LINUX)
    torch = {"version": "2.8.0", "cuda": "cu126"}
    with Static(tmp_path) as server:
        world.mirrors["pytorch"] = [f"{server.url}/{name}" for name in ("stale", "broken")]
        with pytest.raises(GpurigError, match=r"(?s)pytorch/cu126 cannot give torch.*stale.*broken.*add another"):
            world.pins(torch=torch)
        world.mirrors["pytorch"].append(f"{server.url}/good")
        assert world.pins(torch=torch) == {"torch": "2.8.0+cu126"}
