"""Secrets in settings: what is refused, and what reaches an export or an error."""

import json
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.network import Network
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.documents import Document
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.export import export
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.downloads import Dataset
from tests.support.hub import Hub

LOCK = Path(__file__).parents[4] / "data/formats/lock-1.json"
PASSWORDS = [f"Left{middle}Right" for middle in ("@", "/", "#", "?", "%", " ", "'\"\\", "密码", "@a/b#c:")]


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_reaches_its_mirror_and_no_export(password):
    with Hub(auth=("me", password)) as server:
        url = server.url.replace("://", f"://me:{password}@")
        given = {"pypi": url + "/simple", "conda": url, "pytorch": url, "github": url, "huggingface": url}
        mirrors = read_settings({"gpurig_mirrors": given}, "node").mirrors
        network = Network.of({**mirrors.public(), "env": {}}, {"logins": mirrors.logins()}, None)
        network.open(network.addresses("huggingface")[0] + "/api/models/a/b").close()
    lock = {**json.loads(LOCK.read_text()), "env": {"PIP_INDEX_URL": network.signed(server.url)}}
    proxied = read_settings({"gpurig_mirrors": {"proxy": url}}, "node").mirrors.public()
    shown = str([export(lock, mirrors.public()["mirrors"]), proxied])
    assert f"--index-url {server.url}/simple" in shown and "Left" not in shown and "Right" not in shown


@pytest.mark.parametrize("password", ["Left@Right", "Left/Right", "Left#Right", "Left" + "x" * 90 + "Right"])
def test_a_password_reaches_no_error_and_no_lock(password):
    url = f"https://me:{password}@mirror.example/a.zip"
    for mirrors in ({"pypi": url + " x"}, {"pypi": {"a": url}}, {"proxy": url.replace("https", "socks")}, url):
        with pytest.raises(InputError) as refused:
            read_settings({"gpurig_mirrors": mirrors}, "node")
        assert "left" not in str(refused.value).lower() and "right" not in str(refused.value).lower()
    with pytest.raises(InputError, match=r"https://mirror\.example/a\.zip' is not an address that a lock may hold"):
        Document("stack", {"name": "a", "url": url, "sha256": "0" * 64}).parse(Dataset)


@pytest.mark.parametrize(
    "line",
    [
        "HF_TOKEN=x",
        "hf_token=x",
        "Wandb_Api_Key=abc",
        "db_password=hunter2",
        "my_secret=s",
        "token=abc",
        "wandb_key=a",
        "deepseek_key=sk-0123456789abcdef0123",
        "eos_token=hf_aB3dE6gH9jK2mN5pQ8",
    ],
)
def test_a_secret_in_env_is_refused_in_any_letter_case(line):
    name, value = line.split("=")
    with pytest.raises(InputError, match=f"{name} would be written to activate.sh"):
        read_settings({"gpurig_env": {name: value}}, "node")


def test_names_that_only_end_like_a_secrets_are_kept():
    env = {"pad_token": "<pad>", "eos_token": "END", "tool_token": "<|tool|>", "max_token": "4096", "hf_token": ""}
    env |= {"reward_key": "reward_model_v2", "use_auth_token": "false", "ssh_private_key": "~/.ssh/id", "monkey": "x"}
    env["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    assert read_settings({"gpurig_env": env}, "node").env == env
