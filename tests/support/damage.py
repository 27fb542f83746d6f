"""What crashes and people leave on a host: spoiled state files, dead holders' locks, and noisy shells."""

import contextlib
import os

from tests.support.faults import NAME
from tests.support.hosts import UID

DAMAGE = {
    "emptied": lambda data, draw: b"",
    "cut": lambda data, draw: data[: draw.randrange(len(data) // 2 + 1)],
    "noise": lambda data, draw: draw.randbytes(len(data)),
    "other": lambda data, draw: draw.choice([b"{}", b"[]", b"null", b'{"format": 1}']),
}
OF_GENERATION = ["lock.json", "generation.json", "units/*.json", "checks/*.json"]
OF_GENERATION = [f"envs/{NAME}/.gpurig/{pattern}" for pattern in OF_GENERATION]
OF_GENERATION += ["models/Lab/Tiny*/.gpurig-verified.json"]
OF_ROOT = ["hosts/*.json", "hosts/*/*.json", "cache/hashes/*.json", "tools/ca.pem"]
NOISE = """printf '欢迎 \\377\\n{"failed": true, "msg": "from .bashrc"}\\nno line end'; echo 'quota: 99%' >&2\n"""


def damage(host, root, patterns, kind, draw):
    """By a rename, so that a hard link does not carry it further."""
    for pattern in patterns:
        paths = sorted(filter(os.path.isfile, host.path(root).glob(pattern)))
        assert paths, pattern
        for path in paths:
            data = DAMAGE[kind](path.read_bytes(), draw)
            path.unlink()
            path.write_bytes(data)
            os.chown(path, UID, UID)


def leave_dead_locks(host, root):
    """Of a process that has ended, of one whose number another has by now, and of a host that has gone silent."""
    name = host.name
    holders = {f"stack-{NAME}": f"{name} 4000000 1", f"stack-{NAME}.break": "?", "conda-cache": f"{name} 1 1"}
    for lock, holder in {**holders, "hosts": "another-host 7 1"}.items():
        leave_lock(host, f"{root}/mutex/{lock}", holder)


def leave_lock(host, path, holder, minutes=6):
    host.run(f"ln -s '{holder}' {path} && touch -h -d '{minutes} minutes ago' {path}")


@contextlib.contextmanager
def start_up_file(host, text):
    path = host.path(f"{host.home}/.bashrc")
    before, status = path.read_text(), path.stat()
    path.write_text(text)
    try:
        yield
    finally:
        path.write_text(before)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
