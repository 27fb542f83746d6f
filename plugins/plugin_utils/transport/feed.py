"""A private folder through which tasks hand the command each host's latest result, before their play has ended."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.base.files import digest


@dataclass(frozen=True)
class Feed:
    folder: Path

    @property
    def is_open(self) -> bool:
        return self.folder.is_dir()

    def close(self) -> None:
        """Tells the tasks to end."""
        with contextlib.suppress(FileNotFoundError):
            self.folder.rename(self.folder.with_suffix(".closed"))

    def post(self, host: str, result: Mapping[str, object]) -> None:
        part = self.folder / digest(host)
        with contextlib.suppress(FileNotFoundError):
            part.write_text(json.dumps([host, result]))
            part.rename(part.with_suffix(".json"))

    def take(self) -> dict[str, dict[str, Any]]:
        """What has been posted since the last call."""
        found = []
        for path in self.folder.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                found.append(json.loads(path.rename(path.with_suffix(".taken")).read_text()))
        return dict(found)
