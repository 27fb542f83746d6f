"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: advise
short_description: Word the part of a fix that depends on the host (internal)
version_added: 0.1.0
description:
  - Used by C(gpurig doctor --log FILE -l HOST). It reads the host through its sh alone, and changes nothing.
options:
  findings:
    description: Findings of C(gpurig doctor), each with its C(code) and C(evidence).
    type: list
    elements: dict
    required: true
  versions:
    description: The versions of python, torch, vllm, sglang and flash-attn that the log showed.
    type: dict
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.attributes.internal]
attributes:
  check_mode: {support: full}
  diff_mode: {support: N/A}
  idempotent: {support: full}
"""

EXAMPLES = r"""
- name: Find the torch that fits
  gpurig.lab.advise:
    findings: [{code: driver-too-old, evidence: []}]
"""

RETURN = r"""
gpurig:
  description:
    - Under C(advice), for each finding the part of its fix that depends on this host.
    - Under C(answers), for each finding with a C(pair) of packages, which of them moves on this host.
  returned: success
  type: dict
"""
