"""The small parts that run on hosts: patches, the mutex, processes, downloads and models."""

import multiprocessing
import os
import sys
import time

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.activation.sitehook import clean_library_path
from ansible_collections.gpurig.lab.plugins.module_utils.base import mutex, network
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.network import Network
from ansible_collections.gpurig.lab.plugins.module_utils.base.process import run
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import disk_space
from ansible_collections.gpurig.lab.plugins.module_utils.install import patches
from tests.support.mirrors import Proxy, Static

DIFF = "--- a/m.py\n+++ b/m.py\n@@ -1,2 +1,2 @@\n-a = 1\n+a = 2\n b = 1\n"


def replacement(old, new, count=1):
    return {"label": "x", "package": "p", "file": "m.py", "replace": old, "with": new, "count": count}


@pytest.mark.parametrize(
    ("patch", "after"),
    [
        (replacement("a = 1", "a = 2"), "a = 2\nb = 1\n"),
        (replacement("a = 1\n", "a = 1\nc = 1\n"), "a = 1\nc = 1\nb = 1\n"),
        (replacement("= 1", "= 3", count=2), "a = 3\nb = 3\n"),
        ({"label": "x.diff", "package": "p", "diff": DIFF}, "a = 2\nb = 1\n"),
    ],
)
def test_a_patch_is_idempotent_and_spares_other_links(tmp_path, patch, after):
    (path := tmp_path / "m.py").write_text("a = 1\nb = 1\n")
    os.link(path, shared := tmp_path / "cached")
    for __ in range(2):
        assert patches.apply(patch, tmp_path, "git") == [path]
        assert path.read_text() == after
    assert shared.read_text() == "a = 1\nb = 1\n"


@pytest.mark.parametrize(
    "patch",
    [
        replacement("z", "y"),
        replacement("b", "c", count=2),
        {**replacement("b", "c"), "file": "gone.py"},
        {"label": "x", "package": "p", "diff": DIFF},
    ],
)
def test_a_patch_that_no_longer_matches_fails_and_changes_nothing(tmp_path, patch):
    (path := tmp_path / "m.py").write_text("a = 5\nb = 1\n")
    with pytest.raises(GpurigError, match="the patch x no longer matches p"):
        patches.apply(patch, tmp_path, "git")
    assert path.read_text() == "a = 5\nb = 1\n"


def count_to(folder):
    for __ in range(20):
        with mutex.hold(folder / "lock"):
            count = int((folder / "count").read_text())
            (folder / "count").write_text(str(count + 1))


def test_the_mutex_excludes_and_outlives_no_holder(tmp_path):
    (tmp_path / "count").write_text("0")
    (tmp_path / "lock").symlink_to(f"{os.uname().nodename} {os.getpid()} 1 an-earlier-boot")
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(count_to, [tmp_path] * 3)
    assert (tmp_path / "count").read_text() == "60"


def test_a_holder_is_not_mistaken_for_a_later_process_whose_start_time_begins_alike(tmp_path):
    host, pid, started, boot = mutex.process_identity(os.getpid()).split()
    for name, rest in {"whole": f"{started} {boot}", "short": f"{started} {boot[:8]}", "other": started[:-1]}.items():
        (tmp_path / name).symlink_to(f"{host} {pid} {rest}")
        assert bool(mutex.holder(tmp_path / name)) == (name != "other")


def test_another_hosts_mutex_holds_until_it_falls_silent(tmp_path):
    (lock := tmp_path / "lock").symlink_to("elsewhere 1 1 boot")
    with pytest.raises(GpurigError, match="process 1 on elsewhere"), mutex.hold(lock, wait=0):
        pass
    os.utime(lock, (time.time() - 3600,) * 2, follow_symlinks=False)
    with mutex.try_hold(lock) as held:
        assert held


@pytest.mark.slow
def test_a_log_holds_no_secret_and_a_hang_ends(tmp_path):
    code = "import os, time; print(os.environ['A'], 'https://me:pw@x.invalid', flush=True); time.sleep(600)"
    outcome = run([sys.executable, "-c", code], env={"A": "t0ken"}, log=tmp_path / "log", timeout=2, secrets=["t0ken"])
    assert outcome.timed_out and outcome.output == "**** https://x.invalid\n"
    assert "t0ken" not in (tmp_path / "log").read_text()


def test_a_proxy_is_used_except_where_it_is_excepted(tmp_path):
    (tmp_path / "file").write_text("x")
    with Static(tmp_path) as site, Proxy() as proxy:
        Network(proxy=proxy.url, no_proxy="127.0.0.1").open(f"{site.url}/file").close()
        assert not proxy.requests
        Network(proxy=proxy.url).open(f"{site.url}/file").close()
        assert len(proxy.requests) == 1


def test_autodls_turbo_applies_only_to_the_domains_it_serves(tmp_path, monkeypatch):
    (turbo := tmp_path / "network_turbo").write_text("export https_proxy=http://127.0.0.1:1\necho 设置成功\n")
    monkeypatch.setattr(network, "TURBO_FILE", str(turbo))
    monkeypatch.delenv("https_proxy", raising=False)
    urls = [
        "https://github.com",
        "https://huggingface.co/x",
        "https://hf-mirror.com",
        "https://notgithub.com",
        "default",
    ]
    urls.append(network.ORIGINS["pytorch"])
    assert [Network().environment(url).get("https_proxy") for url in urls] == ["http://127.0.0.1:1"] * 2 + [None] * 4
    assert Network(proxy="http://127.0.0.1:2").environment(urls[0])["https_proxy"] == "http://127.0.0.1:2"


def test_a_quota_refuses_with_both_figures():
    disk = {"free_bytes": 1 << 40, "quota_free_bytes": 5000, "free_inodes": None}
    disk_space.require(disk_space.DiskNeed(4000, 10), disk, "/data", reserve=1000)
    with pytest.raises(GpurigError, match=r"about 4001 bytes .* your quota has 5000 bytes"):
        disk_space.require(disk_space.DiskNeed(4001, 10), disk, "/data", reserve=1000)


def test_a_folder_with_the_driver_stays_behind_the_environments_libraries(tmp_path):
    for path in ("driver/libcuda.so.1", "both/libcuda.so.1", "both/libnccl.so.2", "site/nvidia/nccl/lib/libnccl.so.2"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    site = str(tmp_path / "site")
    assert clean_library_path(f"{tmp_path}/driver", "/env", site) == f"{tmp_path}/driver"
    assert clean_library_path(f"{tmp_path}/both", "/env", site) == f"{site}/nvidia/nccl/lib:{tmp_path}/both"
