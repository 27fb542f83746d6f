"""Leads a model's or dataset's download to the place that its lock names."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..base.network import Network
from ..contract.download_items import DownloadItem
from .hub_client import Source, from_hub
from .modelscope_client import from_modelscope

T = TypeVar("T")


def from_repository(network: Network, what: str, item: DownloadItem, attempt: Callable[[Source], T]) -> T:
    """The result of `attempt` at the first address of the item's own hub that serves it."""
    kind, name, commit = item.kind, item.entry["repo"], item.entry["revision"]
    if item.is_on_modelscope:
        return from_modelscope(network, what, kind, name, lambda repository: attempt(repository.source(commit)))
    return from_hub(
        network, what, kind, name, lambda base, token: attempt(Source(network, f"{base}{item.hub_path}/", token))
    )
