"""Let other Unix users rely on a root."""

from __future__ import annotations

DOCUMENTATION = r"""
module: share
short_description: Let other Unix users rely on a root
version_added: 0.3.0
description:
  - Lets the named users tell C(clean), from any host, which generations they use.
  - Gives earlier generations the activation that serves other users, and stores the stacks' runs for them.
  - Takes the group's right to write from gpurig's files. It warns of those that they cannot read.
author: The gpurig contributors (!UNKNOWN)
extends_documentation_fragment: [gpurig.lab.attributes, gpurig.lab.host]
attributes:
  check_mode: {support: full}
  diff_mode: {support: full}
  idempotent: {support: full}
options:
  state:
    description: V(absent) withdraws every invitation. V(runs) only stores the runs.
    type: str
    default: present
    choices: [present, absent, runs]
  users:
    description: With O(group), they replace those who were named before. Without either, those stay.
    type: list
    elements: str
    default: []
  group:
    description: A Unix group that you are in.
    type: str
"""

EXAMPLES = r"""
- name: Share the root with the lab
  gpurig.lab.share:
    group: nlp
"""

RETURN = r"""
sharing:
  description: The C(root), its C(stacks), and the C(users) and the C(group) that it is shared with.
  returned: unless state is runs
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.adapter import HOST_OPTIONS, serve
from ..module_utils.contract.sharing import SHARE, SHARE_OPTIONS
from ..module_utils.sharing import owner


def main() -> None:
    module = AnsibleModule({**HOST_OPTIONS, **SHARE_OPTIONS, "runs": {"type": "json"}}, supports_check_mode=True)
    serve(module, SHARE, lambda context, request, result: owner.share(context, request))


if __name__ == "__main__":
    main()
