"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: validate
short_description: Read a host's stacks and variables without contacting it
version_added: 0.1.0
description:
  - Fails with the file, the line and the fix where a stack, a hardware file or a variable is wrong.
author: The gpurig contributors (!UNKNOWN)
options:
  stacks:
    description: Names of shipped stacks, or paths of stack files. The default is C(gpurig_stacks).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Read a host's stacks and variables without contacting it
  gpurig.lab.validate:
"""
