"""Models and datasets from ModelScope, and ModelScope in the Hub's place, against servers on loopback."""

import hashlib
import json
import os
import pickle
import random
from dataclasses import replace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.activation import activate
from ansible_collections.gpurig.lab.plugins.module_utils.base import network
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import point_link, write_json
from ansible_collections.gpurig.lab.plugins.module_utils.base.progress import Progress
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items, locked_files
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import (
    datasets,
    hub_cache,
    models,
    modelscope_client,
    reconcile,
    short_links,
    transfer,
)
from ansible_collections.gpurig.lab.plugins.module_utils.preflight import reachability
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Mirrors
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import hub as locking
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.downloads import HubModel
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from tests.support.datasets import context_for, zipped
from tests.support.hub import COMMIT, Hub
from tests.support.mirrors import dead_url
from tests.support.modelscope import ModelScope, Storage
from tests.support.serving import text_reply

REPO, WEIGHTS = "Lab/Tiny-0.5B", "model.safetensors"
MODEL = {"repo": REPO, "hub": "modelscope"}
TOKEN, HUB_TOKEN = "ms-planted-in-a-test", "hf_planted_in_a_test"
FILES = {
    "config.json": b'{"Code": 7}',
    WEIGHTS: random.Random(1).randbytes(40_000),
    "a b/模型 #2+&.txt": b"x",
    "empty": b"",
}
FETCHED = sorted(set(FILES) - {"empty"})
OTHER = {**FILES, "config.json": b'{"Code": 8}', WEIGHTS: random.Random(2).randbytes(40_000)}


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    """No token of this machine's, no waiting, and no way to the real services."""
    for name in [name for name in os.environ if name.startswith(("HF_", "XDG_CACHE", "MODELSCOPE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(Progress, "pause", lambda *__: None)
    monkeypatch.setattr(locking, "_pause", lambda *__: None)
    monkeypatch.setattr(network.Network, "_tls", None)  # Loading certificates would be most of these tests' time.
    for label in ("huggingface", "modelscope"):
        monkeypatch.setitem(network.ORIGINS, label, dead_url())


@pytest.fixture
def scope():
    with ModelScope() as served:
        served.first = served.push(f"models/{REPO}", FILES)
        yield served


@pytest.fixture
def hub():
    with Hub(dict(FILES)) as served:
        yield served


@pytest.fixture
def locked(tmp_path, scope):
    return lambda **keys: context_for(tmp_path, {"modelscope": scope.url}, **{"models": [MODEL], **keys})


@pytest.fixture
def mirrored(tmp_path, scope, hub):
    return context_for(tmp_path, {"huggingface": hub.url, "modelscope": scope.url}, models=[REPO])


def content(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".gpurig-verified.json")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def installed(context):
    models.converge(context)
    return content(models.places(context)[REPO])


def from_hub(hub):
    return sorted(path.partition(f"/{COMMIT}/")[2] for path in hub.paths("*/resolve/*"))


def sent(server):
    return " ".join(str(request.headers) for request in server.requests)


def switched(context):
    """What a switch does for downloads, and its warnings."""
    context = replace(
        context, prefix=context.root.path / "generations" / context.lock["stack"] / context.lock["digest"]
    )
    models.converge(context), datasets.converge(context)
    write_json(context.state / "lock.json", context.lock)
    warnings = hub_cache.publish(context)
    point_link(context.root.path / "envs" / context.lock["stack"], context.prefix)
    return warnings + short_links.follow(context)


def reach(context):
    [item] = download_items.of(context.lock, context.root)
    return reachability._data(context.network, [locked_files.download(item, file) for file in item.files])


def test_the_lock_holds_a_commit_and_hashes_which_outlast_a_move_of_the_branch(locked, scope):
    host = locked()
    [entry] = host.lock["models"]
    assert (entry["hub"], entry["revision"]) == ("modelscope", scope.first) and scope.url not in json.dumps(entry)
    assert {f["path"]: f["sha256"] for f in entry["files"]} == {
        n: hashlib.sha256(d).hexdigest() for n, d in FILES.items()
    }
    second = scope.push(f"models/{REPO}", OTHER)
    assert installed(host) == FILES and scope.fetched() == FETCHED
    assert content(host.root.models / REPO) == FILES
    assert not models.converge(host) and locked(previous=host.lock).lock == host.lock and not scope.requests

    [fewer] = locked(models=[{**MODEL, "include": "*.*", "exclude": "a b/*"}], previous=host.lock).lock["models"]
    assert fewer["revision"] == scope.first and [file["path"] for file in fewer["files"]] == ["config.json", WEIGHTS]
    assert (upgraded := locked()).lock["models"][0]["revision"] == second
    assert installed(upgraded) == OTHER and scope.fetched() == ["config.json", WEIGHTS]


def test_a_revision_is_a_branch_a_tag_or_a_commit_also_after_a_dump(locked, scope):
    main, tag = (scope.push(f"models/{REPO}", {"config.json": ref}, ref) for ref in ("main", "v1.0"))
    for keys, commit in [({}, scope.first), ({"revision": "main"}, main), ({"revision": "v1.0"}, tag)]:
        dumped = HubModel(repo=REPO, hub="ModelScope", **keys).model_dump(exclude_defaults=True)
        assert locked(models=[dumped]).lock["models"][0]["revision"] == commit
    assert installed(locked(models=[{**MODEL, "revision": tag}])) == {"config.json": b"v1.0"}


def test_a_lock_from_the_hub_has_no_new_key_and_a_change_of_hub_looks_up_anew(tmp_path, mirrored, hub, locked, scope):
    [entry] = mirrored.lock["models"]
    assert list(entry) == ["repo", "revision", "files", "request"] and not scope.requests
    assert entry["request"] == {"repo": REPO, "revision": "main", "include": [], "exclude": []}
    assert context_for(tmp_path, hub.url, models=[{"repo": REPO, "hub": "huggingface"}]).lock == mirrored.lock
    main = scope.push(f"models/{REPO}", OTHER, "main")
    assert locked(models=[{**MODEL, "revision": "main"}], previous=mirrored.lock).lock["models"][0]["revision"] == main


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("[{repo: a/b, hub: gitee}]", "write huggingface or modelscope"),
        ("[{repo: a/b, hub: modelscope, path: /x}]", "two origins"),
        ("[a/b, {repo: a/b, hub: modelscope}]", "listed for both hubs"),
    ],
)
def test_a_stack_that_is_unclear_about_the_hub_is_refused(tmp_path, entries, words):
    (tmp_path / "s.yml").write_text(f"name: s\nmodels: {entries}\n")
    with pytest.raises(InputError, match=words):
        load_stack(tmp_path / "s.yml")


@pytest.mark.parametrize(("count", "page"), [(450, 500), (399, 500), (250, 100)])
def test_every_page_of_a_dataset_is_read_through_a_stray_denial(locked, scope, count, page):
    files, answer = {f"data/{n}.txt": str(n) for n in range(count)}, scope.answer
    scope.push("datasets/Lab/Rows", files)
    scope.longest_page, denials = page, [text_reply("", status=403)]
    scope.answer = lambda asked: denials.pop() if denials and asked.query["PageNumber"] == "2" else answer(asked)
    [entry] = locked(models=[], datasets=[{**MODEL, "repo": "Lab/Rows"}]).lock["datasets"]
    assert [file["path"] for file in entry["files"]] == sorted(files) and not denials


def test_a_listing_that_is_cut_off_is_read_by_folders_or_refused(locked, scope, monkeypatch):
    monkeypatch.setattr(modelscope_client, "LONGEST_LISTING", 5)
    scope.longest_listing, files = 5, {f"{a}/{b}/{n}": "" for a in "ab" for b in "cd" for n in range(4)} | {"top": ""}
    scope.push(f"models/{REPO}", files)
    assert [file["path"] for file in locked().lock["models"][0]["files"]] == sorted(files)
    scope.push(f"models/{REPO}", files | {"b/d/4": ""})
    with pytest.raises(GpurigError, match="only the first 5 entries of the folder /b/d"):
        locked()


def test_pages_that_repeat_do_not_pass_for_the_whole_list(locked, scope):
    scope.push("datasets/Lab/Rows", {str(n): "" for n in range(250)})
    answer = scope.answer
    scope.answer = lambda asked: asked.query.update(PageNumber="1") or answer(asked)
    with pytest.raises(GpurigError, match="does not go on after 200 entries"):
        locked(models=[], datasets=[{**MODEL, "repo": "Lab/Rows"}])


def test_a_file_without_a_hash_gets_one_if_it_is_small(locked, scope):
    whole = locked().lock
    scope.told["config.json"] = {"Sha256": ""}
    assert locked().lock == whole and scope.fetched() == ["config.json"]
    scope.told[WEIGHTS] = {"Sha256": None, "Size": 1 << 30}
    with pytest.raises(GpurigError, match=r"(?s)cannot lock model\.safetensors.*`exclude`"):
        locked()


@pytest.mark.parametrize("status", [404, 200])
@pytest.mark.parametrize(
    ("keys", "token", "words"),
    [
        ({"repo": "Lab/None"}, None, "has no such model.*没有这个仓库.*may differ from the Hub's"),
        ({"repo": "Lab/Own"}, None, "no token was given.*MODELSCOPE_API_TOKEN"),
        ({"repo": "Lab/Own"}, "ms-wrong", "your token is not valid or may not read it"),
        ({"revision": "main"}, None, "no such revision.*usual branch there is master"),
        ({"revision": "f" * 40}, TOKEN, "no such revision"),
        ({"include": "*.gguf"}, None, "no file of Lab/Tiny-0.5B is left"),
    ],
)
def test_a_refusal_names_its_cause_and_the_fix(locked, scope, status, keys, token, words):
    scope.error_status = status
    scope.push("models/Lab/Own", FILES, token=TOKEN)
    with pytest.raises(GpurigError, match=f"(?s){words}"):
        locked(models=[MODEL | keys], token=(None, token))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<html>Log in</html>", "not JSON"),
        ("[]", "not ModelScope's"),
        ('{"Code": 200, "Data": {"Commit": [{"Id": "master"}]}}', "is not a commit"),
        (
            f'{{"Code": 10020000000, "Message": "odd\\u001b {TOKEN}"}}',
            r"refuses the request \(code 10020000000: odd \*",
        ),
    ],
)
def test_an_odd_reply_is_no_lock(locked, scope, monkeypatch, body, words):
    monkeypatch.setitem(network.ORIGINS, "modelscope", scope.url)
    scope.answer = lambda request: text_reply(body, "application/json")
    with pytest.raises(GpurigError, match=words):
        locked(token=(None, TOKEN))


