"""Reads nvidia-smi's answers, and tells a host without a GPU from one whose driver is broken."""

from __future__ import annotations

import itertools
import re

from .card_capabilities import capability_of
from .facts import Gpu, GpuStatus, MigDevice
from .output import Output, number

_ROW = re.compile(r"\s*(\d+), ([^,]*), (.*), ([^,]*), ([^,]*), ([^,]*)")
_VERSION = r"\d+\.\d+(?:\.\d+)?"
_LOST = "Unable to determine the device handle"
_DEAD_CELL = re.compile(r"GPU is lost|GPU requires reset")
_SICK_CELL = re.compile(rf"{_DEAD_CELL.pattern}|Unknown Error|ERR!")
# What the tool also says where it is installed on a machine that has no card.
_NOTHING_TO_DRIVE = re.compile(r"couldn't communicate with|No devices were found|couldn't find libnvidia-ml|Not Loaded")


def _card_sections(output: Output) -> list[str]:
    return ["cards", *itertools.takewhile(output.ran, (f"card.{index}" for index in itertools.count()))]


def _rows(output: Output) -> list[re.Match[str]]:
    lines = (line for section in _card_sections(output) for line in output.lines(section))
    return [row for row in map(_ROW.fullmatch, lines) if row]


def _messages(output: Output, section: str) -> list[str]:
    return [line.strip() for line in output.lines(section) if line.strip() and not _ROW.fullmatch(line)]


def _mig_devices(output: Output) -> dict[str, list[MigDevice]]:
    by_card: dict[str, list[MigDevice]] = {}
    devices: list[MigDevice] = []
    for line in output.lines("list"):
        if card := re.match(r"GPU \d+: .*\(UUID: (\S+)\)", line):
            devices = by_card.setdefault(card[1], [])
        elif device := re.match(r"\s+MIG (\S+)\s+Device\s+\d+: \(UUID: (\S+)\)", line):
            devices.append({"profile": device[1], "uuid": device[2]})
    return by_card


def _processes(output: Output, uuid: str) -> int | None:
    owners = [line.split(",")[0].strip() for line in _messages(output, "apps") if not line.startswith("WARNING")]
    owners = [owner for owner in owners if not owner.startswith("No running")]
    if output.code("apps") not in (0, 14) or not all(owner.startswith("GPU-") for owner in owners):
        return None
    return owners.count(uuid)


def _card(output: Output, row: re.Match[str]) -> Gpu:
    index, uuid, name, __, total, used = (cell.strip() for cell in row.groups())
    capability, utilization, mig = (
        output.pairs(section, ", ").get(uuid, "").strip() for section in ("capability", "utilization", "mig")
    )
    devices = _mig_devices(output).get(uuid, [])
    sick = _SICK_CELL.search(row[0]) or _DEAD_CELL.search(f"{capability} {utilization} {mig}")
    identified = uuid.startswith("GPU-")
    card: Gpu = {
        "index": int(index),
        "uuid": uuid if identified else None,
        "name": None if name.startswith("[") or name in ("", "N/A", "ERR!") else name,
        "compute_capability": capability if re.fullmatch(r"\d+\.\d+", capability) else capability_of(name),
        "memory_total_mib": number(total),
        "memory_used_mib": number(used),
        "utilization": number(utilization),
        "processes": _processes(output, uuid) if identified and not sick else None,
        "mig": mig == "Enabled" or bool(devices),
        "mig_devices": devices,
        "error": sick[0] if sick else None,
    }
    if total == used and total in ("[N/A]", "[Not Supported]") and not card["mig"]:
        card["unified_memory"] = True
    return card


def _lost_card(index: int, error: str) -> Gpu:
    return {
        "index": index,
        "uuid": None,
        "name": None,
        "compute_capability": None,
        "memory_total_mib": None,
        "memory_used_mib": None,
        "utilization": None,
        "processes": None,
        "mig": False,
        "mig_devices": [],
        "error": error,
    }


def cards(output: Output) -> list[Gpu]:
    found = {int(row[1]): _card(output, row) for row in _rows(output)}
    # A lost card is named by its bus address only, so it takes the first index that no other card has.
    losses = (line for section in _card_sections(output) for line in _messages(output, section) if _LOST in line)
    free = (index for index in itertools.count() if index not in found)
    for message in dict.fromkeys(losses):
        index = next(free)
        found[index] = _lost_card(index, message)
    return [found[index] for index in sorted(found)]


def _loaded_module(output: Output) -> str | None:
    match = re.search(rf"NVRM version:.*?\s({_VERSION})\s", output.text("module") + "\n")
    return match[1] if match else None


def driver(output: Output) -> str | None:
    for row in _rows(output):
        if re.fullmatch(_VERSION, row[4].strip()):
            return row[4].strip()
    return _loaded_module(output)


def driver_cuda(output: Output) -> str | None:
    match = re.search(r"CUDA(?: UMD)? Version\s*:\s*(\d+\.\d+)", output.text("banner"))
    return match[1] if match else None


def _hang(output: Output) -> str | None:
    for section in _card_sections(output):
        if (seconds := output.gave_up_after(section)) is not None:
            return f"nvidia-smi did not answer within {seconds} s"
    return None


def _has_pci_card(output: Output) -> bool:
    # Class 03 is a display or 3D controller. NVIDIA also makes bridges and audio functions.
    return any(line.startswith("0x03") for line in output.lines("nvidia_pci"))


def _without_tool(output: Output) -> tuple[GpuStatus, str | None]:
    if output.lines("smi_denied"):
        return "broken", f"{output.lines('smi_denied')[0]} is not executable"
    if output.lines("smi_empty"):
        # A container that was started without its GPUs, as in AutoDL's no-GPU mode. It still sees the host's driver.
        return "none", None
    if output.gave_up_after("module") is not None:
        return "hung", "/proc/driver/nvidia/version did not answer"
    if module := _loaded_module(output):
        return "broken", f"driver {module} is loaded, but nvidia-smi is missing (in a container: no GPU was passed in)"
    if _has_pci_card(output):
        return "broken", "an NVIDIA card is on the PCI bus, but no NVIDIA driver is loaded and nvidia-smi is missing"
    return "none", None


def _failure(output: Output) -> str:
    code = output.code("cards") or 0
    ending = f"was ended by signal {code - 128}" if 128 < code < 160 else f"listed no card and ended with status {code}"
    return "\n".join(_messages(output, "cards")[:6]) or f"nvidia-smi {ending}"


def status(output: Output, gpus: list[Gpu], *, wsl: bool, withheld: bool) -> tuple[GpuStatus, str | None]:
    """`withheld` says that the host may hide its cards from us on purpose, as a scheduler or AutoDL does."""
    if hang := _hang(output):
        return "hung", hang
    if not output.ran("cards"):
        return _without_tool(output)
    if gpus:
        lines = (line for section in ("cards", "banner") for line in _messages(output, section))
        notes = [f"GPU {gpu['index']}: {gpu['error']}" for gpu in gpus if gpu["error"]]
        notes += dict.fromkeys(line for line in lines if line.startswith("WARNING"))
        return "ok" if any(not gpu["error"] for gpu in gpus) else "broken", "\n".join(notes) or None
    failure = _failure(output)
    if withheld and "No devices were found" in failure:
        return "none", failure
    # WSL and some sandboxes show no card on the bus even where there is one.
    bus_shows_none = output.text("pci") == "yes" and not wsl and not _has_pci_card(output)
    if bus_shows_none and not _loaded_module(output) and _NOTHING_TO_DRIVE.search(failure):
        return "none", failure
    return "broken", failure
