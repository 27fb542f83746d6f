"""Run a role's checks that are due."""

from __future__ import annotations

DOCUMENTATION = r"""
module: prove
short_description: Run a role's checks that are due
version_added: 0.1.0
description:
  - A check is due if it has never run, failed last time, or was not_run and can run now.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.host, gpurig.lab.host.lock, gpurig.lab.host.prefix]
attributes:
  check_mode: {support: full}
  diff_mode: {support: full}
  idempotent:
    support: partial
    details: A check that has failed runs again.
options:
  role:
    description: The role whose share is meant, or several. Their checks that need no GPU run side by side.
    type: list
    elements: str
    required: true
    choices: [conda_env, cuda_toolkit, torch, vllm, sglang, flash_attn, packages, smoke_run]
"""

EXAMPLES = r"""
- name: Run a role's checks that are due
  gpurig.lab.prove:
    prefix: /data/me/envs/train
    lock: .locks/train@cu128-glibc2.31-x86_64.json
    role: torch
"""

RETURN = r"""
checks:
  description: Each check, with its C(name), its C(status) (passed, failed or not_run) and a C(detail).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import PREFIX_OPTIONS, serve
from ..module_utils.checks import verification
from ..module_utils.contract import requests
from ..module_utils.contract.context import Context
from ..module_utils.contract.results import StackAnswer


def step(context: Context, request: requests.ProveRequest, so_far: StackAnswer) -> StackAnswer:
    with context.exclusive():
        change, results, report = verification.converge(context, request["role"])
    so_far.update({**change.result(), "checks": results, "report": report})
    verification.require_passed(results, context.prefix, "the environment is kept, so that you can look into it")
    return so_far


def main() -> None:
    roles = requests.CHECKED_ROLES
    options = {**PREFIX_OPTIONS, "role": {"type": "list", "elements": "str", "required": True, "choices": roles}}
    serve(AnsibleModule(options, supports_check_mode=True), requests.PROVE, step)


if __name__ == "__main__":
    main()
