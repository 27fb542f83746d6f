"""`gpurig import` of a repository, without its trial: from the address to the stack's text."""

import datetime
import json
import subprocess

import pytest
import yaml

import gpurig
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Mirrors, read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange import addresses, steps
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.found import FoundPackages
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.own_code import date_other_code
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from tests.support.builders import UPLOADED, make_git_repo, project_files
from tests.support.repositories import with_submodule

SCRIPTS = {"requirements.txt": "# tools\nsix==1.16.0\ntorch==2.4.0+cu118\n", "paper/__init__.py": "import six\n"}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPURIG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def imported(tmp_path):
    def run(repository, **options):
        mirrors = {"github": [(tmp_path / "stale").as_uri(), (tmp_path / "github").as_uri()]}
        project = Project(read_settings({"gpurig_mirrors": mirrors}, "the test"))
        report = steps.import_stack(ThisMachine(), project, repository=repository, trial=False, **options)
        [run.entry] = report["stacks"].values()
        run.comments = dict(
            map(str.strip, line.split(" # ")) for line in run.entry["text"].split("\n") if " # " in line
        )
        return yaml.safe_load(run.entry["text"])

    return run


def serve(tmp_path, name, files, tag=None):
    commit = make_git_repo(folder := tmp_path / "github" / f"{name}.git", files, tag)
    subprocess.run(["git", "config", "uploadpack.allowFilter", "true"], cwd=folder, check=True)
    return commit


def test_a_name_becomes_a_pinned_and_dated_stack_that_says_where_each_line_came_from(tmp_path, imported):
    serve(tmp_path, "lab/Paper", {"requirements.txt": "six\n"})
    commit = serve(tmp_path, "lab/Paper", SCRIPTS)
    stack = imported("lab/Paper")
    assert (stack["name"], stack["as_of"], stack["torch"]) == ("Paper", UPLOADED.isoformat(), "2.4.0")
    assert stack["sources"] == {"paper": {"git": "lab/Paper", "ref": commit, "install": False, "import_paths": ["."]}}
    assert imported.comments["- six==1.16.0"] == "requirements.txt:2"
    assert imported.comments["torch: 2.4.0"] == "requirements.txt:3"
    assert "left out torch's build cu118" in imported.entry["text"]
    assert not list((tmp_path / "cache/tmp").iterdir())


def test_the_options_win_over_the_repository(tmp_path, imported):
    files = project_files("paper", "1.0")
    files["pyproject.toml"] += '[project.optional-dependencies]\ntrain = ["idna"]\n'
    first = serve(tmp_path, "lab/paper", files, "v1")
    serve(tmp_path, "lab/paper", {"more.py": ""})
    stack = imported("https://github.com/lab/paper/tree/v1", extras=["train"], as_of="2025-03-01")
    assert stack["sources"] == {"paper": {"git": "lab/paper", "ref": first, "extras": ["train"]}}
    assert imported.comments["as_of: '2025-03-01'"] == "--as-of"
    assert stack["checks"] == [{"name": "project", "imports": ["paper"]}]


@pytest.mark.parametrize("server", ["https://github.com/", "git@github.com:"])
@pytest.mark.slow
def test_a_project_in_a_submodule_comes_from_its_own_repository(tmp_path, imported, monkeypatch, server):
    (ssh := tmp_path / "ssh").write_text("#!/bin/sh\nexit 1\n")
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    inner = serve(tmp_path, "lab/frame", project_files("frame", "1.0"))
    files = {"README.md": "## Install\n```sh\npip install -e third_party/frame\n```\n"}
    outer = tmp_path / "github/lab/paper.git"
    with_submodule(outer, files, "third_party/frame", f"{server}lab/frame.git", inner)
    assert imported("lab/paper")["sources"]["frame"] == {"git": "lab/frame", "ref": inner}


def test_another_repository_without_a_commit_gets_that_of_the_day(tmp_path):
    commit = serve(tmp_path, "lab/frame", project_files("frame", "1.0"))
    controller = Controller(Mirrors(github=[(tmp_path / "github").as_uri()]))
    sources = {"a": {"git": "lab/frame"}, "b": {"git": "lab/frame", "ref": "v1"}, "c": {"git": "lab/gone"}}
    sources["b"]["git"] = "ssh://git@github.com/lab/frame.git"
    date_other_code(FoundPackages("paper", sources=sources, as_of=UPLOADED - datetime.timedelta(1)), controller)
    assert "ref" not in sources["a"]
    date_other_code(FoundPackages("paper", sources=sources, as_of=UPLOADED), controller)
    assert [each.get("ref") for each in sources.values()] == [commit, "v1", None]
    assert sources["b"]["git"] == "lab/frame"


