"""A command on a pseudo-terminal, as a person would use it."""

import contextlib
import os
import re

import pexpect

from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import plain_text


@contextlib.contextmanager
def terminal(argv, env, cwd=None, size=(40, 160)):
    program, *arguments = map(os.fspath, argv)
    env = {**env, "TERM": "xterm"}
    child = pexpect.spawn(program, arguments, 120, env=env, cwd=cwd, encoding="utf-8", dimensions=size)
    try:
        yield child
    finally:
        child.close(force=True)


def answer(child, line, prompt):
    """What a shell prints for `line`, up to its next prompt."""
    child.sendline(f"echo BE''GIN; {line}; echo E''ND")
    child.expect(r"(?s)BEGIN\r\n(.*)END\r\n")
    said = plain_text(child.match[1]).strip()
    child.expect(re.escape(prompt))
    return said


def ending(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus
