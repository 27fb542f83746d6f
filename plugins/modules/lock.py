"""Documentation only: the action plugin of this name does the work, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: lock
short_description: Lock a host's stacks
version_added: 0.1.0
description:
  - Writes each stack's lock on the controller, or with C(gpurig_upgrade) resolves it anew.
  - C(gpurig_upgrade_packages) frees only the pins that it names.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.host.stacks]
attributes:
  check_mode: {support: full}
  diff_mode: {support: none}
  idempotent:
    support: partial
    details: With C(gpurig_upgrade), each run resolves anew.
"""

EXAMPLES = r"""
- name: Lock a host's stacks
  gpurig.lab.lock:
"""

RETURN = r"""
gpurig:
  description: Under C(stacks), each stack's C(lock) file, whether it C(changed), its C(counts) and its C(warnings).
  returned: success
  type: dict
"""
