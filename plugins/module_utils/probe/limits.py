"""The CPUs and memory that a process may really use. nproc and free ignore cgroup quotas."""

from __future__ import annotations

import posixpath
import re

from .output import Output, number

_MOST_CPUS = 1 << 16


def _levels(output: Output) -> list[dict[str, str]]:
    """For each cgroup from ours upwards: its files by name, and the entries of its memory.stat."""
    levels: dict[str, dict[str, str]] = {}
    for line in output.lines("cgroup"):
        path, __, value = line.rpartition(":")
        folder, name = posixpath.split(path)
        if name == "memory.stat":
            name, __, value = value.partition(" ")
        levels.setdefault(folder, {})[name] = value
    return list(levels.values())


def _cpu_set(text: str) -> set[int]:
    members: set[int] = set()
    for span in text.split(","):
        first, last = number(span.split("-")[0]), number(span.split("-")[-1])
        if first is not None and last is not None:
            members.update(range(first, min(last, _MOST_CPUS) + 1))
    return members


def cpus(output: Output) -> float | None:
    # The affinity mask already reflects a cpuset, but it can name CPUs that are not plugged in.
    allowed = _cpu_set(output.pairs("status", ":").get("Cpus_allowed_list", ""))
    online = _cpu_set(output.pairs("file", ":").get("/sys/devices/system/cpu/online", ""))
    bounds: list[float | None] = [len(allowed & online or allowed), number(output.text("processors"))]
    for level in _levels(output):
        v1 = f"{level.get('cpu.cfs_quota_us')} {level.get('cpu.cfs_period_us')}"
        quota, __, period = level.get("cpu.max", v1).partition(" ")
        if number(quota) and number(period):
            bounds.append(int(quota) / int(period))
    return min((float(bound) for bound in bounds if bound), default=None)


def _meminfo(output: Output, key: str) -> int | None:
    kib = number(output.pairs("status", ":").get(key, "").replace("kB", ""))
    return None if kib is None else kib * 1024


def memory(output: Output) -> tuple[int | None, int | None]:
    """The total and the available bytes."""
    totals = [_meminfo(output, "MemTotal")]
    available = _meminfo(output, "MemAvailable")
    rooms = [_meminfo(output, "MemFree") if available is None else available]
    for level in _levels(output):
        names = ("memory.max", "memory.high", "memory.limit_in_bytes", "hierarchical_memory_limit")
        limit = least([number(level.get(name)) for name in names])
        if limit is None:
            continue
        used = number(level.get("memory.current") or level.get("memory.usage_in_bytes")) or 0
        # Usage counts the page cache, which the kernel gives back on demand.
        cache = sum(
            number(level.get(f"total_{name}") or level.get(name)) or 0 for name in ("active_file", "inactive_file")
        )
        totals.append(limit)
        rooms.append(max(0, limit - max(0, used - cache)))
    return least(totals), least(rooms)


def least(values: list[int | None]) -> int | None:
    return min((value for value in values if value is not None), default=None)


def load(output: Output) -> float | None:
    found = re.match(r"\s*([0-9]{1,9}(\.[0-9]+)?)\b", output.pairs("file", ":").get("/proc/loadavg", ""))
    return float(found[1]) if found else None


def shm_bytes(output: Output) -> int | None:
    size, __, blocks = output.text("shm").partition(" ")
    return int(size) * int(blocks) if number(size) and number(blocks) else None
