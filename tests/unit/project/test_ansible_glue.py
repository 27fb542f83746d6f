"""Ansible's private names change between its versions, so one package holds every use of them."""

import ast

import pytest

from tests.support.lab import CHECKOUT

GLUE = CHECKOUT / "plugins/plugin_utils/ansible_glue"


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names(source):
    """In a file that uses Ansible: private imports from it, and private attributes that the file does not define."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [
        f"{node.module}.{each.name}" for node in nodes if isinstance(node, ast.ImportFrom) for each in node.names
    ]
    theirs = [name for name in imported if name.partition(".")[0] in ("ansible", "ansible_runner")]
    if not theirs and not any("ansible_glue" in name for name in imported) and "class ActionModule" not in source:
        return set()
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {each.attr for each in attributes if isinstance(each.ctx, ast.Store) and ast.unparse(each.value) == "self"}
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr")]
    used = {each.attr for each in attributes} | {part for name in theirs for part in name.split(".")}
    used |= {call.args[1].value for call in calls if isinstance(call.args[1], ast.Constant)}
    return set(filter(is_private, used - own))


@pytest.mark.slow
def test_only_the_glue_uses_private_names():
    paths = [*CHECKOUT.glob("plugins/**/*.py"), *CHECKOUT.glob("src/**/*.py")]
    found = {path: names for path in paths if (names := private_names(path.read_text()))}
    assert {"_task", "_connection", "_templar"} <= found[GLUE / "action.py"]
    assert "_get_file_contents" in found[GLUE / "inventory_files.py"]
    assert private_names("from ansible._internal import _templating") == {"_internal", "_templating"}
    assert not {path: names for path, names in found.items() if path.parent != GLUE}
