"""`clean` on a root that people work in: what is theirs stays, whatever its name, and wherever a link leads."""

import dataclasses
import hashlib
import json
import os
import shutil
from base64 import urlsafe_b64encode

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import cleaning
from ansible_collections.gpurig.lab.plugins.module_utils.base import guests, mutex, ownership
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest, point_link, write_file, write_json
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items
from ansible_collections.gpurig.lab.plugins.module_utils.downloads.folder_state import FolderState
from ansible_collections.gpurig.lab.plugins.module_utils.generations import integrity, repair
from ansible_collections.gpurig.lab.plugins.module_utils.generations.lifecycle import Generation
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import guest_claims, host_records, rollback_holds
from tests.support.history import History
from tests.support.lab import snapshot
from tests.support.prefixes import SITE, write_into

HEX, HOST = "0123456789abcdef", os.uname().nodename
THEIRS = [
    *("tmp/step-00001000/model.pt", "tmp/uv-20240101/a", "tmp/check-deadbeef/a", "tmp/download-202401011200/a.zip"),
    *("tmp/0123456789ab.whl", "tmp/meter-0123456789ab", "tmp/.gpurig-freed-mine/a", "src/mine/.data.12345678.part/a"),
    *(f"cache/builds/exp-{HEX}/a", f"cache/sdists/{HEX}/mine.tar.gz", f"cache/hashes/mine-{HEX}.json"),
    *("cache/prebuilt/mine.whl", f"cache/prebuilt/{HEX}/mine.whl", "cache/rejected-wheels/notes.txt"),
    *(
        f"cache/rejected-wheels/apex-{HEX}/notes.json",
        "cache/nvidia/cudnn-9-archive.tar.xz",
        "cache/snapshots/objects/a",
    ),
    *("cache/bytecode/python-mine-0123456789ab/a", "cache/uv/archive-v0/Ab12/mine-1.dist-info/METADATA"),
    *("cache/uv/sdists-v9/pypi/mine/1/src/setup.py", "cache/offline/conda-forge/linux-64/mine-1-0.conda"),
    *(f"cache/offline/mine/{HEX * 4}/a", "cache/offline/.parts/notes", f"models/a/b@{HEX[:12]}/weights"),
    # In the folders of what goes.
    *("cache/uv/archive-v0/demo-1/demo/mine.py", "cache/conda/pkgs/https/mirror/linux-64/zlib-1-0/mine"),
    *(
        "logs/train/{1}/mine.log",
        f"generations/train/{{2}}/{SITE}/demo/__pycache__/notes",
        "generations/train/{5}/a.pyc",
    ),
]


@pytest.fixture
def history(tmp_path):
    made = History(tmp_path / "root")
    for version in "12345":
        made.add(version, switch=version != "5")
    return made


def clean(history, dry=False, **request):
    return cleaning.clean(dataclasses.replace(history.context, check_mode=dry), cleaning.CleanRequest(**request))


def reason(outcome, path):
    return next(each["reason"] for each in outcome["kept"] if each["path"] == str(path))


def change_lock(prefix, **keys):
    write_json(prefix / ".gpurig/lock.json", lock := {**Generation(prefix).lock, **keys})
    return lock


def test_peoples_files_stay_though_their_names_are_like_gpurigs(history):
    root, names = history.root.path, [None, *(prefix.name for prefix in history.prefixes.values())]
    for prefix in history.prefixes.values():
        change_lock(prefix, conda=[{**Generation(prefix).lock["conda"][0], "subdir": "noarch", "file": "zlib.conda"}])
    theirs = [root / path.format(*names) for path in THEIRS]
    for path in theirs:
        write_file(path, '{"mine": 1}')
        for each in (path, path.parent):
            os.utime(each, (1e9, 1e9))
    record = root / "cache/conda/pkgs/mine-1-0/info/repodata_record.json"
    write_json(record, {"name": "mine", "sha256": HEX * 4})
    for __ in range(2):
        clean(history)
        assert [path for path in (*theirs, record) if not path.exists()] == []
    assert history.left == [2, 3, 4, 5] and os.listdir(root / "logs/train" / names[1]) == ["mine.log"]


