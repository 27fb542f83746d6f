"""Clones a repository for an import, through the mirrors, with the history that dates its requirements."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TypeVar

from ...module_utils.base.errors import GpurigError, InputError
from ...module_utils.base.files import remove_tree
from ...module_utils.base.network import ORIGINS, SourceFailed, succeeded
from ...module_utils.install.git import GITHUB, Git, is_on_github, short_name
from ..transport.controller import Controller
from .addresses import repository_name

T = TypeVar("T")
# For a repository that it does not have, GitHub asks for a login.
NO_REPOSITORY = re.compile(r"[Rr]epository (\S+ )?not found|does not appear to be a git|could not read Username")
_BY_SSH = re.compile(r"^(ssh://)?git@github\.com[:/]")


@dataclass(frozen=True)
class Clone:
    top: Path
    git: str
    commit: str
    submodules: dict[Path, tuple[str, str]] = field(default_factory=dict)
    """The address and the commit of each submodule that is checked out, by its folder."""
    unfetched: dict[str, str] = field(default_factory=dict)
    """Why, for each of the others."""


def _url(repository: str) -> str:
    return f"{GITHUB}{repository}.git" if is_on_github(repository) else repository


def _through(controller: Controller, repository: str, attempt: Callable[[str], T]) -> T:
    if is_on_github(repository):
        return controller.network.through("github", f"clone {repository}", attempt)
    try:
        # Its submodules may still lie on GitHub.
        return attempt(controller.network.addresses("github")[0])
    except SourceFailed as failure:
        raise GpurigError(f"cannot clone {repository}", str(failure), "check its address, and --ref") from None


def _keep_settings(git: Git, top: Path, mirror: str, url: str) -> None:
    """The clone fetches old files when they are read, and must then take the same way."""
    env = git.network.environment(mirror if url.startswith(GITHUB) else url)
    http = {"proxy": env.get("https_proxy"), "sslCAInfo": git.network.ca_bundle}
    lines = [
        "[http]",
        *(f"{key} = {json.dumps(str(value), ensure_ascii=False)}" for key, value in http.items() if value),
    ]
    if mirror != ORIGINS["github"]:
        lines += [f"[url {json.dumps(git.network.signed(mirror) + '/', ensure_ascii=False)}]", f"insteadOf = {GITHUB}"]
    if mirror.startswith("file:") or url.startswith(("file:", "/")):
        lines += ['[protocol "file"]', "allow = always"]
    config = top / ".git/config"
    config.chmod(0o600)
    config.write_text(config.read_text() + "\n".join(lines) + "\n")


def _commit(git: Git, repository: str, ref: str, work: Path) -> str:
    try:
        return git.resolve(repository, ref, work)
    except GpurigError as error:
        if "has no branch" in error.what:
            raise InputError(error.what, hint="name a branch, a tag or a commit with --ref") from None
        if NO_REPOSITORY.search(error.cause):
            hint = "check its name, and that you may read it; for a folder, check the path"
            raise InputError(f"there is no repository or folder {repository}", error.cause, hint) from None
        raise


def clone(controller: Controller, repository: str, ref: str, work: Path) -> Clone:
    git, top = Git("git", controller.network), work.resolve() / "clone" / repository_name(repository)
    url, commit = _url(repository), _commit(git, repository, ref, work)

    def attempt(mirror: str) -> Clone:
        def run(*arguments: str) -> str:
            return succeeded(git.run(top, *arguments, mirror=mirror, url=url)).output

        def fetch_submodule(path: str) -> str:
            """Returns its address. Only a private one needs the user's key."""
            update = ["submodule", "--quiet", "update", "--init", "--recursive", "--filter=blob:none", "--", path]
            keyless = git.run(top, *update, mirror=mirror, url=url, keyless=True)
            if not keyless.ok and not git.run(top, *update, mirror=mirror, url=url).ok:
                succeeded(keyless)
            address = run("-C", path, "config", "remote.origin.url").strip()
            return _BY_SSH.sub(GITHUB, address) if keyless.ok else address

        remove_tree(top)
        top.mkdir(parents=True)
        run("clone", "--quiet", "--filter=blob:none", "--no-checkout", "--", url, ".")
        run("checkout", "--quiet", "--force", commit, "--")
        _keep_settings(git, top, mirror, url)
        made = Clone(top, repository, commit)
        for pinned, path in re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", run("ls-files", "--stage", "-z")):
            try:
                made.submodules[top / path] = (fetch_submodule(path), pinned)
            except SourceFailed as failure:
                made.unfetched[path] = str(failure).strip().partition("\n")[0]
        return made

    return _through(controller, repository, attempt)


def public_name(controller: Controller, address: str) -> str:
    """OWNER/NAME for a repository on GitHub that its address names for SSH, if it can be read without a key."""
    name = short_name(_BY_SSH.sub(GITHUB, address))
    if name != address:
        with suppress(GpurigError), controller.scratch("git") as work:
            Git("git", controller.network).resolve(name, "HEAD", work)
            return name
    return address


def commit_on(controller: Controller, repository: str, day: date) -> str | None:
    """What the default branch held at the end of that day."""
    git, url = Git("git", controller.network), _url(repository)

    def attempt(mirror: str) -> str:
        with controller.scratch("history") as work:
            commits = ["clone", "--quiet", "--bare", "--single-branch", "--filter=tree:0", "--", url, "."]
            succeeded(git.run(work, *commits, mirror=mirror, url=url))
            last = ["rev-list", "--max-count=1", "--first-parent", f"--before={day}T23:59:59Z", "HEAD"]
            return succeeded(git.run(work, *last)).output.strip()

    return _through(controller, repository, attempt) or None
