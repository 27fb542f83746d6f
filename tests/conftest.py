import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import checks
from tests.support import no_scheduler
from tests.support.hosts import Host, state_dir
from tests.support.lab import BIN, CHECKOUT, RTX_3090, Lab, call, environment, snapshot
from tests.support.mirrors import PythonIndex, make_wheel
from tests.support.slurm import Cluster

# A shell's background job ignores Ctrl-C, and so would every command to which a test sends it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests that share a large installation run in one process, so that it is made once.
_SHARED = ("cluster", "quickstart", "slurm")


def _needs(item):
    """What follows from a test's fixtures. Outside tests/unit, tests also make hosts and install on them themselves."""
    is_unit = item.path.is_relative_to(CHECKOUT / "tests/unit")
    return [need for need in ("root", "network") if not is_unit or f"needs_{need}" in item.fixturenames]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for need in _needs(item):
            item.add_marker(need)
        # The quick tests are handed out one by one, so that all processes end together.
        if _needs(item):
            group = next((fixture for fixture in _SHARED if fixture in item.fixturenames), item.path.name)
            item.add_marker(pytest.mark.xdist_group(group))
    # The long groups start first, so that the short ones fill the end.
    items.sort(key=lambda item: ([name not in item.fixturenames for name in (*_SHARED, "server")], not _needs(item)))


@pytest.fixture(scope="session", autouse=True)
def _own_machine(request, tmp_path_factory):
    """Only tests that take real cards must know of this machine's scheduler."""
    if not any(item.get_closest_marker("gpu") for item in request.session.items):
        no_scheduler.hide(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def needs_root():
    """A unit test or a fixture asks for this if it needs root. `make test-fast` then leaves it out."""


@pytest.fixture(scope="session")
def needs_network():
    """The same for PyPI, conda-forge or a model hub. A server on loopback is no network."""


@pytest.fixture(scope="session")
def server(needs_root, needs_network):
    """One host in each process for the tests with small stacks. They share its root, and so its tools and caches."""
    with Host("node1") as host:
        yield host


@pytest.fixture(scope="session")
def slurm(needs_root, needs_network):
    """One Slurm cluster for all tests that ask for it. They share its root, and leave its queue empty."""
    with Cluster() as running:
        yield running


@pytest.fixture
def lab(tmp_path, server):
    return Lab(tmp_path, server)


@pytest.fixture
def index(tmp_path):
    """An index of the lab's own. `publish` adds a wheel, and `keys` gives a stack's `indexes` for all that it has."""
    with PythonIndex([]) as served:

        def publish(name, version, *arguments, **options):
            served.files.append(make_wheel(tmp_path / "wheels", name, version, *arguments, **options))

        def keys():
            names = sorted({path.name.partition("-")[0] for path in served.files})
            return {"indexes": {"lab": {"url": served.url, "packages": names}}}

        served.publish, served.keys = publish, keys
        yield served


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, needs_root, needs_network):
    """A bare host with 8 declared RTX 3090, after `ansible-playbook site.yml -l gpu3090`."""
    with Host("node1") as host:
        assert host.run("command -v python3 python gcc conda", check=False).stdout == ""
        lab = Lab(tmp_path_factory.mktemp("cluster"), host)
        lab.variables.update(gpurig_stacks=["torch-vllm"], gpurig_hardware=RTX_3090)
        lab.dry_run = lab.playbook("--check", "--diff")
        lab.after_dry_run = (host.run("ls -A /data/lab").stdout, lab.locks("torch-vllm"))
        lab.home = snapshot(host.path(host.home))
        lab.first = lab.playbook()
        lab.host = host
        yield lab


@pytest.fixture(scope="session")
def quickstart(needs_network):
    """The quickstart stack on this machine, applied by a gpurig that was installed from a built wheel."""
    folder = Path(tempfile.mkdtemp(prefix="quickstart-", dir=state_dir()))
    env = environment(folder, PATH=os.defpath, UV_SYSTEM_CERTS="1")
    call([BIN / "uv", "build", "--quiet", "--out-dir", folder / "dist", CHECKOUT], folder, env)
    call([BIN / "uv", "venv", "--quiet", "--python", BIN / "python", "venv"], folder, env)
    call([BIN / "uv", "pip", "install", "--quiet", "--python", "venv", *folder.glob("dist/*.whl")], folder, env)
    applied = call(["venv/bin/gpurig", "apply", "quickstart", "--root", "root", "--json"], folder, env)
    applied.folder, applied.env = folder, env
    yield applied
    shutil.rmtree(folder)


@pytest.fixture
def torch_subject(quickstart, tmp_path):
    prefix, root = Path(quickstart.entry["prefix"]), quickstart.folder / "root"
    lock = json.loads((prefix / ".gpurig/lock.json").read_text())
    models = {model["repo"]: root / "models" / model["repo"] for model in lock["models"]}
    env = {"PATH": os.defpath, "HOME": str(tmp_path)}
    return checks.CheckedEnvironment(
        prefix / "bin/python", env, tmp_path, tmp_path / "logs", tmp_path / "leases", lock, models
    )
