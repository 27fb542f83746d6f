"""The collection as `ansible-galaxy` builds and installs it, beside an Ansible that has never seen gpurig."""

import re
import shlex
import tarfile
import tomllib
from importlib.metadata import version

import pytest
import yaml

from tests.support.lab import BIN, CHECKOUT, ROOT, call, in_stack


@pytest.mark.full
def test_the_tarball_installs_names_what_it_lacks_and_converges_a_host(lab, server):
    folder, env = lab.folder, {**lab.env, "UV_SYSTEM_CERTS": "1", "ANSIBLE_COLLECTIONS_PATH": str(lab.folder / "found")}
    call([BIN / "ansible-galaxy", "collection", "build", "--output-path", folder, CHECKOUT], folder, env)
    [tarball] = folder.glob("gpurig-lab-*.tar.gz")
    with tarfile.open(tarball) as archive:
        names = set(archive.getnames())
    assert {f"roles/{role.name}/README.md" for role in CHECKOUT.glob("roles/*")} < names
    tops = {name.partition("/")[0] for name in names}
    assert {"meta", "playbooks", "plugins", "roles", "stacks", "LICENSE"} < tops and not {
        "src",
        "tests",
        ".venv",
    } & tops

    pip = [BIN / "uv", "pip", "install", "--quiet", "--python", "venv"]
    call([BIN / "uv", "venv", "--quiet", "--python", BIN / "python", "venv"], folder, env)
    call([*pip, f"ansible-core=={version('ansible-core')}"], folder, env)
    call(["venv/bin/ansible-galaxy", "collection", "install", "--offline", tarball], folder, env)
    lab.stack("galaxy", packages=["six"])
    play = ["venv/bin/ansible-playbook", *lab.save(), "gpurig.lab.site"]
    refused = call(play, folder, env, code=1).output
    assert "lacks" in refused and "pydantic" in refused and "Traceback" not in refused

    call([*pip, *shlex.split(re.search(r"pip install (.*?)`", refused, re.S)[1])], folder, env)
    assert f"source {ROOT}/envs/galaxy/activate.sh (every check passed)" in call(play, folder, env).stdout
    assert in_stack(server, "galaxy", "python -c 'import six; print(six.PY3)'").stdout == "True\n"
    assert not call(play, folder, env).recap("node1")["changed"]


def test_the_collection_and_the_package_agree_on_version_and_libraries():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    listed = (CHECKOUT / "meta/ee-requirements.txt").read_text().splitlines()[1:]
    assert set(listed) < set(project["dependencies"])
    assert yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"] == project["version"]
    required = yaml.safe_load((CHECKOUT / "meta/runtime.yml").read_text())["requires_ansible"]
    assert f"ansible-core{required}" in project["dependencies"]
