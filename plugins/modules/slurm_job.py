"""Submit or follow the Slurm job that learns a partition's hardware, or that checks a generation."""

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_job
short_description: Submit or follow the Slurm job that learns the hardware or runs the checks (internal)
version_added: 0.3.0
description:
  - With C(gpurig_slurm), the tasks that plan and check call it. It is no task of its own.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.attributes.internal, gpurig.lab.host]
attributes:
  check_mode: {support: none}
  diff_mode: {support: N/A}
  idempotent: {support: full}
"""

EXAMPLES = r"""
- name: Run every check, on a compute node where it needs a card
  gpurig.lab.verify:
"""

RETURN = r"""
is_live:
  description: Whether the job waits or runs.
  returned: success
  type: bool
waits_for:
  description: Slurm's reason, while the job is in the queue.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import HOST_OPTIONS, serve
from ..module_utils.checks import job_results, slurm_jobs
from ..module_utils.contract.context import Context
from ..module_utils.contract.slurm_jobs import SLURM_JOB, SlurmJobAnswer, SlurmJobRequest
from ..module_utils.generations import lifecycle


def step(context: Context, request: SlurmJobRequest, so_far: object) -> SlurmJobAnswer:
    if request["work"] == "hardware":
        return slurm_jobs.learn(context, request["wait"])
    here = lifecycle.current_context(context, request["stack"]) if request["stack"] else context
    if request["wait"] is not None:
        return slurm_jobs.follow(job_results.job_of(here), request["wait"])
    with here.exclusive():
        return slurm_jobs.submit_checks(here, request["roles"], again=request["work"] == "all")


def main() -> None:
    options = {
        **HOST_OPTIONS,
        "work": {"type": "str", "required": True, "choices": ["hardware", "due", "all"]},
        "stack": {"type": "str"},
        "prefix": {"type": "path"},
        "roles": {"type": "list", "elements": "str", "default": []},
        "wait": {"type": "int"},
    }
    serve(AnsibleModule(options), SLURM_JOB, step)


if __name__ == "__main__":
    main()
