"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: export
short_description: Give a host's stacks as requirements.txt and environment.yml
version_added: 0.1.0
description:
  - Locks each stack if need be, and returns the text of both files as C(gpurig.stacks.NAME.texts).
author: The gpurig contributors (!UNKNOWN)
options:
  stacks:
    description: Names of shipped stacks, or paths of stack files. The default is C(gpurig_stacks).
    type: list
    elements: str
  hashes:
    description: Whether to list the hashes of the Python packages, where pip can take them.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Export a host's stacks
  gpurig.lab.export:
  register: exported
"""
