"""Calls gpurig's modules on one host, with its root, its settings and a lock."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from ...module_utils.base.errors import GpurigError, certain
from ...module_utils.base.files import digest
from ...module_utils.contract.lock import Lock
from ...module_utils.contract.requests import Module, Request, Result
from ...module_utils.contract.results import Answer
from ...module_utils.contract.settings import HostSettings, Secrets
from ...module_utils.contract.sharing import Visit
from ...module_utils.downloads import disk_space
from ...module_utils.probe.facts import Facts, RootFacts
from ...module_utils.root_state import offline_inbox
from ..config.settings import Settings
from ..inventory import host_hardware
from ..lock import host_tools
from ..lock.conda import with_real_channels
from ..offline.delivery import Delivery
from ..offline.parcels import Supplier
from ..offline.push import Uploader
from ..transport.code_cache import HostCode
from ..transport.controller import Controller, hf_token, modelscope_token
from ..transport.remote import Remote
from . import guest, metering
from .bootstrap import adopt_moved_runtime, bootstrap, discard_damaged_tools, missing_tools

if TYPE_CHECKING:
    from ..offline.bundle import Bundle

_SMALL_MEMORY = 4 << 30
_DOWNLOADING = ("conda_packages", "python_packages", "nvidia_archives", "extension")


class KnownHost(TypedDict):
    """What later tasks need not probe again. `indexes` and `unreachable` are one stack's."""

    root: str
    small_host: bool
    indexes: dict[str, list[str]]
    unreachable: NotRequired[list[str]]
    cache: NotRequired[str]
    guest: NotRequired[Visit]


