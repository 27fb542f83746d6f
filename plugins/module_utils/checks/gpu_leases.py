"""Which cards a check may take. Whatever is not known to be idle belongs to a neighbour."""

from __future__ import annotations

import contextlib
import errno
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import probe
from ..base import mutex
from ..base.files import digest
from ..probe.facts import Facts, Gpu
from .model import CheckedEnvironment, GpuNeed

# A display server holds some memory on a card that nobody computes on.
_IDLE_MIB = 500
_IDLE_PERCENT = 5
# No CUDA context is this small, so load on such a card is nobody's work. Without persistence mode it comes from
# nvidia-smi itself, which makes the driver start the card and scrub its memory, each time that it is asked.
_EMPTY_MIB = 32
_SETTLE_SECONDS = (1, 2, 4)


def named(gpus: list[Gpu], names: Iterable[object]) -> list[Gpu]:
    words = [str(name).strip() for name in names]
    prefixes = tuple(word for word in words if word.startswith("GPU-"))
    return [
        gpu
        for gpu in gpus
        if str(gpu["index"]) in words
        or (gpu["uuid"] or "").startswith(prefixes)
        or any(device["uuid"] in words for device in gpu["mig_devices"])
    ]


def are_schedulers(facts: Facts, allowed: object) -> bool:
    """Whether only a job may have this host's cards. `allowed` is `gpurig_gpus`."""
    return facts["scheduler"] is not None and facts["scheduler"]["job"] is None and allowed is None


def _limits(subject: CheckedEnvironment, facts: Facts) -> Iterator[tuple[list[Gpu], str]]:
    """The cards that each limit leaves, and what to say when none is left."""
    gpus, scheduler = facts["gpus"], facts["scheduler"]
    if scheduler and are_schedulers(facts, subject.allowed_gpus):
        yield [], f"{scheduler['name']} hands out this host's GPUs: run inside a job, or name cards in gpurig_gpus"
    # Where a job sees only its own cards, nvidia-smi numbers them anew, and the scheduler's numbers do not apply.
    if scheduler and scheduler["gpus"] is not None and len(scheduler["gpus"]) != len(gpus):
        yield named(gpus, scheduler["gpus"]), f"{scheduler['name']} job {scheduler['job']} has no GPU"
    for visible in (facts["visible_devices"], subject.env.get("CUDA_VISIBLE_DEVICES")):
        if visible is not None:
            # CUDA ignores everything from a negative index on.
            names = f",{visible}".partition(",-")[0].split(",")
            yield named(gpus, names), f"CUDA_VISIBLE_DEVICES={visible!r} leaves no GPU"
    if subject.allowed_gpus is not None:
        allowed = ", ".join(map(str, subject.allowed_gpus))
        yield named(gpus, subject.allowed_gpus), f"gpurig_gpus [{allowed}] leaves no GPU"


def permitted(subject: CheckedEnvironment, facts: Facts) -> tuple[list[Gpu], str | None]:
    """The cards that gpurig may use when they are idle or, if there is none, why."""
    if facts["gpu_status"] in ("broken", "hung"):
        said = " ".join((facts["gpu_error"] or "").split())
        return [], f"the NVIDIA driver is {facts['gpu_status']}: {said}".rstrip(": ")
    gpus = facts["gpus"]
    if not gpus:
        return [], "no GPU is visible"
    for left, reason in _limits(subject, facts):
        gpus = [gpu for gpu in gpus if gpu in left]
        if not gpus:
            return [], reason
    return gpus, None


def can_do(capability: str | None, need: GpuNeed) -> bool:
    """A card of unknown capability is tried: the check then tells."""
    return capability is None or float(capability) >= need.capability


