"""Runs gpurig's commands and mishaps in a seeded order on one SSH host, and judges the host after each command."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import threading
import time
from collections import Counter

import yaml

from tests.support import mishaps
from tests.support.extensions import until
from tests.support.lab import BIN, ROOT, Finished, Lab
from tests.support.mirrors import PythonIndex, Static, make_wheel
from tests.support.strikes import CONTROLLER_KILLS, HOST_KILLS, chance, drop_connections, family, kill, sessions

PACKAGES = ["part_a", "part_b", "part_c", "part_d"]
VERSIONS = "123"
_INSTALLING = ("apply", "add", "remove", "repair")
_USE = f"""
import importlib, importlib.util, json, sqlite3, ssl
ssl.create_default_context()
found = {{}}
for name in filter(importlib.util.find_spec, {PACKAGES}):
    modules = [importlib.import_module(name + part) for part in ("", ".one", ".two")]
    assert all(each.WHOLE and each.VERSION == modules[0].VERSION for each in modules)
    found[name.replace("_", "-")] = modules[0].VERSION
print(json.dumps(json.loads(json.dumps(found))))
"""
_NO_WAY_BACK = "no earlier generation|is not whole|someone has changed"


class StateMachine(contextlib.ExitStack):
    name = "night"

    def __init__(self, folder, host, *seed):
        super().__init__()
        self.host, self.seed, self.lab = host, seed, Lab(folder, host)
        self.root = host.path(ROOT)
        self.env, self.model_link = self.root / "envs" / self.name, self.root / "models/lab/m"
        self.files, self.links, self.edits, self.linked_packages, self.comments = {}, {}, {}, [], []
        """The user's: files and links that stay where they are, and edits that may also be saved under ROOT/edits."""
        self.is_damaged = False
        """Since the last apply that ended well."""
        self.faults, self.commands, self._locks = Counter(), Counter(), {}
        self._publish(self.enter_context(PythonIndex([])), self.enter_context(Static(folder / "www")))
        acknowledged = [{"kind": "disk", "until": "2999-01-01", "reason": "a test host's disk is small"}]
        self.lab.variables.update(gpurig_root=ROOT, gpurig_disk_reserve_gib=0, gpurig_acknowledged=acknowledged)
        self.command("apply", chance(*seed))

    def _publish(self, index, server):
        self._lines = {"models": [], "datasets": []}
        for version in VERSIONS:
            text = f"VERSION = '{version}'\n" + "# filling\n" * 40 + "WHOLE = True\n"
            for name in PACKAGES:
                files = {f"{name}/{module}.py": text for module in ("__init__", "one", "two")}
                index.files.append(make_wheel(self.lab.folder / "wheels", name, version, files))
            header = json.dumps({"w": {"dtype": "U8", "shape": [9000], "data_offsets": [0, 9000]}}).encode()
            weights = len(header).to_bytes(8, "little") + header + version.encode() * 9000
            self.lab.write(f"www/{version}/model.safetensors", "").write_bytes(weights)
            url, sha256 = f"{server.url}/{version}/model.safetensors", hashlib.sha256(weights).hexdigest()
            self._lines["models"].append(json.dumps([{"repo": "lab/m", "url": url, "sha256": sha256}]))
            self.host.write(rows := f"/data/lab/data-{version}/rows.jsonl", f'{{"{mishaps.MARK}": {version}}}\n')
            self.files[self.host.path(rows)] = self.host.path(rows).read_bytes()
            self._lines["datasets"].append(json.dumps([{"name": "mine", "path": os.path.dirname(rows)}]))
        indexes = json.dumps({"lab": {"url": index.url, "packages": PACKAGES}})
        lines = [f"name: {self.name}", "python: '3.12'", f"indexes: {indexes}", "packages:", "  - part_a==1"]
        lines += [f"{key}: {choices[0]}" for key, choices in self._lines.items()]
        self.stack = self.lab.write("stack.yml", "\n".join([*lines, ""]))
        self.lab.variables["gpurig_stacks"] = [str(self.stack)]

    def step(self, name, faults, is_struck=False):
        """That many mishaps, and then the command."""
        draw = chance(*self.seed, self.commands.total())
        while faults:
            [mishap] = draw.choices([*mishaps.WEIGHTS], [*mishaps.WEIGHTS.values()])
            if done := mishap(self, draw):
                print(f"  {mishap.__name__} {done}".replace(f"{self.root}/", ""))
                self.faults[mishap.__name__] += 1
                faults -= 1
        if name in ("apply", "repair") and draw.random() < 0.5:
            self._edit_stack(draw)
        self.command(name, draw, is_struck)

    def _edit_stack(self, draw):
        key = draw.choice(["models", "datasets", "packages"])
        old, new = "part_a==.", f"part_a=={draw.choice(VERSIONS)}"
        if key != "packages":
            old, new = f"^{key}: .*", f"{key}: {draw.choice(self._lines[key])}"
        print(f"  the stack gets {new}")
        self.stack.write_text(re.sub(old, new, self.stack.read_text(), flags=re.M))

    def _wanted(self):
        stack = yaml.safe_load(self.stack.read_text())
        packages = dict(each.replace("_", "-").split("==") for each in stack["packages"])
        return packages, stack["models"][0]["sha256"], stack["datasets"][0]["path"]

    def _arguments(self, name, draw):
        listed = [each for each in sorted(self._wanted()[0]) if each != "part-a"]
        if name == "remove" and listed:
            return ["remove", draw.choice(listed)]
        if name in ("add", "remove", "bad add"):
            return ["add", f"{draw.choice(PACKAGES[1:])}=={'99' if name == 'bad add' else draw.choice(VERSIONS)}"]
        if name == "rollback":
            return ["rollback", *["--allow-unverified"] * (draw.random() < 0.5)]
        return {"repair": ["apply", "--repair"], "clean": ["clean", "--yes"]}.get(name, [name])

    def command(self, name, draw, is_struck=False):
        arguments, before, wanted = self._arguments(name, draw), self._look(), self._wanted()
        had_edits = self._has_edits()
        finished, blow = self._run(arguments, draw, is_struck)
        print(f"gpurig {' '.join(arguments)}: exit {finished.code}{f', killed: {blow}' if blow else ''}", flush=True)
        self.commands[name, "killed" if blow else "ok" if finished.code == 0 else "refused"] += 1
        self.faults.update(["kill"] * bool(blow))
        self._note_lock()
        after, said = self._look(), finished.output[-6000:]
        self._assert_nothing_is_lost(said)
        # Only the links may lag behind a switch, and only if it was cut off.
        stays = ["packages"] if blow else ["packages", "model", "dataset"]
        assert not [part for part in stays if before[part] and not after[part]], (before, after, said)
        if name == "bad add":
            assert finished.code and self._wanted() == wanted, said
        elif finished.code == 0 and name != "clean":
            assert after["packages"] and after["model"] and after["dataset"], (after, said)
            if name in _INSTALLING:
                self._assert_installed(arguments, finished, after)
        elif finished.code and not blow:
            assert self._may_fail(name, finished, had_edits) and "Traceback" not in finished.output, said

    def _assert_installed(self, arguments, finished, seen):
        packages = self._wanted()[0]
        package, __, version = arguments[-1].replace("_", "-").partition("==")
        assert arguments[0] == "apply" or packages.get(package, "") == version, packages
        assert finished.entry["generation"] == seen["generation"] and finished.entry["verified"] == "full"
        assert finished.entry.get("held") or self._locks[seen["generation"][-8:]] == self._wanted(), finished.output
        self.is_damaged = False

    def _may_fail(self, name, finished, had_edits):
        """Only a repair must always succeed."""
        if name in _INSTALLING:
            return name != "repair" and had_edits and "holds someone's changes" in finished.stderr
        is_refusal = finished.code == 3 or (name == "rollback" and re.search(_NO_WAY_BACK, finished.stderr))
        return is_refusal or (self.is_damaged and "hint:" in finished.stderr)

    def _has_edits(self):
        tokens = any(path.is_file() and token in path.read_text() for token, path in self.edits.items())
        return tokens or any(path.is_symlink() for path in self.linked_packages)

    def _run(self, arguments, draw, is_struck):
        """Meanwhile the user types in the stack's file, and a blow may fall after some lines of progress."""
        command, lines = [BIN / "gpurig", *arguments, *self.lab.save(), "--json"], []
        is_long = arguments[0] in _INSTALLING
        point, pause = draw.randrange(2, 14) if is_long else 1, draw.random() * 0.6
        blow = draw.choice([*HOST_KILLS, *(f"controller's {each}" for each in CONTROLLER_KILLS), "connection"])
        with (stdout := self.lab.folder / "stdout").open("w") as file:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": subprocess.PIPE}
            process = subprocess.Popen(command, cwd=self.lab.folder, env=self.lab.env, text=True, **pipes)
        reader = threading.Thread(target=lambda: [lines.append(line) for line in process.stderr], daemon=True)
        reader.start()
        has_hit, started = False, []
        try:
            until(lambda: len(lines) >= point or process.poll() is not None, 900)
            self.comments.append(f"# {mishaps.MARK} {len(self.comments)}\n")
            with self.stack.open("a") as file:
                file.write(self.comments[-1])
            time.sleep(pause * is_struck)
            while is_struck and not has_hit and process.poll() is None:
                started = family(process.pid)
                has_hit = self._strike(blow, started)
                time.sleep(0.03)
            process.wait(900)
        finally:
            kill(family(process.pid) if process.poll() is None else [])
        reader.join()
        process.stderr.close()
        # What the command has started may outlive it for a moment.
        until(lambda: not any(each.command for old in started for each in family(old.pid)[:1]), 300)
        until(lambda: not any(family(each.pid)[1:] for each in sessions(self.host)), 300)
        ended = subprocess.CompletedProcess([], process.returncode, stdout.read_text(), "".join(lines))
        return Finished(ended), blow if has_hit else None

    def _strike(self, blow, processes):
        if blow.startswith("controller"):
            return kill(processes[CONTROLLER_KILLS[blow.split()[1]]])
        return {**HOST_KILLS, "connection": drop_connections}[blow](self.host)

    def _note_lock(self):
        """What a generation of each lock must hold."""
        for lock in (json.loads(path.read_text()) for path in self.lab.locks(self.name)):
            packages = {each["name"]: each["version"] for each in lock["python"] if each["name"].startswith("part-")}
            self._locks[lock["digest"][:8]] = packages, lock["models"][0]["revision"], lock["datasets"][0]["path"]

    def _look(self):
        """Which parts of the current generation work, for someone who uses it."""
        generation = self.env.resolve().name
        packages, weights, data = self._locks.get(generation[-8:], ({}, "", ""))
        script = f"""
            python=$(readlink -f {ROOT}/envs/{self.name})/bin/python
            . {ROOT}/envs/{self.name}/activate.sh && [ "$(command -v python)" = "$python" ] && python -B -
            sha256sum <{ROOT}/models/lab/m/model.safetensors
            readlink -f {ROOT}/datasets/_stacks/{self.name}/mine
        """
        done = self.host.run(script, input=_USE, check=False)
        lines = done.stdout.splitlines()
        return {
            "generation": generation,
            "packages": json.dumps(packages, sort_keys=True) in lines,
            "model": f"{weights}  -" in lines or self.model_link in self.links,
            "dataset": data in lines,
            "said": done.stdout + done.stderr[-1500:],
        }

    def _assert_nothing_is_lost(self, said):
        lost = [path for path, data in self.files.items() if not path.is_file() or path.read_bytes() != data]
        lost += [link for link, target in self.links.items() if not link.is_symlink() or os.readlink(link) != target]
        saved = [path for path in self.root.glob("edits/**/*.py") if path.is_file()]
        for token, path in self.edits.items():
            lost += [] if any(each.is_file() and token in each.read_text() for each in (path, *saved)) else [path]
        lost += [comment for comment in self.comments if comment not in self.stack.read_text()]
        assert not lost, (lost, said)
