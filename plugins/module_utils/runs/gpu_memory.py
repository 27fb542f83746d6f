"""Watches a run's cards, and tells its own lack of GPU memory from memory that a neighbour has taken."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Collection, Mapping, Sequence

from .. import probe
from ..base import process
from ..checks import gpu_leases

OUT_OF_MEMORY = re.compile(
    r"CUDA (?:error: )?out of memory|torch\.(?:cuda\.)?OutOfMemoryError|cudaErrorMemoryAllocation|_STATUS_ALLOC_FAILED"
    r"|Cuda failure (?:2 )?'out of memory'|\[CUDA\]: out of memory|No available memory for the cache blocks"
    r"|larger than the (?:available KV cache memory|maximum number of tokens that can be stored in KV cache)"
    r"|Free memory on device .{0,80} is less than desired|Not enough memory\. Please try to increase --mem-fraction",
    re.IGNORECASE,
)
_OTHER_PROCESS = re.compile(r"Process (\d+) has [\d.]+ [MG]iB memory in use")
_SMI_SECONDS = 20
_SETTLE_SECONDS = (1, 2, 4, 8)


def _rows(query: str, env: Mapping[str, str]) -> list[list[str]] | None:
    program = shutil.which("nvidia-smi", path=f"{env.get('PATH', '')}:/usr/bin:/usr/lib/wsl/lib") or "nvidia-smi"
    outcome = process.run([program, query, "--format=csv,noheader,nounits"], env=env, timeout=_SMI_SECONDS)
    rows = [[cell.strip() for cell in line.split(",")] for line in outcome.output.splitlines()]
    return None if outcome.timed_out else rows


class GpuMemoryWatch:
    def __init__(self, uuids: Sequence[str], env: Mapping[str, str]) -> None:
        self._uuids, self._env = list(uuids), env
        self.own: set[int] = set()
        """Every process that the run has had."""
        self._listed: set[int] = set()
        self._latest: set[int] = set()
        self._hung = False
        self.used_mib: list[int] = []
        self.total_mib: list[int] = []
        self.peak_mib: int | None = None
        """The most that any one card was seen to hold."""

    def _mine(self, query: str, cells: int) -> list[list[int]]:
        # After one hang, each further look would leave another nvidia-smi stuck in the driver.
        rows = None if self._hung else _rows(query, self._env)
        self._hung = rows is None
        mine = [row[1:] for row in rows or () if row[0] in self._uuids and len(row) == cells]
        return [list(map(int, row)) for row in mine if all(map(str.isdigit, row))]

    def sample(self) -> None:
        if self._uuids:
            memory = self._mine("--query-gpu=uuid,memory.used,memory.total", 3)
            self.used_mib, self.total_mib = [used for used, __ in memory], [total for __, total in memory]
            self.peak_mib = max(filter(None, [self.peak_mib, *self.used_mib]), default=None)
            self._latest = {pid for (pid,) in self._mine("--query-compute-apps=gpu_uuid,pid", 2)}
            self._listed |= self._latest

    def peak(self) -> str | None:
        if not self.peak_mib:
            return None
        total = f" of {max(self.total_mib) / 1024:.0f}" if self.total_mib else ""
        return f"peak GPU memory {self.peak_mib / 1024:.1f}{total} GiB"

    def strangers(self, message: str) -> Collection[int]:
        """Other people's processes on the cards, by a fresh look and by the error's own account."""
        self.sample()
        # In a container the driver gives the outer system's process numbers, which tell nothing here.
        if not self._listed & self.own:
            return ()
        return sorted((self._latest | set(map(int, _OTHER_PROCESS.findall(message)))) - self.own)

    def still_busy(self) -> list[str]:
        """Once the run's processes have ended, whatever stays on its cards is a neighbour's."""
        for pause in (0, *_SETTLE_SECONDS) if self._uuids else ():
            time.sleep(pause)
            gpus = [gpu for gpu in probe.collect(gpus_only=True)["gpus"] if gpu["uuid"] in self._uuids]
            if not (busy := [f"GPU {gpu['index']} {why}" for gpu in gpus if (why := gpu_leases.in_use(gpu))]):
                break
        return busy if self._uuids else []

    def neighbours(self, strangers: Collection[int]) -> str:
        return ", ".join([f"process {pid} is not this run's" for pid in strangers] or self.still_busy())