def in_use(gpu: Gpu) -> str | None:
    processes, memory, utilization = gpu["processes"], gpu["memory_used_mib"], gpu["utilization"]
    if gpu["error"] or not gpu["uuid"]:
        return f"is faulty ({gpu['error'] or 'it has no UUID'})"
    if gpu["mig"]:
        return "is split by MIG, which hides its use"
    if processes:
        return f"is busy ({processes} {'process' if processes == 1 else 'processes'})"
    if memory is not None and memory > _IDLE_MIB:
        return f"is busy ({memory} MiB in use)"
    is_empty = memory is not None and memory <= _EMPTY_MIB
    if utilization is not None and utilization > _IDLE_PERCENT and not is_empty:
        return f"is busy ({utilization}% load)"
    hides_memory = memory is None and not gpu.get("unified_memory")
    return "does not report its use" if hides_memory or None in (processes, utilization) else None


def _shows_only_load(gpu: Gpu) -> bool:
    return bool(in_use(gpu)) and not in_use({**gpu, "utilization": 0}) and gpu["utilization"] is not None


def settled(facts: Facts, lags: Callable[[Gpu], object] = _shows_only_load) -> Facts:
    """Looks at the cards again while one `lags`: nvidia-smi shows a job's load for a moment after its end."""
    for pause in _SETTLE_SECONDS:
        if not any(map(lags, facts["gpus"])):
            break
        time.sleep(pause)
        fresh = probe.collect(gpus_only=True)
        facts = {**facts, "gpus": fresh["gpus"], "gpu_status": fresh["gpu_status"], "gpu_error": fresh["gpu_error"]}
    return facts


def _claim_name(uuid: str) -> str:
    return f"gpurig/{digest(socket.gethostname())}/{uuid}"


def _claim(uuid: str, leases: contextlib.ExitStack) -> bool:
    """A lease that other roots and other users see: an abstract socket needs no file, and ends with its process."""
    try:
        leases.enter_context(socket.socket(socket.AF_UNIX)).bind("\0" + _claim_name(uuid))
    except OSError as error:
        return error.errno != errno.EADDRINUSE
    return True


def _is_claimed(uuid: str) -> bool:
    try:
        return f" @{_claim_name(uuid)}\n".encode() in Path("/proc/net/unix").read_bytes()
    except OSError:
        return False


@dataclass(frozen=True)
class CardChoice:
    cards: list[Gpu]
    left_out: list[str]
    """A sentence for each card that was passed over."""
    obstacle: str | None = None


def _choose(
    need: GpuNeed, subject: CheckedEnvironment, facts: Facts, leases: contextlib.ExitStack | None
) -> CardChoice:
    gpus, reason = permitted(subject, facts)
    if reason:
        return CardChoice([], [], reason)

    def lease(uuid: str) -> bool:
        path = subject.leases / uuid
        if leases is None:
            return mutex.holder(path) is None and not _is_claimed(uuid)
        return leases.enter_context(mutex.try_hold(path)) and _claim(uuid, leases)

    cards: list[Gpu] = []
    left_out = []
    for gpu in gpus:
        if len(cards) == need.most:
            break
        why = in_use(gpu)
        if not can_do(gpu["compute_capability"], need):
            why = f"is below compute capability {need.capability}"
        if why or not lease(str(gpu["uuid"])):
            left_out.append(f"GPU {gpu['index']} {why or 'is taken by another gpurig'}")
        else:
            cards.append(gpu)
    if len(cards) >= need.least:
        return CardChoice(cards, left_out)
    lack = "no GPU is idle" if need.least == 1 else f"it needs {need.least} idle GPUs, and found {len(cards)}"
    return CardChoice([], left_out, f"{lack}: {', '.join(left_out)}".rstrip(": "))


def choose(need: GpuNeed, subject: CheckedEnvironment, facts: Facts) -> CardChoice:
    """The cards that `take` would give now. It only reads."""
    return _choose(need, subject, facts, None)


@contextlib.contextmanager
def take(need: GpuNeed, subject: CheckedEnvironment, facts: Facts) -> Iterator[CardChoice]:
    """Lease idle cards for the block, so that two gpurigs never share one."""
    with contextlib.ExitStack() as leases:
        yield _choose(need, subject, facts, leases)
