"""Run every check of the host's stacks again."""

from __future__ import annotations

DOCUMENTATION = r"""
module: verify
short_description: Run every check of the host's stacks again
version_added: 0.1.0
description:
  - Checks the current generation of each stack in C(gpurig_stacks), or with O(python) any existing interpreter.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.host]
attributes:
  check_mode:
    support: partial
    details: The checks run all the same, and their results are recorded.
  diff_mode: {support: N/A}
  idempotent: {support: full}
options:
  python:
    description: The path of an interpreter on the host. Nothing is installed for it.
    type: path
"""

EXAMPLES = r"""
- name: Run every check of the host's stacks again
  gpurig.lab.verify:
    python: /opt/conda/bin/python
"""

RETURN = r"""
gpurig:
  description: Under C(stacks), each stack's C(checks) with their C(status) and C(detail), and its grade as C(verified).
  returned: when something is installed
  type: dict
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import HOST_OPTIONS, serve
from ..module_utils.base.errors import GpurigError
from ..module_utils.base.terminal import summary
from ..module_utils.checks import verification
from ..module_utils.contract import requests
from ..module_utils.contract.context import Context
from ..module_utils.contract.results import StackAnswer, grade
from ..module_utils.generations import integrity, lifecycle


def step(context: Context, request: requests.VerifyRequest, so_far: StackAnswer) -> StackAnswer:
    report = so_far.setdefault("report", {})
    if request["python"]:
        place = Path(request["python"])
        results = verification.verify_interpreter(place, context.settings["gpus"])
    else:
        here = lifecycle.current_context(context, request["stack"])
        place, results = here.prefix, verification.verify(here)
        report.update({"generation": place.name, "prefix": str(place)})
    report.update({"checks": results, "verified": grade(results)})
    verification.require_passed(results, place)
    if not request["python"]:
        # The checks import only a part of the files.
        findings = integrity.examine(place, here.lock)
        if cut := findings.cut + findings.bytecode:
            report["verified"] = "failed"
            raise GpurigError(f"files in {place} are empty or cut short", summary(cut), "`gpurig apply` mends them")
    return {"changed": False}


def main() -> None:
    options = {**HOST_OPTIONS, "stack": {"type": "str"}, "python": {"type": "path"}}
    module = AnsibleModule(options, required_one_of=[("stack", "python")], supports_check_mode=True)
    serve(module, requests.VERIFY, step)


if __name__ == "__main__":
    main()
