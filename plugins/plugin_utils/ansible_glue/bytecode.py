"""Ansible's loader compiles a collection's code anew in every playbook. This lets Python load gpurig's, with its cache.

The plugins themselves stay with Ansible's loader, which knows their redirects.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader

_LIBRARIES = tuple(f"{__name__.rsplit('.', 3)[0]}.{each}." for each in ("module_utils", "plugin_utils"))


@cache
def _finder(folder: str) -> FileFinder:
    return FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return _finder(next(iter(path))).find_spec(name) if path and name.startswith(_LIBRARIES) else None


sys.meta_path.insert(0, _Finder())
