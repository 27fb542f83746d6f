"""A guest's folder, settings and names on the hubs. Real second users are in tests/full/test_guests.py."""

import os
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.activation import activate, guesthook, sitehook
from ansible_collections.gpurig.lab.plugins.module_utils.base import guests
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.generations import integrity


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_", "MODELSCOPE_", "GIT_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv(guests.SETTING, str(tmp_path / "mine"))
    monkeypatch.setattr(guesthook, "_SHORT", str(tmp_path))


def generation(tmp_path, revision="a", env=None, **model):
    settings = {"mirrors": {}, "proxy": None, "ca_file": None, "env": env or {}, "tools": {"certificates": os.devnull}}
    files = [{"path": name, "sha256": revision + name} for name in ("config.json", f"{revision}.safetensors")]
    models = [{"repo": "Lab/Tiny", "revision": revision * 40, "files": files, **model}]
    lock = {"stack": "a", "plan": {"python": "3.10", "toolchain": None}, "env": {}, "python": [], "models": models}
    context = Context(Root(tmp_path / "root"), settings, {}, tmp_path / "root/generations/a" / revision, lock)
    for file in files:
        write_file(download_items.of(lock, context.root)[0].folder / file["path"], revision)
    activate.converge(context)
    return context


def entered(context):
    own = guesthook.prepare(activate.settings_of(context), sitehook.USERS_CACHES, sitehook.JIT_CACHES)
    return {**own["defaults"], **own["fixed"], **dict.fromkeys(own["per_host"], own["jit"])}


def test_no_cache_and_no_token_is_the_owners(tmp_path):
    theirs = {name: f"/data/owner/{name}" for name in ("HF_HOME", "HF_TOKEN_PATH", "TMPDIR", "TRITON_CACHE_DIR")}
    found = entered(context := generation(tmp_path, env={**theirs, "MINE": f"{tmp_path}/root/tmp/x", "SEED": "1"}))
    place = f"{tmp_path}/mine/{context.root.key}"
    assert all(
        found[name].startswith(place) for name in (*sitehook.USERS_CACHES, *sitehook.JIT_CACHES, "TMPDIR", "MINE")
    )
    assert (found["HF_TOKEN_PATH"], found["SEED"]) == (f"{tmp_path}/home/.cache/huggingface/token", "1")
    only_read = {"GPURIG_PREFIX", "GPURIG_ROOT", "PIP_CONFIG_FILE", "UV_CONSTRAINT"}
    assert {name for name, value in found.items() if value.startswith(str(context.root.path))} == only_read


def test_a_name_follows_the_generation_unless_the_guest_has_their_own_download(tmp_path):
    for revision in "aba":
        repository = Path(entered(generation(tmp_path, revision))["HF_HUB_CACHE"], "models--Lab--Tiny")
        snapshot = repository / "snapshots" / (repository / "refs/main").read_text()
        assert (snapshot / "config.json").read_text() == revision
    write_file(repository / "snapshots/mine/config.json", "mine")
    write_file(repository / "refs/main", "mine")
    entered(generation(tmp_path, "b"))
    assert (repository / "refs/main").read_text() == "mine"


def test_a_branch_of_modelscope_follows_the_generation(tmp_path):
    for revision in "ab":
        found = entered(generation(tmp_path, revision, hub="modelscope", request={"revision": "master"}))
        files = Path(found["MODELSCOPE_CACHE"], "models/Lab--Tiny/snapshots/master").iterdir()
        assert {path.name: path.read_text() for path in files} == {
            "config.json": revision,
            f"{revision}.safetensors": revision,
        }


@pytest.mark.parametrize("folder", ["root/cache", "link"])
def test_a_folder_in_the_root_or_behind_a_link_is_refused(tmp_path, monkeypatch, folder):
    context = generation(tmp_path)
    (tmp_path / "link").mkdir()
    (tmp_path / "link" / context.root.key).symlink_to(tmp_path)
    monkeypatch.setenv(guests.SETTING, str(tmp_path / folder))
    with pytest.raises(SystemExit, match="name a folder of your own in GPURIG_GUEST_DIR"):
        entered(context)


def test_sharing_gives_an_earlier_generation_the_new_hooks_and_no_drift(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sitehook, "REVISION", 2)
        earlier.setattr("inspect.getsource", lambda module: "REVISION = 2")
        context, edited = generation(tmp_path, env={"SEED": "1"}), generation(tmp_path, "b")
    script = context.prefix / "etc/conda/activate.d/~gpurig.sh"
    assert not activate.converge(context) and "guest" not in script.read_text().replace(str(tmp_path), "")
    assert activate.admit_guests(context) and "_gpurig_guest=" in script.read_text()
    assert not activate.admit_guests(context) and not activate.converge(context)
    write_file(edited.prefix / "activate.sh", "# mine")
    with pytest.raises(GpurigError, match="its activation was edited"):
        activate.admit_guests(edited)


@pytest.mark.parametrize("text", ["", "[", "\x00\x7f noise\n", "{}\n" * 500], ids=len)
def test_a_spoiled_list_of_snapshots_is_damage_and_nobodys_edit(tmp_path, text):
    context, whole = generation(tmp_path), generation(tmp_path / "again")
    write_file(context.prefix / guesthook.HUB_FILES, text)
    found = integrity.beside_whole_files(integrity.examine(context.prefix, None), context.prefix, whole.prefix)
    assert (found.edits, found.damage) == ([], [".gpurig/hub.json is damaged"])
