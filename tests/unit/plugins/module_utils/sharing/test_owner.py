import grp
import os

from ansible_collections.gpurig.lab.plugins.module_utils.base import guests
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.sharing import owner


def test_new_names_replace_the_earlier_ones_and_stop_withdraws_all(tmp_path):
    def share(state="present", users=(), group=None):
        request = {"state": state, "users": users, "group": group, "runs": None}
        answer = owner.share(Context(Root(tmp_path), {}, {}, tmp_path, {}), request)
        mode = (tmp_path / guests.DROP).stat().st_mode & 0o7777
        return answer["changed"], answer["sharing"]["users"], answer["sharing"]["group"], mode

    group = grp.getgrgid(os.getegid()).gr_name
    assert share(group=group) == (True, [], group, 0o1770)
    assert share() == (False, [], group, 0o1770)
    assert share(users=["daemon"]) == (True, ["daemon"], None, 0o1770)
    assert share(users=["daemon"], group=group) == (True, ["daemon"], group, 0o1770)
    assert share("absent") == (True, [], None, 0o1700)
    assert share("absent") == (False, [], None, 0o1700)
