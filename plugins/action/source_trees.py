"""Runs the module of this name with a lock's content."""

from __future__ import annotations

from ..plugin_utils.action import ModuleAction


class ActionModule(ModuleAction):
    MODULE = "source_trees"
    PART = "sources"