def test_a_listed_path_may_not_leave_the_folder(locked, scope):
    scope.told["empty"] = {"Path": "../empty"}
    with pytest.raises(GpurigError, match="no place in the folder"):
        locked()


def test_a_download_goes_on_through_breaks_and_errors_in_bodies_that_spare_its_bytes(locked, scope):
    host, answer, scope.error_status = locked(models=[{**MODEL, "include": WEIGHTS}]), scope.answer, 200
    scope.fault(f"*/{WEIGHTS}", "truncate", times=1)
    scope.answer = lambda asked: scope.error(10010200001, "no") if asked.headers["Range"] else answer(asked)
    with pytest.raises(GpurigError, match="private or gated"):
        models.converge(host)
    busy = [scope.error(503, "busy")]
    scope.answer = lambda asked: busy.pop() if busy else answer(asked)
    scope.requests.clear()
    assert installed(host) == {WEIGHTS: FILES[WEIGHTS]}
    assert [asked.headers["Range"] for asked in scope.requests] == ["bytes=19999-"] * 2


def test_other_bytes_are_refused_and_damage_is_found_and_mended(locked, scope):
    host = locked()
    scope.fault(f"*/{WEIGHTS}", "wrong_bytes", times=1)
    with pytest.raises(GpurigError, match=r"model\.safetensors: hash mismatch"):
        models.converge(host)
    assert installed(host) == FILES and scope.fetched()
    (host.root.models / REPO / WEIGHTS).write_bytes(FILES[WEIGHTS][:100])
    assert [fault.problem for fault in models.faults(host)] == ["truncated"]
    assert installed(host) == FILES and scope.fetched() == [WEIGHTS]


