"""How a check says that it failed, or could not run."""

# It runs as a program of its own, with no AnsibleModule. pylint: disable=ansible-bad-function
from __future__ import annotations

import re

# How CUDA libraries complain when they are imported without a driver, or with every card hidden.
_MISSES_GPU = re.compile(
    r"libcuda\.so|libnvidia-ml\.so|no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device"
    r"|0 active drivers|CUDA_VISIBLE_DEVICES is set to empty|No accelerator .* available"
    r"|CUDA driver version is insufficient"
)


class Failed(Exception):
    """The check ran, and what it measured is wrong."""


class CannotRun(Exception):
    """The check proves nothing either way."""


def require(condition: object, message: str) -> None:
    """Like `assert`, but PYTHONOPTIMIZE cannot turn it off."""
    if not condition:
        raise Failed(message)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    return chain


def misses_gpu(error: BaseException) -> bool:
    return bool(_MISSES_GPU.search(str(_chain(error)[-1])))


def _one_line(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    if any(line.startswith("Traceback (most recent call last)") for line in lines):
        # A worker's error carries the worker's whole traceback.
        return next(
            (line for line in reversed(lines) if re.match(r"[\w.]+(Error|Exception|Failed): ", line)), lines[-1]
        )
    return f"{type(error).__name__}: {' '.join(lines[:2])}".rstrip(": ")


def describe(error: BaseException) -> str:
    if isinstance(error, (Failed, CannotRun)):
        return str(error)
    root = _chain(error)[-1]
    return _one_line(error) if root is error else f"{_one_line(root)}, which led to {_one_line(error)}"


def listing(items: list[str], most: int = 3) -> str:
    """The first few of `items` for the detail. The log gets them all."""
    if len(items) <= most:
        return "; ".join(items)
    print("\n".join(items))
    return "; ".join(items[:most]) + f"; and {len(items) - most} more in the log"
