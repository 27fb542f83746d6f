"""What a user already has on an account neither leaks in nor gets changed, and activation is the same by any way."""

import json

import pytest

from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab, snapshot, users_conda
from tests.support.mirrors import dead_url

ENV = f"{ROOT}/envs/isolated"
SHOW = "import json, os, sys; print('@' + json.dumps({**os.environ, 'path': sys.path, 'prefix': sys.prefix}))"
HOSTILE = "LD_LIBRARY_PATH=/data/lab/cuda/lib64:/data/lab/mine:/data/lab/cuda/lib64/ CC=/usr/bin/gcc-13 PIP_USER=1"


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    """A host that is reached by password through a jump host, with an old Python and settings that would break all."""
    with Host("bastion") as bastion, Host("node1") as host:
        dead = dead_url()
        host.write(f"{host.home}/.condarc", f"channels: [{dead}]\nchannel_alias: {dead}\noffline: true\n")
        host.write(f"{host.home}/.config/pip/pip.conf", f"[global]\nindex-url = {dead}\nno-index = true\n")
        host.write(f"{host.home}/.config/uv/uv.toml", "offline = true\n")
        host.write(f"{host.home}/.local/lib/python3.10/site-packages/six.py", "raise SystemExit('leaked')\n")
        host.write(f"{host.home}/.local/lib/python3.10/site-packages/a.pth", "/data/lab/leaked\n")
        exports = f"export PIP_INDEX_URL={dead} UV_DEFAULT_INDEX={dead} UV_OFFLINE=1 CONDA_OFFLINE=1 MAMBA_OFFLINE=1"
        host.write(f"{host.home}/.bashrc", f"echo 'Welcome to node1 {{'\n{exports} PYTHONPATH=/data/lab/old\n")
        host.write("/data/lab/old/json.py", "raise SystemExit('leaked')\n")
        host.write("/data/lab/leaked/x", "")
        host.write("/usr/bin/python3", "#!/bin/sh\necho 'SyntaxError: invalid syntax'; exit 1\n", 0o755, "root")
        host.write("/data/lab/cuda/lib64/libcudart.so.11.0", "")
        host.write("/data/lab/mine/libmine.so", "")

        lab = Lab(tmp_path_factory.mktemp("account"), host, bastion, jump={"node1": "bastion"})
        # The jump host takes the key, and the host behind it only the password.
        lab.ssh_config.write_text("Host node1\n  PubkeyAuthentication no\n" + lab.ssh_config.read_text())
        lab.host_variables = {"node1": {"ansible_password": host.password}}
        lab.mirrors.update(pypi="default", huggingface="https://hf-mirror.com", cargo="https://crates.invalid")
        lab.variables["gpurig_nccl"] = {"interface": "^lo,docker0", "p2p": False}
        lab.stack("isolated", packages=["six"], env={"MINE": "it's $(text) {{ too }}"})
        lab.home = snapshot(host.path(host.home))
        lab.applied = lab.apply()
        lab.host = host
        yield lab


def started(account, command):
    output = account.host.run(f'unset PYTHONPATH; export {HOSTILE}; {command} -c "{SHOW}"').stdout
    return json.loads(output.partition("@")[2])


def test_the_account_is_provisioned_and_left_as_it_was(account):
    assert account.applied.entry["verified"] == "full"
    assert snapshot(account.host.path(account.host.home)) == account.home
    assert "Accepted password for lab" in account.host.sshd_log()


def test_every_way_of_starting_gives_the_same_settings(account):
    account.host.run("mv ~/.condarc ~/.bashrc /data/lab/")
    try:
        conda = f"{users_conda(account.host)} && conda activate {ENV} && python"
        ways = [f". {ENV}/activate.sh && python", conda, f"{ENV}/bin/python"]
        seen = [started(account, way) for way in ways]
    finally:
        account.host.run("mv /data/lab/.condarc /data/lab/.bashrc ~")
    prefix = account.applied.entry["prefix"]
    for each in seen:
        assert each["prefix"] == each["GPURIG_PREFIX"] == prefix
        assert each["PATH"].startswith(f"{prefix}/bin:")
        assert all(path.startswith(prefix) for path in each["path"] if path)
        assert each["LD_LIBRARY_PATH"] == "/data/lab/mine"
        assert "PIP_USER" not in each
        assert each["MINE"] == "it's $(text) {{ too }}"
        assert (each["NCCL_P2P_DISABLE"], each["NCCL_SOCKET_IFNAME"]) == ("1", "^lo,docker0")
        assert (each["HF_ENDPOINT"], each["HF_HUB_DISABLE_XET"]) == ("https://hf-mirror.com", "1")
        assert each["HF_TOKEN_PATH"] == f"{account.host.home}/.cache/huggingface/token"
        assert "sparse+https://crates.invalid/" in account.host.path(each["CARGO_HOME"] + "/config.toml").read_text()
        assert each["TRITON_CACHE_DIR"] == f"{ROOT}/cache/jit/node1/triton"
        for name in ("TMPDIR", "HF_HOME", "PIP_CACHE_DIR", "XDG_CACHE_HOME", "TORCH_EXTENSIONS_DIR", "RAY_TMPDIR"):
            assert each[name].startswith(ROOT + "/")


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash"])
def test_deactivation_gives_the_shell_back(account, shell):
    show = "env | grep -v ^_= | sort; echo ---"
    script = f"set -eu; export {HOSTILE}; {show}; . {ENV}/activate.sh; . {ENV}/activate.sh; gpurig_deactivate; {show}"
    before, after, __ = account.host.run(shell, input=script).stdout.partition("\n")[2].split("---\n")
    assert before == after


def test_pip_ignores_the_users_settings(account):
    result = account.host.run(f"unset PYTHONPATH; . {ENV}/activate.sh && pip install --dry-run --no-deps idna")
    assert "Would install idna" in result.stdout


def test_an_unknown_host_key_is_refused_and_stops_no_other_host(account, tmp_path):
    with Host("stranger") as stranger:
        lab = Lab(tmp_path, account.host, stranger)
        lab.ssh_config.write_text(lab.ssh_config.read_text().replace("StrictHostKeyChecking yes", "CheckHostIP no"))
        known_hosts = tmp_path / "ssh_config.known_hosts"
        known_hosts.write_text(known_hosts.read_text().splitlines()[0] + "\n")
        lab.variables["gpurig_stacks"] = account.variables["gpurig_stacks"]
        result = lab.gpurig("verify", code=1)
        assert {name: host["status"] for name, host in result.hosts.items()} == {
            "node1": "ok",
            "stranger": "unreachable",
        }
        assert "accept its host key" in result.stderr
        assert "Accepted" not in stranger.sshd_log()
