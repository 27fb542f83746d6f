"""Runs in a generation's own Python: compiles the files in a list, or names the broken ones among compiled files."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import marshal
import os
import sys
from importlib.util import MAGIC_NUMBER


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


def compile_one(path: str) -> None:
    """Packages ship files that are not valid for this Python, so only one that cannot be written is an error."""
    import py_compile

    try:
        written = str(py_compile.compile(path, doraise=True))
    except (py_compile.PyCompileError, FileNotFoundError, FileExistsError):
        return
    # On a full disk Python may cut a file short unawares, and would then fail at every import of it.
    if is_broken(written):
        os.remove(written)
        raise OSError(28, os.strerror(28), written)


def main(listing: str, jobs: str) -> None:
    # Imported here, since every apply imports this file, and few run it.
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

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