def test_a_dataset_is_unpacked_and_linked(locked, scope):
    scope.push("datasets/Lab/Rows", {"rows.zip": zipped({"train.txt": b"1"})})
    host = locked(models=[], datasets=[{**MODEL, "repo": "Lab/Rows", "unpack": True}])
    assert switched(host) == [] and "@" not in str((host.root.path / "datasets/Lab/Rows").resolve().name)
    assert (host.root.path / "datasets/_stacks/data/Rows/train.txt").read_text() == "1"


def test_the_kernels_are_chosen_from_the_config_at_the_locked_commit(tmp_path, locked, scope):
    [entry] = locked().lock["models"]
    scope.push(f"models/{REPO}", OTHER)
    assert locking.read_config(Controller(Mirrors(modelscope=scope.url), cache=tmp_path), entry) == {"Code": 7}


@pytest.mark.parametrize("is_origin", [True, False])
def test_each_token_goes_to_its_own_hub_alone(tmp_path, scope, hub, monkeypatch, is_origin):
    monkeypatch.setitem(network.ORIGINS, "modelscope", scope.url if is_origin else dead_url())
    scope.push(f"models/{REPO}", FILES, token=TOKEN)
    with Storage() as scope.storage:
        monkeypatch.setitem(network.ORIGINS, "huggingface", scope.storage.url)  # Which would get the Hub's token.
        hub.gate, hub.files, mirrors = HUB_TOKEN, OTHER, {"huggingface": hub.url, "modelscope": scope.url}
        host = context_for(tmp_path, mirrors, models=[MODEL, "Lab/Gated"], token=(HUB_TOKEN, TOKEN))
        assert (TOKEN in str(scope.requests[0].headers)) == is_origin
        assert installed(host) == FILES and scope.storage.requests and from_hub(hub)
    assert TOKEN not in sent(scope.storage) + sent(hub) + json.dumps(host.lock)
    assert HUB_TOKEN not in sent(scope.storage) + sent(scope)
    assert not any(TOKEN in str(asked.headers) for asked in scope.requests if "Gated" in asked.path)


