"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Choose the builds of a host's stacks
version_added: 0.1.0
description:
  - Returns each stack's verdict under C(gpurig.stacks), and fails if one is refused. It needs no network.
author: The gpurig contributors (!UNKNOWN)
options:
  stacks:
    description: Names of shipped stacks, or paths of stack files. The default is C(gpurig_stacks).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Choose the builds of a host's stacks
  gpurig.lab.plan:
"""
