"""Open a stack's candidate generation, or switch to it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: generation
short_description: Open a stack's candidate generation, or switch to it (internal)
version_added: 0.1.0
description:
  - V(open) returns the prefix to fill for the lock, after checking the space and whose stack it is.
  - V(current) makes that prefix current by one rename, if the whole lock is there and no check failed.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment:
  [gpurig.lab.attributes, gpurig.lab.attributes.internal, gpurig.lab.host, gpurig.lab.host.lock]
attributes:
  check_mode: {support: full}
  diff_mode: {support: full}
  idempotent: {support: full}
options:
  state:
    description: What to do.
    type: str
    required: true
    choices: [open, current]
  prefix:
    description: The candidate, for V(current).
    type: path
  owner:
    description: Who is applying. Another owner's stack is replaced only with C(gpurig_take_over).
    type: str
    required: true
  prefetch:
    description:
      - With V(open), work ahead for all the roles that follow.
      - A new generation starts with the packages that stay. Other wheels, models and datasets start to download.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Open a stack's candidate generation, or switch to it
  gpurig.lab.generation:
    lock: .locks/train@cu128-glibc2.31-x86_64.json
    state: open
    owner: vision-team
"""

RETURN = r"""
candidate:
  description: The prefix to fill.
  returned: when state is open
  type: str
filled:
  description: Roles that have nothing to install in the candidate.
  returned: when state is open
  type: list
  elements: str
generation:
  description: The name of the current generation.
  returned: when it is current
  type: str
verified:
  description: V(full) if every check ran and passed, else V(partial).
  returned: when it is current
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import LOCK_OPTIONS, serve
from ..module_utils.contract import requests
from ..module_utils.contract.context import Context
from ..module_utils.contract.results import StackAnswer
from ..module_utils.generations import lifecycle
from ..module_utils.install import conda, prefetch


def step(context: Context, request: requests.GenerationRequest, so_far: StackAnswer) -> StackAnswer:
    consent = lifecycle.SwitchPermissions(**request["consent"])
    with context.exclusive("stack-" + context.lock["stack"]):
        if request["state"] == "open":
            change, prefix = lifecycle.open_candidate(context, consent, request["prefetch"])
            if request["prefetch"]:
                prefetch.start(context)
            filled = ["cuda_toolkit"] * conda.is_complete(context.at(prefix, context.lock))
            return {**change.result(), "candidate": str(prefix), "filled": filled}
        change, report = lifecycle.switch(context, consent)
        return {**change.result(), "report": report}


def main() -> None:
    options = {
        **LOCK_OPTIONS,
        "state": {"type": "str", "required": True, "choices": ["open", "current"]},
        "prefix": {"type": "path"},
        "owner": {"type": "str", "required": True},
        "prefetch": {"type": "bool", "default": False},
        "consent": {"type": "dict"},
    }
    module = AnsibleModule(options, required_if=[("state", "current", ["prefix"])], supports_check_mode=True)
    serve(module, requests.GENERATION, step)


if __name__ == "__main__":
    main()
