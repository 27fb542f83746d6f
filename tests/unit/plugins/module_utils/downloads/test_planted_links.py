"""A link in place of a dataset's folder leads to someone's own tree, which is never written to."""

from dataclasses import replace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import sha256_file
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import datasets
from tests.support.datasets import context_for, zipped
from tests.support.lab import snapshot
from tests.support.mirrors import Static

PLACES = {
    "inner": lambda item: item.content / "images",
    "unpacked": lambda item: item.content,
    "downloaded": lambda item: item.folder,
}


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.slow
def test_nothing_is_written_through_a_link(tmp_path, place, has_list):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/pictures.zip").write_bytes(zipped({f"images/{name}.txt": name for name in "abc"}))
    with Static(tmp_path / "www") as server:
        entry = {"name": "pictures", "url": f"{server.url}/pictures.zip", "unpack": True}
        entry["sha256"] = sha256_file(tmp_path / "www/pictures.zip")
        host = context_for(tmp_path, server.url, datasets=[entry])
        datasets.converge(host)
        [item] = download_items.of(host.lock, host.root)
        link, tree = PLACES[place](item), tmp_path / "mine"
        link.symlink_to(link.rename(tree))
        (item.content / "images/a.txt").write_text("relabelled")
        (item.content / "images/c.txt").touch()
        before = snapshot(tree)
        assert "was edited" in datasets.converge(host).warnings[0] and snapshot(tree) == before

        (item.content / "images/b.txt").unlink()
        (item.folder / "pictures.zip").unlink()
        if not has_list:
            (item.content / ".gpurig-made.json").unlink()
        before = snapshot(tree)
        with pytest.raises(GpurigError, match="through a link"):
            datasets.converge(host)
        notes = datasets.converge(replace(host, settings={**host.settings, "repair": True})).warnings
    assert snapshot(tree) == before and not link.is_symlink() and str(tree) in notes[0]
    assert [path.read_text() for path in sorted(item.content.glob("images/*"))] == list("abc")
    assert not datasets.faults(host, deep=True)
