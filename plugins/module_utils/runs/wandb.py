"""Asks Weights & Biases before a run whether its key and entity will do, so that no training fails at its first log."""

from __future__ import annotations

import json
import netrc
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from ..base.errors import GpurigError
from ..base.files import expanded
from ..base.network import Network, SourceFailed
from ..base.process import redact

ORIGIN = "https://api.wandb.ai"
_VIEWER = "query Viewer { viewer { name username entity teams { edges { node { name } } } } }"
_PROJECT = "query Project($entity: String!, $name: String!) { project(name: $name, entityName: $entity) { name } }"
_GIVE_KEY = "set WANDB_API_KEY where you run gpurig, or `gpurig_wandb_key` from Ansible Vault"
_OFFLINE = (
    "name a proxy in `gpurig_mirrors`; or log offline, with `WANDB_MODE: offline` in `gpurig_env`, "
    "and upload later with `wandb sync`"
)


def saved_key(url: str | None = None, home: Path | None = None) -> str | None:
    """The key that `wandb login` has left for this server in the user's .netrc."""
    path = home / ".netrc" if home else expanded(os.environ.get("NETRC") or "~/.netrc")
    try:
        # Not `authenticators`, which falls back to the `default` entry: that password is not W&B's to see.
        entry = netrc.netrc(str(path)).hosts.get(urlsplit(url or ORIGIN).netloc)
    except (OSError, ValueError, netrc.NetrcParseError):
        return None
    return (entry[2] or None) if entry else None


def _wrong_key(url: str, cause: str) -> GpurigError:
    page = "https://wandb.ai" if url == ORIGIN else url
    return GpurigError("W&B does not accept the key", cause, f"take a key from {page}/authorize, and {_GIVE_KEY}")


def _ask(network: Network, key: str, url: str, query: str, **variables: str) -> Mapping[str, Any]:
    signed = replace(network, logins={url: f"api:{quote(key, safe='')}", **_without(network.logins, url)})
    body = json.dumps({"query": query, "variables": variables}).encode()
    try:
        with signed.open(f"{url}/graphql", {"Content-Type": "application/json"}, "POST", body=body) as reply:
            answer = json.loads(reply.read(1 << 20))
    except (SourceFailed, OSError, HTTPException) as error:
        said = redact(str(error).removeprefix("graphql: "), [key, *network.secrets])
        if "HTTP Error 401" in said:
            raise _wrong_key(url, f"{url} answered 401: the key is wrong, revoked, or for another server") from None
        raise GpurigError(f"cannot reach W&B at {url}", said, _OFFLINE) from None
    except ValueError:
        answer = None
    data = answer.get("data") if isinstance(answer, dict) else None
    if not isinstance(data, dict):
        cause = "it gave no data of W&B's API; a proxy's login page or a wrong `url` looks like this"
        raise GpurigError(f"cannot reach W&B at {url}", cause, f"check `url` in `gpurig_wandb`; or {_OFFLINE}")
    return data


def _without(logins: Mapping[str, str], url: str) -> dict[str, str]:
    return {address: login for address, login in logins.items() if address != url}


def _check_entity(viewer: Mapping[str, Any], entity: str) -> list[str]:
    user = viewer.get("username") or "the key's owner"
    teams = [edge["node"]["name"] for edge in (viewer.get("teams") or {}).get("edges") or [] if edge.get("node")]
    # An account that was made within an organization has no entity of its own name, and `teams` does not list one.
    valid = list(dict.fromkeys(filter(None, [viewer.get("entity"), *teams])))
    if entity.lower() in map(str.lower, valid):
        return []
    if not valid:
        return [f"W&B lists no entity for {user}, so {entity} was not checked"]
    names = [re.sub(r"\W", "", viewer.get(field) or "").lower() for field in ("name", "username")]
    if re.sub(r"\W", "", entity).lower() in names:
        cause = f"{entity} is the account's nickname, and not one of its entities"
    else:
        cause = f"{user} is not a member of {entity}"
    hint = f"set `entity` in `gpurig_wandb` to {' or '.join(valid)}: the ENTITY in wandb.ai/ENTITY/PROJECT"
    raise GpurigError(f"W&B would refuse runs under the entity {entity}", cause, hint)


def check(network: Network, key: str | None, entity: str, project: str, url: str | None = None) -> list[str]:
    """Raise what would stop the run from logging, and return what is only worth knowing. It creates nothing."""
    url, key = (url or ORIGIN).rstrip("/"), (key or "").strip()
    if not key:
        # `wandb login` is no advice: before wandb 0.22.3 it refuses today's keys, which work in WANDB_API_KEY.
        cause = "`gpurig_wandb` is set, and neither the settings nor ~/.netrc on the host hold a key"
        raise GpurigError("there is no W&B key", cause, _GIVE_KEY)
    viewer = _ask(network, key, url, _VIEWER).get("viewer")
    if not viewer:
        raise _wrong_key(url, f"{url} knows no user with it")
    if warnings := _check_entity(viewer, entity):
        return warnings
    try:
        found = _ask(network, key, url, _PROJECT, entity=entity, name=project).get("project")
    except GpurigError as error:
        return [f"the W&B project {entity}/{project} was not checked: {error.cause}"]
    return [] if found else [f"W&B has no project {entity}/{project} yet, so the run will create it"]