def test_a_submodule_that_is_gone_is_left_out(tmp_path, imported):
    with_submodule(tmp_path / "github/lab/paper.git", SCRIPTS, "data", "https://github.com/lab/gone.git", "1" * 40)
    project = Project(read_settings({"gpurig_mirrors": {"github": (tmp_path / "github").as_uri()}}, "the test"))
    entry = steps.import_stack(ThisMachine(), project, repository="lab/paper", trial=False)["stacks"]["paper"]
    assert yaml.safe_load(entry["text"])["sources"]["paper"]["submodules"] is False
    assert "the submodule data" in [each["what"] for each in entry["left_out"]]


@pytest.mark.parametrize("source", ["paper", "paper/pyproject.toml"])
def test_a_folder_stays_the_users_working_tree_and_no_file_is_overwritten(tmp_path, source):
    make_git_repo(tmp_path / "paper", project_files("paper", "1.0"))
    gpurig.import_stack(source, trial=False)
    assert yaml.safe_load((tmp_path / "paper.yml").read_text())["sources"] == {
        "paper": {"path": str(tmp_path / "paper")}
    }
    (tmp_path / "paper.yml").write_text("mine")
    with pytest.raises(gpurig.InputError, match="exists, and is left as it is"):
        gpurig.import_stack(source, trial=False)
    assert (tmp_path / "paper.yml").read_text() == "mine"


def test_the_playbook_takes_the_same_options(tmp_path):
    commit = serve(tmp_path, "lab/paper", SCRIPTS, "v1")
    serve(tmp_path, "lab/paper", {"more.py": ""})
    mirrors = json.dumps({"gpurig_mirrors": {"github": (tmp_path / "github").as_uri()}})
    gpurig.import_stack("lab/paper", ref="v1", as_of="2025-03-01", extras="", trial=False, extra_vars=[mirrors])
    stack = yaml.safe_load((tmp_path / "paper.yml").read_text())
    assert (stack["sources"]["paper"]["ref"], stack["as_of"]) == (commit, "2025-03-01")


@pytest.mark.parametrize(
    ("repository", "options", "message"),
    [
        ("lab/absent", {}, "there is no repository or folder lab/absent"),
        ("lab/paper", {"ref": "nope"}, "(?s)has no branch, tag or commit nope.*--ref"),
        ("lab/paper", {"ref": "--upload-pack=x"}, "a branch, tag or commit"),
        ("lab/paper", {"as_of": "last spring"}, "as_of"),
        ("https://me:hunter2@github.com/lab/paper", {}, "holds a login"),
        ("https://github.com/lab/paper/blob/main/train.py", {}, "is not a repository's address"),
        ("lab/empty", {}, "empty names no package"),
    ],
)
def test_bad_input_gets_its_cause_and_a_fix(tmp_path, imported, repository, options, message):
    serve(tmp_path, "lab/paper", SCRIPTS)
    serve(tmp_path, "lab/empty", {"notes.rst": "nothing"})
    with pytest.raises(gpurig.InputError, match=message) as raised:
        imported(repository, **options)
    assert "hunter2" not in str(raised.value) and "hint: " in str(raised.value)


@pytest.mark.parametrize("option", [{"ref": "main"}, {"extras": "train"}])
def test_a_requirements_file_takes_no_option_of_a_repository(tmp_path, option):
    (tmp_path / "freeze.txt").write_text("six==1.16.0\n")
    with pytest.raises(gpurig.InputError, match=f"--{next(iter(option))} is for a"):
        gpurig.import_stack("freeze.txt", trial=False, **option)


def test_each_kind_of_source_is_told_apart(tmp_path):
    for path in ("envs/rl/conda-meta/history", "code/paper/train.py"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch()
    expected = {
        "envs/rl": "prefix",
        "~/nowhere/envs/rl": "prefix",
        "code/requirements.txt": "prefix",
        "code/paper/train.py": "file",
        "code/paper": "repository",
        "lab/llm.c": "repository",
        "github.com/lab/paper": "repository",
        "git@git.example.invalid:lab/paper.git": "repository",
    }
    assert {source: addresses.kind_of(source) for source in expected} == expected
