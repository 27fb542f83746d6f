"""The real `crontab` over a spool of the test's own, and a webhook on loopback."""

import json
import os
import shlex
import shutil
import subprocess

from tests.support.hosts import lacking
from tests.support.serving import Reply, Server

SPOOL = "/var/spool/cron/crontabs"


class Crontab:
    """With `path` as PATH, `crontab` runs in a private mount, and the machine's own tables stay as they are."""

    def __init__(self, folder):
        real = shutil.which("crontab")
        if os.geteuid() != 0 or not real or not os.path.isdir(SPOOL):
            lacking("these tests need root and Debian's cron, which .ci/run installs")
        self.spool, self.command = folder / "spool", folder / "cron-bin/crontab"
        self.spool.mkdir()
        self.command.parent.mkdir()
        inner = f'mount --bind {shlex.quote(str(self.spool))} {SPOOL} && exec {real} "$@"'
        self.command.write_text(f'#!/bin/sh\nexec unshare --mount sh -c {shlex.quote(inner)} sh "$@"\n')
        self.command.chmod(0o755)
        self.path = f"{self.command.parent}:{os.environ['PATH']}"

    def read(self):
        return subprocess.run([self.command, "-l"], capture_output=True, check=False).stdout

    def write(self, table):
        subprocess.run([self.command, "-"], input=table, check=True)


def as_cron(entry, home):
    """Run an entry as cron does: up to its first bare %, through sh, with cron's own few variables."""
    command = entry.split(None, 5)[5].replace("\\%", "\0").partition("%")[0].replace("\0", "%")
    env = {"HOME": str(home), "LOGNAME": "root", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    return subprocess.run(
        ["/bin/sh", "-c", command], env=env, cwd=home, stdin=subprocess.DEVNULL, check=False
    ).returncode


class Webhook(Server):
    """`address` is for Apprise, and `secret` is the part of it that must never be shown."""

    secret = "s3cr3t-token"

    def __enter__(self):
        self.messages, self.status = [], 200
        super().__enter__()
        self.address = f"json://127.0.0.1:{self.port}/hook/{self.secret}"
        return self

    def serve(self, handler):
        request = self.record(handler, handler.path)
        message = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        self.messages += [message] * (self.status == 200 and self.secret in request.path)
        self.send(handler, request, Reply(self.status))
