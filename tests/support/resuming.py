"""`pytest --resume RECORD`: a long run of tests goes on from where it stopped.

A test is left out only if it has passed on exactly the present code. After a change all run again, and the files with
tests that have never passed come first.
"""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest


def code_digest(checkout):
    """Of all files that git does not ignore, but for the docs."""
    argv = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!docs", ":!/*.md"]
    names = subprocess.run(argv, cwd=checkout, capture_output=True, check=True).stdout.split(b"\0")
    digest = hashlib.sha256()
    for name in sorted(names):
        if (path := checkout / os.fsdecode(name)).is_file():
            digest.update(name + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


class Resuming:
    def __init__(self, record, checkout):
        self.record, self.code = record, code_digest(checkout)
        self.passed_on = json.loads(record.read_text()) if record.exists() else {}
        self.wanted, self.passing = [], set()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        self.wanted = [item.nodeid for item in items]
        config.hook.pytest_deselected(items=[item for item in items if self.passed_on.get(item.nodeid) == self.code])
        items[:] = [item for item in items if self.passed_on.get(item.nodeid) != self.code]
        new = {item.path for item in items if item.nodeid not in self.passed_on}
        items.sort(key=lambda item: item.path not in new)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.passing.add(report.nodeid)
        elif report.when == "teardown":
            self.passed_on.pop(report.nodeid, None)
            if report.passed and report.nodeid in self.passing:
                self.passed_on[report.nodeid] = self.code
            (partial := self.record.with_suffix(".partial")).write_text(json.dumps(self.passed_on, indent=0))
            partial.replace(self.record)

    @property
    def done(self):
        return sum(self.passed_on.get(test) == self.code for test in self.wanted)

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.done:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.line(f"{self.done} of {len(self.wanted)} tests have passed on this code, by {self.record}")


def pytest_addoption(parser):
    parser.addoption("--resume", type=Path, metavar="RECORD", help="leave out the tests that have passed on this code")


def pytest_configure(config):
    if record := config.getoption("resume"):
        config.pluginmanager.register(Resuming(record.absolute(), config.rootpath))
