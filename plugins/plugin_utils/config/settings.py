"""Every `gpurig_` variable, and the settings that a host's variables make."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat

from ...module_utils.base.errors import InputError
from ...module_utils.base.process import redact
from ...module_utils.contract.settings import PublicMirrors
from .documents import Document, Model
from .slurm import Requeues, Slurm, Time, switched
from .values import Env, Listed, Name, Text, Url, matching, one_of

PREFIX = "gpurig_"
_READ_BY_PLAYBOOKS = ("gpurig_full", "gpurig_ephemeral")
_LABELS = ("pypi", "pytorch", "conda", "github", "huggingface", "modelscope", "nvidia", "cargo")
_PRESETS = yaml.load(Path(__file__).with_name("presets.yml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


class Variable(NamedTuple):
    type: str
    default: str
    description: str


# The one list, without PREFIX. scripts/variables_page.py writes the reference from it.
_FOR_PLUGINS = {
    "stacks": Variable("list", "", "Stack files, or names: of shipped stacks, or else of files in your `stacks/`"),
    "named_stack": Variable("text", "", "Work on the stack of this name alone, your own before a shipped one (STACK)"),
    "root": Variable("path", "your folder on the roomiest disk", "gpurig's one folder on the host. No spaces"),
    "hardware": Variable("mapping or path", "probed", "Declared hardware, in place of what the host shows"),
    "gpus": Variable("list", "every idle card", "The only cards that checks and runs may use, by index or UUID"),
    "slurm": Variable("mapping or partition", "off", "The host is a Slurm login node: `partition`, `account` and more"),
    "queue_wait": Variable("number", "10", "The minutes that `apply` and `verify` wait for a job in Slurm's queue"),
    "relearn": Variable("boolean", "false", "`apply` and `lock` learn the Slurm partition's hardware again"),
    "run_time": Variable("text", "`time` of `gpurig_slurm`", "`run`: the time limit of its Slurm job (`--time`)"),
    "run_requeue": Variable(
        "number", "`requeue` of `gpurig_slurm`", "`run`: how often it may be requeued (`--requeue`)"
    ),
    "mirrors": Variable("preset or mapping", "the origins", "Mirrors, a proxy and a CA file for downloads"),
    "controller_mirrors": Variable("preset or mapping", "`gpurig_mirrors`", "The same, for the controller alone"),
    "env": Variable("mapping", "", "More environment variables for downloads and activation. Not for secrets"),
    "nccl": Variable("mapping", "NCCL's own", "`interface`, `p2p` and `infiniband`, set at activation"),
    "hf_token": Variable("text", "`HF_TOKEN` on the controller", "For gated models. Keep it in Ansible Vault"),
    "modelscope_token": Variable("text", "`MODELSCOPE_API_TOKEN` on the controller", "The same for ModelScope"),
    "wandb": Variable("mapping", "off", "`entity`, `project` and `url` of Weights & Biases, for runs"),
    "wandb_key": Variable("text", "`WANDB_API_KEY` on the controller", "The W&B key. Keep it in Ansible Vault"),
    "model_dirs": Variable("list", "", "Folders on the host with models to reuse, beside your Hugging Face cache"),
    "guest_dir": Variable("path", "beside the root, or in your home", "Your runs and caches in another user's root"),
    "jit_dir": Variable("path", "chosen if the root is on a network disk", "A local folder for compiled kernels"),
    "snapshot_mib": Variable("number", "256", "The largest working tree that is sent to a host"),
    "disk_reserve_gib": Variable("number", "2", "The disk space that an install must leave free"),
    "lock_dir": Variable("path", "beside the stack or the inventory", "The controller's folder of locks"),
    "wheel_store": Variable("path", "in the controller's cache", "The lab's store of built wheels"),
    "owner": Variable("text", "your user, machine and folder", "Whose the stacks are. A team sets one name"),
    "offline": Variable("boolean", "false", "The host has no network, so the controller downloads and pushes"),
    "bundle": Variable("path", "", "The folder of a bundle, to write or to install from"),
    "with_gpurig": Variable("boolean", "false", "Put gpurig itself into the bundle (`--with-gpurig`)"),
    "full": Variable("boolean", "false", "Take the steps of the smoke runs before each switch"),
    "upgrade": Variable("boolean", "false", "Resolve the locks again (`--upgrade`)"),
    "upgrade_packages": Variable("list", "", "`lock`: move only these pins (`--upgrade-package`)"),
    "repair": Variable("boolean", "false", "Save edited files, and then restore them (`--repair`)"),
    "take_over": Variable("boolean", "false", "Replace another owner's stack (`--take-over`)"),
    "allow_unverified": Variable("boolean", "false", "Switch though some checks could not run (`--allow-unverified`)"),
    "ephemeral": Variable("boolean", "false", "The host is rented: drift takes it as off when it is unreachable"),
    "acknowledged": Variable("list", "", "Known drift, each with `kind`, `subject`, `stack`, `until` and `reason`"),
    "drift_groups": Variable("list", "the groups that list it directly", "The groups in which drift compares the host"),
    "deep": Variable("boolean", "false", "Drift hashes every file (`--deep`)"),
    "report_only": Variable("boolean", "false", "Drift returns its findings, and they do not fail the play"),
    "ray_head": Variable("text", "the running head, or the first host", "The head of the Ray cluster (`--head`)"),
    "ray_gpus": Variable("number", "every idle card", "How many cards the host gives to Ray; 0 for its CPUs alone"),
    "ray_address": Variable("text", "on a network that all hosts share", "The host's IPv4 address for Ray"),
    "ray_port": Variable("number", "a free one", "The port of Ray's head"),
    "ray_dashboard_port": Variable("number", "a free one", "The port of Ray's dashboard"),
}
_FOR_PLAYBOOKS = {
    "cancel": Variable("boolean", "false", "`builds`: cancel the builds"),
    "yes": Variable("boolean", "false", "`clean`: delete, instead of only showing"),
    "clean_stacks": Variable("list", "all", "`clean`: the names of the stacks to clean"),
    "clean_only": Variable("mapping", "all", "`clean`: for each host, the only paths to delete"),
    "clean_ignore_users": Variable("list", "", "`clean`: other Unix users for whom nothing is kept"),
    "assume_ended": Variable("number", "", "`clean`: the days after which jobs on unseen hosts count as ended"),
    "edit": Variable("list", "", "`edit`: the packages that get private, writable files"),
    "no_hashes": Variable("boolean", "false", "`export`: leave out the hashes"),
    "import": Variable("mapping", "", "`import_stack`: the options of that module"),
    "python": Variable("path", "", "`inspect`, `verify`: an interpreter on the host that gpurig did not install"),
    "import_timeout": Variable("number", "180", "`inspect`: the seconds that one import may take"),
    "ray_state": Variable("text", "started", "`ray`: the `ray_state` of the role"),
    "ray_stack": Variable("text", "the host's only stack", "`ray`: the stack that the nodes run in"),
    "to": Variable("text", "the one before", "`rollback`: the generation to go back to, by name or number"),
    "list": Variable("boolean", "false", "`rollback`: only list the generations"),
    "release": Variable("boolean", "false", "`rollback`: let an apply switch the stack again"),
    "run": Variable("text", "smoke", "`run`: the name of the stack's run"),
    "run_state": Variable("text", "started", "`run`: the `state` of the module"),
    "run_stack": Variable("text", "", "`run`: the name of the stack"),
    "run_id": Variable("text", "", "`run`: the run to follow, stop or resume"),
    "run_arguments": Variable("list", "", "`run`: more arguments for the run's command"),
    "run_gpus": Variable("list", "idle cards", "`run`: the cards to take"),
    "run_code": Variable("path", "", "`run`: a folder to send, in which `gpurig_run_arguments` is the whole command"),
    "run_cards": Variable("number", "the run's `gpus`", "`run`: how many cards to take"),
    "run_nodes": Variable("number", "1", "`run`: how many hosts or Slurm nodes, with the cards on each"),
    "run_ray": Variable("boolean", "false", "`run`: start a Ray for a submitted command"),
    "run_label": Variable("text", "", "`run`: a name by which the run can be found"),
    "run_queue": Variable("boolean", "false", "`run`: wait for cards"),
    "run_share": Variable("boolean", "false", "`run`: use busy cards"),
    "run_sweep": Variable("mapping", "", "`run`: lists of values by parameter, for one run with each combination"),
    "run_silence": Variable("number", "the run's `silence`", "`run`: the seconds that it may be quiet; 0 for ever"),
    "run_notify": Variable("boolean", "false", "`run`: its end is to be announced"),
    "run_wait": Variable("boolean", "false", "`run`: wait until the run has ended"),
    "run_output": Variable("boolean", "false", "`run`: show the run's output while waiting"),
    "share_users": Variable("list", "those named before", "`share`: the Unix users to share the root with"),
    "share_group": Variable("text", "that named before", "`share`: the Unix group to share the root with"),
    "share_state": Variable("text", "present", "`share`: the `state` of the module"),
    "results": Variable("mapping", "", "`results`: the `request` of the module `run_results`"),
    "sockets": Variable("path", "", "`testinfra_targets`: the folder for SSH's control sockets"),
    "facts": Variable("mapping", "", "`probe` and the module `gpu_facts` set this fact. Do not set it yourself"),
}
VARIABLES = {PREFIX + name: each for name, each in (_FOR_PLUGINS | _FOR_PLAYBOOKS).items()}

Address = Annotated[
    Url,
    matching(r"default|(https?|file)://[^\s'\"\\]+", "an address", "write one that starts with https://, or default"),
    AfterValidator(lambda url: url.rstrip("/")),
]
Addresses = Annotated[list[Address], Listed]


def checked_root(value: str) -> str:
    # Conda prefixes go into #! lines, compiler flags and PATH, none of which can quote.
    if not re.fullmatch(r"(~(?=/)|(?=/))[\w./+@-]+", value) or ".." in value.split("/") or not value.strip("~/."):
        fix = "write a full path, or one under ~/, of letters, digits and ._+@- (conda cannot take spaces)"
        raise ValueError(f"{value!r:.120} cannot be a root; {fix}")
    return value.rstrip("/")


def _split(value: Any) -> Any:
    return [part.strip() for part in str(value).split(",") if part.strip()] if isinstance(value, str | int) else value


class Mirrors(Model):
    preset: Annotated[str, one_of(*_PRESETS)] | None = None
    pypi: Addresses = []
    pytorch: Addresses = []
    conda: Addresses = []
    github: Addresses = []
    huggingface: Addresses = []
    modelscope: Addresses = []
    nvidia: Addresses = []
    cargo: Addresses = []
    indexes: dict[Name, Addresses] = {}
    proxy: Annotated[Url, matching(r"https?://[^\s'\"\\]+", "a proxy", "write http://HOST:PORT")] | None = None
    no_proxy: str | None = None
    ca_file: str | None = None

    SHORT_FOR = ("preset",)

    def _listed(self) -> dict[str, list[str]]:
        preset = _PRESETS.get(self.preset, {})
        listed = {label: getattr(self, label) or preset.get(label, []) for label in _LABELS}
        if self.huggingface:  # A preset's ModelScope would be asked before the user's own mirror of the Hub.
            listed["modelscope"] = self.modelscope
        return listed | {f"index/{name}": addresses for name, addresses in self.indexes.items()}

    def public(self) -> PublicMirrors:
        """These settings without their passwords."""
        mirrors = {label: [redact(url) for url in urls] for label, urls in self._listed().items() if urls}
        proxy = self.proxy and redact(self.proxy).rstrip("/")
        return {"mirrors": mirrors, "proxy": proxy, "no_proxy": self.no_proxy, "ca_file": self.ca_file}

    def logins(self) -> dict[str, str]:
        urls = [*(url for urls in self._listed().values() for url in urls), (self.proxy or "").rstrip("/")]
        return {redact(url): found[1] for url in urls if (found := re.match(r"\w+://([^/@]+)@", url))}


class Nccl(Model):
    interface: str | None = None
    p2p: bool | None = None
    infiniband: bool | None = None

    def variables(self) -> dict[str, str]:
        disabled = {"NCCL_P2P_DISABLE": self.p2p, "NCCL_IB_DISABLE": self.infiniband}
        variables = {name: str(int(not value)) for name, value in disabled.items() if value is not None}
        return variables | ({"NCCL_SOCKET_IFNAME": self.interface} if self.interface else {})


class Wandb(Model):
    entity: Annotated[Text, matching(r"\w[\w.-]*", "a W&B entity", "write the name in your runs' addresses")]
    project: Annotated[Text, matching(r"[^/\\#?%:]{1,128}", "a W&B project", "leave out / \\ # ? % and :")]
    url: Address | None = None


class Settings(Model):
    stacks: Annotated[list[str], Listed] = []
    named_stack: str | None = None
    root: Annotated[str, AfterValidator(checked_root)] | None = None
    guest_dir: Annotated[str, matching(r"~?/[\w./+@-]+", "a folder", "write a full path without spaces")] | None = None
    hardware: Any = None
    gpus: Annotated[list[Text] | None, BeforeValidator(_split)] = None
    slurm: Annotated[Slurm | None, BeforeValidator(switched)] = None
    queue_wait: NonNegativeFloat = 10
    relearn: bool = False
    run_time: Time | None = None
    run_requeue: Requeues | None = None
    mirrors: Mirrors = Mirrors()
    controller_mirrors: Mirrors | None = None
    env: Env = {}
    nccl: Nccl = Nccl()
    hf_token: str | None = None
    modelscope_token: str | None = None
    wandb: Wandb | None = None
    wandb_key: str | None = None
    model_dirs: Annotated[list[str], Listed] = []
    bundle: str | None = None
    offline: bool = False
    ephemeral: bool = False
    full: bool = False
    lock_dir: str | None = None
    wheel_store: str | None = None
    snapshot_mib: NonNegativeFloat = 256
    disk_reserve_gib: NonNegativeFloat = 2
    owner: str | None = None
    take_over: bool = False
    repair: bool = False
    allow_unverified: bool = False
    upgrade: bool = False
    upgrade_packages: Annotated[list[str], Listed] = []


def variable_names() -> list[str]:
    return [PREFIX + name for name in Settings.model_fields]


def in_any_case(name: str) -> bool:
    """Whether gpurig's plugins read this variable. They take any letter case, and a playbook does not."""
    return name.lower().removeprefix(PREFIX) in _FOR_PLUGINS


