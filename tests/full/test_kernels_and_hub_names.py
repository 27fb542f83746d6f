"""The real ipykernel, huggingface_hub and datasets in a stack that moves on, with a Hub on loopback."""

import json

import pytest

from tests.support.datasets import look_alikes
from tests.support.hub import Hub
from tests.support.lab import ROOT, in_stack

pytestmark = pytest.mark.full
PYTHON = f"{ROOT}/envs/notebook/bin/python"
CARD = """---
configs:
- {config_name: main, data_files: [{split: train, path: main/train-*}]}
- {config_name: socratic, data_files: [{split: train, path: socratic/test-*}]}
---
"""
KERNEL = """
import sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name="mine", startup_timeout=300)
for line in sys.stdin:
    reply = client.execute_interactive("", user_expressions={"it": line})
    print(reply["content"]["user_expressions"]["it"]["data"]["text/plain"], flush=True)
manager.shutdown_kernel(now=True)
"""
VERSION = "__import__('demo').__version__\n"
LOAD = """
import huggingface_hub as hub
print(*(open(hub.hf_hub_download("Lab/Tiny", name)).read() for name in ("model.safetensors", "config.json")))
"""
OFFLINE = f"""{LOAD}
import datasets, os
print(sorted(os.listdir(hub.snapshot_download("Lab/Tiny"))), hub.scan_cache_dir().warnings)
print([len(datasets.load_dataset("openai/gsm8k", name, split="train")) for name in ("main", "socratic")])
"""


def test_kernels_and_names_follow_the_generation(lab, server, index):
    files = {"config.json": "{}", "model.safetensors": "first"}
    with Hub(files, {"openai/gsm8k": look_alikes(8)["openai/gsm8k"] | {"README.md": CARD}}) as hub:
        lab.mirrors["huggingface"] = hub.url

        def apply(version, **model):
            index.publish("demo", version)
            keys = {"models": [{"repo": "Lab/Tiny", **model}], "datasets": [{"repo": "openai/gsm8k"}], **index.keys()}
            lab.stack("notebook", packages=[f"demo=={version}", "ipykernel", "datasets"], **keys)
            lab.apply()

        def run(code, start=""):
            return server.run(f"{start} {PYTHON} -", input=code).stdout.splitlines()

        apply("1")
        hub.requests.clear()
        assert run(OFFLINE, "HF_HUB_OFFLINE=1") == ["first {}", "['config.json', 'model.safetensors'] []", "[8, 2]"]
        assert not hub.requests
        assert run(LOAD) == ["first {}"]
        assert hub.requests and {request.method for request in hub.requests if "/resolve/" in request.path} == {"HEAD"}

        server.run(f"{PYTHON} -m ipykernel install --user --name mine")
        in_stack(server, "notebook", "ipython kernel install --user --name activated")
        for name in ("mine", "activated"):
            spec = server.path(f"{server.home}/.local/share/jupyter/kernels/{name}/kernel.json")
            assert json.loads(spec.read_text())["argv"][0] == PYTHON
        server.write("/data/lab/kernel.py", KERNEL)
        with server.popen(f"{PYTHON} /data/lab/kernel.py 2>/dev/null") as running:
            print("1 + 1", file=running.stdin, flush=True)
            assert running.stdout.readline() == "2\n"
            hub.commit, files["model.safetensors"] = "b" * 40, "second"
            apply("2", revision=hub.commit)
            assert running.communicate(VERSION)[0] == "'1'\n"
        assert server.run(f"{PYTHON} /data/lab/kernel.py", input=VERSION).stdout == "'2'\n"
        assert run(LOAD, "HF_HUB_OFFLINE=1") == ["second {}"]
        lab.gpurig("rollback")
        assert run(LOAD, "HF_HUB_OFFLINE=1") == ["first {}"]
