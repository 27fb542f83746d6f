"""What `clean` frees on the controller."""

import hashlib

import pytest

import gpurig
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.plugin_utils.offline import controller_cache
from tests.support.lab import snapshot

SHA256 = hashlib.sha256(b"x").hexdigest()
OWN = [f"python/{SHA256}/a.whl", f"data/blob-12/{SHA256}/config.json", f"nvidia/{SHA256}/a.tar.xz"]
OWN += ["conda-forge/noarch/a-1-0.conda", f".partial/{SHA256[:32]}/b.whl"]
THEIRS = ["notes.txt", "python/mine.whl", f"nvidia/{SHA256}/notes", "conda-forge/linux-64/a-1-0.conda"]
THEIRS += ["conda-forge/linux-64/repodata.json", "conda-forge/noarch/notes", "../wheels/k/a.whl"]


def test_it_frees_its_own_files_once_no_apply_uses_them(tmp_path):
    top = tmp_path / "offline"
    for path in OWN + THEIRS:
        write_file(top / path, "x" if path in OWN else "mine")
    before = snapshot(tmp_path)
    shown = controller_cache.clean(tmp_path, None, frees=False)
    assert shown["bytes"] and snapshot(tmp_path) == before
    with controller_cache.in_use(tmp_path), controller_cache.in_use(tmp_path):
        assert "is using it" in controller_cache.clean(tmp_path, None, frees=True)["kept"][0]["reason"]
    assert not controller_cache.clean(tmp_path, [], frees=True)["items"]
    assert controller_cache.clean(tmp_path, [str(top)], frees=True) == {**shown, "freed": True}
    assert [path for path in OWN + THEIRS if (top / path).exists()] == THEIRS
    assert not controller_cache.clean(tmp_path, None, frees=True)["items"]


@pytest.mark.slow
def test_the_command_frees_it_after_showing_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GPURIG_CACHE_DIR", str(tmp_path / "cache"))
    paths = [tmp_path / cache / "offline" / OWN[0] for cache in ("cache", "root/cache/controller")]
    write_file(paths[0], "x")
    shown = gpurig.clean(root=tmp_path / "root")
    assert [item["kind"] for item in shown["hosts"]["localhost"]["clean"]["items"]] == ["controller"]
    write_file(paths[1], "x")
    assert paths[0].exists()
    gpurig.clean(root=tmp_path / "root", confirmed=shown)
    assert [path.exists() for path in paths] == [False, True]