@pytest.mark.parametrize(
    "folder",
    [
        *("cache", "cache/uv/archive-v0", "cache/uv/archive-v0/demo-1", "cache/conda/pkgs", "cache/hashes", "logs"),
        *(
            "tmp",
            "logs/train/{}",
            "generations",
            "generations/train/{}",
            f"cache/jit/{HOST}",
            f"cache/jit/{HOST}/triton",
        ),
    ],
)
def test_no_link_is_followed_out_of_the_root(history, tmp_path, folder):
    root, outside = history.root, tmp_path / "outside"
    write_file(root.cache("jit", HOST, "triton/kernel"), "x")
    ownership.claim(left := root.tmp / "uv-00000000")
    left.mkdir()
    os.utime(left, (1e9, 1e9))
    link = root.path / folder.format(history.prefixes[1].name)
    link.rename(outside)
    link.symlink_to(outside)
    before = snapshot(outside)
    outcome = clean(history)
    assert link.is_symlink() and snapshot(outside) == before and outcome["items"]


def test_a_link_that_someone_put_into_a_generation_keeps_it(history, tmp_path):
    (history.prefixes[1] / SITE / "mine").symlink_to(tmp_path)
    (history.prefixes[2] / "lib64").symlink_to("lib")
    assert reason(clean(history), history.prefixes[1]).endswith("site-packages/mine")
    assert history.left == [1, 3, 4]


@pytest.mark.parametrize("plant", ["file", "folder", "link"])
def test_a_persons_file_is_not_taken_for_a_dead_mutex(tmp_path, plant):
    write_file(tmp_path / "notes", "mine")
    path = tmp_path / "hosts"
    {"file": path.touch, "folder": path.mkdir, "link": lambda: path.symlink_to("notes")}[plant]()
    with pytest.raises(GpurigError, match="is in the way"), mutex.hold(path):
        pass
    assert sorted(os.listdir(tmp_path)) == ["hosts", "notes"]


def test_a_persons_file_is_not_taken_for_the_hosts_record(history):
    write_file(path := history.root.path / f"hosts/{HOST}.json", '{"slots": 8}')
    with pytest.raises(GpurigError, match="is in the way"):
        host_records.join(history.root, "here", {}, [], None)
    assert path.read_text() == '{"slots": 8}'


def test_the_cache_of_submitted_code_goes_unless_it_is_in_use(history):
    ownership.claim(top := history.root.cache("snapshots"))
    write_file(top / "objects" / HEX[:2] / (HEX * 4), "code")
    with mutex.hold(history.root.mutex("snapshots")):
        assert "uses it" in reason(clean(history), top)
    clean(history)
    assert not top.exists() and not ownership.claimed_in(top.parent)


def came_from(prefix, origin):
    write_file(prefix / SITE / "six-1.dist-info/direct_url.json", json.dumps({"url": "file:///gone", **origin}))
    with (prefix / SITE / "six-1.dist-info/RECORD").open("a") as record:
        record.write("six-1.dist-info/direct_url.json,,\n")


def install_by_hand(prefix):
    stated = urlsafe_b64encode(hashlib.sha256(b"six").digest()).decode().rstrip("=")
    write_file(prefix / SITE / "six.py", "six")
    write_file(prefix / SITE / "six-1.dist-info/RECORD", f"six.py,sha256={stated},3\nsix-1.dist-info/RECORD,,\n")


@pytest.mark.parametrize(
    ("later", "stays"),
    [
        (lambda prefix: None, False),
        (lambda prefix: write_file(prefix / SITE / "six.py", "mine"), True),
        (lambda prefix: write_file(prefix / SITE / "demo/__init__.py", "again"), True),
        (lambda prefix: (prefix / SITE / "ten-1.dist-info").mkdir(), True),
        (lambda prefix: shutil.rmtree(prefix.parents[2] / "edits"), True),
        (lambda prefix: came_from(prefix, {"archive_info": {}}), True),
        (lambda prefix: came_from(prefix, {"dir_info": {"editable": True}}), False),
    ],
)
def test_a_generation_goes_once_a_repair_has_saved_all_its_edits(tmp_path, later, stays):
    history = History(tmp_path)
    old, new = (history.context.at(prefix, Generation(prefix).lock) for prefix in map(history.add, "11"))
    install_by_hand(old.prefix)
    write_file(old.site / "demo/__init__.py", "mine")
    assert reason(clean(history), old.prefix) == "it is the one before the current"
    repair.undo(old, new, integrity.examine(old.prefix, old.lock), [])
    # As where no good copy was in reach.
    write_file(old.site / "demo/__init__.py", "mine")
    later(old.prefix)
    saved = snapshot(tmp_path / "edits")
    clean(history)
    assert history.left == [1] * stays + [2] and snapshot(tmp_path / "edits") == saved


