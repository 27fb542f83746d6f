"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: drift_report
short_description: Compare a host with its groups, and report its drift
version_added: 0.1.0
description:
  - Shows each finding with its fix, and fails if C(gpurig_acknowledged) does not cover them all.
  - With C(gpurig_report_only) it returns the findings under C(gpurig), and they do not fail it.
author: The gpurig contributors (!UNKNOWN)
options:
  examined:
    description: The C(examined) of M(gpurig.lab.drift) for every host that was reached, by the host's name.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Report the drift of one host
  gpurig.lab.drift_report:
    examined: "{{ {inventory_hostname: looked.examined} }}"
"""