@dataclass
class Session:
    host: Remote
    settings: Settings
    known: KnownHost
    facts: Facts | None = None
    offered: Sequence[str] = ()
    """The extensions of which the controller's store holds a wheel, once someone has looked."""

    @classmethod
    def open(cls, host: Remote, settings: Settings, facts: Facts | None = None) -> Session:
        facts = facts or host_hardware.probe(host, settings.root)
        root = host_hardware.usable_root(host.name, facts, settings.root is not None)
        small = (facts["memory_bytes"] or _SMALL_MEMORY) < _SMALL_MEMORY
        known: KnownHost = {"root": root["path"], "small_host": small, "indexes": {}}
        if visit := guest.enter(host, root, settings.guest_dir):
            known["guest"] = visit
        return cls(host, settings, known, facts)

    @property
    def visit(self) -> Visit | None:
        """If the root is another Unix user's."""
        return self.known.get("guest")

    def require_owner(self) -> None:
        if self.visit:
            raise guest.refusal(self.host.name, self.root, self.visit["owner"])

    @property
    def own_folder(self) -> str:
        """Where this user writes."""
        return self.visit["place"] if self.visit else self.root

    @property
    def python(self) -> str:
        return f"{self.own_folder}/tools/{host_tools.RUNTIME}"

    def _admit(self, module: str) -> None:
        """A guest applies nothing, so their first call leaves the copy of the modules."""
        if module not in guest.ALLOWED:
            self.require_owner()
        if self.visit and (name := (code := HostCode(self.host, self.python)).folder[-16:]) not in self.visit["code"]:
            code.provide()
            self.visit["code"].append(name)

    @property
    def root(self) -> str:
        return self.known["root"]

    @property
    def probed(self) -> Facts:
        """The facts of a session that `open` made."""
        return certain(self.facts)

    @property
    def root_facts(self) -> RootFacts:
        return certain(self.probed["root"])

    @property
    def has_runtime(self) -> bool:
        return self.facts is None or host_tools.RUNTIME in self.root_facts["tools"]

    def require_runtime(self) -> None:
        if not self.has_runtime and (origin := self.root_facts.get("moved_from")):
            what = f"{self.root} on {self.host.name} was copied or moved from {origin}"
            raise GpurigError(what, "an environment works at one path only", "`gpurig apply` installs it again here")
        if not self.has_runtime:
            raise GpurigError(f"nothing is installed under {self.root} on {self.host.name}", hint="apply first")

    @property
    def disk_reserve(self) -> int:
        return int(self.settings.disk_reserve_gib * (1 << 30))

    @cached_property
    def controller(self) -> Controller:
        controller = Controller.of(self.settings, self.host.is_local, self.host.say)
        return replace(controller, cache=Path(self.known["cache"])) if "cache" in self.known else controller

    @cached_property
    def bundle(self) -> Bundle | None:
        if not self.settings.bundle:
            return None
        # Imported here, as `Downloads` is below, since most tasks need neither.
        from ..offline.bundle import Bundle

        return Bundle.open(self.settings.bundle)

    @property
    def bundled_names(self) -> list[str]:
        """The extensions of which the bundle holds a wheel."""
        return [key.rpartition("-")[0] for key in self.bundle.wheels] if self.bundle else []

    @property
    def supplier(self) -> Supplier:
        from ..offline.downloads import Downloads

        return self.bundle or Downloads(self.controller.with_indexes(self.known["indexes"]))

    @property
    def courier(self) -> Uploader:
        return Uploader(self.host, self.root, f"{self.root}/{offline_inbox.FOLDER}", self.disk_reserve)

    @property
    def is_offline(self) -> bool:
        return self.settings.offline or bool(self.settings.bundle)

    @property
    def can_relay(self) -> bool:
        """Whether the controller may reach what the host does not."""
        return not self.host.is_local or self.settings.controller_mirrors is not None

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.supplier, self.courier, is_relay=not self.is_offline)

    @property
    def tool_names(self) -> dict[str, str]:
        return host_tools.tool_names(self.settings.mirrors) | (self.bundle.tool_names if self.bundle else {})

    def keep_cache_under_root(self) -> None:
        """When the controller is the host, its cache too must stay out of the home folder."""
        if self.host.is_local and "GPURIG_CACHE_DIR" not in os.environ and (self.visit or self.root_facts["writable"]):
            self.known["cache"] = f"{self.own_folder}/cache/controller"

    @property
    def wheel_store(self) -> Path:
        return self.controller.wheel_store(self.settings)

    @property
    def has_lost_runtime(self) -> bool:
        """Whether gpurig's Python is there, and yet cannot be started."""
        return not self.has_runtime and f"runtime-{host_tools.RUNTIME}" in self.root_facts["tools"]

    def provide_tools(self, need: disk_space.DiskNeed, deep: bool = False) -> bool:
        """Install the tools that are missing or damaged, after a preflight for them and `need`. True if it did."""
        self.require_owner()
        if self.facts is None:
            return False
        if is_moved := "moved_from" in self.root_facts and not self.has_runtime:
            host_hardware.require_writable(self.host.name, self.root_facts)
            adopt_moved_runtime(self)
            self.root_facts["tools"].append(host_tools.RUNTIME)
        if self.has_runtime:
            doubtful = discard_damaged_tools(self, deep)
        else:
            # Only that Python could vouch for the others.
            doubtful = list(self.tool_names.values()) if self.has_lost_runtime else []
        self.root_facts["tools"] = [name for name in self.root_facts["tools"] if name not in doubtful]
        if not missing_tools(self):
            return is_moved
        host_hardware.require_writable(self.host.name, self.root_facts)
        if not self.has_runtime:
            need += disk_space.RUNTIME
            disk_space.require(need, self.root_facts["disk"], self.root, self.disk_reserve)
        bootstrap(self, self.probed["arch"])
        self.root_facts["tools"] += self.tool_names.values()
        return True

    def _host_settings(self, module: str, lock: Lock | None) -> HostSettings:
        settings = self.settings
        public = settings.mirrors.public()
        public["mirrors"] = {f"index/{name}": urls for name, urls in self.known["indexes"].items()} | public["mirrors"]
        if module in ("conda_packages", "preflight") and not self.is_offline:
            public["mirrors"]["conda"] = with_real_channels(self.controller, public["mirrors"].get("conda", []))
        # Other calls install nothing, so `verify` and `drift` work while the bundle's disk is away.
        installs = bool(lock) or module == "preflight"
        found: HostSettings = {
            **public,
            "env": {**settings.nccl.variables(), **settings.env},
            "gpus": settings.gpus,
            "repair": settings.repair,
            "model_dirs": settings.model_dirs,
            "tools": self.tool_names if installs else host_tools.tool_names(settings.mirrors),
            "offline": self.is_offline,
            "relay": self.can_relay,
            "unreachable": self.known.get("unreachable", []),
            "unavailable": {},
            "offered": [*self.offered, *self.bundled_names] if installs else [],
            "small_host": self.known["small_host"],
            "disk_reserve": self.disk_reserve,
            # Tasks run in children of the playbook's process, so the name holds for one run on one host.
            "meter": "meter-" + digest([os.getppid(), self.host.name, lock and lock.get("digest")]),
        }
        if settings.slurm:
            found["slurm"] = settings.slurm.for_host()
        return found

    def call(self, module: str, arguments: Mapping[str, object], lock: Lock | None = None) -> dict[str, Any]:
        """The module's result, failed or not, for a task's own arguments."""
        self._admit(module)
        settings = self._host_settings(module, lock)
        secrets: Secrets = {"logins": self.settings.mirrors.logins(), "hf_token": hf_token(self.settings)}
        secrets["modelscope_token"] = modelscope_token(self.settings)

        def step(unavailable: dict[str, str]) -> dict[str, Any]:
            settings["unavailable"] = unavailable
            context = json.dumps({"root": self.root, "settings": settings, "lock": lock})
            given = {**arguments, "context": context, "secrets": secrets}
            is_metered = module in _DOWNLOADING and not self.is_offline
            with metering.showing(self.host, f"{self.root}/tmp/{settings['meter']}") if is_metered else nullcontext():
                return self.host.module(module, given, self.python)

        return self.delivery.serve(lock, step) if lock else step({})

    def must_call(self, module: str, arguments: Mapping[str, object], lock: Lock | None = None) -> dict[str, Any]:
        result = self.call(module, arguments, lock)
        if result.get("failed"):
            unexpected = {"what": f"the module {module} failed on {self.host.name}", "cause": _crash_report(result)}
            unexpected["hint"] = f"if files under {self.root}/tools were deleted or damaged, apply with --repair"
            raise GpurigError(**result.get("error", unexpected))
        return result

    def ask(self, module: Module[Request, Result], request: Request, lock: Lock | None = None) -> Result:
        """The module's result. Raises the error that it has failed with."""
        return cast(Result, self.must_call(module.name, request, lock))

    def attempt(self, module: Module[Request, Result], request: Request) -> Result:
        """The module's result, failed or not."""
        return cast(Result, self.call(module.name, request))


def _crash_report(result: Mapping[str, object]) -> str:
    said = (result.get(key) for key in ("msg", "exception", "module_stderr"))
    return "\n".join(str(text).strip()[-1500:] for text in said if text)


def failures(results: Iterable[Answer]) -> list[str]:
    return [each["msg"] if "error" in each else _crash_report(each) for each in results if each.get("failed")]
