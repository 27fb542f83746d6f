"""The test mirrors satisfy real clients, and their faults are the faults that they claim."""

import http.client
import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from uv import find_uv_bin

from tests.support import mirrors
from tests.support.mirrors import Proxy, PythonIndex, Relay, Static, dead_url, make_git_repo, make_sdist, make_wheel


@pytest.fixture
def install(tmp_path):
    def run(*words, **env):
        argv = [find_uv_bin(), "pip", "install", "--no-config", "--no-cache", "--python", sys.executable]
        argv += ["--target", tmp_path / "site", *words]
        env |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300, check=False)

    return run


def get(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers), timeout=120) as response:
        return response.read()


def test_uv_resolves_by_date_and_builds_an_sdist_behind_auth_and_a_proxy(tmp_path, install):
    files = [
        make_wheel(tmp_path, "top-pkg", "1.0", requires=["leaf"], uploaded="2024-01-01"),
        make_wheel(tmp_path, "top-pkg", "2.0", uploaded="2025-01-01"),
        make_wheel(tmp_path, "tool", "1.0"),
        make_sdist(tmp_path, "leaf", "0.3", build_requires=["tool"], build="import tool", static=False),
    ]
    with PythonIndex(files, auth=("me", "p@ss")) as index, Proxy() as proxy:
        assert install("top-pkg", "--index-url", index.url).returncode != 0
        done = install(
            "top-pkg", "--exclude-newer=2024-06-01", UV_DEFAULT_INDEX=index.url_with_auth, HTTP_PROXY=proxy.url
        )
    assert "top-pkg==1.0" in done.stderr, done.stderr
    assert (tmp_path / "site/leaf/__init__.py").read_text() == "__version__ = '0.3'\n"
    assert proxy.paths(f"{index.origin}/files/leaf-0.3.tar.gz")


def test_only_the_hash_tells_wrong_bytes(tmp_path, install):
    wheel = make_wheel(tmp_path, "demo", "1.0")
    with PythonIndex([wheel], flat=True) as index:
        digest = get(index.url).decode().split("#sha256=")[1][:64]
        (tmp_path / "pins").write_text(f"demo==1.0 --hash=sha256:{digest}\n")
        words = ["--no-index", "--find-links", index.url, "--require-hashes", "-r", tmp_path / "pins"]
        index.fault("*.whl", "wrong_bytes")
        assert "hash mismatch" in install(*words).stderr.lower()
        index.heal()
        assert install(*words).returncode == 0


def test_ranges_and_faults(tmp_path):
    (tmp_path / "file").write_text("0123456789")
    with Static(tmp_path) as server:
        url = f"{server.url}/file"
        assert [get(url, Range=f"bytes={span}") for span in ("2-4", "8-", "-3")] == [b"234", b"89", b"789"]
        server.fault("/file", 429, times=1)
        server.fault("/file", "truncate", times=1)
        server.fault("/file", "stall", times=1)
        with pytest.raises(urllib.error.HTTPError, match="429"):
            get(url)
        with pytest.raises(http.client.IncompleteRead):
            get(url)
        with urllib.request.urlopen(url, timeout=1) as response, pytest.raises(TimeoutError):
            response.read()
        assert get(url) == b"0123456789"
    with pytest.raises(urllib.error.URLError, match="refused"):
        get(dead_url())


def test_the_proxy_tunnels_to_loopback_only(tmp_path):
    (tmp_path / "file").write_text("inside")
    with Static(tmp_path) as server, Proxy() as proxy:
        connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
        connection.set_tunnel("127.0.0.1", server.port)
        connection.request("GET", "/file")
        assert connection.getresponse().read() == b"inside"
        connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
        connection.request("GET", f"http://elsewhere.invalid:{server.port}/file")
        assert connection.getresponse().status == 403


def test_a_tagged_repository_installs(tmp_path, install):
    first = make_git_repo(tmp_path / "repo", mirrors.project_files("demo", "1.0"), tag="v1")
    assert make_git_repo(tmp_path / "repo", mirrors.project_files("demo", "2.0")) != first
    done = install("--no-index", f"demo @ git+file://{tmp_path}/repo@v1")
    assert "demo==1.0" in done.stderr and first in done.stderr, done.stderr
    assert "demo==2.0" in install("--no-index", "--editable", tmp_path / "repo").stderr


def test_the_pypi_relay_serves_the_files_itself_and_can_hide_dates(install):
    with Relay("pypi", dates=False) as relay:
        page = json.loads(get(f"{relay.url}/six/", Accept="application/vnd.pypi.simple.v1+json"))
        assert page["files"] and not any("upload-time" in entry for entry in page["files"])
        assert b'href="http' not in get(f"{relay.url}/six/")
        assert install("six==1.16.0", "--index-url", relay.url).returncode == 0
    assert relay.paths("*/six-1.16.0-*.whl")


def test_the_conda_relay_passes_repodata_through():
    with Relay("conda") as relay:
        assert get(f"{relay.url}/noarch/repodata.json.zst", Range="bytes=0-3")[:4] == b"\x28\xb5\x2f\xfd"