def test_a_saved_login_runs_nothing(tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder := tmp_path / "home/.modelscope/credentials").mkdir(parents=True)
    (folder / "cookies").write_bytes(pickle.dumps(Planted()))
    assert modelscope_client.modelscope_token(network.Network()) is None and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("first", ["hub", "scope"])
def test_one_name_on_both_hubs_is_two_models(tmp_path, hub, scope, locked, first):
    scope.push(f"models/{REPO}", OTHER, commit=COMMIT)
    stacks = {"hub": context_for(tmp_path, hub.url, name="hub", models=[REPO]), "scope": locked(name="scope")}
    [second], root = set(stacks) - {first}, stacks[first].root
    assert switched(stacks[first]) == []
    [warning] = switched(stacks[second])
    assert f"stays with the other hub's model of stack {first}" in warning
    assert {name: installed(each) for name, each in stacks.items()} == {"hub": FILES, "scope": OTHER}
    assert content(root.models / REPO) == installed(stacks[first]) and not any(map(models.lacking, stacks.values()))
    cached = root.cache("huggingface/hub/models--Lab--Tiny-0.5B")
    assert content(cached / "snapshots" / (cached / "refs/main").read_text()) == FILES
    assert content(root.cache("modelscope/models/Lab--Tiny-0.5B/snapshots/master")) == OTHER


def test_the_names_follow_a_stack_to_the_other_hub_and_to_another_commit(tmp_path, hub, scope, locked):
    before, root = locked(), locked().root
    scope.push(f"models/{REPO}", newer := {WEIGHTS: OTHER[WEIGHTS]})
    cached = root.cache("huggingface/hub/models--Lab--Tiny-0.5B")
    assert switched(context_for(tmp_path, hub.url, models=[REPO])) == []
    for context, files in [(before, FILES), (locked(), newer), (before, FILES)]:
        assert switched(context) == [] and content(root.models / REPO) == files
        assert content(root.cache("modelscope/models/Lab--Tiny-0.5B/snapshots/master")) == files
        assert content(cached / "snapshots" / (cached / "refs/main").read_text()) == files


def test_the_same_bytes_come_from_modelscope_whatever_the_kind_of_hash(mirrored, hub, scope):
    assert {key for file in mirrored.lock["models"][0]["files"] for key in file} > {"sha256", "git_blob"}
    hub.fault("*", 404)
    reach(mirrored)
    assert installed(mirrored) == FILES and not from_hub(hub) and not hub.paths("*/resolve/*", "HEAD")


