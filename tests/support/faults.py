"""A tiny stack that is upgraded again and again on test hosts, and what must hold after any fault."""

import contextlib
import hashlib
import os
import re
import subprocess

from tests.support.hub import Hub
from tests.support.lab import Lab
from tests.support.mirrors import PythonIndex, make_wheel
from tests.support.strikes import BOOTSTRAP, CONDA, PIP, PREPARE, SWITCH, Apply, at_work, family, kill, release

NAME = "faulty"
SITE = "lib/python3.10/site-packages"
# Enough of them for the job that downloads wheels ahead of their role.
PACKAGES = ["demo", *(f"filler{number}" for number in range(10))]
_MODULES = 60
_USE = f"""
import hashlib, importlib, importlib.util, os, pip, sqlite3, ssl, sys, demo
for name in {PACKAGES} + [f"demo.part{{number}}" for number in range({_MODULES})]:
    module = importlib.import_module(name)
    assert module.VERSION == demo.VERSION and os.path.exists(module.__cached__), name
weights = open(f"{{os.environ['GPURIG_ROOT']}}/models/Lab/Tiny{{demo.VERSION}}/model.safetensors", "rb").read()
print("\\n@", demo.VERSION, hashlib.sha256(weights).hexdigest())
"""


class Trial(contextlib.ExitStack):
    """`wanted` is the stack's version, and `installed` that of each host's current generation."""

    def __init__(self, folder, root, *hosts):
        super().__init__()
        self.hosts, self.root, self.lab = hosts, root, Lab(folder, *hosts)
        self.index, self.hub = self.enter_context(PythonIndex([])), self.enter_context(Hub())
        self.wanted, self.installed, self.keys, self.ticks = 0, {}, {}, {}
        self._weights, self._own_files = {}, {host: {} for host in hosts}
        self.env = f"{root}/envs/{NAME}"
        self.lab.mirrors["huggingface"] = self.hub.url
        acknowledged = [{"kind": "disk", "until": "2999-01-01", "reason": "a test host's disk is small"}]
        self.lab.variables.update(gpurig_root=root, gpurig_disk_reserve_gib=0, gpurig_acknowledged=acknowledged)

    def use(self, count):
        """Go on with that many of the hosts."""
        self.hosts = self.lab.hosts[:count]
        self.lab.host_variables = {host.name: {} for host in self.hosts}
        return self.hosts

    def take_stock(self):
        """So that a test which has failed half way does not fail the next."""
        self.installed.update({host: self._version_in_use(host) for host in self.hosts})

    def edit_stack(self):
        """Move every wheel and the model to bytes that no host has seen."""
        self.wanted += 1
        self.index.files.clear()
        for name in PACKAGES:
            modules = ["__init__", *(f"part{number}" for number in range(_MODULES) if name == "demo")]
            text = f"VERSION = {self.wanted}\nFILLING = '{os.urandom(4096).hex()}'\n"
            files = {f"{name}/{module}.py": text for module in modules}
            self.index.files.append(make_wheel(self.lab.folder / "wheels", name, str(self.wanted), files))
        self.hub.files = {"config.json": "{}", "model.safetensors": (weights := os.urandom(4 << 20))}
        self._weights[self.wanted] = hashlib.sha256(weights).hexdigest()
        keys = {"packages": [f"{name}=={self.wanted}" for name in PACKAGES], "models": [f"Lab/Tiny{self.wanted}"]}
        self.lab.stack(NAME, **keys, **self.keys, indexes={"lab": {"url": self.index.url, "packages": PACKAGES}})

    def apply_undisturbed(self):
        """Returns the CPU time of each step."""
        apply = Apply(self.lab)
        finished = apply.finish()
        assert finished.code == 0, finished.output
        self.installed.update(dict.fromkeys(self.hosts, self.wanted))
        ticks = apply.courses[self.hosts[0].name].ticks
        # The end of the last step is not announced.
        return {**ticks, SWITCH: ticks.get("Write the activation")}

    def start_upgrade(self):
        if not all(map(self.installed.get, self.hosts)):
            self.apply_undisturbed()
        for host in self.hosts:
            prefix = f"{self.root}/envs/{os.readlink(host.path(self.env))}"
            self._leave_own_files(host, f"{prefix}/etc", f"{self.root}/models/Lab/Tiny{self.installed[host]}/mine")
        self.edit_stack()

    def start_install(self, *steps):
        """Empty each host's root. To save time, the tools and caches that its step does not fill stay."""
        for host, step in zip(self.hosts, steps, strict=True):
            kill(at_work(host))
            root = host.path(self.root)
            gone = [path for path in root.glob("*") if path.name not in ("tools", ".gpurig-root", "cache")]
            bare, cold = ["tools", ".gpurig-root", "cache/code"], ["cache/hashes", "cache/bytecode"]
            more = {PREPARE: bare, BOOTSTRAP: bare, CONDA: ["cache/conda", *cold], PIP: ["cache/uv"]}.get(step, [])
            subprocess.run(["rm", "-rf", *gone, *(root / name for name in more)], check=True)
            self.installed[host], self._own_files[host] = None, {}
            self._leave_own_files(host)
        self.edit_stack()

    def _leave_own_files(self, host, *more):
        for folder in (*more, *(f"{self.root}/{name}" for name in ("mine", "tmp", "cache/huggingface"))):
            path = f"{folder}/results-{self.wanted}.txt"
            self._own_files[host][path] = os.urandom(16).hex()
            host.write(path, self._own_files[host][path])

    def struck(self, blows, controller=slice(0)):
        """An apply with a (point, blow) for each host, after which those processes of the `controller` are killed."""
        apply, work = Apply(self.lab), "upgrade" if self.installed.get(self.hosts[0]) else "install"
        apply.strike(dict(zip(self.hosts, blows, strict=False)), self.ticks[work])
        kill(family(apply.process.pid)[controller])
        for host in self.hosts:
            release(host)
        return apply.finish()

    def _version_in_use(self, host):
        if not os.path.lexists(host.path(self.env)):
            return None
        output = host.run(f". {self.env}/activate.sh && python -B -", input=_USE).stdout
        version, weights = output.rpartition("\n@")[2].split()
        assert weights == self._weights[int(version)], host.name
        return int(version)

    def _assert_nothing_is_lost(self, host):
        assert {path: host.path(path).read_text() for path in self._own_files[host]} == self._own_files[host]

    def assert_unharmed(self, finished=None, cause=None):
        """Where a `finished` apply failed and lived to say so, it must match `cause`: one pattern, or one a host."""
        results = finished.hosts if finished and finished.stdout else {}
        for number, host in enumerate(self.hosts):
            result = results.get(host.name, {})
            is_done = result.get("status") == "ok"
            if finished and finished.code > 0 and not is_done:
                said = result.get("error") or finished.stderr.partition("error:")[2]
                print(f"{host.name}: {said}")
                pattern = cause[number] if isinstance(cause, list) else cause
                assert pattern and re.search(pattern, said) and "Traceback" not in said, f"{host.name}: {said}"
            allowed = [self.wanted] if is_done else [self.installed.get(host), self.wanted]
            assert self._version_in_use(host) in allowed, host.name
            self._assert_nothing_is_lost(host)

    def judge(self, finished=None, cause=None, mend=lambda: None):
        """The oracle. `mend` ends the fault, and cleans nothing."""
        try:
            self.assert_unharmed(finished, cause)
        finally:
            mend()
        applied = self.lab.apply().hosts
        examined = self.lab.gpurig("drift", "--deep").hosts
        for host in self.hosts:
            self.installed[host] = self._version_in_use(host)
            made, seen = (each[host.name]["stacks"][NAME] for each in (applied, examined))
            assert (self.installed[host], made["verified"]) == (self.wanted, "full"), host.name
            self._assert_nothing_is_lost(host)
            assert not seen["busy"] and seen["generation"] == made["generation"], (host.name, seen)
            assert [each for each in seen["drift"] if each["kind"] != "disk"] == [], host.name
