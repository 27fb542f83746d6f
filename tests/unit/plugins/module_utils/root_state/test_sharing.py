"""The records of hosts that share a root, and where each compiles its kernels."""

import os
import socket
import subprocess

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.activation import sitehook
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import host_records
from ansible_collections.gpurig.lab.plugins.plugin_utils.apply.shared_root import local_jit_folder


@pytest.fixture
def join(tmp_path, monkeypatch):
    def as_host(hostname, lock, seen=(), name=None, root=tmp_path):
        monkeypatch.setattr(socket, "gethostname", lambda: hostname)
        claim = lock and {"lock": lock, "variant": "any"}
        return host_records.join(Root(root), name or hostname, {"train": claim}, seen, None)

    return as_host


def claims(folder):
    return {each["hostname"]: each["stacks"].get("train", {}).get("lock") for each in host_records.hosts(Root(folder))}


def test_of_two_hosts_with_different_locks_the_second_must_choose_again(join, tmp_path):
    assert join("a", "one") and join("b", "one") and not join("c", "two")
    assert claims(tmp_path) == {"a": "one", "b": "one"}
    assert join("a", "two", seen=["one"]) and join("b", None)
    assert claims(tmp_path) == {"a": "two", "b": None}


def test_a_rented_host_with_a_new_hostname_is_not_its_own_neighbour(join, tmp_path):
    assert join("container-1", "one", name="autodl") and join("container-2", "two", name="autodl")
    assert claims(tmp_path) == {"container-2": "two"}
    assert join("a", "two", name="localhost") and not join("b", "three", ["one"], name="localhost")


def test_one_root_under_two_paths_is_refused(join, tmp_path):
    join("a", "one")
    (tmp_path / "mnt").symlink_to(".")
    with pytest.raises(GpurigError, match=r"(?s)b shares its root with a, but under another path.*hosts/a.json"):
        join("b", "one", root=tmp_path / "mnt")


@pytest.fixture
def jit_folder(tmp_path, monkeypatch):
    """Of a root on the given file system. The first fallback lies on NFS, and the second is local."""
    config, read = {"root": f"{tmp_path}/root", "jit": f"{tmp_path}/root/cache/jit", "key": "key"}, sitehook._text
    monkeypatch.setattr(sitehook, "LOCAL_FOLDERS", (f"{tmp_path}/nfs", f"{tmp_path}/local"))
    monkeypatch.delenv("GPURIG_JIT_DIR", raising=False)

    def on(kind):
        mounts = f"/dev/a / ext4 rw 0 0\nauto {tmp_path}/root autofs rw 0 0\nfar:/a {tmp_path}/root {kind} rw 0 0\n"
        mounts += f"far:/b {tmp_path}/nfs nfs rw 0 0\nfar:/c {tmp_path}/loc nfs rw 0 0\n"
        monkeypatch.setattr(sitehook, "_text", lambda path: mounts if path == "/proc/self/mounts" else read(path))
        return sitehook.jit_folder(config).removeprefix(f"{tmp_path}/").split("/")[0]

    return on


@pytest.mark.parametrize("kind", ["nfs", "nfs4", "lustre", "gpfs", "ceph", "fuse.juicefs", "fuse"])
def test_kernels_leave_a_network_root(jit_folder, kind):
    assert jit_folder(kind) == "local"


@pytest.mark.parametrize("kind", ["ext4", "xfs", "overlay", "fuse.fuse-overlayfs"])
def test_kernels_stay_on_a_local_root(jit_folder, kind):
    assert jit_folder(kind) == "root"


def test_a_chosen_folder_comes_first_unless_it_cannot_be_ours(jit_folder, tmp_path, monkeypatch):
    host_records.choose_jit_folder(Root(tmp_path / "root"), f"{tmp_path}/ssd")
    assert jit_folder("nfs") == "ssd"
    assert (tmp_path / f"ssd/gpurig-jit-{os.getuid()}").stat().st_mode & 0o777 == 0o700
    monkeypatch.setenv("GPURIG_JIT_DIR", f"{tmp_path}/job")
    assert jit_folder("ext4") == "job"
    monkeypatch.setenv("GPURIG_JIT_DIR", os.devnull)
    assert jit_folder("nfs") == "local"
    # Every folder that this process makes now looks like another user's.
    monkeypatch.setattr(os, "getuid", lambda: 4242)
    assert jit_folder("nfs") == "root"


def test_an_apply_chooses_the_roomiest_local_disk_once():
    def disk(folder, fstype, free, noexec=False):
        return {"folder": folder, "fstype": fstype, "free_bytes": free, "noexec": noexec}

    disks = [disk("/nfs/me", "nfs4", 99), disk("/home/me", "ext4", 99), disk("/ram/me", "tmpfs", 99)]
    disks += [disk(None, "ext4", 99), disk("/a/me", "xfs", 99, True), disk("/b/me", "xfs", 5), disk("/c/me", "xfs", 9)]
    facts = {"home": "/home/me", "disks": disks, "root": {"disk": disks[0]}}
    assert [local_jit_folder(facts, chosen) for chosen in (None, "/b/me", "/gone")] == ["/c/me", "/b/me", "/c/me"]
    assert local_jit_folder({**facts, "root": {"disk": disks[-1]}}, "/b/me") is None


def test_a_trace_stays_short_and_keeps_living_shells(tmp_path):
    config, trace = {"prefix": str(tmp_path), "home": "/none"}, tmp_path / sitehook.USERS / os.uname().nodename
    trace.parent.mkdir(parents=True)
    sitehook.leave_trace({**config, "home": os.environ["HOME"]})
    assert not trace.exists()
    sitehook.leave_trace(config, str(os.getpid()))
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    for __ in range(500):
        sitehook.leave_trace(config, str(ended.pid))
    assert len(trace.read_text().splitlines()) < 250
    assert [line.split()[0] for line in sitehook.living_shells(str(trace))] == [str(os.getpid())]


def test_one_who_cannot_write_a_trace_holds_a_lock(tmp_path):
    (lock := tmp_path / ".gpurig/lock.json").parent.mkdir()
    lock.touch()
    take = ["flock", "--nonblock", lock, "true"]
    assert subprocess.call(take) == 0
    sitehook.leave_trace({"prefix": str(tmp_path), "home": "/none"})
    assert subprocess.call(take) == 1
