"""Runs in a generation's own Python: compiles the files in a list, or names the broken ones among compiled files."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import gc
import marshal
import os
import struct
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source

_WORD = 0xFFFFFFFF


def is_broken(path: str | bytes) -> bool:
    """Whether this Python would take the file for its own bytecode, and could not read it."""
    try:
        with open(path, "rb") as stream:
            data = stream.read()
        if MAGIC_NUMBER.startswith(data[:4]):
            marshal.loads(data[16:])
    except OSError:
        return False
    except (EOFError, ValueError, TypeError, SystemError, MemoryError):
        return True
    return False


def _begins(path: str, head: bytes) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        return stream.read(len(head)) == head
    return False


def compile_one(path: str) -> None:
    """Packages ship files that are not valid for this Python, so only one that cannot be written is an error."""
    target = cache_from_source(path)
    try:
        with open(path, "rb") as stream:
            status = os.fstat(stream.fileno())
            head = MAGIC_NUMBER + struct.pack("<III", 0, int(status.st_mtime) & _WORD, status.st_size & _WORD)
            # conda's Python brings its own.
            if _begins(target, head) and not is_broken(target):
                return
            source = stream.read()
    except FileNotFoundError:
        return
    try:
        data = head + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
    except Exception:
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    # py_compile would not notice that a full disk has cut the file short, and every import of it would then fail.
    part, mode = f"{target[:-4]}.{os.getpid()}.pyc", status.st_mode & 0o666 | 0o200
    try:
        with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as written:
            written.write(data)
        os.replace(part, target)
    except OSError as error:
        with contextlib.suppress(FileNotFoundError):
            os.remove(part)
        raise OSError(error.errno, error.strerror, target) from None


def main(listing: str, jobs: str) -> None:
    # Imported here, since every apply imports this file, and few run it.
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    gc.disable()
    with open(listing, encoding="utf-8") as stream:
        paths = stream.read().splitlines()
    with ProcessPoolExecutor(int(jobs), multiprocessing.get_context("fork")) as pool:
        try:
            list(pool.map(compile_one, paths, chunksize=32))
        except BrokenExecutor:
            sys.exit("one of the compiling processes was killed")
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    if sys.argv[1:]:
        main(*sys.argv[1:])
    else:
        sys.stdout.buffer.write(b"\0".join(path for path in sys.stdin.buffer.read().split(b"\0") if is_broken(path)))