def with_model(history, number, revision, repo="lab/m"):
    """The folder of that revision, which the generation's lock now names."""
    entry = {"repo": repo, "revision": digest(revision, 40), "files": []}
    [item] = download_items.of(change_lock(history.prefixes[number], models=[entry]), history.root)
    write_file(item.folder / "model.safetensors", revision * 9000)
    state = FolderState(item.folder)
    state.accept("model.safetensors")
    state.save()
    return item.folder


@pytest.fixture
def revisions(history):
    folders = {number: with_model(history, number, str(number)) for number in history.prefixes}
    point_link(history.root.models / "lab/m", folders[4])
    return folders


def left(revisions):
    return [number for number, folder in revisions.items() if folder.exists()]


def test_a_revision_goes_with_its_last_generation(history, revisions):
    gone = with_model(history, 1, "1", "lab/dropped")
    point_link(history.root.models / "lab/dropped", gone)
    shown = clean(history, dry=True)
    assert left(revisions) == [1, 2, 3, 4, 5]
    assert clean(history) == {**shown, "freed": True}
    # No lock names the first any more, as when an earlier clean has freed its generation.
    assert left(revisions) == [3, 4]
    assert sorted(os.listdir(gone.parent)) == sorted(["m", revisions[3].name, revisions[4].name])


def resumable(history, folder):
    record = {"state": "failed", "prefix": str(history.prefixes[4]), "arguments": [f"model={folder}"]}
    write_json(history.root.runs / "r/run.json", record)
    (history.root.runs / "r/checkpoints/step-1").mkdir(parents=True)


def named_by_a_guest(history, folder, number=4):
    (history.root.path / guests.DROP).mkdir()
    record = {"prefix": str(history.prefixes[number]), "arguments": [f"model={folder}"]}
    guest_claims.follow_runs(history.root, {history.root.runs / "r": record})


def in_a_guests_generation(history, folder):
    named_by_a_guest(history, "by its name", 2)


def held(history, folder):
    lock = Generation(history.prefixes[4]).digest
    rollback_holds.place(history.root, "train", lock, ["x"], left=history.prefixes[2].name, by="me", since="now")


def claimed(history, folder):
    claim = {"lock": Generation(history.prefixes[2]).digest, "variant": "any"}
    host_records.join(history.root, "here", {"train": claim}, [], None)


def adopted(history, folder):
    state = FolderState.read(other := with_model(history, 4, "4"))
    (other / "more.safetensors").symlink_to(target := folder / "model.safetensors")
    state.adopted["more.safetensors"] = str(target)
    state.save()


def given_as_path(history, folder):
    history.root.path.with_name("alias").symlink_to(folder)
    entry = {"repo": "lab/own", "revision": "own", "path": str(history.root.path.with_name("alias")), "files": []}
    change_lock(history.prefixes[3], models=[entry])


@pytest.mark.parametrize(
    "use",
    [
        *(resumable, named_by_a_guest, in_a_guests_generation, held, claimed, adopted, given_as_path),
        lambda history, folder: write_file(folder / "adapter.safetensors", "mine"),
        lambda history, folder: write_into(folder / "model.safetensors", "tuned"),
        lambda history, folder: (history.root.models / "best").symlink_to(folder),
        lambda history, folder: write_file(history.prefixes[3] / ".gpurig/lock.json", ""),
        lambda history, folder: change_lock(history.prefixes[3], env={"MODEL": str(folder)}),
    ],
)
def test_a_revision_stays_while_anything_uses_it(history, revisions, use):
    use(history, revisions[2])
    for __ in range(2):
        clean(history)
        assert revisions[2].is_dir() and revisions[4].is_dir() and 1 not in history.left


def test_revisions_stay_during_a_download_and_on_another_disk(history, revisions, tmp_path):
    copy = shutil.copytree(revisions[1], history.root.models / "backup" / revisions[1].name)
    with mutex.hold(history.root.mutex("model-lab--m")):
        assert "is downloading" in reason(clean(history), revisions[1])
    history.root.models.rename(tmp_path / "disk")
    history.root.models.symlink_to(tmp_path / "disk")
    assert "leads out of the root" in reason(clean(history), revisions[1])
    history.root.models.unlink()
    (tmp_path / "disk").rename(history.root.models)
    assert "no record" in reason(clean(history), copy)
    assert left(revisions) == [3, 4] and copy.is_dir()
