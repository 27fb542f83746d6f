"""One lock through any mirror; dead, lying and dateless mirrors; proxies and passwords."""

import os
import random
from functools import partial

import pytest

from tests.support.hosts import Host
from tests.support.lab import ROOT, Lab, in_stack
from tests.support.mirrors import Proxy, PythonIndex, Relay, dead_url, make_sdist

PASSWORD = "pl4nted-s3cret"


@pytest.mark.full
def test_a_lock_made_through_one_mirror_installs_through_another(tmp_path, request):
    """On a bare host, past dead first mirrors, through a proxy, with no umask and a password that must show nowhere."""
    login = ("lab", f"{PASSWORD}@/#?%{PASSWORD}")
    with (
        Host("node1") as host,
        Relay("pypi") as first,
        Relay("conda") as first_conda,
        Relay("pypi", dates=False, auth=login) as second,
        Relay("conda", auth=login) as second_conda,
        Proxy() as proxy,
    ):
        lab = Lab(tmp_path, host)
        lab.stack("mirrored", packages=["six"])
        lab.variables["gpurig_controller_mirrors"] = {
            "pypi": [dead_url(), first.url],
            "conda": [dead_url(), first_conda.url],
        }
        host.write(f"{host.home}/.bashrc", "umask 000\n")
        assert host.run("umask").stdout == "0000\n"
        lab.save()
        request.addfinalizer(partial(os.umask, os.umask(0)))
        lab.gpurig("lock")
        assert first.paths("*/six/") and first_conda.paths("*repodata*")
        assert "://" not in lab.locks("mirrored")[0].read_text()

        as_typed = second.url.replace("://", f"://{':'.join(login)}@")
        lab.mirrors.update(pypi=[dead_url(), as_typed], conda=[dead_url(), second_conda.url_with_auth])
        lab.mirrors["proxy"] = proxy.url
        lab.variables["gpurig_env"] |= {"UV_HTTP_RETRIES": "0"}
        lab.env["HF_TOKEN"] = f"hf_{PASSWORD}"
        applied = lab.apply("-vvv")
        assert applied.entry["verified"] == "full"
        assert second.paths("*six-*.whl") and second_conda.paths("*/python-3.10*") and proxy.paths("*six-*.whl")

        assert PASSWORD not in applied.output
        assert host.run(f"grep -rlF {PASSWORD} /data/lab ~ /tmp", check=False).stdout == ""
        assert lab.mirrors["pypi"][0] in in_stack(host, "mirrored", "pip config get global.index-url").stdout

        lab.mirrors["pypi"] = as_typed
        lab.gpurig("export", "--output", "out/deep")
        exported = (tmp_path / "out/deep/requirements.txt").read_text()
        assert second.url in exported and PASSWORD not in exported
        assert host.run(f"find {ROOT} ! -type l -perm -o+w").stdout == ""
        written = [path for top in ("out", ".locks") for path in (tmp_path / top, *(tmp_path / top).rglob("*"))]
        assert not [path for path in written if path.stat().st_mode & 0o002]


def test_wrong_bytes_are_refused_and_the_next_mirror_is_tried(lab, server, index):
    index.publish("honest", "1")
    lab.stack("hashes", packages=["honest"], **index.keys())
    lab.gpurig("lock")
    with PythonIndex(index.files) as liar:
        liar.fault("*.whl", "wrong_bytes")
        lab.mirrors["indexes"] = {"lab": [liar.url]}
        refused = lab.apply(code=1)
        assert "other bytes than the lock names" in refused.stderr and liar.url in refused.stderr
        assert not list(server.path(f"{ROOT}/generations/hashes").glob("*/lib/*/site-packages/honest"))

        with PythonIndex(index.files, flat=True) as listing:
            lab.mirrors["indexes"] = {"lab": [liar.url, listing.url]}
            assert lab.apply().entry["verified"] == "full"


