"""The modes of what gpurig writes, on real files and under any umask."""

import json
import os
import subprocess

import pytest
from uv import find_uv_bin

from ansible_collections.gpurig.lab.plugins.module_utils.base import permissions
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import derived_folders
from ansible_collections.gpurig.lab.plugins.module_utils.runs import provenance
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from tests.support.mirrors import make_wheel


@pytest.fixture(autouse=True)
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


def made(path, bits, text="text"):
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(bits)
    return path


@pytest.mark.parametrize(("given", "kept"), [(0, 0o002), (0o002, 0o002), (0o020, 0o022), (0o077, 0o077)])
def test_only_the_worlds_right_to_write_is_taken_from_the_umask(given, kept):
    os.umask(given)
    shown = subprocess.check_output(["/bin/sh", "-c", f"{permissions.FOR_SHELLS}; umask"])
    with permissions.no_world_writes():
        assert os.umask(0) == int(shown, 8) == kept
    assert os.umask(0) == given


@pytest.mark.parametrize(
    ("folder", "file", "copied"),
    [
        (0o755, 0o644, 0o664),
        (0o777, 0o666, 0o664),
        (0o711, 0o444, 0o664),
        (0o755, 0o640, 0o660),
        (0o750, 0o644, 0o660),
        (0o755, 0o600, 0o600),
        (0o700, 0o644, 0o600),
    ],
)
def test_a_copy_has_no_more_readers_than_its_source(tmp_path, folder, file, copied):
    # The folder above both is private, which must not make the copy so: a lab may open it later.
    tmp_path.chmod(0o700)
    source = made(tmp_path / "theirs/file", file)
    source.parent.chmod(folder)
    (link := tmp_path / "link").symlink_to(source)
    target = permissions.copy(link, made(tmp_path / "root/file", 0o666, "older"))
    assert (mode(target), target.read_text()) == (copied, "text")


def test_another_groups_file_is_not_opened_to_ours(tmp_path, needs_root):
    os.chown(source := made(tmp_path / "file", 0o640), -1, 4242)
    assert permissions.allowed([source], tmp_path / "root/new/file") == 0o700
    os.chown(made(tmp_path / "root/x", 0o644).parent, -1, 4242)
    (tmp_path / "root").chmod(0o2775)
    assert permissions.allowed([source], tmp_path / "root/new/file") == 0o770


def test_files_of_keys_are_known_by_name():
    secret = [
        ".env",
        "a/.env.local",
        "prod.ENV",
        ".netrc",
        "id_ed25519",
        "tls.key",
        "conf/secrets.yaml",
        "hf_token.txt",
    ]
    plain = [".env.example", "env.py", "envs/env.yaml", "token.py", "tokenizer.json", "secrets.py", "id_rsa.pub"]
    assert list(filter(permissions.holds_secrets, secret + plain)) == secret


@pytest.mark.parametrize(("folder", "written"), [(0o755, 0o664), (0o700, 0o600)])
def test_a_runs_diff_holds_no_keys_and_is_as_private_as_the_code(tmp_path, folder, written):
    code = made(tmp_path / "code/train.py", 0o644).parent
    made(code / "conf/[a].env", 0o644, "KEY=\n")
    for words in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m 1"):
        subprocess.run(["git", *words.split()], cwd=code, check=True, capture_output=True)
    made(code / "train.py", 0o644, "edited\n"), made(code / "new.py", 0o644, "added\n")
    keys = {".env": 0o600, ".env.local": 0o644, "conf/[a].env": 0o644} | ({"mine.yml": 0o600} if folder & 4 else {})
    for name, bits in keys.items():
        made(code / name, bits, "KEY=sk-made-up\n")
    code.chmod(folder)
    provenance.record(tmp_path / "run", tmp_path, {"mine": {"folder": str(code), "commit": None}}, [])
    text = (diff := tmp_path / "run/diffs/mine.diff").read_text()
    assert "+edited" in text and "+added" in text and "sk-made-up" not in text and mode(diff) == written
    assert set(json.loads((tmp_path / "run/sources.json").read_text())["mine"]["new_files_left_out"]) == set(keys)


def test_a_builds_files_are_as_private_as_their_originals(tmp_path):
    made(tmp_path / "tree/src/pkg/open.py", 0o644), made(closed := tmp_path / "tree/src/pkg/keys.py", 0o644)
    copies = [made(tmp_path / "site/pkg" / name, 0o644) for name in ("open.py", "keys.py", "built.so")]
    assert not permissions.restrict_copies(tmp_path / "tree", copies)
    closed.chmod(0o600)
    assert permissions.restrict_copies(tmp_path / "tree", copies) and list(map(mode, copies)) == [0o644, 0o600, 0o644]
    (tmp_path / "tree").chmod(0o700)
    assert permissions.restrict_copies(tmp_path / "tree", copies) and list(map(mode, copies)) == [0o600] * 3


def test_what_is_made_to_be_handed_on_follows_the_file_and_not_the_home_folder(tmp_path):
    stack = made(tmp_path / "home/stack.yml", 0o644)
    stack.parent.chmod(0o700)
    assert permissions.file_mode(stack, tmp_path / "usb/lock.json") == 0o664
    assert permissions.file_mode(made(stack, 0o600), tmp_path / "usb/lock.json") == 0o600


@pytest.mark.parametrize(("before", "after"), [(None, 0o664), (0o444, 0o664), (0o640, 0o660), (0o600, 0o600)])
def test_a_file_that_is_written_anew_stays_as_private_as_it_was(tmp_path, before, after):
    path = made(tmp_path / "file", before) if before else tmp_path / "file"
    assert write_file(path, "new") and mode(path) == after


def test_a_dataset_that_is_made_from_private_files_is_private(tmp_path):
    with derived_folders.workshop(tmp_path / "root/set", [made(tmp_path / "mine/rows.jsonl", 0o600)]) as work:
        derived_folders.first_fill(work, tmp_path / "root/set", {"files": []})
    assert mode(tmp_path / "root/set") == 0o700


def test_the_real_uvs_locks_are_closed_and_a_new_cache_is_private(tmp_path):
    wheel = make_wheel(tmp_path, "demo", "1")
    env = (controller := Controller(cache=tmp_path / "cache")).environment()
    argv = [find_uv_bin(), "pip", "install", "--no-config", "--offline", "--target", tmp_path / "site", wheel]
    subprocess.run(argv, env={**env, "TMPDIR": str(tmp_path)}, check=True, umask=0o022)
    locks = list(controller.cache.rglob("*.lock"))
    assert len(locks) > 1 and mode(controller.cache) == 0o700
    permissions.close_uv_locks(controller.cache / "uv")
    assert not [path for path in locks if mode(path) & 0o002]
