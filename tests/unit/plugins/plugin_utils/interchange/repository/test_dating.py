"""`as_of` is the day when the requirements last changed in substance."""

import datetime

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.repository import date_file
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.steps import read_file
from tests.support import builders

SETUP = "from setuptools import setup\nsetup(name='demo', version='{}', install_requires={})"
PROJECT = "[project]\nname = 'demo'\nversion = '{}'\ndependencies = {}"
HISTORIES = {
    "requirements.txt": ["a\n", "a\nb_c>=1\n", "# sorted\nB-c >= 1\r\n\na  # one\n"],
    "setup.py": [SETUP.format(1, ["a"]), SETUP.format(1, ["a", "b"]), SETUP.format(2, ["b", "a"])],
    "pyproject.toml": [PROJECT.format(1, ["a"]), PROJECT.format(1, ["a", "b"]), PROJECT.format(2, ["b", "a"])],
    "install.sh": ["pip install a", "pip install a b", "echo hello\npip3 install -q b\npip install a"],
    "README.md": ["`pip install a`", "`pip install a b`", "# Demo\n`pip install a b`\n## News\n`pip install c`"],
}


@pytest.fixture
def commit(top, monkeypatch):
    def run(month, files):
        monkeypatch.setattr(builders, "UPLOADED", f"2025-0{month}-01")
        return builders.make_git_repo(top, files)

    return run


@pytest.mark.parametrize("name", HISTORIES)
def test_changes_of_form_do_not_count(read, commit, name):
    commits = [commit(month, {name: text}) for month, text in enumerate(HISTORIES[name], 1)]
    commit(4, {"requirements-docs.txt": "sphinx"})
    found = read({})
    assert found.as_of == datetime.date(2025, 2, 1)
    assert found.origins["as_of"] == f"commit {commits[1][:7]} changed {name}"


def test_a_move_does_not_count(read, commit):
    commit(1, {"requirements.txt": "a"})
    commit(2, {"requirements.txt": None, "code/requirements.txt": "a"})
    assert read({}).as_of == datetime.date(2025, 1, 1)


def test_a_file_alone_is_dated_with_those_that_it_includes(top, commit):
    commit(1, {"env/requirements.txt": "trl>=0.19\n-r more.txt", "env/more.txt": "a"})
    last = commit(2, {"env/more.txt": "b"})
    date_file(top / "env/requirements.txt", found := read_file(top / "env/requirements.txt"))
    assert found.as_of == datetime.date(2025, 2, 1)
    assert found.origins["as_of"] == f"commit {last[:7]} changed env/more.txt"


@pytest.mark.parametrize(("text", "is_said"), [("trl>=0.19", True), ("trl==0.19", False)])
def test_without_history_open_requirements_get_a_word(top, text, is_said):
    (top / "requirements.txt").write_text(text)
    date_file(top / "requirements.txt", found := read_file(top / "requirements.txt"))
    assert found.as_of is None
    assert any("`as_of`" in each for each in found.changes) == is_said


def test_a_dockerfile_that_was_left_behind_gives_no_versions(read, commit):
    commit(1, {"requirements.txt": "a", "Dockerfile": "RUN pip install a==1"})
    assert [str(each) for each in read({}).constraints] == ["a==1"]
    commit(9, {"requirements.txt": "a\nb"})
    found = read({})
    assert not found.constraints and "last changed on 2025-01-01, long before" in found.reasons
