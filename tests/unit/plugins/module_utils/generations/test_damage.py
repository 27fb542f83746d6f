"""What a power cut or a copy does to a generation, told from what people do to it."""

import json
import os
import py_compile
import random
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import cut_files
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import sha256_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract import manifests
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import folder_state
from ansible_collections.gpurig.lab.plugins.module_utils.generations import integrity, unshare
from ansible_collections.gpurig.lab.plugins.module_utils.install import bytecode, unpacked_caches
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import host_records
from tests.support.prefixes import SITE, generation, write_into

TEXT = "".join(f"def step{number}(x):\n    return max(x, {number})  # the larger\n" for number in range(300))
PACKAGES, MODULE = {"demo": {"demo/a.py": TEXT}}, f"{SITE}/demo/a.py"


def look(context, deep=False):
    return integrity.examine(context.prefix, context.lock, deep)


def cut(path, size):
    """As a disk does it: the mode stays."""
    mode = path.stat().st_mode
    path.chmod(0o644)
    os.truncate(path, size)
    path.chmod(mode)


def test_a_module_that_ends_inside_a_line_is_damage(tmp_path):
    context, draw = generation(tmp_path, "0001", PACKAGES), random.Random(3)
    sizes = [size for size in draw.sample(range(20, len(TEXT)), 60) if TEXT[size - 1] != "\n"]
    for size in sorted([*sizes, 8192, 5, 0], reverse=True):
        cut(context.prefix / MODULE, size)
        found = look(context)
        assert (found.edits, found.damage) == ([], [f"{MODULE} is empty or cut short"]), size


@pytest.mark.parametrize("text", [TEXT[:50], TEXT.replace("max", "f").rstrip(), "A = 1", "my notes", TEXT + "broken ("])
def test_what_people_leave_is_an_edit(tmp_path, text):
    context = generation(tmp_path, "0001", PACKAGES)
    write_into(context.prefix / MODULE, text.rpartition("\n")[0] + "\n" if text == TEXT[:50] else text)
    assert (look(context).edited, look(context).damage) == ([MODULE], [])


def test_blocks_that_were_never_written_need_a_deep_look(tmp_path):
    context = generation(tmp_path, "0001", PACKAGES)
    write_into(context.prefix / MODULE, TEXT[:4096].ljust(len(TEXT), "\0"), unseen=True)
    assert (look(context).cut, look(context, deep=True).cut) == ([], [MODULE])


def test_the_whole_file_has_the_last_word_before_a_switch(tmp_path):
    old, new = generation(tmp_path, "0001", PACKAGES), generation(tmp_path, "0002", PACKAGES, cache="fresh")
    for text, edited in ((TEXT[:80], []), ("# mine\nbroken (", [MODULE])):
        write_into(old.prefix / MODULE, text)
        assert look(old).cut == [MODULE]
        assert integrity.beside_whole_files(look(old), old.prefix, new.prefix).edited == edited


def test_a_private_file_may_be_emptied_on_purpose(tmp_path):
    context = generation(tmp_path, "0001", PACKAGES)
    unshare.unshare(context, ["demo"], None)
    write_into(context.prefix / MODULE, "", unseen=True)
    assert look(context).cut == [MODULE]
    write_into(context.prefix / MODULE, "")
    os.utime(context.prefix / MODULE)
    assert look(context).edited == [MODULE]


def test_a_program_is_cut_wherever_it_ends_early(tmp_path):
    program = Path(shutil.copyfile("/bin/sh", tmp_path / "sh"))
    assert not cut_files.is_cut_program(str(program))
    for size in (program.stat().st_size - 1, 4096, 30, 0):
        os.truncate(program, size)
        assert cut_files.is_cut_program(str(program)), size


