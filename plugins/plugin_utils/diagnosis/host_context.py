"""What is known of the host and the environment that a finding is about."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...module_utils.base.errors import GpurigError
from ...module_utils.probe.facts import Facts
from ..config.settings import Settings
from ..inventory import host_hardware, partition
from ..planner.model import Hardware
from ..transport.remote import Shell


@dataclass(frozen=True)
class HostContext:
    name: str = "this host"
    hardware: Hardware | None = None
    facts: Facts | None = None
    shell: Shell | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of python, torch, vllm, sglang and flash-attn, where they are known."""
    managed: bool = False
    """gpurig built the environment, so it is mended through its stack and not with pip."""

    @classmethod
    def of(
        cls, host: Shell, settings: Settings, versions: Mapping[str, str] | None = None, facts: Facts | None = None
    ) -> HostContext:
        """Probes the host, unless its facts are given. Declared hardware wins over probed."""
        facts = facts or host_hardware.probe(host, settings.root)
        hardware = host_hardware.declared_hardware(settings)
        if not hardware and not host_hardware.driver_fault(host.name, facts):
            try:
                hardware = host_hardware.probed_hardware(partition.facts_for_work(host, settings, facts))
            except GpurigError:
                hardware = None
        return cls(host.name, hardware, facts, host, versions or {})

    def knowing(self, versions: Mapping[str, str]) -> HostContext:
        return replace(self, versions={**versions, **self.versions})
