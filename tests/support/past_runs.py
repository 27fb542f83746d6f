"""Folders of runs that have ended, written as a supervisor writes them, without the wait for one."""

import hashlib
import json
import socket
import sys
import time

from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import RunFolder
from ansible_collections.gpurig.lab.plugins.module_utils.runs.logs import LogReader
from ansible_collections.gpurig.lab.plugins.module_utils.runs.metrics import MetricsFile
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.host_tools import RUNTIME
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import Run, definition

ODD = """</td></script>"'$(touch x) {{ 6 * 7 }} <img src=x onerror="document.title='ran'">\x1b[2J\n奖励"""


def root_with_runtime(root):
    (root / "tools").mkdir(parents=True)
    (root / "tools" / RUNTIME).write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (root / "tools" / RUNTIME).chmod(0o755)
    return root


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def logged(folder, log):
    """One start of the run."""
    reader, saved = LogReader(folder.record["definition"]["framework"]), MetricsFile(folder.metrics)
    folder.log.write_text(log)
    for line in log.splitlines():
        reader.feed(line)
    reader.end()
    saved.save(reader.unsaved)
    folder.job.update({"progress": saved.latest})
    return folder


def past_run(root, run_id, log="", framework="none", code=None, packages=None, age=60, **record):
    folder, started = RunFolder(root / "runs" / run_id), time.time() - age
    wanted = definition({"run": Run(command=["python", "train.py"], framework=framework)}, "run")
    known = {"id": run_id, "stack": "rl", "name": "run", "state": "finished", "host": socket.gethostname()}
    known |= {"started": started, "ended": started + 30, "attempt": 1, "gpus": [], "arguments": [], "processes": []}
    known |= {"prefix": str(root), "identity": "0", "progress": {}, "samples": [], "warnings": [], "format": 1}
    if code:
        manifest = {name: f"f:{hashlib.sha256(text.encode()).hexdigest()}" for name, text in code.items()}
        write(folder.path / "code", code), write(folder.path, {"manifests/code.json": json.dumps(manifest)})
        sent = {"id": "0", "origin": "/home/me", "commit": None, "files": len(code), "bytes": 0}
        known["snapshots"] = {".": {**sent, "folder": "code", "manifest": "manifests/code.json"}}
    folder.job.update({**known, "definition": wanted, **record})
    pins = [{"name": name, "version": version} for name, version in (packages or {}).items()]
    write(folder.path, {"lock.json": json.dumps({"python": pins})})
    return logged(folder, log)
