"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: lock
short_description: Lock a host's stacks
version_added: 0.1.0
description:
  - Writes each stack's lock on the controller, or with C(gpurig_upgrade) resolves it anew.
author: The gpurig contributors (!UNKNOWN)
options:
  stacks:
    description: Names of shipped stacks, or paths of stack files. The default is C(gpurig_stacks).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Lock a host's stacks
  gpurig.lab.lock:
"""
