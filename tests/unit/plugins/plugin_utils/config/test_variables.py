"""The one list of `gpurig_` variables: its page, its users, and the warning for a name outside it."""

import ast
import re
import runpy

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import VARIABLES, Settings, unknown_variables
from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.settings import DriftSettings
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.ray_layout import RaySettings
from tests.support.lab import BIN, CHECKOUT, call, environment

# Python modules and files that gpurig puts on a host, and the shell function of activate.sh.
NO_VARIABLES = {"checks", "deactivate", "host", "inspection", "job", "kernels", "left_out", "proof", "ray"}
MODELS = {"gpurig_": (Settings, DriftSettings), "gpurig_ray_": (RaySettings,)}
FIELDS = {
    prefix + name: field for prefix in MODELS for model in MODELS[prefix] for name, field in model.model_fields.items()
}


def written_names():
    folders = ("playbooks", "roles", "plugins", "src", "inventories")
    files = [path for top in folders for path in (CHECKOUT / top).rglob("*") if path.suffix in (".py", ".yml", ".md")]
    names = {name for path in files for name in re.findall(r"\bgpurig_[a-z0-9_]*[a-z0-9]\b", path.read_text())}
    return {name for name in names if name.removeprefix("gpurig_") not in NO_VARIABLES}


def names_that_the_command_sets():
    nodes = [node for path in (CHECKOUT / "src").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "Call.of"]
    return {f"gpurig_{each.arg}" for call in calls for each in call.keywords if each.arg not in (None, "local")}


def test_the_list_holds_exactly_the_variables_in_use():
    assert written_names() | names_that_the_command_sets() | set(FIELDS) == set(VARIABLES)


def test_the_list_gives_the_defaults_that_the_code_has():
    plain = {name: field.default for name, field in FIELDS.items() if isinstance(field.default, int | float)}
    assert {name: VARIABLES[name].default for name in plain} == {name: str(plain[name]).lower() for name in plain}
    text = "".join(path.read_text() for path in (CHECKOUT / "playbooks").glob("*.yml"))
    in_playbooks = re.findall(r"(gpurig_\w+) \| default\('?(?!omit)(\w+)'?\)", text)
    assert in_playbooks and [(name, VARIABLES[name].default) for name, __ in in_playbooks] == in_playbooks


def test_the_page_is_current():
    script = runpy.run_path(str(CHECKOUT / "scripts/variables_page.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/variables_page.py"


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("gpurig_gpu", "gpus"), ("GPURIG_Mirror", "mirrors"), ("gpurig_hftoken", "hf_token"), ("GPURIG_YES", "yes")],
)
def test_an_unknown_variable_gets_the_nearest_name(name, nearest):
    [warning] = unknown_variables([name, "GPURIG_Stacks", "ansible_host", "gpurig", *VARIABLES])
    assert f" {name} " in warning and warning.endswith(f" gpurig_{nearest}")


@pytest.mark.parametrize(
    "command",
    [["ansible-playbook", CHECKOUT / "site.yml"], ["gpurig", "apply"], ["gpurig", "probe"], ["gpurig", "drift"]],
    ids=["site.yml", "apply", "probe", "drift"],
)
@pytest.mark.slow
def test_each_unknown_variable_is_warned_of_once_and_without_its_value(tmp_path, command):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text(f"gpurig_gpu: [0]\ngpurig_root: {tmp_path}/root\n")
    (tmp_path / "hosts").write_text("a ansible_connection=local\nb ansible_connection=local gpurig_ofline=true\n")
    argv = [BIN / command[0], *command[1:], "-i", tmp_path / "hosts", "-e", "gpurig_hftoken=hunter2"]
    done = call(argv, CHECKOUT, environment(tmp_path))
    warned = re.findall(r"unknown variable (\w+) is ignored; the nearest known name is (\w+)", done.output)
    expected = [
        ("gpurig_gpu", "gpurig_gpus"),
        ("gpurig_hftoken", "gpurig_hf_token"),
        ("gpurig_ofline", "gpurig_offline"),
    ]
    assert sorted(warned) == expected and "hunter2" not in done.output
