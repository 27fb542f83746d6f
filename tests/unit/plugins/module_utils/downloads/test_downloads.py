"""Fetching, mending and adopting models, against a Hub on loopback."""

import hashlib
import json
import os
import random
import shutil
import time
from dataclasses import replace
from email.message import Message
from email.utils import formatdate

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import network
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.progress import Progress
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items, locked_files
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import disk_space, hub_client, job, models, reconcile
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import offline_inbox
from tests.support.datasets import context_for, zipped
from tests.support.hub import COMMIT, Hub
from tests.support.lab import snapshot
from tests.support.mirrors import Static, dead_url
from tests.support.serving import Reply, text_reply

REPO = "Lab/Tiny"
WEIGHTS = "model.safetensors"
TOKEN = "hf_planted_in_a_test"


def safetensors(seed, size=40_000):
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return len(header).to_bytes(8, "little") + header + random.Random(seed).randbytes(size)


FILES = {"config.json": b'{"layers": 2}', "tokenizer.json": b'{"vocab": [1, 2, 3]}', WEIGHTS: safetensors(1)}
FILES["sub folder/模型 #2.safetensors"] = safetensors(2)
SIZE = len(FILES[WEIGHTS])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HF_", "XDG_CACHE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between tries, which are noted instead of taken."""
    noted = []
    monkeypatch.setattr(Progress, "pause", lambda self, seconds, reason: noted.append(seconds))
    return noted


@pytest.fixture
def hub():
    with Hub(dict(FILES)) as served:
        yield served


@pytest.fixture
def host(tmp_path, hub):
    return context_for(tmp_path, hub.url, models=[REPO])


def given(context, **settings):
    return replace(context, settings={**context.settings, **settings})


def place(context):
    return models.places(context)[REPO]


def content(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".gpurig" not in str(path.relative_to(folder)))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def write_all(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def fetched(hub):
    names = sorted(path.partition(f"/{hub.commit}/")[2] for path in hub.paths("*/resolve/*"))
    hub.requests.clear()
    return names


def ranges(hub):
    return [request.headers["Range"] for request in hub.requests if request.path.endswith(f"/{WEIGHTS}")]


def problems(context, deep=False):
    return {fault.path.name: fault.problem for fault in models.faults(context, deep)}


def test_a_model_is_fetched_once_and_then_costs_no_network_and_no_write(host, hub):
    assert models.converge(replace(host, check_mode=True)).after == {f"model {REPO}": COMMIT[:12]}
    assert not host.root.path.exists()
    assert models.converge(host) and content(place(host)) == FILES and fetched(hub) == sorted(FILES)
    assert (host.root.models / REPO).resolve() == place(host)
    before = snapshot(host.root.models)
    assert not models.converge(host) and not hub.requests and snapshot(host.root.models) == before


class StaleMirror(Hub):
    """Its description of a model names a commit that it does not hold."""

    NAMED = "a" * 40

    def answer(self, request):
        if request.path.startswith("/api/") and "/tree/" not in request.path:
            return text_reply(json.dumps({"sha": self.NAMED}), "application/json")
        return Reply(404) if self.NAMED in request.path else super().answer(request)


def test_a_branch_is_locked_to_the_commit_that_a_mirror_serves(tmp_path):
    with StaleMirror(dict(FILES)) as mirror:
        context = context_for(tmp_path, mirror.url, models=[REPO])
        assert context.lock["models"][0]["revision"] == COMMIT
        assert [request.method for request in mirror.requests if "/resolve/" in request.path] == ["HEAD"]
        models.converge(context)
    assert (place(context) / WEIGHTS).read_bytes() == FILES[WEIGHTS]


def test_a_full_commit_is_locked_whatever_a_mirror_describes(tmp_path):
    with StaleMirror(dict(FILES)) as mirror:
        context = context_for(tmp_path, mirror.url, models=[{"repo": REPO, "revision": "b" * 40}])
    assert context.lock["models"][0]["revision"] == "b" * 40


@pytest.mark.parametrize(("revision", "served"), [(StaleMirror.NAMED, COMMIT), ("aaaaaaa", COMMIT), ("main", "../x")])
def test_no_other_commit_replaces_a_pinned_one_and_a_served_one_is_checked(tmp_path, revision, served):
    with StaleMirror(dict(FILES)) as mirror:
        mirror.commit = served
        with pytest.raises(GpurigError, match="404" if served == COMMIT else "is not a commit"):
            context_for(tmp_path, mirror.url, models=[{"repo": REPO, "revision": revision}])


def test_patterns_choose_files_and_the_revision_stays_when_they_change(tmp_path, hub):
    first = context_for(tmp_path, hub.url, models=[{"repo": REPO, "include": "*.json", "exclude": "tok*"}])
    models.converge(first)
    assert fetched(hub) == ["config.json"]
    assert first.lock["models"][0]["request"] == {
        "repo": REPO,
        "revision": "main",
        "include": ["*.json"],
        "exclude": ["tok*"],
    }
    hub.commit = "b" * 40
    second = context_for(tmp_path, hub.url, models=[REPO], previous=first.lock)
    assert place(second) == place(first) and len(second.lock["models"][0]["files"]) == len(FILES)
    with pytest.raises(GpurigError, match="no file of Lab/Tiny is left"):
        context_for(tmp_path, hub.url, models=[{"repo": REPO, "include": "*.gguf"}])
    with pytest.raises(GpurigError, match="no such revision"):
        context_for(tmp_path, hub.url, models=[{"repo": REPO, "revision": "v9"}])
    hub.files["../outside"] = "x"
    with pytest.raises(GpurigError, match="no place in the folder"):
        context_for(tmp_path, hub.url, models=[REPO])


@pytest.mark.parametrize("fault", ["truncate", "stall"])
def test_a_broken_transfer_goes_on_from_its_last_byte(host, hub, fault):
    hub.fault(f"*/{WEIGHTS}", fault, times=1)
    models.converge(given(host, env={"HF_HUB_DOWNLOAD_TIMEOUT": "1"}))
    assert ranges(hub)[:2] == [None, f"bytes={SIZE // 2 - 1}-"] and content(place(host)) == FILES


def test_a_line_that_keeps_breaking_is_not_given_up_while_bytes_come(host, hub, pauses):
    hub.fault(f"*/{WEIGHTS}", "truncate", times=10)
    models.converge(host)
    assert len(pauses) == 10 and max(pauses) <= 1.2 and content(place(host)) == FILES


def test_a_huge_file_comes_in_ranges(host, hub, monkeypatch):
    monkeypatch.setattr(network, "_LONGEST_RANGE", 15_000)
    models.converge(host)
    assert ranges(hub) == ["bytes=0-14999", "bytes=14999-29998", "bytes=29998-"] and content(place(host)) == FILES


def test_429_is_waited_out_for_longer_each_time_and_then_explained(host, hub, pauses):
    hub.fault(f"*/{WEIGHTS}", 429)
    with pytest.raises(GpurigError, match="limits your requests") as failure:
        models.converge(host)
    assert [least <= wait <= least * 1.2 for least, wait in zip((1, 2, 4, 8, 16), pauses, strict=True)] == [True] * 5
    assert "try again later" in failure.value.hint
    hub.heal()
    hub.fault(f"*/{WEIGHTS}", 429, times=3)
    assert models.converge(host) and content(place(host)) == FILES


@pytest.mark.parametrize(
    ("name", "value"), [("Retry-After", "90"), ("Retry-After", "date"), ("RateLimit", '"resolvers";r=0;t=90')]
)
def test_the_server_says_how_long_to_wait(name, value):
    headers, waits = Message(), []
    headers[name] = formatdate(time.time() + 90, usegmt=True) if value == "date" else value

    def attempt():
        if not waits:
            raise network.Rejected("busy", 429, headers)

    hub_client.patiently(attempt, lambda seconds, reason: waits.append(seconds))
    assert 80 < waits[0] <= 108


def test_wrong_bytes_never_get_the_files_name_and_the_next_mirror_serves(tmp_path, host, hub):
    hub.fault(f"*/{WEIGHTS}", "wrong_bytes")
    with pytest.raises(GpurigError, match=r"model\.safetensors: hash mismatch") as failure:
        models.converge(host)
    assert "another mirror" in failure.value.hint and not (place(host) / WEIGHTS).exists()
    with Hub(FILES) as good:
        models.converge(given(host, mirrors={"huggingface": [dead_url(), hub.url, good.url]}))
    assert WEIGHTS in fetched(good) and content(place(host)) == FILES


def test_a_login_page_does_not_cost_the_bytes_that_have_come(host, hub):
    hub.fault(f"*/{WEIGHTS}", "truncate", times=1)
    original = hub.answer

    def with_a_portal(request):
        if request.headers["Range"]:
            del request.headers["Range"]
            hub.files[WEIGHTS] = "<html>Please log in</html>"
        return original(request)

    hub.answer = with_a_portal
    with pytest.raises(GpurigError, match="not the locked bytes"):
        models.converge(host)
    hub.answer, hub.files[WEIGHTS] = original, FILES[WEIGHTS]
    hub.requests.clear()
    models.converge(host)
    assert ranges(hub) == [f"bytes={SIZE // 2 - 1}-"]


@pytest.mark.parametrize(
    ("token", "cause", "fix"),
    [(None, "gated, and no token was given", "HF_TOKEN"), ("hf_other", "your token has no access", "approval")],
)
def test_a_gated_model_gives_the_cause_and_the_fix(tmp_path, host, hub, token, cause, fix):
    hub.gate = TOKEN
    mirrors = [hub.url, dead_url()]
    with pytest.raises(GpurigError) as fetching:
        models.converge(replace(given(host, mirrors={"huggingface": mirrors}), secrets={"hf_token": token}))
    with pytest.raises(GpurigError) as locking:
        context_for(tmp_path, hub.url, token=token, models=[REPO])
    for error in (fetching.value, locking.value):
        assert cause in error.cause and fix in error.hint and f"https://huggingface.co/{REPO}" in error.hint
        assert "hf_other" not in str(error)


def test_a_wrong_name_and_a_broken_token_are_explained(tmp_path, hub):
    with pytest.raises(GpurigError, match="there is no such dataset, or it is private"):
        context_for(tmp_path, hub.url, datasets=["Lab/Typo"])
    with pytest.raises(GpurigError, match="character that no token has") as failure:
        context_for(tmp_path, hub.url, token=f"{TOKEN}\nmore", models=[REPO])
    assert TOKEN not in str(failure.value)


def test_an_expired_token_does_not_keep_a_public_model_away(tmp_path, hub):
    answer = hub.answer
    hub.answer = lambda request: Reply(401) if request.headers["Authorization"] else answer(request)
    host = context_for(tmp_path, hub.url, token=TOKEN, models=[REPO])
    assert models.converge(host) and content(place(host)) == FILES
    hub.gate = "hf_another"
    with pytest.raises(GpurigError, match="your token is not valid"):
        context_for(tmp_path, hub.url, token=TOKEN, models=[REPO])


def test_the_saved_token_follows_redirects_within_the_hub_and_not_to_its_storage(tmp_path, home):
    write_all(home, {".cache/huggingface/token": f"{TOKEN}\n".encode()})
    with Hub(FILES) as storage, Hub(FILES, gate=TOKEN, storage=storage) as hub:
        host = context_for(tmp_path, hub.url, models=[REPO])
        models.converge(host)
    assert content(place(host)) == FILES and hub.paths("/api/resolve-cache/*/config.json")
    assert [request.headers["Authorization"] for request in storage.requests] == [None] * 3


def test_a_mirrors_login_survives_its_redirects(tmp_path):
    with Hub(FILES) as storage, Hub(FILES, storage=storage, auth=("me", "p@ss:word")) as hub:
        host = context_for(tmp_path, hub.url_with_auth, token=TOKEN, models=[REPO])
        models.converge(host)
    assert content(place(host)) == FILES and not any(each.headers["Authorization"] for each in storage.requests)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damaged", "problem", "is_kept"),
    [
        (FILES[WEIGHTS][:30_000], "truncated", False),
        (b"", "truncated", False),
        (flipped(FILES[WEIGHTS], 500)[:30_000], "truncated", True),
        (flipped(FILES[WEIGHTS], 30_000), "corrupt", True),
        (FILES[WEIGHTS][:200].ljust(SIZE, b"\0"), "corrupt", True),
        (FILES[WEIGHTS] + b"more", "corrupt", True),
    ],
    ids=["cut", "empty", "cut and altered", "one bit", "zeros", "longer"],
)
def test_damaged_weights_are_fetched_again_alone(host, hub, damaged, problem, is_kept):
    models.converge(host)
    hub.requests.clear()
    (place(host) / WEIGHTS).write_bytes(damaged)
    assert problems(host) == {WEIGHTS: problem}
    assert models.converge(host).before == {f"model {REPO}": "3 of 4 files"}
    assert ranges(hub)[0] == ("bytes=29999-" if len(damaged) == 30_000 else None) and set(fetched(hub)) == {WEIGHTS}
    kept = [path.read_bytes() for path in place(host).glob("*.differs-*")]
    assert (place(host) / WEIGHTS).read_bytes() == FILES[WEIGHTS] and kept == [damaged] * is_kept


@pytest.mark.parametrize(
    ("name", "edited"),
    [("config.json", b"{}"), ("tokenizer.json", b"{}"), (WEIGHTS, safetensors(9)), (WEIGHTS, safetensors(1, 30_000))],
    ids=["config", "a large text file", "retrained weights", "pruned weights"],
)
@pytest.mark.slow
def test_an_edit_stays_until_a_repair_has_saved_it(host, hub, name, edited):
    models.converge(host)
    hub.requests.clear()
    (place(host) / name).write_bytes(edited)
    change = models.converge(host)
    assert not change and not hub.requests and f"{name} was edited" in change.warnings[0]
    assert problems(host, deep=True) == {name: "edited"} and (place(host) / name).read_bytes() == edited
    assert models.converge(given(host, repair=True)) and content(place(host)) == FILES and fetched(hub) == [name]
    assert list(content(host.root.path / "edits").values()) == [edited]


def test_damage_that_moves_neither_size_nor_time_takes_a_deep_look(host):
    models.converge(host)
    path = place(host) / WEIGHTS
    status = path.stat()
    path.write_bytes(flipped(FILES[WEIGHTS], 999))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (problems(host), problems(host, deep=True)) == ({}, {WEIGHTS: "corrupt"})
    assert models.converge(given(host, repair=True)) and path.read_bytes() == FILES[WEIGHTS]


def test_the_first_form_of_the_record_is_trusted(host):
    write_all(place(host), dict.fromkeys(FILES, b"not hashed again"))
    times = {name: [16, (place(host) / name).stat().st_mtime_ns] for name in FILES}
    (place(host) / ".gpurig-verified.json").write_text(json.dumps(times))
    assert problems(host) == {}


@pytest.mark.parametrize(
    "layout",
    [
        "Lab/Tiny",
        "Tiny",
        ".",
        f"models/Lab/Tiny@{COMMIT[:12]}",
        "Lab/Tiny@older",
        "hub/models--Lab--Tiny/snapshots/other",
    ],
)
def test_a_model_on_the_disk_is_adopted_and_never_written_to(tmp_path, host, hub, layout):
    shared = tmp_path / "the lab's [models]"
    write_all(shared / layout, FILES)
    before = snapshot(shared)
    host = given(host, model_dirs=[str(shared)])
    assert disk_space.for_downloads(host).bytes == 0
    models.converge(host)
    assert fetched(hub) == [] and content(place(host)) == FILES and (place(host) / WEIGHTS).is_symlink()
    (place(host) / "config.json").write_text("an edit that must not reach the original")
    models.converge(given(host, repair=True))
    assert snapshot(shared) == before and content(shared / layout) == FILES and fetched(hub) == []


def test_only_what_the_users_cache_lacks_is_fetched(home, host, hub):
    cache = home / ".cache/huggingface/hub/models--Lab--Tiny/snapshots" / COMMIT
    write_all(cache, {**FILES, WEIGHTS: flipped(FILES[WEIGHTS], 777)})
    before = snapshot(home)
    change = models.converge(given(host, model_dirs=["~/unmounted"]))
    assert fetched(hub) == [WEIGHTS] and content(place(host)) == FILES and snapshot(home) == before
    assert "~/unmounted, which `gpurig_model_dirs` lists, does not exist" in change.warnings[0]

    [adopted] = set(FILES) - {WEIGHTS, "config.json", "tokenizer.json"}
    (cache / adopted).write_bytes(safetensors(5))
    assert models.converge(host) and fetched(hub) == [adopted] and (cache / adopted).read_bytes() == safetensors(5)
    assert content(place(host)) == FILES


def test_a_new_revision_takes_the_files_that_it_shares_with_the_old(tmp_path, host, hub):
    models.converge(host)
    hub.requests.clear()
    hub.commit, hub.files["config.json"] = "b" * 40, b'{"layers": 3}'
    newer = context_for(tmp_path, hub.url, models=[REPO])
    models.converge(newer)
    shutil.rmtree(place(host))
    assert fetched(hub) == ["config.json"] and content(host.root.models / REPO) == hub.files


def test_a_folder_of_the_users_is_used_as_it_is_without_the_hub(tmp_path, home):
    host, own = context_for(tmp_path, dead_url(), models=[{"repo": REPO, "path": "~/sft"}]), home / "sft"
    with pytest.raises(GpurigError, match="there is no such folder"):
        models.converge(host)
    index = json.dumps({"weight_map": {"a": WEIGHTS, "b": "second.safetensors"}}).encode()
    write_all(own, {WEIGHTS: FILES[WEIGHTS][:-1], "model.safetensors.index.json": index})
    with pytest.raises(GpurigError, match=r"model\.safetensors is cut off.*\s+second\.safetensors is missing"):
        models.converge(host)
    write_all(own, {WEIGHTS: safetensors(7), "second.safetensors": safetensors(8)})
    before = snapshot(own)
    assert models.converge(host) and not models.converge(given(host, repair=True))
    assert place(host) == own == (host.root.models / REPO).resolve() and snapshot(own) == before


def test_a_model_comes_from_an_address(tmp_path):
    archive = zipped({f"release/{name}": data for name, data in FILES.items()})
    write_all(tmp_path / "site", {"tiny.zip": archive})
    with Static(tmp_path / "site") as site:
        entry = {"repo": REPO, "url": f"{site.url}/tiny.zip?download=1", "sha256": "0" * 64, "unpack": True}
        with pytest.raises(GpurigError, match="serves another file than `sha256` names"):
            models.converge(context_for(tmp_path, dead_url(), models=[entry]))
        host = context_for(tmp_path, dead_url(), models=[{**entry, "sha256": hashlib.sha256(archive).hexdigest()}])
        models.converge(host)
    assert host.lock["models"][0]["files"][0]["size"] == len(archive) and content(place(host)) == FILES


def test_an_offline_host_asks_for_what_it_lacks_and_takes_only_the_locked_bytes(host, hub):
    host, [item] = given(host, offline=True), download_items.of(host.lock, host.root)
    wanted = {file["path"]: locked_files.download(item, file) for file in item.files}

    def deliver(files):
        for name, data in files.items():
            path = wanted[name].path(hashlib.sha256(FILES[name]).hexdigest(), "file")
            write_all(host.root.path / offline_inbox.FOLDER, {path: data})

    with pytest.raises(offline_inbox.MissingOfflineFiles) as lacking:
        job.follow(host, download_items.MODEL, {"wait": 120, "fresh": True})
    assert lacking.value.ids == [want.id for want in wanted.values()]
    deliver({**FILES, WEIGHTS: flipped(FILES[WEIGHTS], 999)})
    with pytest.raises(offline_inbox.MissingOfflineFiles) as lacking:
        models.converge(host)
    assert lacking.value.ids == [wanted[WEIGHTS].id]
    deliver({WEIGHTS: FILES[WEIGHTS]})
    assert models.converge(host) and content(place(host)) == FILES and fetched(hub) == []


def test_space_is_checked_before_the_first_byte_and_while_they_come(host, hub, monkeypatch):
    assert disk_space.for_downloads(host).bytes == sum(map(len, FILES.values()))
    full = given(host, disk_reserve=1 << 60)
    with pytest.raises(GpurigError, match=r"not enough space.*\s+cause: about \d+ bytes"):
        models.converge(full)
    assert fetched(hub) == []
    monkeypatch.setattr(disk_space, "require", lambda *arguments: None)
    with pytest.raises(GpurigError, match="less than the reserve"):
        models.converge(full)


def test_progress_tells_bytes_speed_and_time_left(monkeypatch):
    progress, now = Progress(), [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    progress.begin("downloading", 4 << 30, {"a": 1 << 30})
    progress.advance("b", 100 << 20)
    now[0] += 10
    assert progress.line() == "downloading: 1.1 GiB of 4.0 GiB (27%), 10.0 MiB/s, about 5 min left"


def test_a_job_that_nobody_follows_stops_and_the_next_goes_on(host, hub, monkeypatch):
    monkeypatch.setattr(job, "UNFOLLOWED_SECONDS", 0)
    monkeypatch.setattr(job, "_REPORT_SECONDS", 0.01)
    converge = reconcile.converge

    def once_unfollowed(context, kind, progress):
        assert progress.stop.wait(30)
        return converge(context, kind, progress)

    monkeypatch.setattr(reconcile, "converge", once_unfollowed)
    given = (
        str(host.root.path),
        str(host.prefix),
        host.lock,
        host.settings,
        {},
        download_items.MODEL,
        "job",
    )
    job.work(*given)
    assert json.loads((host.root.tmp / "job/status.json").read_text())["stopped"]
    shutil.rmtree(host.root.tmp / "job")
    assert content(place(host)) == {}
    monkeypatch.setattr(reconcile, "converge", converge)
    assert (
        job.follow(host, download_items.MODEL, {"wait": 120, "fresh": True})["changed"]
        and content(place(host)) == FILES
    )
    assert not list(host.root.tmp.iterdir())


@pytest.mark.slow
def test_a_repair_that_was_made_ahead_of_the_role_counts_as_a_change(host):
    models.converge(host)
    (place(host) / WEIGHTS).unlink()
    job.start_ahead(host, download_items.MODEL)
    result = job.follow(host, download_items.MODEL, {"wait": 120, "fresh": True})
    assert result["changed"] and result["diff"]["before"] == f"model {REPO}: 3 of 4 files\n"
