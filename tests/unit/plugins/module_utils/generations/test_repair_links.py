"""A repair changes nothing in people's own trees, and lets git destroy nothing."""

import os
import shutil

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.cleaning import generation_work
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Change
from ansible_collections.gpurig.lab.plugins.module_utils.generations import repair, unshare
from ansible_collections.gpurig.lab.plugins.module_utils.generations.lifecycle import Generation
from tests.support.lab import snapshot
from tests.support.prefixes import generation, write_into
from tests.unit.plugins.module_utils.generations.test_repair import PACKAGES, checked_out, findings, git


@pytest.mark.parametrize("take", [shutil.copytree, shutil.move])
def test_a_package_that_is_a_link_to_a_working_tree(tmp_path, take):
    root, tree = tmp_path / "root", tmp_path / "code/demo"
    other = generation(root, "0001", PACKAGES)
    old, candidate = generation(root, "0002", PACKAGES), generation(root, "0003", PACKAGES, cache="fresh")
    take(old.site / "demo", tree)
    shutil.rmtree(old.site / "demo", ignore_errors=True)
    (old.site / "demo").symlink_to(tree)
    write_into(tree / "dos.py", "MY_WORK = 1\n")
    write_into(tree / "__init__.py", "A = 7\n", unseen=True)
    (tree / "new.py").write_text("x = 1\n")
    before, inodes = snapshot(tree), [path.stat().st_ino for path in sorted(tree.iterdir())]
    unshare.unshare(old, ["demo"], None)
    repair.unmask(old.prefix)
    [note] = repair.undo(old, candidate, findings(old), [])
    assert snapshot(tree) == before and [path.stat().st_ino for path in sorted(tree.iterdir())] == inodes
    assert f"site-packages/demo -> {tree}" in note and not findings(other).edited
    assert generation_work.find(old.root, Generation(old.prefix)) is None


def test_a_checkout_that_is_a_link_to_a_working_tree(tmp_path):
    context, folder = checked_out(tmp_path, editable=False)
    folder.symlink_to(folder.rename(tree := tmp_path / "mine"))
    git(tree, "commit", "--quiet", "--allow-empty", "--message=Mine")
    (tree / "a.py").write_text("A = 2\n")
    before = snapshot(tree)
    repair.take_back_checkouts(context, change := Change())
    assert snapshot(tree) == before and not os.path.lexists(folder) and str(tree) in change.warnings[0]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_stashed_too(tmp_path, flag):
    context, folder = checked_out(tmp_path, editable=False)
    git(folder, "update-index", flag, "c")
    for name in ("a.py", "c"):
        (folder / name).write_text(f"mine in {name}\n")
    repair.take_back_checkouts(context, Change())
    assert "+mine in c" in git(folder, "stash", "show", "--patch")


def test_a_folder_in_place_of_a_tracked_file_is_not_given_to_a_stash(tmp_path):
    context, folder = checked_out(tmp_path, editable=False)
    (folder / "c").unlink()
    write_file(folder / "c/best.pt", "mine")
    with pytest.raises(GpurigError, match="git would delete"):
        repair.take_back_checkouts(context, Change())
    assert (folder / "c/best.pt").read_text() == "mine"


def test_an_ignored_file_is_not_overwritten_by_the_locked_commit(tmp_path):
    context, folder = checked_out(tmp_path)
    git(folder, "rm", "--quiet", "c")
    git(folder, "commit", "--quiet", "--message=Mine")
    write_file(folder / ".git/info/exclude", "c\n")
    write_file(folder / "c", "mine")
    with pytest.raises(GpurigError, match="move the folder away"):
        repair.take_back_checkouts(context, Change())
    assert (folder / "c").read_text() == "mine"


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_saved_edits_have_no_more_readers_than_the_edited_files(tmp_path, mode):
    context, folder = checked_out(tmp_path, editable=False)
    (folder / "a.py").write_text("KEY = 'planted'\n")
    (folder / "a.py").chmod(mode)
    repair.take_back_checkouts(context, Change())
    [saved] = (tmp_path / "edits/train").iterdir()
    assert bool(saved.stat().st_mode & 0o044) == (mode == 0o644)
