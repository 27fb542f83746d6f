"""The first minute of an apply: its cost, the disk, the sources, and the order of the stacks."""

import hashlib
import json
import os
import re
import threading

import pytest

from tests.support.c_project import MODULE
from tests.support.hosts import Host
from tests.support.hub import Hub
from tests.support.lab import ROOT, RTX_3090, Lab, in_stack
from tests.support.mirrors import Relay, Static, dead_url, make_git_repo, make_wheel, project_files

MIB = 1 << 20


def stacks(lab, **keys):
    lab.variables["gpurig_stacks"] = [str(lab.stack(name, **each)) for name, each in keys.items()]


def before(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


@pytest.mark.full
def test_cost_progress_and_then_no_network_for_what_is_cached(lab, server, index):
    index.publish("bulky", "1", {"bulky/weights.bin": os.urandom(8 * MIB)})
    stacks(lab, costly={"packages": ["bulky"], **index.keys()})
    lab.gpurig("lock")
    lock, planned = lab.lock("costly"), lab.gpurig("plan").entry["cost"]
    assert planned["download_bytes"] == sum(each["size"] for each in (*lock["conda"], *lock["python"]))
    assert planned["disk_bytes"] > planned["download_bytes"] and planned["compile_cpu_seconds"] == 0
    assert "cost" not in lock["plan"]
    index.requests.clear()
    assert re.search(r"cost: stack costly: about [\d.]+ MiB to download, about", lab.playbook("--check").stdout)
    assert not index.requests

    # The wheel trickles in until the apply has shown how far it is.
    shown, answer = threading.Event(), index.answer

    def slowly(request):
        reply = answer(request)
        if request.path.endswith(".whl"):
            read = reply.body.read
            reply.body.read = lambda size: read(size if shown.wait(0.1) else min(size, 8192))
        return reply

    index.answer = slowly
    output = lab.watch(lab.playbook_command(), lambda line: re.search("index/lab.*/s, about", line) and shown.set())
    assert re.search(
        r"downloading the Python packages from index/lab: [\d.]+ .iB of 8.0 MiB \(\d+%\), .*/s, about", output
    )
    assert before(output, "cost: stack costly", "Start a new environment")

    index.requests.clear()
    lab.variables["gpurig_controller_mirrors"] = {}
    stacks(lab, again={"packages": ["bulky"], **index.keys()})
    lab.gpurig("lock")
    index.requests.clear()
    index.fault("*", 403)
    again = lab.apply()
    assert again.entry["cost"]["download_bytes"] == 0 and "nothing to download" in again.stderr
    assert not index.requests
    assert "cost: " not in lab.apply().stderr


@pytest.mark.full
def test_the_disk_must_hold_all_stacks_together_and_what_they_share_counts_once(tmp_path):
    with Host("node1", disks={"/small": "size=4g"}) as host, Static(tmp_path) as site:

        def dataset(name):
            sha256 = hashlib.sha256(name.encode()).hexdigest()
            return {"datasets": [{"name": name, "url": f"{site.url}/{name}.bin", "sha256": sha256, "size": 1000 * MIB}]}

        lab = Lab(tmp_path, host)
        lab.variables["gpurig_root"] = "/small/gpurig"
        stacks(lab, one=dataset("a"), two=dataset("a"))
        lab.gpurig("lock")
        shared = lab.apply("--check")
        alone, both = (each["cost"] for each in (shared.hosts["node1"]["stacks"]["one"], shared.hosts["node1"]))
        assert both["download_bytes"] == alone["download_bytes"] > 1000 * MIB and "refused" not in shared.stderr

        stacks(lab, one=dataset("a"), two=dataset("b"))
        for name in "ab":
            (tmp_path / f"{name}.bin").write_text(name)
        error = lab.apply(code=1).hosts["node1"]["error"]
        assert "not enough space under /small/gpurig for the stacks one, two together" in error
        assert re.search(r"each alone would fit: one 1\.\d GiB, two 1\.\d GiB", error)
        assert not site.paths() and not host.path("/small/gpurig/generations").exists()


@pytest.mark.full
def test_a_source_out_of_reach_is_named_at_once_and_stops_only_its_own_stack(lab, server, index, tmp_path):
    index.publish("faraway", "1")
    make_git_repo(tmp_path / "github/lab/near.git", project_files("near", "1", {"near/__init__.py": "STEP = 1\n"}))
    make_git_repo(tmp_path / "github/lab/gone.git", {"recipe.yml": "steps: 1\n"})
    with Hub() as hub:
        lab.mirrors.update(github=dead_url(), huggingface=hub.url)
        github = {"github": (tmp_path / "github").as_uri(), "huggingface": hub.url}
        lab.variables["gpurig_controller_mirrors"] = github
        stacks(
            lab,
            relayed={"sources": {"near": {"git": "lab/near"}}},
            nohub={"models": ["lab/unreached"]},
            noindex={"packages": ["faraway"], **index.keys()},
            nogit={"sources": {"gone": {"git": "lab/gone", "install": False}}},
        )
        lab.gpurig("lock")
        (tmp_path / "github/lab/gone.git").rename(tmp_path / "gone")
        hub.gate = "hf_someone_elses"
        lab.mirrors["indexes"] = {"lab": [dead_url()]}
        result = lab.apply(code=1)
    error, said = result.hosts["node1"]["error"], result.stderr
    assert re.search(r"cannot reach the model lab/unreached for stack nohub\s+cause: .*the model is gated", error)
    assert "cannot reach the Python packages from index/lab for stack noindex" in error
    assert re.search(r"cannot fetch lab/gone.*the controller cannot get it either", error, re.S)
    assert before(said, "for stack nohub", "Start a new environment")
    assert before(said, "pushed", "Fetch the git sources of nogit", "Install the remaining packages")
    assert not any(server.path(f"{ROOT}/generations/{name}").exists() for name in ("nohub", "noindex"))
    assert in_stack(server, "relayed", "python -c 'import near; print(near.STEP)'").stdout == "1\n"


@pytest.mark.full
def test_packages_that_only_uv_knows_of_need_no_network(lab, server, tmp_path):
    """A source's build requirements are in no environment, so gpurig has no record of them."""
    make_git_repo(
        tmp_path / "github/lab/own.git", project_files("own", "1", {"own/__init__.py": ""}, build_requires=["idna"])
    )
    with Relay("pypi") as mirror:
        lab.mirrors.update(github=dead_url(), pypi=mirror.url)
        lab.variables["gpurig_controller_mirrors"] = {"github": (tmp_path / "github").as_uri()}
        for name in ("built", "rebuilt"):
            lab.stack(name, sources={"own": {"git": "lab/own"}})
            lab.apply()
            mirror.fault("*", 403)
    in_stack(server, "rebuilt", "python -c 'import own'")


@pytest.mark.full
def test_a_release_asset_comes_through_the_controller(lab, server, index, tmp_path):
    """The lock is made to name the wheel as it names a vLLM that only GitHub has."""
    # The controller's cache outlasts the test, and must not hold this wheel already.
    index.publish("asset", "1", {"asset/__init__.py": f"SALT = {os.urandom(8)!r}"})
    lab.stack("asset", packages=["asset"], **index.keys())
    lab.gpurig("lock")
    lock = lab.lock("asset")
    [entry] = [each for each in lock["python"] if each["name"] == "asset"]
    entry.update(index="github", path=f"wheels/{index.files[0].name}")
    lab.locks("asset")[0].write_text(json.dumps(lock))
    with Static(tmp_path) as github:
        lab.mirrors["github"] = dead_url()
        lab.variables["gpurig_controller_mirrors"] = {"github": github.url}
        github.fault("*", 404)
        refused = lab.apply(code=1).stderr
        assert re.search(r"cannot reach asset 1 for stack asset.*the controller cannot get it either", refused, re.S)
        assert "Start a new environment" not in refused
        github.heal()
        assert "to come from the controller: asset 1" in lab.apply().stderr
    in_stack(server, "asset", "python -c 'import asset'")


@pytest.mark.full
def test_a_stack_does_not_wait_for_a_build_that_a_failed_wheel_brings(cluster, tmp_path):
    setup = "from setuptools import Extension, setup\n"
    setup += "setup(name='late', version='1', ext_modules=[Extension('late', ['demo.c'])])"
    make_git_repo(tmp_path / "github/lab/late.git", {"setup.py": setup, "demo.c": MODULE.replace("demo", "late")})
    wheel = make_wheel(tmp_path / "site", "late", "1", {"late.py": "raise ImportError('unfit')\n"})
    with Static(wheel.parent) as site:
        lab = Lab(tmp_path, cluster.host)
        lab.mirrors["github"] = dead_url()
        lab.variables.update(gpurig_hardware=RTX_3090, gpurig_wheel_store=str(tmp_path / "store"))
        lab.variables["gpurig_controller_mirrors"] = {"github": (tmp_path / "github").as_uri()}
        prebuilt = [{"url": f"{site.url}/{wheel.name}", "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}]
        extension = {"git": "lab/late", "version": "1", "imports": ["late"], "wheels": prebuilt}
        stacks(lab, late={"torch": "2.8.0", "extensions": {"late": extension}}, prompt={})
        said = lab.playbook().output
    assert "if the prebuilt wheel of late fails, compiling it takes an unknown time" in said
    steps = ("Download the extensions that need no build", "to use prompt:", "pushed", "to use late:")
    assert before(said, *steps), said
    assert len(site.paths("*.whl")) == 1
    assert in_stack(cluster.host, "late", "python -c 'import late; print(late.__file__)'").stdout.endswith(".so\n")
