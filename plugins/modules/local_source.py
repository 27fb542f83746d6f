"""Bring the host's copy of each `local` source up to date."""

from __future__ import annotations

DOCUMENTATION = r"""
module: local_source
short_description: Bring the host's copy of each local source up to date (internal)
version_added: 0.3.0
description:
  - M(gpurig.lab.prepare) calls it for a stack with a source that lies on the controller. It is no task of its own.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.attributes.internal, gpurig.lab.host]
attributes:
  check_mode: {support: full}
  diff_mode: {support: none}
  idempotent: {support: full}
"""

EXAMPLES = r"""
- name: Find the work that a host's stacks need, and send their local sources
  gpurig.lab.prepare:
"""

RETURN = r"""
lacks:
  description: For each source, the files that the controller has yet to send.
  returned: when there are any
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import HOST_OPTIONS, serve
from ..module_utils.contract.snapshots import LOCAL_SOURCE
from ..module_utils.runs import local_sources


def main() -> None:
    own = {"stack": {"type": "str"}, "owner": {"type": "str"}, "take_over": {"type": "bool"}}
    module = AnsibleModule({**HOST_OPTIONS, **own, "uploads": {"type": "json"}}, supports_check_mode=True)
    serve(module, LOCAL_SOURCE, lambda context, request, result: local_sources.install(context, request))


if __name__ == "__main__":
    main()
