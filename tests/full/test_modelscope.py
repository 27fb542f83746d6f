"""Models and datasets from a stand-in for ModelScope, on a real host and on one without a route."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.test_downloads import process_list, wait_for
from tests.support.datasets import look_alikes
from tests.support.hub import Hub
from tests.support.isolated import IsolatedHost, isolated_lab
from tests.support.lab import BIN, ROOT, call, in_stack
from tests.support.mirrors import dead_url
from tests.support.modelscope import ModelScope, Storage

pytestmark = pytest.mark.full
WEIGHTS = "model.safetensors"
FILES = {"config.json": b"{}", WEIGHTS: os.urandom(3 << 20), "onnx/model.onnx": b"left out"}
MODEL = {"repo": "Scope/Tiny-0.5B", "hub": "modelscope", "exclude": "onnx/*"}
ROWS = {"repo": "Scope/gsm8k", "hub": "modelscope", "include": "main/*", "prepare": "gsm8k"}
LINK = f"{ROOT}/models/{MODEL['repo']}"
BY_NAME = """
import datasets, huggingface_hub, pyarrow.parquet, os
print(open(huggingface_hub.hf_hub_download("Scope/Tiny-0.5B", "config.json")).read())
print(len(datasets.load_dataset("Scope/gsm8k", split="train")))
print(pyarrow.parquet.read_table(os.environ["GPURIG_ROOT"] + "/datasets/_stacks/scope/gsm8k/train.parquet").num_rows)
"""


@pytest.fixture
def scope():
    with Storage() as storage, ModelScope(storage=storage) as served:
        served.token = "ms-" + os.urandom(16).hex()
        served.first = served.push("models/Scope/Tiny-0.5B", FILES, token=served.token)
        served.push("datasets/Scope/gsm8k", look_alikes(8)["openai/gsm8k"])
        yield served


def on_loopback(lab, scope):
    lab.mirrors.update(modelscope=scope.url, huggingface=dead_url())
    lab.env["MODELSCOPE_HOME"] = str(lab.folder / "no saved token")
    lab.env.pop("MODELSCOPE_API_TOKEN", None)


def test_a_private_model_and_a_dataset_live_through_every_command(lab, server, scope):
    on_loopback(lab, scope)
    lab.stack("scope", packages=["datasets"], models=[MODEL], datasets=[ROWS])
    assert "private or gated and no token was given" in lab.apply(code=1).hosts["node1"]["error"]
    lab.env["MODELSCOPE_API_TOKEN"] = scope.token
    lab.gpurig("lock")
    assert lab.gpurig("plan").entry["cost"]["download_bytes"] > 3 << 20

    scope.fault(f"*/{WEIGHTS}", 404)
    assert "cannot reach the model Scope/Tiny-0.5B" in lab.apply(code=1).output
    scope.heal()
    lab.variables["gpurig_env"]["HF_HUB_DOWNLOAD_TIMEOUT"] = "20"
    scope.storage.requests.clear()
    scope.storage.fault(f"*/{WEIGHTS}", "stall", times=1)
    with ThreadPoolExecutor() as pool:
        work = pool.submit(lab.apply, "-vvv")
        wait_for(lambda: scope.storage.paths(f"*/{WEIGHTS}"), work)
        processes = process_list()
    first = work.result()
    assert b"gpurig_host" in processes and scope.token.encode() not in processes
    ranges = [asked.headers["Range"] for asked in scope.storage.requests if asked.path.endswith(WEIGHTS)]
    assert ranges == [None, f"bytes={(3 << 19) - 1}-"]
    assert server.run(f"ls {LINK}/").stdout.split() == ["config.json", WEIGHTS]
    scope.requests.clear()
    assert in_stack(server, "scope", "HF_HUB_OFFLINE=1 python -", input=BY_NAME).stdout.split() == ["{}", "8", "8"]
    assert in_stack(server, "scope", "echo $MODELSCOPE_ENDPOINT").stdout == f"{scope.url}\n"
    assert not lab.apply().entry["changed"] and not scope.requests

    lab.write("code/show.py", "import os; print('token:', os.environ['MODELSCOPE_API_TOKEN'])")
    submit = [BIN / "gpurig", "submit", *lab.save(), "--cards", "0", "--wait", "--", "python", "show.py"]
    ran = call(submit, lab.folder / "code", lab.env)
    assert "token: ****" in server.run(f"cat {ROOT}/runs/scope-*/log").stdout

    server.run(f"echo edited >{LINK}/config.json && rm {LINK}/{WEIGHTS}")
    found = str(lab.gpurig("drift", code=3).entry["drift"])
    assert "config.json" in found and WEIGHTS in found
    assert lab.apply("--repair").entry["changed"] and lab.gpurig("drift", "--deep").entry["drift"] == []

    lab.gpurig("export", "--output", "out")
    exported = " ".join(path.read_text() for path in (lab.folder / "out").rglob("*") if path.is_file())
    assert "Scope/Tiny-0.5B from ModelScope at" in exported and scope.first in exported

    second = scope.push("models/Scope/Tiny-0.5B", {**FILES, "config.json": b"[2]"}, token=scope.token)
    scope.requests.clear()
    lab.gpurig("lock", "--upgrade")
    assert lab.lock("scope")["models"][0]["revision"] == second
    lab.apply()
    assert server.run(f"cat {LINK}/config.json").stdout == "[2]" and set(scope.fetched()) == {"config.json"}
    lab.gpurig("rollback")
    cached = f"{ROOT}/cache/modelscope/models/Scope--Tiny-0.5B/snapshots/master"
    assert server.run(f"cat {LINK}/config.json {cached}/config.json").stdout == "{}{}"

    lab.gpurig("rollback", "--release")
    for config in (b"[3]", b"[4]"):
        scope.push("models/Scope/Tiny-0.5B", {**FILES, "config.json": config}, token=scope.token)
        lab.gpurig("lock", "--upgrade")
        lab.apply()
    lab.gpurig("clean", "scope", "--yes")
    assert not server.path(f"{LINK}@modelscope--{second[:12]}").exists()
    assert server.path(f"{LINK}/{WEIGHTS}").read_bytes() == FILES[WEIGHTS]

    assert scope.token not in first.output + ran.output + " ".join(str(r.headers) for r in scope.storage.requests)
    kept = " ".join(f"{ROOT}/{name}" for name in ("logs", "tmp", "models/Scope", "runs", "envs/scope/.gpurig"))
    assert server.run(f"grep -rlF {scope.token} {kept} ~ /tmp", check=False).stdout == ""
    assert not [path for path in lab.folder.rglob("*") if path.is_file() and scope.token.encode() in path.read_bytes()]


def test_a_host_that_cannot_reach_the_hub_gets_the_same_bytes_from_modelscope(lab, server, scope):
    files = {"config.json": "{}", WEIGHTS: os.urandom(1 << 20)}
    lab.stack("twin", models=["Scope/Twin"])
    with Hub(files) as hub:
        lab.mirrors["huggingface"] = hub.url
        lab.gpurig("lock")
    [lock] = lab.locks("twin")
    before = lock.read_bytes()
    on_loopback(lab, scope)
    assert "cannot reach the model Scope/Twin" in lab.apply(code=1).output
    scope.push("models/Scope/Twin", files)
    lab.apply()
    assert server.path(f"{ROOT}/models/Scope/Twin/{WEIGHTS}").read_bytes() == files[WEIGHTS]
    assert lock.read_bytes() == before and lab.gpurig("drift", "--deep").entry["drift"] == []


def test_a_host_without_a_route_gets_them_from_a_bundle_and_from_the_controller(tmp_path, scope):
    with IsolatedHost("island") as host:
        host.require_no_route(scope, scope.storage)
        on_loopback(lab := isolated_lab(tmp_path, host), scope)
        lab.env["MODELSCOPE_API_TOKEN"] = scope.token
        lab.variables["gpurig_owner"] = "lab"
        lab.stack("far", models=[MODEL], datasets=[{**ROWS, "prepare": None}])
        lab.gpurig("bundle", "--output", "made")
        apply = ["unshare", "--net", BIN / "gpurig", "apply", "far", *lab.save(), "--json", "--bundle", "made"]
        assert call(apply, tmp_path, lab.env).entry["verified"] == "full"
        assert host.path(f"{LINK}/{WEIGHTS}").read_bytes() == FILES[WEIGHTS]
        assert len(host.run(f"ls {ROOT}/datasets/Scope/gsm8k/main").stdout.split()) == 2

        lab.variables["gpurig_offline"] = True
        scope.push("models/Scope/Tiny-0.5B", {**FILES, "config.json": b"[2]"}, token=scope.token)
        lab.gpurig("lock", "--upgrade")
        assert "Scope/Tiny-0.5B/config.json" in lab.apply().stderr
        assert host.run(f"cat {LINK}/config.json").stdout == "[2]"
