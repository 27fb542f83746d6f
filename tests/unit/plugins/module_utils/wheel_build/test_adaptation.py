"""Prebuilt wheels on their way to hosts: adapted, relayed and shared. The hosts are roots that claim glibc 2.31."""

import base64
import csv
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import sysconfig
import zipfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import wheel_build
from ansible_collections.gpurig.lab.plugins.module_utils.base import files, retries
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.base.progress import Progress
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract import locked_files
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import slurm_nodes
from ansible_collections.gpurig.lab.plugins.module_utils.wheel_build import capacity, elf, glibc_symbols
from ansible_collections.gpurig.lab.plugins.plugin_utils.apply.wheel_exchange import WheelExchange
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.offline.bundling import BundleWriter
from ansible_collections.gpurig.lab.plugins.plugin_utils.offline.downloads import Downloads
from ansible_collections.gpurig.lab.plugins.plugin_utils.session.following import Follower
from ansible_collections.gpurig.lab.plugins.plugin_utils.session.session import Session
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from tests.support.c_project import MODULE
from tests.support.extensions import Machine
from tests.support.hosts import image, state_dir
from tests.support.mirrors import Static, dead_url, make_wheel

FLAG = "extern char __libc_single_threaded; int alone(void) { return __libc_single_threaded; }"
MOVED = "#include <dlfcn.h>\nvoid *find(void) { return dlsym(0, 0); }"
CHANGED = "int pthread_kill(long, int); int lives(long thread) { return !pthread_kill(thread, 0); }"


class Fleet:
    def __init__(self, folder, github, monkeypatch):
        self.folder, self.github, self.monkeypatch = folder, github, monkeypatch
        self.entry = {"name": "demo", "version": "1.0", "install": "auto", "imports": ["demo"]}
        self.entry["sdist"] = {"index": "pypi", "sha256": "0" * 64}
        plan = {"python": platform.python_version(), "torch": None}
        plan["platform"] = {"arch": platform.machine(), "glibc": "2.31"}
        self.lock = {"stack": "quickstart", "variant": "c", "extensions": [self.entry], "plan": plan}
        self.lock |= {key: [] for key in ("conda", "archives", "python", "sources", "models")}

    def publish(self, *code, library="demo.so"):
        """The release's wheel, which like the official ones has no locked hash."""
        command = ["gcc", "-shared", "-fPIC", "-I" + sysconfig.get_path("include"), "-xc", "-", "-olib.so"]
        subprocess.run(command, input="\n".join([MODULE, *code]), text=True, cwd=self.folder, check=True)
        held = {library: (self.folder / "lib.so").read_bytes(), "a, b.txt": "text"}
        # The controller's cache outlasts a test, and knows a wheel by its path.
        release = os.urandom(8).hex()
        wheel = make_wheel(self.folder / "github" / release, "demo", "1.0", held, tag="py3-none-linux_x86_64")
        self.entry["candidates"] = [{"label": wheel.name, "github": f"{release}/{wheel.name}"}]
        return wheel

    def obtain(self, name, glibc="2.31", **settings):
        self.monkeypatch.setattr(os, "confstr", lambda name: f"glibc {glibc}")
        self.host, self.root = Machine(Path(sys.executable)), Root(self.folder / name)
        files.write_file(self.root.tools / "marker", "")
        settings = {"wheel_store": str(self.folder / "store"), "mirrors": {"github": self.github.url}, **settings}
        known = {"root": str(self.root.path), "small_host": False, "indexes": {}}
        self.session = Session(self.host, Settings(**settings), known)
        step = partial(self.session.must_call, "extension", lock=self.lock)
        self.exchange = WheelExchange(
            self.session, self.entry, lambda ask: step({"request": ask}), Follower(self.host.say)
        )
        return self.exchange.obtain(build=False)

    @property
    def shared(self):
        [record] = self.folder.glob("store/*/record.json")
        return json.loads(record.read_text())


@pytest.fixture
def fleet(tmp_path, monkeypatch, needs_network):
    monkeypatch.setenv("GPURIG_CACHE_DIR", str(state_dir() / "controller"))
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(Progress, "pause", lambda self, seconds, reason: None)
    (tmp_path / "github").mkdir()
    with Static(tmp_path / "github") as github:
        yield Fleet(tmp_path, github, monkeypatch)