def unknown_variables(names: Iterable[str]) -> list[str]:
    """A warning for each `gpurig_` name that nothing reads. It names no host, so Ansible shows it only once."""
    warnings = []
    for name in sorted(name for name in names if name.lower().startswith(PREFIX)):
        if name not in VARIABLES and not in_any_case(name):
            # Without the prefix, which makes any two names look alike.
            close = difflib.get_close_matches(name[len(PREFIX) :].lower(), [*_FOR_PLUGINS, *_FOR_PLAYBOOKS], 1, 0)
            warnings.append(f"unknown variable {name} is ignored; the nearest known name is {PREFIX}{close[0]}")
    return warnings


def spellings(names: Iterable[str], origin: str) -> dict[str, str]:
    """How each `gpurig_` variable is written, by its lower-case name. That name itself wins, as -e gives it."""
    found = {name.lower(): name for name in sorted(names) if name.lower().startswith(PREFIX)}
    for name in _READ_BY_PLAYBOOKS:
        if found.get(name, name) != name:
            raise InputError(
                f"{origin} has the variable {found[name]}, which Ansible does not see", hint=f"write {name}"
            )
    return found


def read_settings(variables: Mapping[str, object], origin: str) -> Settings:
    given = {name.removeprefix(PREFIX): variables[name] for name in variable_names() if name in variables}
    data = {name: value for name, value in given.items() if value not in (None, "")}
    return Document(f"the `{PREFIX}` variables of {origin}", data).parse(Settings)
