"""ModelScope's own client: against the stand-in, and on the files that gpurig has fetched."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.downloads import datasets, hub_cache, models
from tests.support.datasets import context_for
from tests.support.lab import BIN, call, environment
from tests.support.modelscope import ModelScope, Storage

pytestmark = pytest.mark.slow
TOKEN = "ms-planted-in-a-test"
MODEL = {"config.json": b"{}", "model.safetensors": b"weights", "sub folder/模型 #2+.txt": b"x"}
ROWS = {"README.md": b"rows", "data/train.parquet": b"PAR1"}
# The client may reach loopback alone.
START = """
import json, sys
def guard(event, arguments):
    host = arguments[1][0] if event == "socket.connect" else arguments[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1"):
        print("left loopback for", host)
        raise SystemExit(1)
sys.addaudithook(guard)
from modelscope import dataset_snapshot_download, snapshot_download
def refusal(*arguments, **options):
    try:
        snapshot_download(*arguments, **options)
    except Exception as error:
        return str(error)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory, needs_network):
    folder = tmp_path_factory.mktemp("client")
    install = [BIN / "uv", "pip", "install", "--quiet", "--only-binary", ":all:", "--python", sys.executable]
    releases = ["modelscope==1.40.2", "modelscope-hub==0.5.1"]
    call([*install, "--target", "site", *releases], folder, environment(folder, UV_SYSTEM_CERTS="1"))

    def run(scope, home, cache, calls):
        env = {"PATH": os.defpath, "HOME": str(home), "PYTHONPATH": str(folder / "site"), "PYTHONUTF8": "1"}
        env |= {"MODELSCOPE_ENDPOINT": scope.url, "MODELSCOPE_CACHE": str(cache)}
        env["MODELSCOPE_DOWNLOAD_INTRA_CLOUD"] = "false"
        script = f"{START}\nprint(json.dumps([{calls}]))"
        return json.loads(call([sys.executable, "-S", "-c", script], folder, env).stdout)

    return run


@pytest.fixture
def scope():
    with Storage() as storage, ModelScope(storage=storage) as served:
        served.push("models/Lab/Tiny-0.5B", MODEL)
        served.push("models/Lab/Own", MODEL, token=TOKEN)
        served.push("datasets/Lab/Rows", ROWS)
        yield served


def content(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_real_client_passes_against_the_stand_in(client, scope, tmp_path):
    commit = scope.push("models/Lab/Tiny-0.5B", old := {"config.json": b"old"}, "v1")
    scope.push("datasets/Lab/Long", {f"data/{n:03}": str(n) for n in range(250)})
    calls = f"""
        snapshot_download("Lab/Tiny-0.5B"), dataset_snapshot_download("Lab/Rows"),
        snapshot_download("Lab/Tiny-0.5B", "v1"), snapshot_download("Lab/Tiny-0.5B", "{commit}"),
        snapshot_download("Lab/Own", token="{TOKEN}"), dataset_snapshot_download("Lab/Long", allow_patterns="*249"),
        refusal("Lab/Own"), refusal("Lab/None"), refusal("Lab/Tiny-0.5B", "v2"),
    """
    *folders, private, missing, no_revision = client(scope, tmp_path, tmp_path / "cache", calls)
    assert list(map(content, folders)) == [MODEL, ROWS, old, old, MODEL, {"data/249": b"249"}]
    assert "没有权限" in private and "没有这个仓库" in missing and "没有这个版本" in no_revision
    assert scope.storage.requests


def test_gpurig_and_the_real_client_use_each_others_login_and_files(client, scope, tmp_path, monkeypatch):
    home = tmp_path / "home"
    login = f'__import__("modelscope_hub").HubConfig().save_token("{TOKEN}"), snapshot_download("Lab/Own")'
    client(scope, home, home / ".cache/modelscope", login)
    assert scope.fetched() == sorted(MODEL)
    for name in [name for name in os.environ if name.startswith("MODELSCOPE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    own, tiny, rows = ({"repo": f"Lab/{name}", "hub": "modelscope"} for name in ("Own", "Tiny-0.5B", "Rows"))
    host = context_for(tmp_path, {"modelscope": scope.url}, models=[own, tiny], datasets=[rows])
    models.converge(host), datasets.converge(host)
    assert scope.fetched() == sorted([*MODEL, *ROWS])
    assert hub_cache.publish(replace(host, prefix=tmp_path / "generation")) == []

    calls = f"""
        snapshot_download("Lab/Tiny-0.5B", local_files_only=True), snapshot_download("Lab/Tiny-0.5B"),
        snapshot_download("Lab/Own", "{host.lock["models"][0]["revision"]}"), dataset_snapshot_download("Lab/Rows"),
    """
    assert list(map(content, client(scope, home, host.root.cache("modelscope"), calls))) == [MODEL] * 3 + [ROWS]
    assert scope.fetched() == [] and not models.faults(host, deep=True)