def test_a_models_tokenizer_that_was_cut_short_is_no_edit(tmp_path):
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(dict.fromkeys(range(3000), 1), indent=1))
    files = [{"path": path.name, "size": path.stat().st_size, "sha256": sha256_file(path)}]
    os.truncate(path, 8192)
    assert folder_state.examine(tmp_path, files).problems == {path.name: folder_state.TRUNCATED}
    path.write_text("{}\n")
    assert folder_state.examine(tmp_path, files).problems == {path.name: folder_state.EDITED}


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Makes generations whose Python is this one."""
    tag = sys.implementation.cache_tag
    monkeypatch.setattr(
        bytecode, "_compiled_name", lambda source, __: source.replace("a.py", f"__pycache__/a.{tag}.pyc")
    )

    def compile_here(context, paths):
        for path in paths:
            py_compile.compile(str(context.prefix / path))

    monkeypatch.setattr(bytecode, "_compile", compile_here)

    def make(name):
        context = generation(tmp_path, name, PACKAGES)
        (context.prefix / "bin").mkdir()
        context.python.symlink_to(sys.executable)
        bytecode.provide(context, list(manifests.read_all(context.prefix).values()))
        return context

    make.path = f"{SITE}/demo/__pycache__/a.{tag}.pyc"
    return make


@pytest.mark.parametrize("has_sizes", [True, False], ids=["now", "from an earlier gpurig"])
def test_bytecode_that_was_cut_short_is_found_mended_and_not_linked_again(tmp_path, compiled, has_sizes):
    first, second = compiled("0001"), compiled("0002")
    assert (first.prefix / compiled.path).samefile(second.prefix / compiled.path) and not look(first, True).damage
    os.truncate(first.prefix / compiled.path, 4096)
    for record in () if has_sizes else (*tmp_path.glob("cache/bytecode/*/*.json"), first.state / "bytecode/demo.json"):
        record.unlink()
    assert look(first).bytecode == [compiled.path] * has_sizes and look(first, True).bytecode == [compiled.path]

    third, fourth = compiled("0003"), compiled("0004")
    assert (third.prefix / compiled.path).samefile(fourth.prefix / compiled.path) and not look(third, True).damage
    bytecode.mend(first, [compiled.path])
    assert (first.prefix / compiled.path).exists() and not look(first, True).damage


def test_bytecode_that_python_has_written_anew_is_no_damage(compiled):
    context = compiled("0001")
    write_into(context.prefix / MODULE, "A = 1\n")
    py_compile.compile(str(context.prefix / MODULE))
    assert not look(context).damage


def test_unpacked_packages_are_compared_with_their_own_lists(tmp_path):
    root, folder = Root(tmp_path), tmp_path / "cache/conda/pkgs/channel/linux-64/demo-1-0"
    entry = {"name": "demo", "version": "1", "build": "0", "sha256": "0" * 64, "file": "demo-1-0.conda"}

    def survives(name, text):
        (folder / "info").mkdir(parents=True, exist_ok=True)
        (folder / "tool").write_text("whole")
        listed = {"_path": "tool", "path_type": "hardlink", "size_in_bytes": 5, "sha256": sha256_file(folder / "tool")}
        for record in ("index", "repodata_record", "paths"):
            (folder / f"info/{record}.json").write_text(json.dumps({"paths": [listed]}))
        (folder / name).write_text(text)
        unpacked_caches.evict_damaged_conda(root, [entry])
        return folder.exists()

    assert survives("tool", "whole")
    for damage in (("tool", "who"), ("tool", "\0" * 5), ("info/paths.json", ""), ("info/repodata_record.json", "")):
        assert not survives(*damage), damage

    for name, record in (("whole", "whole-1.dist-info/METADATA,,\n"), ("cut", "cut/a.py,sha2")):
        (info := tmp_path / f"cache/uv/archive-v0/{name}/{name}-1.dist-info").mkdir(parents=True)
        for file, text in {"RECORD": record, "METADATA": "Name", "WHEEL": "Tag"}.items():
            (info / file).write_text(text)
    assert unpacked_caches.unusable_wheels(root) == ["cut"]


def test_a_copy_is_moved_and_a_link_left_behind_is_not(tmp_path):
    old = generation(tmp_path / "old", "0001", PACKAGES)
    (old.prefix / "conda-meta").mkdir()
    lines = [f"{old.root.tools}/micromamba-1 install --root-prefix /c --prefix {old.prefix} --yes --no-rc"]
    lines += ["/usr/bin/micromamba install --prefix /envs/train --yes by-hand"]
    (old.prefix / "conda-meta/history").write_text("".join(f"# cmd: {line}\n" for line in lines))
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    new = replace(old, prefix=tmp_path / "new/generations/train/0001")
    assert (look(old).moved_from, look(new).moved_from) == (None, str(old.prefix))
    shutil.rmtree(tmp_path / "old")
    assert look(new).damage
    (tmp_path / "old").symlink_to("new")
    assert not look(new).damage


def test_the_hosts_of_the_original_do_not_share_a_copy(tmp_path, monkeypatch):
    old, new = Root(tmp_path / "old"), Root(tmp_path / "new")
    old.path.mkdir()
    (old.path / ".gpurig-root").touch()
    for name in ("node1", "node2"):
        monkeypatch.setattr(socket, "gethostname", lambda name=name: name)
        host_records.join(old, name, {}, [], None)
    shutil.copytree(old.path, new.path)
    monkeypatch.setattr(socket, "gethostname", lambda: "clone")
    assert host_records.join(new, "clone", {}, [], None)
    assert [path.name for path in new.path.glob("hosts/*")] == ["clone.json"] and len(host_records.hosts(old)) == 2
