"""What every module on a host is told about the user's settings."""

from __future__ import annotations

from typing import TypedDict

from ..base.slurm import SlurmSettings


class PublicMirrors(TypedDict):
    """`gpurig_mirrors` without its passwords."""

    mirrors: dict[str, list[str]]
    proxy: str | None
    no_proxy: str | None
    ca_file: str | None


class _OnLoginNodes(TypedDict, total=False):
    slurm: SlurmSettings
    """It may be empty, for the site's defaults."""


class HostSettings(PublicMirrors, _OnLoginNodes):
    env: dict[str, str]
    gpus: list[str] | None
    repair: bool
    model_dirs: list[str]
    tools: dict[str, str]
    """The name of each under ROOT/tools."""
    offline: bool
    relay: bool
    """Whether the controller may fetch what the host cannot."""
    unreachable: list[str]
    """The ids of the files that the preflight has found out of the host's reach."""
    unavailable: dict[str, str]
    """Why the controller could not get a file either, by its id."""
    offered: list[str]
    """The extensions of which the controller has a wheel."""
    small_host: bool
    disk_reserve: int
    meter: str
    """The file under ROOT/tmp for a download's progress."""


class Secrets(TypedDict, total=False):
    logins: dict[str, str]
    hf_token: str | None
    modelscope_token: str | None
