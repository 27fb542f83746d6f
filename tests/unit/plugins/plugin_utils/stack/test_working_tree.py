"""What a snapshot takes of a real folder, by the real git."""

import os
import subprocess

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack import working_tree
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.working_tree import scan

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "A" * 70
TOKEN = "hf_" + "aB" * 17


def git(folder, *words):
    argv = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", "-C", folder, *words]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    folder.chmod(0o755)
    return folder


@pytest.mark.parametrize("place", ["no repository", "top", "inside", "ignored"])
def test_gitignore_is_honoured_wherever_the_folder_lies(tmp_path, place):
    files = {".gitignore": "*.log\r\n/data/\r\n!keep.log\r\n", "keep.log": "", "a.log": "", "data/x": ""}
    files |= {"src/data/y.py": "", "src/.gitignore": "z*", "src/z.py": "", "src/__pycache__/y.pyc": ""}
    tree = write(tmp_path / "outer/project", files)
    if place != "no repository":
        git(tree if place == "top" else tree.parent, "init")
    write(tree.parent, {".gitignore": "*" if place == "ignored" else "", "beside.py": ""})
    assert set(scan(tree, 1).manifest) == {".gitignore", "keep.log", "src/.gitignore", "src/data/y.py"}


def test_it_has_edits_new_files_inner_repositories_modes_and_links_and_writes_nothing(tmp_path):
    odd = os.fsdecode(b"caf\xe9 'a' \"$(b)\"\n<i>.py")
    tree = write(tmp_path, {"a.py": "1", "gone.py": "", "forced.log": "", "moved/b.py": "", "inner/c.py": ""})
    git(tree / "inner", "init"), git(tree, "init"), git(tree, "add", "a.py", "gone.py", "forced.log", "moved")
    git(tree, "commit", "-m", "first")
    before = scan(tree, 1)
    write(tree, {"a.py": "2", ".gitignore": "*.log", odd: "", "run.sh": ""})
    (tree / "gone.py").unlink(), (tree / "run.sh").chmod(0o755), os.mkfifo(tree / "pipe")
    (tree / "moved").rename(tree / "real"), (tree / "moved").symlink_to("real"), (tree / "data").symlink_to("/mnt")
    index = (tree / ".git/index").stat().st_mtime_ns
    found = scan(tree, 1)
    kinds = {name: entry[0] for name, entry in found.manifest.items()}
    files = dict.fromkeys(["a.py", ".gitignore", odd, "forced.log", "real/b.py", "inner/c.py"], "f")
    assert kinds == {**files, "run.sh": "x", "moved": "l", "data": "l"}
    assert found.manifest["a.py"] != before.manifest["a.py"] and found.snapshot["id"] != before.snapshot["id"]
    assert found.snapshot["commit"] == git(tree, "rev-parse", "HEAD")
    assert [note.rpartition(": ")[2] for note in found.notes] == ["data"]
    assert (tree / ".git/index").stat().st_mtime_ns == index


def test_private_files_are_left_out_and_named_even_if_they_are_tracked(tmp_path):
    files = {".env": "", ".env.example": "", ".aws/config": "", "deploy": KEY, "conf/hub.yml": f"token: {TOKEN}"}
    tree = write(tmp_path, {**files, "notes\x1b.txt": "", "train.py": f"login('{TOKEN}')", "ca.pem": ""})
    git(tree, "init"), git(tree, "add", ".")
    (tree / "notes\x1b.txt").chmod(0o600)
    write(tree, {".gpurigignore": "\ufeff# ours\r\n!ca.pem\r\n"})
    found = scan(tree, 1)
    assert set(found.manifest) == {".env.example", ".gpurigignore", "train.py", "ca.pem"}
    assert "private: .aws/config, .env, conf/hub.yml, deploy, notes\\x1b.txt." in found.notes[0]
    assert found.notes[1].startswith("train.py holds a token") and TOKEN not in str(found.notes)


def test_an_inventory_with_a_password_is_private_and_one_with_a_vault_is_not(tmp_path):
    write(tmp_path, {"hosts": "node1 ansible_password=x", "a.yml": "ansible_password: '{{ vault }}'"})
    assert set(scan(tmp_path, 1).manifest) == {"a.yml"}


def test_gpurigignore_drops_tracked_files_and_takes_ignored_ones(tmp_path):
    tree = write(tmp_path, {".gitignore": "*.so\n", "docs/big.png": "", "kernel.so": "", "other.so": ""})
    git(tree, "init"), git(tree, "add", ".")
    write(tree, {".gpurigignore": "docs/\n!kernel.so\n"})
    assert set(scan(tree, 1).manifest) == {".gitignore", ".gpurigignore", "kernel.so"}


def test_a_huge_tree_is_refused_with_what_is_large(tmp_path, monkeypatch):
    write(tmp_path, {"train.py": "", "out/run/a.pt": bytes(1 << 20), "out/run/b.pt": bytes(1 << 20)})
    write(tmp_path, {"dump.bin": bytes(1 << 19), **{f"images/{number}": "" for number in range(9)}})
    with pytest.raises(InputError, match=r"2.5 MiB, and the limit is 1 MiB; largest: out/run/ \(2.0 MiB\), dump.bin"):
        scan(tmp_path, 1)
    monkeypatch.setattr(working_tree, "_MOST_FILES", 10)
    with pytest.raises(InputError, match=r"it holds 13, .* most are in images/ \(9\)"):
        scan(tmp_path, 3)


def test_an_edit_that_keeps_size_and_time_is_seen_and_one_during_the_sending_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(working_tree, "_TICK_NS", 0)
    tree, cache = write(tmp_path / "tree", {"a.py": "1"}), tmp_path / "cache"
    first, status = scan(tree, 1, cache), (tree / "a.py").stat()
    with monkeypatch.context() as patch:
        patch.setattr(working_tree, "_read", None)
        assert scan(tree, 1, cache).snapshot == first.snapshot
    write(tree, {"a.py": "2"})
    os.utime(tree / "a.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert scan(tree, 1, cache).snapshot["id"] != first.snapshot["id"]
    with pytest.raises(InputError, match="changed while it was being sent"):
        first.read("a.py")
