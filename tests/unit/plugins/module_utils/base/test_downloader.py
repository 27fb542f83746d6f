"""The one downloader, against servers on loopback that break their connections."""

import contextlib
import hashlib
import random
from types import SimpleNamespace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import network, retries
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.network import Network, SourceFailed
from ansible_collections.gpurig.lab.plugins.module_utils.downloads.hub_client import from_hub
from ansible_collections.gpurig.lab.plugins.module_utils.install.git import Git
from tests.support.hub import COMMIT, Hub
from tests.support.mirrors import Static, make_git_repo, make_sdist, make_wheel
from tests.support.serving import Reply, text_reply

DATA = random.Random(0).randbytes(300_000)
SHA256 = hashlib.sha256(DATA).hexdigest()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    noted = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=noted.append))
    return noted


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/file").write_bytes(DATA)
    with Static(tmp_path / "site") as served:
        yield served


def wheel(folder, seed):
    return make_wheel(folder / "site", "demo", "1.0", {"demo.so": random.Random(seed).randbytes(300_000)})


def statuses(site):
    return [request.status for request in site.requests]


def cut_off(site, url, target):
    """Leave half of the file, as a run does whose server then goes away."""
    site.fault("*", "truncate", times=1)
    answer, site.answer = site.answer, lambda request: Reply(404) if request.headers["Range"] else answer(request)
    with pytest.raises(SourceFailed, match="404"):
        Network().download(url, target)
    site.answer = answer
    site.requests.clear()
    assert not target.exists()


def test_git_is_tried_again_while_its_transfers_break(site, tmp_path, pauses):
    commit = make_git_repo(tmp_path / "site/lab/project.git", {"data": DATA})
    entry = {"name": "project", "git": f"{site.url}/lab/project.git/.git", "commit": commit}
    entry |= {"patches": [], "submodules": False}
    site.fault("*/info/refs", "truncate", times=6)
    assert (Git("git", Network()).checkout(entry, tmp_path / "src") / "data").read_bytes() == DATA
    assert len(pauses) == 3
    with pytest.raises(GpurigError, match="cannot fetch"):
        Git("git", Network()).checkout(entry | {"git": f"{site.url}/missing"}, tmp_path / "other")
    assert len(pauses) == 3


