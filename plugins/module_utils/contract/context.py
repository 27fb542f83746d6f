"""What every step on a host works with: the root, the settings, a prefix and a lock."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..base import meter, mutex, permissions
from ..base.errors import GpurigError
from ..base.files import digest
from ..base.network import DEFAULT, Network, merge_certificates
from ..base.process import Outcome, run
from ..base.root_paths import Root, site_packages, state_folder
from ..base.slurm import SlurmSettings
from .lock import Lock
from .results import Answer
from .settings import HostSettings, Secrets


@dataclass
class Change:
    """What a step changed, or in check mode would change. One comparison feeds `changed` and `--diff`."""

    before: dict[str, str] = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def note(self, subject: str, before: str | None, after: str | None) -> None:
        for side, value in ((self.before, before), (self.after, after)):
            if value is not None:
                side[subject] = value

    def __bool__(self) -> bool:
        return self.before != self.after

    def result(self) -> Answer:
        sides = {"before": self.before, "after": self.after}
        diff = {name: "".join(f"{key}: {side[key]}\n" for key in sorted(side)) for name, side in sides.items()}
        return {"changed": bool(self), "diff": diff, "notes": self.warnings}


@dataclass(frozen=True)
class Context:
    root: Root
    settings: HostSettings
    secrets: Secrets
    prefix: Path
    lock: Lock
    check_mode: bool = False

    def at(self, prefix: Path, lock: Lock) -> Context:
        return replace(self, prefix=prefix, lock=lock)

    @property
    def slurm(self) -> SlurmSettings | None:
        """None on a plain host. On a login node it may be empty."""
        return self.settings.get("slurm")

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    @property
    def state(self) -> Path:
        return state_folder(self.prefix)

    @property
    def site(self) -> Path:
        return site_packages(self.prefix, self.lock["plan"]["python"])

    @property
    def logs(self) -> Path:
        return self.root.log(self.lock["stack"], self.prefix.name)

    @property
    def log(self) -> Path:
        return self.logs / "install.log"

    def tool(self, name: str) -> Path:
        return self.root.tools / self.settings["tools"][name]

    def write_certificates(self) -> Path:
        return merge_certificates(self.root.certificates, [str(self.tool("certificates")), self.settings["ca_file"]])

    @cached_property
    def network(self) -> Network:
        network = Network.of(self.settings, self.secrets, self.write_certificates())
        return replace(network, on_bytes=meter.FileMeter(self.root, self.settings))

    def home(self) -> Path:
        """A home folder for tools and checks, so that the user's own is neither read nor written."""
        for folder in (self.root.cache("home"), self.root.tmp):
            folder.mkdir(parents=True, exist_ok=True)
        return self.root.cache("home")

    def tool_env(self, url: str = DEFAULT) -> dict[str, str]:
        return {**self.network.environment(url), "HOME": str(self.home()), "TMPDIR": str(self.root.tmp)}

    def run(self, argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path | None = None) -> Outcome:
        outcome = run(argv, env=env, cwd=cwd or self.root.tmp, log=self.log, secrets=self.network.secrets)
        if Path(argv[0]).name == self.settings.get("tools", {}).get("uv"):
            permissions.close_uv_locks(self.root.cache("uv"), *self.root.tmp.glob("uv-*.lock"))
        return outcome

    def must_run(self, what: str, argv: Sequence[str | Path], env: Mapping[str, str]) -> Outcome:
        outcome = self.run(argv, env)
        if not outcome.ok:
            raise GpurigError(f"cannot {what}", cause=outcome.tail(), log=str(self.log))
        return outcome

    @contextmanager
    def exclusive(self, name: str = "") -> Iterator[None]:
        """Keep other applies off this prefix, or off `name`. Check mode writes nothing, so it takes no mutex."""
        if self.check_mode:
            yield
            return
        with mutex.hold(self.root.mutex(name or "prefix-" + digest(str(self.prefix)))):
            yield
