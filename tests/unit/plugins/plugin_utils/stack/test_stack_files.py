import codecs

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.ray.node import has_tokens
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.edit import with_package
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack, shipped_names

CLEAN = "name: mine\npython: '3.10'\ntorch: '2.10'\npackages: [six]\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="stack.yml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_stack(tmp_path / name)

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        "name: mine\npython: 3.10\ntorch: 2.10\npackages: six\n",
        "Name: mine\nPYTHON: 3.10\nTorch: {Version: 2.10, CUDA: Auto}\npackages:\n  - six\n",
        CLEAN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        ("# 训练环境\n" + CLEAN).encode("gbk"),
        CLEAN.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_stack(load, content):
    assert load(content).digest == load(CLEAN, "clean.yml").digest


@pytest.mark.parametrize(
    ("content", "line", "problem", "fix"),
    [
        ("name: a\n\npakages: [six]\n", 3, "unknown key `pakages`", "did you mean `packages`?"),
        ("name: a\ntorch:\n  version: 2.8.0\n  cdua: cu126\n", 4, "unknown key `torch.cdua`", "`cuda`"),
        ("name: a\nsources:\n  x:\n    gti: a/b\n", 4, "unknown key `sources.x.gti`", "`git`"),
        ("name: a\nvllm: zero.eleven\n", 2, "is not a version", "such as 2.8.0"),
        ("name: a\ntorch: 2.8.0+cu126\n", 2, "names a build", "`cuda: cu126`"),
        ("name: a\npython: 2.7\n", 2, "is not a Python version", "3.10"),
        ("name: a\npackages:\n  - six\n  - six=>1\n", 4, "is not a requirement", "bounds"),
        ("name: a\npackages: [transformers>=4,<5]\n", 2, "'<5' is not a requirement", "in quotes"),
        ("name: a\npackages: [six\ntorch: 2.8.0\n", 3, "broken YAML", "bracket"),
        ("name: a\n\ttorch: 2.8.0\n", 2, "broken YAML", "spaces"),
        ("name: a\ntorch: 2.8.0\ntorch: 2.6.0\n", 3, "appears twice", "keep one"),
        ("python: 3.10\n", 1, "`name` is missing", "add `name:`"),
        ("", 1, "`name` is missing", "add `name:`"),
        ("- a\n", 1, "cannot stand here", "a mapping"),
        ("name: ../a\n", 1, "is not a name", "letters"),
        ("name: a\nas_of: 11/06/2026\n", 2, "is not a date", "2026-06-11"),
        ("name: a\nextends: easyr2\n", 2, "no shipped stack", "did you mean easyr1?"),
        ("name: a\nextends: stack.yml\n", 2, "extends itself", "remove"),
        ("name: a\nextends: easyr1\nwithout: [sixx]\n", 3, "no package, model or check named sixx", "correct"),
        ("name: a\nenv: {HF_TOKEN: x}\n", 2, "would be written to activate.sh", "vault"),
        ("name: a\nsources:\n  x: {ref: main}\n", 3, "needs one origin", "`git` or `path`"),
        ("name: a\nsources:\n  x: {git: a/b, subdirectory: ../up}\n", 3, "leads out", "relative"),
        ("name: a\nsources:\n  x: {git: a/b, ref: --upload-pack=x}\n", 3, "is not a branch", "main"),
        ("name: a\npatches:\n  - {package: six, diff: none.diff}\n", 3, "there is no file", "relative"),
        ("name: a\nsmoke_run: a/b\n", 2, "trains with TRL", "add trl"),
        ("name: a\nenv: &a {B: *a}\n", 2, "levels", "alias"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_fix(load, tmp_path, content, line, problem, fix):
    with pytest.raises(InputError) as raised:
        load(content)
    assert raised.value.what.startswith(f"{tmp_path}/stack.yml:{line}: ")
    assert problem in raised.value.what and fix in raised.value.hint


def test_an_error_does_not_repeat_a_password(load):
    with pytest.raises(InputError) as raised:
        load("name: a\nsources: {x: {git: 'https://me:s3cret@example.invalid/x.git'}}\n")
    assert "s3cret" not in str(raised.value)


def test_extends_merges_by_name_and_adds_up_constraints(load):
    parent = "name: p\ntorch: {version: 2.8.0, cuda: cu126}\nvllm: 0.11.0\npackages: [a==1, B, c]\nconstraints: [a<2]\n"
    load(parent + "models: [o/m]\nsources: {s: {git: o/s, ref: v1}}\n", "parent.yml")
    child = "name: c\nextends: parent.yml\ntorch: 2.7.1\nvllm: none\npackages: [b==2]\nconstraints: [a>0]\n"
    stack = load(child + "without: [c, o/m]\nsources: {s: {path: ~/s}}\n").stack
    assert (stack.torch.version, stack.torch.cuda, stack.vllm) == ("2.7.1", "cu126", None)
    assert (stack.packages, stack.constraints, stack.models) == (["a==1", "b==2"], ["a<2", "a>0"], [])
    assert (stack.sources["s"].git, stack.sources["s"].path) == (None, "~/s")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_stack_loads_and_carries_its_pins(name):
    loaded = load_stack(name)
    assert loaded.stack.name == name
    assert loaded.pins()["torch"] == loaded.stack.torch.version
    if any(run.ray for run in loaded.stack.runs.values()):
        assert has_tokens(loaded.pins()["ray"]), "its runs could not span hosts"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("name: a  # x", "name: a  # x\npackages:\n  - new\n"),
        ("name: a\n# end\n", "name: a\n# end\npackages:\n  - new\n"),
        ("name: a\npackages: []  # x\n", "name: a\npackages: [new]  # x\n"),
        ("name: a\npackages:\ntorch: 2\n", "name: a\npackages: [new]\ntorch: 2\n"),
        ("name: a\npackages: six\n", "name: a\npackages: [six, new]\n"),
        ("name: a\npackages: [six,\n  b]  # x\n", "name: a\npackages: [six,\n  b, new]  # x\n"),
        (
            "name: a\r\npackages:\r\n- six # x\r\ntorch: 2\r\n",
            "name: a\r\npackages:\r\n- six # x\r\n- new\r\ntorch: 2\r\n",
        ),
        ("name: a\npackages:\n  - 'NEW==1'  # x\n", "name: a\npackages:\n  - new  # x\n"),
        ('{"name": "a"}', '{"packages": ["new"], "name": "a"}'),
    ],
)
def test_add_changes_only_the_packages(before, after):
    assert with_package(before, "new") == after


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.sampled_from(["a", "b==1", "c>=1,<2", "d[x,y]", "null", "e; python_version>'3'"]), min_size=1, unique=True
    ),
    st.sampled_from(["name: a\n", "name: a\npackages: []\n", "packages:\n  - z\nname: a\n"]),
)
def test_whatever_is_added_reads_back(packages, text):
    had = yaml.safe_load(text).get("packages", [])
    for package in packages:
        text = with_package(text, package)
    assert yaml.safe_load(text) == {"name": "a", "packages": had + packages}