def definitions(library):
    """Each symbol's address by its version."""
    listing = subprocess.check_output(["readelf", "-W", "--dyn-syms", library], text=True)
    found = {}
    for address, name, version in re.findall(r": (\w+) .* \d+ (\w+)@@?(GLIBC_\S+)$", listing, re.M):
        found.setdefault(name, {})[version] = address
    return found


def test_each_moved_function_has_one_old_version_and_the_same_code_in_both(needs_root, needs_network):
    here = definitions(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip())
    for row in glibc_symbols.ROWS:
        old = definitions(next(image().glob(f"lib/*-linux-gnu/{row.library or 'libc.so.6'}")))
        for name in row.symbols:
            [version] = old[row.substitute or name]
            assert row.version in here[name]
            assert row.substitute or here[name][version] == here[name][row.version], name


def test_a_login_node_adapts_a_wheel_to_the_glibc_of_its_compute_nodes(fleet):
    fleet.publish(FLAG)
    node = {"name": "gpu1", "cards": [], "count": 0, "driver": None, "glibc": "2.28", "gcc": None}
    slurm_nodes.remember(Root(fleet.folder / "login"), {}, node, alone=True)
    assert fleet.obtain("login", "2.35", slurm=True)["record"]["adapted"]["glibc"] == "2.28"


@pytest.mark.parametrize("library", ["demo.so", "demo-1.0.data/platlib/demo.so"])
def test_a_wheel_is_adapted_once_for_the_fleet_and_says_how(fleet, library):
    original = fleet.publish(FLAG, MOVED, library=library)
    fleet.github.fault("*.whl", "truncate", times=3)
    state = fleet.obtain("first")
    assert state["how"] == f"prebuilt and adapted: {original.name}"
    assert [request.status for request in fleet.github.requests] == [200, 206, 206, 206]
    changes = [
        {"library": library, "symbol": "__libc_single_threaded@GLIBC_2.32", "now": "in6addr_any in libc.so.6"},
        {"library": library, "symbol": "dlsym@GLIBC_2.34", "now": "dlsym in libdl.so.2"},
    ]
    told = {"glibc": "2.31", "original_sha256": files.sha256_file(original), "changes": changes}
    assert wheel_build.record(fleet.root, state["key"])["adapted"] == fleet.shared["adapted"] == told
    assert not any(fleet.root.cache("prebuilt").iterdir()) and not any(fleet.root.tmp.iterdir())

    with zipfile.ZipFile(state["wheel"]) as archive:
        record = {
            row[0]: row[1:] for row in csv.reader(archive.read("demo-1.0.dist-info/RECORD").decode().splitlines())
        }
        assert list(record) == archive.namelist() and record.pop("demo-1.0.dist-info/RECORD") == ["", ""]
        for name, listed in record.items():
            hashed = base64.urlsafe_b64encode(hashlib.sha256(data := archive.read(name)).digest()).rstrip(b"=")
            assert listed == [f"sha256={hashed.decode()}", str(len(data))]
        patched = Path(archive.extract(library, fleet.folder / "unpacked"))
    assert not re.search(r"GLIBC_2\.3[2-9]", subprocess.check_output(["readelf", "-VW", patched], text=True))
    # This process has one thread, so glibc's own flag would say 1.
    code = f"import ctypes; print(ctypes.CDLL({str(patched)!r}).alone())"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"0\n"

    fleet.github.requests.clear()
    second = fleet.obtain("second")
    assert wheel_build.record(fleet.root, second["key"])["adapted"] == told and not fleet.github.requests
    assert second["record"]["sha256"] == state["record"]["sha256"]


def test_a_wheel_that_newer_hosts_have_stored_is_adapted_further_and_takes_its_place(fleet):
    original = fleet.publish(FLAG, MOVED)
    assert fleet.obtain("new", glibc="2.35")["record"]["sha256"] == files.sha256_file(original)
    assert not (fleet.root.path / "cache/offline").exists()
    fleet.github.requests.clear()
    assert len(fleet.obtain("middle", glibc="2.33")["record"]["adapted"]["changes"]) == 1
    assert fleet.shared["adapted"]["glibc"] == "2.33"
    assert len(fleet.obtain("old")["record"]["adapted"]["changes"]) == 2
    assert fleet.shared["adapted"]["glibc"] == "2.31" and not fleet.github.requests
    assert fleet.shared["adapted"]["original_sha256"] == files.sha256_file(original)


