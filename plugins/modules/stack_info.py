"""Compare installed stacks with their own locks."""

from __future__ import annotations

DOCUMENTATION = r"""
module: stack_info
short_description: Compare installed stacks with their own locks
version_added: 0.1.0
description:
  - Looks at every file of each stack's current generation, and writes nothing.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.host]
attributes:
  check_mode: {support: full}
  diff_mode: {support: N/A}
  idempotent: {support: full}
options:
  stacks:
    description: The names of the stacks.
    type: list
    elements: str
    required: true
  known_locks:
    description: The locks that the caller has, each as C(STACK@VARIANT). Any other installed lock is returned whole.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Compare installed stacks with their own locks
  gpurig.lab.stack_info:
    stacks: [easyr1]
"""

RETURN = r"""
stacks:
  description: For each stack, its C(generation), C(prefix), C(edits), C(damage), C(checks) and what is C(due).
  returned: always
  type: dict
hosts:
  description: The record of each host that uses this root.
  returned: when gpurig has worked on the host
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import HOST_OPTIONS, serve
from ..module_utils.contract import requests
from ..module_utils.generations.standing import look


def main() -> None:
    names = {"type": "list", "elements": "str"}
    options = {**HOST_OPTIONS, "stacks": {**names, "required": True}, "known_locks": {**names, "default": []}}
    options |= {"facts": {"type": "dict"}, "deep": {"type": "bool", "default": False}}
    serve(
        AnsibleModule(options, supports_check_mode=True),
        requests.STACK_INFO,
        lambda context, request, so_far: look(context, request),
    )


if __name__ == "__main__":
    main()