def test_a_copy_is_found_under_another_path_and_under_the_services_own_name(mirrored, hub, scope):
    scope.refs.clear()
    scope.push("models/AI-ModelScope/Tiny-0.5B", {"moved.safetensors": FILES[WEIGHTS]})
    assert installed(mirrored) == FILES and from_hub(hub) == sorted(set(FETCHED) - {WEIGHTS})


def test_other_bytes_give_way_quietly_file_by_file(mirrored, hub, scope):
    scope.push(f"models/{REPO}", OTHER)
    said, noted = [], []
    assert reconcile.converge(mirrored, "model", Progress(said.append, note=noted.append)).warnings == []
    assert "config.json: hash mismatch" in noted[0] and "2 of 4 files came from" in noted[1]
    assert installed(mirrored) == FILES and not [line for line in said if "config.json" in line or scope.url in line]
    assert from_hub(hub) == ["config.json", WEIGHTS] and WEIGHTS not in scope.fetched()


@pytest.mark.parametrize("trouble", ["missing", "private", "busy", "down", "page"])
def test_a_modelscope_that_cannot_serve_is_left_at_once(mirrored, hub, scope, trouble):
    if trouble == "down":
        mirrored.settings["mirrors"]["modelscope"] = [dead_url()]
    {
        "missing": scope.refs.clear,
        "private": lambda: scope.push(f"models/{REPO}", FILES, token=TOKEN),
        "busy": lambda: scope.fault("*", 503),
        "page": lambda: setattr(scope, "answer", lambda request: text_reply("<html>")),
    }.get(trouble, list)()
    assert models.converge(mirrored).warnings == [] and installed(mirrored) == FILES
    assert from_hub(hub) == FETCHED and len(scope.requests) <= 2
    hub.fault("*", 404)
    with pytest.raises(GpurigError, match="cannot reach the model"):
        reach(mirrored)


def test_half_of_a_false_copy_is_never_joined_with_the_hubs_bytes(mirrored, hub, scope):
    scope.push(f"models/{REPO}", {WEIGHTS: OTHER[WEIGHTS]})
    scope.told[WEIGHTS], answer = {"Sha256": hashlib.sha256(FILES[WEIGHTS]).hexdigest()}, scope.answer
    scope.fault(f"*/{WEIGHTS}", "truncate", times=1)
    scope.answer = lambda asked: text_reply("", status=502) if asked.headers["Range"] else answer(asked)
    assert installed(mirrored) == FILES and WEIGHTS in scope.fetched()
    assert [asked.headers["Range"] for asked in hub.requests if asked.path.endswith(WEIGHTS)] == [None]


@pytest.mark.parametrize("is_hub_up", [True, False])
def test_a_file_that_the_hub_began_goes_on_there_if_it_can(mirrored, hub, scope, is_hub_up):
    [item] = download_items.of(mirrored.lock, mirrored.root)
    part = transfer.part_of(item.folder, next(file for file in item.files if file["path"] == WEIGHTS))
    part.parent.mkdir(parents=True)
    part.write_bytes(FILES[WEIGHTS][:1001])
    hub.fault("*", 404, times=0 if is_hub_up else None)
    assert installed(mirrored) == FILES and (WEIGHTS in scope.fetched()) != is_hub_up
    assert [asked.headers["Range"] for asked in hub.requests if asked.path.endswith(WEIGHTS)] == ["bytes=1000-"]


@pytest.mark.parametrize(
    ("mirrors", "is_asked"),
    [({"preset": "china"}, True), ({}, False), ({"preset": "china", "huggingface": "default"}, False)],
)
def test_the_china_preset_asks_modelscope_first_unless_the_hub_has_a_mirror_of_yours(
    tmp_path, hub, scope, monkeypatch, mirrors, is_asked
):
    monkeypatch.setitem(network.ORIGINS, "modelscope", scope.url)
    host = context_for(tmp_path, hub.url, models=[REPO])
    host.settings["mirrors"] = {**Mirrors(**mirrors).public()["mirrors"], "huggingface": [hub.url]}
    assert installed(host) == FILES and bool(scope.requests) == is_asked != bool(from_hub(hub))
    assert activate._mirror(host, "modelscope") is None  # Or the activation of installed hosts would change.