@pytest.mark.full
def test_packages_arrive_over_a_line_that_never_carries_a_whole_file(lab, server, index):
    """uv and micromamba start each try from the first byte, so they never get there."""
    index.publish("frail", "1", {"frail/__init__.py": "", "frail/data": random.Random(0).randbytes(300_000)})
    index.publish("sturdy", "1")
    lab.stack("frail", packages=["frail", "sturdy"], conda_packages=["libaio"], **index.keys())
    lab.gpurig("lock")
    lab.variables["gpurig_controller_mirrors"] = {}
    lab.variables["gpurig_env"] |= {"UV_HTTP_RETRIES": "0", "MAMBA_REMOTE_MAX_RETRIES": "0"}
    with Relay("conda") as channel:
        lab.mirrors["conda"] = channel.url
        index.fault("*/frail-*.whl", "break")
        channel.fault("*/libaio-*", "break")
        assert lab.apply().entry["verified"] == "full"
    in_stack(server, "frail", 'python -c "import frail, sturdy" && ls "$GPURIG_PREFIX"/lib/libaio.so.1')
    for mirror, name in ((index, "/frail-"), (channel, "/libaio-")):
        assert [each.status for each in mirror.requests if name in each.path][-2:] == [200, 206]
    assert not lab.apply().entry["changed"]


@pytest.mark.full
def test_a_conda_package_with_wrong_bytes_is_refused(lab):
    lab.stack("conda-hashes", conda_packages=["libnuma"])
    lab.gpurig("lock")
    with Relay("conda") as liar:
        lab.variables["gpurig_controller_mirrors"] = {}
        lab.stack("warm")
        lab.apply("--tags", "model")
        liar.fault("*/libnuma-*", "wrong_bytes")
        lab.mirrors["conda"] = liar.url
        lab.stack("conda-hashes", conda_packages=["libnuma"])
        assert "other bytes than the lock names" in lab.apply(code=1).stderr
    assert liar.paths("*/libnuma-*")


def test_an_sdist_builds_with_the_locked_build_requirements(lab, server, index, tmp_path):
    record = "import os, six; os.path.isdir('/data/lab') and open('/data/lab/built-with', 'w').write(six.__version__)"
    index.files.append(make_sdist(tmp_path / "wheels", "plain", "1", build_requires=["six<1.17"], build=record))
    lab.stack("sdist", packages=["plain"], **index.keys())
    assert lab.apply().entry["verified"] == "full"
    [plain] = [each for each in lab.lock("sdist")["python"] if each["name"] == "plain"]
    assert [(each["name"], each["version"]) for each in plain["build"]] == [("six", "1.16.0")]
    assert server.path("/data/lab/built-with").read_text() == "1.16.0"
    assert "six" not in lab.pins("sdist")


@pytest.mark.full
def test_overrides_break_a_pin_on_purpose_and_nothing_else_may(lab, index):
    index.publish("strict", "1", requires=["base==1", "unwanted"])
    for name, version in (("base", "1"), ("base", "2"), ("unwanted", "1")):
        index.publish(name, version)
    lab.stack("overridden", packages=["strict", "base==2"], **index.keys())
    assert "`overrides`" in lab.gpurig("lock", code=1).stderr

    overrides = [
        {"package": "base==2", "reason": "it works"},
        {"package": "unwanted", "drop": True, "reason": "unused"},
    ]
    lab.stack("overridden", packages=["strict"], overrides=overrides, **index.keys())
    assert lab.apply().statuses["requirements"] == "passed"
    assert lab.pins("overridden")["base"] == "2" and "unwanted" not in lab.pins("overridden")


@pytest.mark.parametrize(
    ("size", "cause"), [("size=64m", "bytes"), pytest.param("size=8g,nr_inodes=500", "inodes", marks=pytest.mark.full)]
)
def test_the_preflight_refuses_before_any_download(tmp_path, size, cause):
    with Host("node1", disks={"/small": size}) as host, Host("node2") as roomy, Relay("conda") as mirror:
        lab = Lab(tmp_path, host, roomy)
        lab.stack("small")
        lab.host_variables["node1"] = {"gpurig_root": "/small/gpurig", "gpurig_mirrors": {"conda": mirror.url}}
        lab.variables["gpurig_controller_mirrors"] = {}
        result = lab.apply("--tags", "model", code=1)
        assert {name: each["status"] for name, each in result.hosts.items()} == {"node1": "failed", "node2": "ok"}
        error = result.hosts["node1"]["error"]
        assert "not enough space under /small/gpurig" in error and "are needed" in error and cause in error
        assert not mirror.requests and not list(host.path("/small").iterdir())