def test_a_symbol_outside_the_table_is_named_and_the_wheel_is_not_fetched_again(fleet):
    fleet.publish(FLAG, CHANGED)
    state = fleet.obtain("host")
    assert (state["state"], state["ways_round"]) == ("needs_build", None)
    assert state["rejected"][0]["reason"].endswith("no safe equivalent is known for pthread_kill@GLIBC_2.34 in demo.so")
    assert fleet.obtain("host")["rejected"] == state["rejected"] and len(fleet.github.requests) == 1


def test_an_adapted_wheel_must_import_like_any_other(fleet):
    fleet.publish(FLAG, "void novel(void); void use(void) { novel(); }")
    assert re.match("after adaptation, .*undefined symbol: novel", fleet.obtain("host")["rejected"][0]["reason"])


def test_with_adaptation_off_no_store_gives_an_adapted_wheel(fleet):
    fleet.publish(FLAG)
    state = fleet.obtain("first")
    fleet.entry["adapt"] = False
    for name in ("first", "second"):
        [rejected] = fleet.obtain(name)["rejected"]
        assert rejected["reason"] == "demo.so needs GLIBC_2.32, and this host has glibc 2.31"
    fleet.entry["candidates"] = [{"label": "mine", "github": (name := state["record"]["file"])}]
    (fleet.folder / "github" / name).write_bytes(Path(state["wheel"]).read_bytes())
    assert "`adapt: false`" in fleet.obtain("third")["rejected"][0]["reason"]


def test_a_rejection_from_before_adaptation_does_not_stand(fleet):
    fleet.publish(FLAG)
    fleet.entry["adapt"] = False
    key = fleet.obtain("host")["key"]
    # The file in which release 0.2.0 noted it.
    assert fleet.root.cache(
        "rejected-wheels", key, files.digest([*fleet.entry["candidates"], "2.31"]) + ".json"
    ).exists()
    del fleet.entry["adapt"]
    state = fleet.obtain("host")
    assert (state["state"], state["rejected"]) == ("ready", [])


def test_the_controller_hands_over_what_the_host_cannot_reach(fleet):
    fleet.publish(FLAG)
    state = fleet.obtain("host", mirrors={"github": dead_url()}, controller_mirrors={"github": fleet.github.url})
    assert state["state"] == "ready" and len(fleet.github.requests) == 1


def test_without_github_the_ways_round_come_before_the_build_and_the_next_run_tries_again(fleet):
    fleet.publish(FLAG)
    state = fleet.obtain("host", mirrors={"github": dead_url()})
    assert "the controller cannot get it either" in state["rejected"][0]["reason"]
    fleet.monkeypatch.setattr(capacity, "cannot_build", lambda *given: GpurigError("the build would start here"))
    with pytest.raises(GpurigError, match="would start here"):
        fleet.exchange.obtain()
    for words in ("GitHub is out of reach", "gpurig_mirrors", "`wheels`", "gpurig_wheel_store", "--bundle"):
        assert words in fleet.host.said[-1]
    assert fleet.obtain("host")["state"] == "ready"


def test_a_bundle_carries_patchelf_and_one_without_it_says_so(fleet):
    fleet.publish(FLAG)
    fleet.entry["install"] = "wheel"
    fleet.obtain("online", glibc="2.35", wheel_store=str(fleet.folder / "elsewhere"))
    files.write_file((bundle := fleet.folder / "bundle") / "bundle.json", "{}")
    writer = BundleWriter(fleet.session.controller, bundle)
    writer.add(load_stack("quickstart"), fleet.lock | {"extensions": [fleet.entry | {"adapt": False}]})
    with pytest.raises(GpurigError, match="cannot get patchelf: it is not in the bundle"):
        fleet.obtain("offline", bundle=str(bundle))
    writer.add(load_stack("quickstart"), fleet.lock)
    fleet.monkeypatch.setenv("GPURIG_CACHE_DIR", str(fleet.folder / "empty"))
    state = fleet.obtain("offline", bundle=str(bundle), mirrors={"github": dead_url(), "conda": dead_url()})
    assert state["how"].startswith("prebuilt and adapted")
    assert not locked_files.patchelf(fleet.lock).find(Downloads(fleet.session.controller).folder)


def test_the_symbols_agree_with_readelf():
    library = subprocess.check_output(["g++", "-print-file-name=libstdc++.so.6"], text=True).strip()
    listing = subprocess.check_output(["readelf", "-W", "--dyn-syms", library], text=True)
    assert list(map(str, elf.versioned_symbols(Path(library)))) == re.findall(r" UND (\S+@\S+)", listing)
