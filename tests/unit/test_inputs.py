"""Input as people write it, through the real command and the real ansible-playbook, without a host."""

import json

import pytest
import yaml

from ansible_collections.gpurig.lab.plugins.module_utils.errors import InputError
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from tests.support.lab import BIN, CHECKOUT, call, environment

FORMS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk": lambda text: text.encode("gbk"),
    "utf16": lambda text: text.encode("utf-16"),
}
STACK = "# 训练环境\nname: rl\nPython: 3.10\ntorch: 2.10.0  # 版本\n"
HARDWARE = "# 显卡\nGPU: rtx 3090\ndriver: 530.30\nglibc: 2.30\n"


@pytest.fixture
def inventory(tmp_path):
    for form, encode in FORMS.items():
        spelt = "GPURIG_Stacks" if form == "crlf" else "gpurig_stacks"
        files = {
            f"inventory/{form}_ini": f"[{form}]\n# 三号机\nini_{form} ansible_connection=local  # 注释\n",
            f"inventory/{form}.yml": f"# 四号机\n{form}:\n  hosts:\n    yaml_{form}: {{ansible_connection: local}}\n",
            f"inventory/group_vars/{form}.yml": f"# 注释\n{spelt}: ../{form}.yml\ngpurig_hardware: ../{form}.gpu\n",
            f"{form}.yml": STACK,
            f"{form}.gpu": HARDWARE,
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(encode(text))
    return tmp_path / "inventory"


def test_every_form_of_every_file_gives_the_same_plan(inventory, tmp_path):
    (inventory / "group_vars/all.yml").write_text("gpurig_gpus: [0]\ngpurig_gpus: [1]\n")
    env = environment(tmp_path)
    planned = call([BIN / "gpurig", "plan", "-i", inventory, "--json"], tmp_path, env)
    assert set(planned.hosts) == {f"{kind}_{form}" for kind in ("ini", "yaml") for form in FORMS}
    [plan] = map(json.loads, {json.dumps(host["stacks"]["rl"]) for host in planned.hosts.values()})
    assert (plan["python"], plan["torch"]["version"]) == ("3.10", "2.10.0")
    assert "duplicate mapping key 'gpurig_gpus'" in planned.stderr
    played = call([BIN / "ansible-playbook", "-i", inventory, "playbooks/validate.yml"], CHECKOUT, env)
    assert played.stdout.count("ok=1 ") == 10 and "no stacks" not in played.output


@pytest.mark.parametrize("name", ["../up", "$(id)", "{{ 6 * 7 }}", "-rf", "a b", "a/b"])
def test_a_name_that_is_more_than_a_name_is_refused(tmp_path, name):
    places = [{"name": name}, {"sources": {name: {"git": "a/b"}}}, {"runs": {name: {"command": "x"}}}]
    places += [{"packages": [name]}, {"datasets": [{"name": name, "repo": "a/b"}]}, {"env": {name: "1"}}]
    places += [{"checks": [{"name": name, "imports": "os"}]}, {"extensions": {name: {"version": "1"}}}]
    places += [{"conda_packages": [name]}] * (name != "a b")
    places += [{"sources": {"a": {"git": "a/b", "ref": name}}}, {"models": [name]}] * (name != "a/b")
    for keys in places:
        (tmp_path / "stack.yml").write_text(yaml.safe_dump({"name": "rl", **keys}))
        with pytest.raises(InputError, match=r"stack\.yml:\d"):
            load_stack(tmp_path / "stack.yml")
