"""A package's releases: when each came out, what it requires, and which of them have a name."""

from __future__ import annotations

import json
import re
import time
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, partial
from html import unescape
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import NotRequired, TypedDict
from urllib.parse import unquote, urljoin, urlsplit

import yaml
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ....module_utils.base.errors import GpurigError
from ....module_utils.base.network import DEFAULT, Network, SourceFailed
from ...lock.uv_process import default_index
from ...transport.controller import Controller
from .wheels import Wheel

DATES = Path(__file__).with_name("dates.yml")
# A name that every release since then has is not what anyone's version lacks.
SINCE = date(2022, 1, 1)
_SECONDS, _PROBES = 120, 14
_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_FAILURES = (GpurigError, SourceFailed, OSError, HTTPException, ValueError, LookupError, zipfile.BadZipFile, zlib.error)
_File = TypedDict(
    "_File",
    {"url": str, "yanked": NotRequired[object], "upload-time": NotRequired[str], "requires-python": NotRequired[str]},
)


@dataclass(frozen=True)
class Published:
    version: Version
    day: date | None
    wheel: str = ""
    pythons: str = ""


@cache
def _tabled() -> dict[str, str]:
    return yaml.load(DATES.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _tabled_days(package: str) -> dict[Version, date]:
    entries = (each.split("@") for each in _tabled().get(package, "").split())
    return {Version(version): date.fromisoformat(day) for version, day in entries}


def _links(page: str) -> Iterator[_File]:
    for tag in re.findall(r"<a\s(?:\"[^\"]*\"|[^>])*>", page):
        found = {name: unescape(value) for name, value in re.findall(r'([\w-]+)="([^"]*)"', tag)}
        pythons = found.get("data-requires-python", "")
        yield {"url": found.get("href", ""), "yanked": "data-yanked" in tag, "requires-python": pythons}


class History:
    """It asks the index only about the packages that `may_ask` allows, and never again after a failure.

    dates.yml stands in for an index that cannot be reached, or that gives no dates.
    """

    def __init__(self, controller: Controller | None, may_ask: Callable[[str], bool]) -> None:
        self._controller, self._may_ask, self._deadline = controller, may_ask, time.monotonic() + _SECONDS
        self.has_failed = False
        self.releases, self._wheel = cache(self._releases), cache(self._open_wheel)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES:
            self.has_failed = True

    @cached_property
    def _network(self) -> Network:
        network = self._controller.network if self._controller else Network()
        # That variable sets the patience with every server.
        return replace(network, env={**network.env, "HF_HUB_DOWNLOAD_TIMEOUT": "10"})

    def _get(self, url: str, headers: dict[str, str]) -> HTTPResponse:
        if self.has_failed or time.monotonic() > self._deadline:
            raise SourceFailed("the index is not asked")
        return self._network.open(url, headers)

    def _open_wheel(self, url: str) -> Wheel:
        return Wheel(lambda span: self._get(url, {"Range": span}))

    def _files(self, package: str, address: str) -> list[_File]:
        with self._get(f"{default_index() if address == DEFAULT else address}/{package}/", _ACCEPT) as reply:
            page, is_json = reply.read().decode(errors="replace"), "json" in reply.headers.get_content_type()
        files: list[_File] = json.loads(page)["files"] if is_json else list(_links(page))
        return [{**each, "url": urljoin(reply.url, each["url"]).partition("#")[0]} for each in files]

    def _releases(self, package: str) -> list[Published]:
        """The final releases that are not yanked, oldest first."""
        days, files, found = _tabled_days(package), list[_File](), dict[Version, Published]()
        if self._controller and self._may_ask(package):
            with self._asking():
                files = self._network.through("pypi", "list releases", partial(self._files, package))
        for file in files:
            name = unquote(urlsplit(file["url"]).path.rpartition("/")[2])
            is_wheel = bool(re.search(r"(any|linux\w*x86_64)\.whl$", name))
            try:
                version = (parse_wheel_filename(name) if is_wheel else parse_sdist_filename(name))[1]
            except ValueError:
                continue
            is_final = not (file.get("yanked") or version.is_prerelease or version.local)
            if is_final and (is_wheel or version not in found):
                day = date.fromisoformat(stamp[:10]) if (stamp := file.get("upload-time")) else days.get(version)
                found[version] = Published(version, day, file["url"] * is_wheel, file.get("requires-python") or "")
        return sorted(found.values(), key=lambda each: each.version) or [Published(*each) for each in days.items()]

    def day(self, package: str, version: Version) -> date | None:
        """One that is not listed, as a checkout's is, counts as the release before it."""
        return max((each.day for each in self.releases(package) if each.day and each.version <= version), default=None)

    def requirements(self, release: Published) -> list[str]:
        with self._asking():
            return self._wheel(release.wheel).requirements() if release.wheel else []
        return []

    def span(self, package: str, holds: Callable[[Wheel], bool]) -> tuple[Version | None, Version | None] | None:
        """The first release of which that holds, and the first later one of which it does not. None is an open end."""
        releases = [each for each in self.releases(package) if each.wheel and (each.day or SINCE) >= SINCE]
        test = cache(lambda index: holds(self._wheel(releases[index].wheel)))
        count = len(releases)
        with self._asking():
            found = next(filter(test, range(count - 1, -1, -max(count // _PROBES, 1))), None)
            if found is not None:
                first = bisect_left(range(found), True, key=test)
                after = bisect_left(range(count), True, found, key=lambda index: not test(index))
                return releases[first].version if first else None, releases[after].version if after < count else None
        return None

    def had_file(self, package: str, before: Version, file: str) -> bool:
        with self._asking():
            last = [each for each in self.releases(package) if each.wheel and each.version < before][-1]
            return file in self._wheel(last.wheel).files
        return False
