"""`add` and `remove` change only their own characters, on top of whatever the file holds by then."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.package_edit import EditedMeanwhile, PackageEdit


@pytest.fixture
def path(tmp_path):
    return tmp_path / "stack.yml"


def done(path, *packages, removes=False):
    edit = PackageEdit(path, packages, removes)
    edit.validate()
    edit.save()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("packages: [old]  # x\n", "packages: []  # x\n"),
        ("packages: old\n", "packages: []\n"),
        ("packages: [old, b]\n", "packages: [b]\n"),
        ("packages: [a, 'OLD>=1,<2', b]\n", "packages: [a, b]\n"),
        ("packages: [a, old]\n", "packages: [a]\n"),
        ("packages: [\n  a,\n  old,\n  b\n]\n", "packages: [\n  a,\n  b\n]\n"),
        ("packages: [\n  a,  # x\n  old,  # y\n]\n", "packages: [\n  a,  # x\n  # y\n]\n"),
        ("packages: [a,  # x\n  old]\n", "packages: [a,  # x\n  ]\n"),
        ("packages:\n  - a\n  # - b\n  - old[x]\n", "packages:\n  - a\n  # - b\n"),
        ("packages:\n  - old  # 注释\n  - b\n", "packages:\n  # 注释\n  - b\n"),
        ("Packages:  # x\r\n- old\r\npython: 3.10\r\n", "Packages: []  # x\r\npython: 3.10\r\n"),
        ("packages:\n  - a\n  - old", "packages:\n  - a\n"),
        ("packages:\n- old<2; python_version<'3.11'\n- a\n- old; python_version>='3.11'\n", "packages:\n- a\n"),
    ],
)
def test_remove_keeps_comments_and_layout(path, before, after):
    path.write_bytes(f"name: a\n{before}".encode())
    done(path, "Old", removes=True)
    assert path.read_bytes().decode() == f"name: a\n{after}"


def test_an_inherited_package_is_left_out_and_can_come_back(path):
    path.with_name("base.yml").write_text("name: base\npackages: [my_pkg, b]\n")
    path.write_text("name: a\nextends: base.yml\npackages: [my-pkg==2]\n")
    done(path, "my.pkg", removes=True)
    assert path.read_text() == "name: a\nextends: base.yml\npackages: []\nwithout:\n  - my-pkg\n"
    assert load_stack(path).stack.packages == ["b"]
    done(path, "my-pkg==3")
    assert load_stack(path).stack.packages == ["b", "my-pkg==3"]
    done(path, "my-pkg", "b", removes=True)
    assert load_stack(path).stack.packages == [] and path.read_text().count("my-pkg") == 1


@pytest.mark.parametrize(
    ("text", "packages", "removes", "said"),
    [
        ("packages: [a, b]", ["a", "c"], True, "c is not among the `packages`.*it lists a, b"),
        ("torch: 2.6.0", ["torch"], True, "it comes from `torch`"),
        ("packages: [a]", ["--index-url=x"], True, "is not a requirement"),
        ("packages: [a]", ["--index-url=x"], False, "is not a requirement"),
        ("constraints: &all [a, b]\npackages: *all", ["a"], True, "is left as it is"),
        ("constraints: &all [a, b]\npackages: *all", ["c"], False, "is left as it is"),
        ("packages: [trl]\nsmoke_run: {model: lab/m}", ["trl"], True, "trains with TRL"),
    ],
)
def test_a_refused_edit_leaves_the_file(path, text, packages, removes, said):
    path.write_text(text := f"name: a\n{text}\n")
    with pytest.raises(InputError, match=f"(?s){said}"):
        done(path, *packages, removes=removes)
    assert path.read_text() == text


def test_the_file_keeps_its_encoding_and_mode(path):
    path.write_bytes("name: a  # 注释\n".encode("gbk"))
    path.chmod(0o664)
    done(path, "six")
    assert path.read_bytes() == "name: a  # 注释\npackages:\n  - six\n".encode("gbk")
    assert path.stat().st_mode & 0o777 == 0o664


def test_an_edit_is_saved_on_top_of_later_ones_and_only_as_it_was_locked(path):
    path.write_text("name: a\n")
    edit = PackageEdit(path, ["six"])
    locked = edit.preview()
    assert locked.stack.packages == ["six"] and path.read_text() == "name: a\n"
    path.write_text("name: a\npackages: [idna]\n")
    with pytest.raises(EditedMeanwhile):
        edit.save(locked)
    assert path.read_text() == "name: a\npackages: [idna]\n"
    locked = edit.preview()
    path.write_text("name: a\npackages: [idna]  # mine\n")
    for __ in range(2):
        edit.save(locked)
        assert path.read_text() == "name: a\npackages: [idna, six]  # mine\n"
