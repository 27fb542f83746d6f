"""What is known of the host and the environment that a finding is about."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...module_utils.base.errors import GpurigError
from ...module_utils.probe.facts import Facts
from ..config.settings import Settings
from ..inventory import host_hardware, partition
from ..inventory.project import Project
from ..planner.model import Hardware
from ..stack.data import COMPONENT_KEYS
from ..transport.controller import Controller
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
    controller: Controller | None = None
    """Without it, no index is asked."""
    project: Project | None = None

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
        return cls(host.name, hardware, facts, versions=versions or {}).reaching(host, Project(settings))

    def reaching(self, host: Shell, project: Project) -> HostContext:
        controller = Controller.of(project.settings, host.is_local, host.say)
        return replace(self, shell=host, controller=controller, project=project)

    def pins_of(self, name: str) -> list[str]:
        """What the stack of that name asks for. torch and the engines count as pinned, since the planner chose them."""
        pins = [f"{each}=={version}" for each, version in self.versions.items() if each in COMPONENT_KEYS]
        with suppress(GpurigError):
            for stack in (each.stack for each in (self.project.stacks if self.project else ())):
                pins += [*stack.packages, *stack.constraints] * (stack.name == name)
        return [each.partition("+")[0] for each in pins]

    def knowing(self, versions: Mapping[str, str]) -> HostContext:
        return replace(self, versions={**versions, **self.versions})
