"""Wheels of CUDA extensions: from the store, from a prebuilt wheel that fits, or from a detached source build."""

from __future__ import annotations

from .capacity import cannot_build
from .steps import advance
from .store import admit, record, stored, wheel_key
from .target import Target, for_glibc
from .workspace import cancel, jobs

__all__ = ["Target", "admit", "advance", "cancel", "cannot_build", "for_glibc", "jobs", "record", "stored", "wheel_key"]
