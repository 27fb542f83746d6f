"""Every place that removes a file, or moves or copies one over another, says why that cannot be someone's work."""

import ast
import re
from pathlib import Path

import pytest
import yaml

TOP = Path(__file__).parents[3]
_ANYONES = {"unlink", "rmdir", "removedirs", "rmtree", "remove_tree", "rename", "point_link", "extractall"}
_QUALIFIED = re.compile(r"os\.(remove|replace|renames|truncate)|shutil\.(move|copy\w*)|permissions\.copy")
_IN_TEXT = re.compile(
    r"\b(rm|mv) +(-|[\"$]|\{)|\b(rmtree|os\.remove|os\.replace|\.rename|\.unlink)\(|^(--force|uninstall)$"
)
_IN_TASKS = re.compile(r"state: *absent|\b(rm|mv) +-")


def _removes(node):
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and _IN_TEXT.search(node.value)
    if not isinstance(node, (ast.Name, ast.Attribute, ast.Call)):
        return False
    if isinstance(node, ast.Call):
        # Path.replace takes one argument, and str.replace two.
        return getattr(node.func, "attr", "") == "replace" and len(node.args) == 1 and not node.keywords
    name = node.id if isinstance(node, ast.Name) else node.attr
    return name in _ANYONES or (
        isinstance(getattr(node, "value", None), ast.Name) and _QUALIFIED.fullmatch(ast.unparse(node))
    )


def sites_in(text):
    """The functions, methods and constants of a module that do so."""
    for top in ast.parse(text).body:
        for part in top.body if isinstance(top, ast.ClassDef) else [top]:
            if any(map(_removes, ast.walk(part))):
                yield getattr(part, "name", None) or ast.unparse(part).split()[0].rstrip(":")


def sites():
    for path in (*TOP.glob("plugins/**/*.py"), *TOP.glob("src/**/*.py")):
        name = re.sub(r"^(plugins|src)/", "", str(path.relative_to(TOP)))
        yield from (f"{name}:{each}" for each in sites_in(path.read_text()))
    for path in (*TOP.glob("roles/**/*.yml"), *TOP.glob("playbooks/**/*.yml")):
        yield from [str(path.relative_to(TOP))] * bool(_IN_TASKS.search(path.read_text()))


@pytest.mark.slow
def test_each_place_has_been_judged():
    reasons = yaml.safe_load((TOP / "tests/data/removals.yml").read_text())
    judged, found = {site for listed in reasons.values() for site in listed}, set(sites())
    assert sorted(found - judged) == [], "read base/ownership.py, then list these in tests/data/removals.yml"
    assert sorted(judged - found) == [], "these remove nothing any more"


def test_each_way_to_remove_is_seen():
    ways = ["p.unlink()", "stack.callback(remove_tree, p)", "os.replace(a, b)", "a.replace(b)", "shutil.move(a, b)"]
    ways += ["run(f'rm -rf {p}')", "git('checkout', '--force')"]
    harmless = ["text.replace('a', 'b')", "names.remove(a)", "replace(entry, a=1)"]
    text = "".join(f"def f{number}(): {way}\n" for number, way in enumerate(ways + harmless))
    assert list(sites_in(text)) == [f"f{number}" for number in range(len(ways))]
