"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: prepare
short_description: Find the work that a host's stacks need
version_added: 0.1.0
description:
  - Probes, plans, locks and compares. It returns the stacks that need work as C(pending).
author: The gpurig contributors (!UNKNOWN)
options:
  stacks:
    description: Names of shipped stacks, or paths of stack files. The default is C(gpurig_stacks).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Find the work that a host's stacks need
  gpurig.lab.prepare:
"""
