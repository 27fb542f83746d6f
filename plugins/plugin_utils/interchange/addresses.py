"""Tells what kind of thing the SOURCE of an import is, and reads a repository's address."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Literal

from ...module_utils.base.errors import InputError
from ...module_utils.base.files import expanded
from ...module_utils.base.logins import encoded
from ...module_utils.base.process import redact
from ...module_utils.install.git import GITHUB, is_on_github, short_name

Kind = Literal["file", "prefix", "repository"]
_ADDRESS = re.compile(r"[\w+]+://.*|\w[\w.-]*@\w[\w.-]*:.+|(www\.)?github\.com/.+")
_PAGE = re.compile(rf"{re.escape(GITHUB)}([^/]+/[^/?#]+)(?:/(?:tree|commit|releases/tag)/([^?#]+?))?/?(?:[?#].*)?")
_FILES = (".txt", ".yml", ".yaml", ".toml", ".lock")


def is_bare_repository(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir()


def _is_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("conda-meta", "pyvenv.cfg", "bin/python"))


def kind_of(source: str) -> Kind:
    """As far as the controller can tell. What it does not have may be an environment on the host."""
    here = expanded(source)
    if _ADDRESS.fullmatch(source):
        return "repository"
    if os.path.isfile(here):
        return "prefix" if here.parent.name == "bin" and here.name.startswith("python") else "file"
    if os.path.isdir(here):
        return "prefix" if _is_environment(here) else "repository"
    return "repository" if is_on_github(source) and not source.endswith(_FILES) else "prefix"


def read_address(address: str, ref: str | None) -> tuple[str, str]:
    """The repository as a stack names it, and the ref. The address may be that of a page on GitHub."""
    address = re.sub(r"^(https?://)?(www\.)?github\.com/", GITHUB, address.removeprefix("git+"))
    if re.match(r"https?://[^/]*@", address := encoded(address)):
        hint = "leave it out, and give it to git's credential helper"
        raise InputError(f"the address {redact(address)} holds a login, which a stack must not", hint=hint)
    if page := _PAGE.fullmatch(address):
        address, ref = GITHUB + page[1], ref or page[2]
    elif address.startswith(GITHUB):
        raise InputError(f"{address} is not a repository's address", hint="write OWNER/NAME, and the branch as --ref")
    return short_name(address), ref or "HEAD"


def repository_name(repository: str) -> str:
    name = re.split(r"[/:]", repository.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-_.")[:64] or "imported"
