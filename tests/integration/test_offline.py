"""A bare host with no route to anywhere: from a bundle first, and then with the controller downloading for it."""

import hashlib
import os
import re

import pytest

from tests.support.hub import Hub
from tests.support.isolated import IsolatedHost, isolated_lab
from tests.support.lab import BIN, ROOT, call, in_stack, snapshot
from tests.support.mirrors import Static, make_git_repo, make_sdist, project_files
from tests.support.repositories import with_submodule

INBOX = f"{ROOT}/cache/offline"
ROWS = '{"question": "1 + 1", "answer": "2"}\n'


def pushed(finished):
    return re.findall(r"^\w+: pushed .*?: (.*)", finished.stderr, re.M)


@pytest.fixture
def story(tmp_path, index):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/rows.jsonl").write_text(ROWS)
    recipes = make_git_repo(tmp_path / "github/lab/recipes.git", {"dapo.yml": "steps: 10\n"})
    trainer = project_files("trainer", "1", build_requires=["idna"], build="import idna")
    with_submodule(tmp_path / "github/lab/trainer.git", trainer, "recipes", "../recipes.git", recipes)
    index.publish("reward", "1")
    index.publish("steady", "1")
    index.files.append(make_sdist(tmp_path / "wheels", "unbuilt", "1", build_requires=["six"], build="import six"))
    with IsolatedHost("island") as host, Hub() as hub, Static(tmp_path / "site") as site:
        host.require_no_route(index, hub, site)
        lab = isolated_lab(tmp_path, host)
        lab.mirrors.update(huggingface=hub.url, github=(tmp_path / "github").as_uri())
        rows = {"url": f"{site.url}/rows.jsonl", "sha256": hashlib.sha256(ROWS.encode()).hexdigest()}
        keys = {"sources": {"trainer": {"git": "lab/trainer"}}, "models": ["lab/tiny"], "datasets": [rows]}
        lab.want = lambda reward: lab.stack("far", packages=[reward, "steady", "unbuilt"], **keys, **index.keys())
        yield lab, host


@pytest.mark.full
def test_a_host_without_a_route_is_installed_upgraded_and_repaired(story, index, tmp_path):
    lab, host = story
    lab.want("reward==1")
    assert lab.gpurig("bundle", "--output", "made").entry["changed"]
    (tmp_path / "made").rename(carried := tmp_path / "carried here")
    call(["sha256sum", "--check", "--quiet", "SHA256SUMS"], carried, lab.env)

    # This controller has no network either, no cache, and neither the stack's file nor its lock.
    (tmp_path / ".locks").rename(tmp_path / "locks")
    lab.variables["gpurig_owner"] = "lab"
    apply = ["unshare", "--net", BIN / "gpurig", "apply", "far", *lab.save(), "--json", "--bundle", carried]
    untouched = snapshot(carried)
    first = call(apply, tmp_path, {**lab.env, "GPURIG_CACHE_DIR": str(tmp_path / "no cache")})
    assert first.entry["verified"] == "full" and snapshot(carried) == untouched
    show = "python -c 'import reward, steady, trainer, unbuilt; print(reward.__version__)'"
    assert in_stack(host, "far", show).stdout == "1\n"
    assert host.run(f"cat {ROOT}/src/far/*/recipes/dapo.yml").stdout == "steps: 10\n"
    assert in_stack(host, "far", "echo $HF_HUB_OFFLINE").stdout == "1\n"
    assert host.run(f"cat {ROOT}/models/lab/tiny/model.safetensors").stdout == "weights"
    assert host.run(f"cat {ROOT}/datasets/_stacks/far/rows/rows.jsonl").stdout == ROWS
    assert not [path for path in host.path(f"{INBOX}/data").rglob("*") if path.is_file()]

    (tmp_path / "locks").rename(tmp_path / ".locks")
    lab.variables["gpurig_offline"] = True
    inbox = snapshot(host.path(INBOX))
    again = lab.apply()
    assert not again.entry["changed"] and snapshot(host.path(INBOX)) == inbox

    # An edit in place reaches uv's cache, and the wheel that would mend it has rotted.
    site = "lib/python3.10/site-packages"
    edited = f"{first.entry['prefix']}/{site}/steady/__init__.py"
    host.run(f"chmod u+w {edited} && echo BUG >>{edited} && echo rot >{INBOX}/python/*/steady-1-*.whl")
    host.run(f"rm -f {ROOT}/models/lab/tiny/model.safetensors")
    index.publish("reward", "2")
    lab.want("reward==2")
    upgraded = lab.apply("--repair")
    assert sorted(pushed(upgraded)) == ["lab/tiny/model.safetensors", "reward 2", "steady 1"]
    assert in_stack(host, "far", show).stdout == "2\n"
    for shared in ("lib/python3.10/os.py", f"{site}/pip/__init__.py"):
        assert os.path.samefile(*(host.path(f"{each.entry['prefix']}/{shared}") for each in (first, upgraded)))