def test_a_download_goes_on_after_each_break_and_refuses_wrong_bytes(tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    target, seen = tmp_path / "copy", []
    with Static(tmp_path, auth=("me", "pw")) as site:
        net = Network(logins={site.url: "me:pw"}, on_bytes=lambda *progress: seen.append(progress))
        site.fault("/file", "wrong_bytes", times=1)
        with pytest.raises(SourceFailed, match="hash mismatch"):
            net.download(f"{site.url}/file", target, SHA256)
        assert not target.exists()
        site.fault("/file", 503, times=1)
        site.fault("/file", "truncate", times=8)
        assert net.download(f"{site.url}/file", target, SHA256).read_bytes() == DATA
        assert statuses(site) == [200, 503, 200, *[206] * 8]
    assert seen[-1] == ("copy", len(DATA), len(DATA))


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_an_archive_without_a_hash_goes_on_in_a_later_run(site, tmp_path, kind):
    path = wheel(tmp_path, 1) if kind == "wheel" else make_sdist(tmp_path / "site", "demo", "1.0", {"data": DATA})
    url, target = f"{site.url}/{path.name}", tmp_path / path.name
    cut_off(site, url, target)
    assert Network().download(url, target).read_bytes() == path.read_bytes()
    assert statuses(site) == [206]


def test_halves_of_two_wheels_are_never_taken_for_one(site, tmp_path):
    name = wheel(tmp_path, 1).name
    cut_off(site, f"{site.url}/{name}", tmp_path / name)
    replaced = wheel(tmp_path, 2)
    assert Network().download(f"{site.url}/{name}", tmp_path / name).read_bytes() == replaced.read_bytes()
    assert statuses(site) == [206, 200]


def test_a_login_page_is_no_wheel_and_costs_no_bytes(site, tmp_path):
    path = wheel(tmp_path, 1)
    url, target = f"{site.url}/{path.name}", tmp_path / path.name
    cut_off(site, url, target)
    answer, site.answer = site.answer, lambda request: text_reply("<html>Log in")
    with pytest.raises(SourceFailed, match="web page"):
        Network().download(url, target)
    with pytest.raises(SourceFailed, match="no archive"):
        Network().download(url, tmp_path / "elsewhere.whl")
    site.answer = answer
    assert Network().download(url, target).read_bytes() == path.read_bytes()
    assert statuses(site)[-1] == 206


def test_a_file_that_nothing_vouches_for_is_fetched_again_in_one_piece(site, tmp_path):
    site.fault("/file", "truncate", times=1)
    assert Network().download(f"{site.url}/file", tmp_path / "copy").read_bytes() == DATA
    assert statuses(site) == [200, 200]


def fetch_weights(hub, part, **settings):
    net = Network(mirrors={"huggingface": [hub.url]}, **settings)
    path = f"/a/b/resolve/{COMMIT}/model.safetensors"
    from_hub(net, "download it", "model", "a/b", lambda base, token: net.receive(base + path, part, None, token=token))
    return part.read_bytes()


def test_the_hubs_storage_is_asked_again_and_its_refusal_is_not_blamed_on_the_name(tmp_path, pauses):
    with Hub() as storage, Hub(storage=storage) as hub:
        storage.fault("*", 403, times=2)
        storage.fault("*", 524, times=2)
        assert fetch_weights(hub, tmp_path / "part") == b"weights"
        storage.fault("*", 403)
        with pytest.raises(GpurigError, match="its storage refuses"):
            fetch_weights(hub, tmp_path / "part")
        hub.fault("*", 403)
        pauses.clear()
        with pytest.raises(GpurigError, match="without giving the Hub's reason"):
            fetch_weights(hub, tmp_path / "part")
        assert not pauses


def test_a_mirror_that_sends_the_request_on_to_the_hub_does_not_lose_the_token(tmp_path, monkeypatch):
    with Hub(gate="hf_planted") as hub, Hub() as mirror:
        mirror.answer = lambda request: Reply(308, headers={"Location": hub.url + request.path})
        with pytest.raises(GpurigError, match="gated"):
            fetch_weights(mirror, tmp_path / "part", hf_token="hf_planted")
        monkeypatch.setitem(network.ORIGINS, "huggingface", hub.url)
        assert fetch_weights(mirror, tmp_path / "part", hf_token="hf_planted") == b"weights"
        assert not any(each.headers["Authorization"] for each in mirror.requests)


@pytest.mark.parametrize(
    ("gate", "fault", "sent"),
    [(None, None, False), ("hf_planted", None, True), (None, 403, True), (None, 404, False), (None, 503, False)],
)
def test_a_mirror_gets_the_token_only_after_it_has_asked(tmp_path, gate, fault, sent):
    with Hub(gate=gate) as mirror:
        if fault:
            mirror.fault("*", fault, times=1)
        with pytest.raises(GpurigError, match="no such") if fault == 404 else contextlib.nullcontext():
            assert fetch_weights(mirror, tmp_path / "part", hf_token="hf_planted") == b"weights"
    tokens = [each.headers["Authorization"] for each in mirror.requests]
    assert tokens[0] is None and ("Bearer hf_planted" in tokens) == sent


def test_a_mirror_that_asks_for_a_login_gets_no_token(tmp_path):
    with Hub(auth=("me", "word")) as mirror, pytest.raises(GpurigError, match="401"):
        fetch_weights(mirror, tmp_path / "part", hf_token="hf_planted")
    assert not any(each.headers["Authorization"] for each in mirror.requests)


def test_the_hub_gets_the_token_at_once_and_an_expired_one_does_no_harm(tmp_path, monkeypatch):
    with Hub() as hub:
        monkeypatch.setitem(network.ORIGINS, "huggingface", hub.url)
        hub.fault("*", 401, times=1)
        assert fetch_weights(hub, tmp_path / "part", hf_token="hf_planted") == b"weights"
    assert [each.headers["Authorization"] for each in hub.requests] == ["Bearer hf_planted", None]
