"""Every way in which a carried pass could lie. Real checks run in small generations that share their files."""

import dataclasses
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from pydantic.plugin import _loader

from ansible_collections.gpurig.lab.plugins.module_utils import checks
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import point_link
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.checks import carrying, prefix_parts, verification
from ansible_collections.gpurig.lab.plugins.module_utils.checks.scripts import engines, interpreter
from ansible_collections.gpurig.lab.plugins.module_utils.contract import manifests
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from tests.support.prefixes import write_into
from tests.unit.plugins.module_utils.checks.test_checks_catalogue import gpu, host

pytestmark = pytest.mark.slow

VERSION = sysconfig.get_python_version()
SITE = f"lib/python{VERSION}/site-packages"
OLD = {"old/__init__.py": "", "space/first.py": "", "old-1.dist-info/METADATA": "Name: old\nVersion: 1\n"}
NEW = {"new/__init__.py": "", "new-1.dist-info/METADATA": "Name: new\nVersion: 1\n"}
POINTS = "new-1.dist-info/entry_points.txt"
PROGRAM = {"../../../bin/newtool": "#!/bin/sh\n"}
START = f"import ctypes, importlib, os, sys; site = sys.prefix + '/{SITE}'\n"
METADATA = "from importlib import metadata\n"


def trying(statement, error):
    return f"try:\n    {statement}\nexcept {error}:\n    pass\nelse:\n    raise SystemExit(1)"


class Stack:
    """`add` makes the next generation, and `prove` runs or carries one check in it, and then switches."""

    def __init__(self, folder, code):
        self.root, self.count, self.results = Root(folder / "root"), 0, {}
        self.outside = folder / "outside"
        self.outside.mkdir()
        self.env, self.settings, self.facts = {"OUTSIDE": str(self.outside)}, {}, {**host(gpu(0)), "driver": "550.54"}
        self.check = checks.Check("own", "torch", interpreter.stack_code, {"code": START + code})
        self.root.cache().mkdir(parents=True)
        self.python = shutil.copy(os.path.realpath(sys.executable), self.root.cache())

    def add(self, files):
        self.count += 1
        prefix = self.root.generations("train") / f"{self.count:04d}-0000000{self.count}"
        lock = {"stack": "train", "digest": "0", "plan": {"python": VERSION}}
        self.context = Context(self.root, self.settings, {}, prefix, lock)
        for name, text in files.items():
            path = Path(os.path.normpath(prefix / SITE / name))
            if not (cached := self.root.cache(carrying.digest([name, text]))).exists():
                cached.write_text(text)
                cached.chmod(0o555)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(cached, path)
        (prefix / "bin").mkdir(exist_ok=True)
        os.link(self.python, prefix / "bin/python")
        settings = f"home = {Path(sys.executable).resolve().parent}\ninclude-system-site-packages = false\n"
        (prefix / "pyvenv.cfg").write_text(f"{settings}command = {prefix}\n")
        return self

    def subject(self):
        env = {"PATH": f"{self.context.prefix}/bin:/usr/bin:/bin", **self.env}
        return checks.CheckedEnvironment(self.context.python, env, self.root.tmp, self.context.logs, self.root.tmp)

    def prove(self, runner=checks.run_checks):
        given = self.context, [self.check], self.subject(), self.facts, runner
        [result] = carrying.run_or_carry(*given, lambda prefix: self.results.get(prefix, {}))
        self.results[self.context.prefix] = {result["name"]: result}
        point_link(self.root.env("train"), self.context.prefix)
        return "carried" if "carried_from" in result else result["status"]

    def try_out(self, runner=checks.run_checks):
        """Like `prove`, but it keeps no evidence, and the current generation stays."""
        current = self.root.env("train").resolve()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(carrying._Generation, "_trace_start", lambda self: None)
            outcome = self.prove(runner)
        point_link(self.root.env("train"), current)
        return outcome

    def would_carry(self):
        return (
            self.try_out(lambda chosen, __: [{"name": each.name, "status": "not_run"} for each in chosen]) == "carried"
        )


BUSY = METADATA + "import old, space.first; metadata.version('old'); metadata.entry_points(group='plugins'); print(1)"


@pytest.fixture(scope="module")
def proven(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("carrying"), BUSY)
    assert stack.add(OLD).prove() == "passed"
    return stack


@pytest.fixture
def stack(proven, monkeypatch):
    for name in ("env", "settings", "facts", "results"):
        monkeypatch.setattr(proven, name, dict(getattr(proven, name)))
    monkeypatch.setattr(proven, "check", proven.check)
    yield proven
    shutil.rmtree(proven.context.prefix)
    proven.count = 1


def test_a_pass_is_carried_past_adds_and_removals_and_says_where_it_ran(tmp_path):
    stack = Stack(tmp_path, BUSY)
    assert stack.add(OLD).prove() == "passed"
    stack.env["SSH_CONNECTION"] = "another session"
    more = {"lone.py": "", "new/fast.abi3.so": "", POINTS: "[console_scripts]\nnewtool = new:main\n", **PROGRAM}
    for files in ({**OLD, **NEW}, {**OLD, **NEW, **more}, OLD):
        assert stack.add(files).prove() == "carried"
    result = stack.results[stack.context.prefix]["own"]
    assert (result["carried_from"], result["detail"]) == ("0001-00000001", "carried over from 0001-00000001: 1")
    assert result["detail"] in Path(result["log"]).read_text()


LOOKS = {
    "an optional import": (trying("import new", "ImportError"), NEW),
    "find_spec": ("import importlib.util; assert not importlib.util.find_spec('new')", NEW),
    "a package's version": (METADATA + trying("metadata.version('New')", "ImportError"), NEW),
    "all packages": (METADATA + "assert len([*metadata.distributions()]) == 1", NEW),
    "entry points": (METADATA + "assert not metadata.entry_points(group='x')", {**NEW, POINTS: "[x]\na = new\n"}),
    "all entry points": (METADATA + "assert not metadata.entry_points()", {**NEW, POINTS: "[x]\na = new\n"}),
    "a namespace package": (trying("import space.second", "ImportError"), {"space/second.py": ""}),
    "a listing": ("import pkgutil; assert len([*pkgutil.iter_modules([site])]) == 1", NEW),
    "a path": ("import pathlib; assert not pathlib.Path(site, 'new').exists()", NEW),
    "a .pth file": ("assert not hasattr(sys, 'hooked')", {"new.pth": "import sys; sys.hooked = 1"}),
    "sitecustomize": ("assert not hasattr(sys, 'hooked')", {"sitecustomize.py": "import sys; sys.hooked = 1"}),
    "a program on PATH": ("import shutil; assert not shutil.which('newtool')", PROGRAM),
    "a program that was missing": ("import subprocess\n" + trying("subprocess.run('newtool')", "OSError"), PROGRAM),
    "a child": ("import subprocess; assert subprocess.call([sys.executable, '-Ic', 'import new'])", NEW),
    "a shell": ("assert os.system(f'ls {site}/new')", NEW),
    "a fork": ("assert os.wait()[1] if os.fork() else os._exit(not os.path.exists(site + '/new'))", NEW),
    "a child of compiled code": ("assert ctypes.CDLL(None).system(f'ls {site}/new'.encode())", NEW),
}


@pytest.mark.parametrize(("code", "added"), LOOKS.values(), ids=LOOKS)
def test_a_new_package_that_breaks_a_check_is_noticed(tmp_path, code, added):
    stack = Stack(tmp_path, code)
    assert stack.add(OLD).prove() == "passed"
    assert stack.add({**OLD, **added}).try_out() == "failed"


def test_pydantics_search_for_plugins_counts_as_their_group(tmp_path):
    stack = Stack(tmp_path, "from pydantic.plugin import _loader; _loader.get_plugins()")
    real = Path(_loader.__file__).read_text()
    files = {**OLD, "pydantic/__init__.py": "", "pydantic/plugin/__init__.py": "", "pydantic/plugin/_loader.py": real}
    assert stack.add(files).prove() == "passed"
    assert stack.add({**files, **NEW}).would_carry()
    assert not stack.add({**files, **NEW, POINTS: "[pydantic]\na = new\n"}).would_carry()


def test_an_import_that_failed_while_python_started_counts(tmp_path):
    stack = Stack(tmp_path, "assert 'new' not in sys.modules")
    files = {**OLD, "old.pth": "import hook", "hook.py": "try:\n    import new\nexcept ImportError:\n    pass"}
    assert stack.add(files).prove() == "passed"
    assert stack.add({**files, **NEW}).try_out() == "failed"


@pytest.mark.parametrize(
    "files",
    [
        {"new/lib/libnew.so.1": ""},
        {"new.libs/libnew-0a1b.so": ""},
        {"../../libnew.so": ""},
        {"../../../include/cuda.h": ""},
        {"old/__init__.py": "another version"},
        {"old/data.json": ""},
        {"old.py": ""},
        {"old-1.dist-info/METADATA": "Name: old\nVersion: 2\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_library_or_any_change_in_what_it_has_used_makes_it_run(stack, files):
    assert not stack.add({**OLD, **NEW, **files}).would_carry()
    assert "is not carried over from 0001-00000001: the " in (stack.context.logs / "own.log").read_text()


def another_boot(stack, patch):
    read = Path.read_text
    patch.setattr(Path, "read_text", lambda path, **how: "0" if path.name == "boot_id" else read(path, **how))


def another_check_code(stack, patch):
    source = carrying.own_code._source
    patch.setattr(carrying.own_code, "_source", lambda module: source(module) + "#" * (module is engines))


def with_check(**changes):
    return lambda stack, patch: setattr(stack, "check", dataclasses.replace(stack.check, **changes))


def last_ended(status):
    return lambda stack, patch: stack.results.update({stack.root.env("train").resolve(): {"own": {"status": status}}})


CHANGES = {
    "a variable": lambda stack, patch: stack.env.update(NCCL_P2P_DISABLE="1"),
    "the driver": lambda stack, patch: stack.facts.update(driver="999.1"),
    "a card": lambda stack, patch: stack.facts.update(gpus=[gpu(1)]),
    "the boot": another_boot,
    "the host": lambda stack, patch, real=os.uname(): patch.setattr(  # noqa: B008
        os, "uname", lambda: os.uname_result((real[0], "node2", *real[2:]))
    ),
    "the check's code": another_check_code,
    "its parameters": with_check(params={"code": "pass"}),
    "it takes a card": with_check(gpus=checks.GpuNeed()),
    "it reads a model": with_check(model="org/model"),
    "it is the stack's own": with_check(in_turn=True),
    "a repair": lambda stack, patch: stack.settings.update(repair=True),
    "it has failed since": last_ended("failed"),
    "it did not run": last_ended("not_run"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_another_setting_makes_it_run(stack, monkeypatch, change):
    assert stack.add({**OLD, **NEW}).would_carry()
    change(stack, monkeypatch)
    assert not stack.would_carry()


OUTSIDE = {
    "data that it read": ("open(os.environ['OUTSIDE'] + '/source.py').read()", {}, "source.py"),
    "a file that it missed": ("os.path.exists(os.environ['OUTSIDE'] + '/absent')", {}, "absent"),
    "an editable source": ("import source", {"PYTHONPATH": "{}"}, "source.py"),
    "a new module in a source": (trying("import late", "ImportError"), {"PYTHONPATH": "{}"}, "late.py"),
    "a folder of libraries": ("", {"LD_LIBRARY_PATH": "{}"}, "libcuda.so.1"),
    "a folder of programs": ("", {"PATH": "{}:/usr/bin"}, "gcc"),
}


@pytest.mark.parametrize(("code", "env", "name"), OUTSIDE.values(), ids=OUTSIDE)
def test_a_change_outside_the_generation_makes_it_run(tmp_path, code, env, name):
    stack = Stack(tmp_path, code)
    (stack.outside / "source.py").write_text("a = 1")
    stack.env |= {key: value.format(stack.outside) for key, value in env.items()}
    assert stack.add(OLD).prove() == "passed"
    assert stack.add({**OLD, **NEW}).would_carry()
    (stack.outside / name).write_text("a = 2")
    assert not stack.would_carry()


@pytest.mark.parametrize(
    "code",
    [
        "open(os.environ['OUTSIDE'] + '/state', 'a').write('once')",
        "import socket\n" + trying("socket.socket(socket.AF_UNIX).connect('none')", "OSError"),
    ],
    ids=["it changes a file", "it asks a server"],
)
def test_what_cannot_be_followed_makes_it_run(tmp_path, code):
    stack = Stack(tmp_path, code)
    assert stack.add(OLD).prove() == "passed"
    assert not stack.add(OLD).would_carry()


def test_a_system_program_is_followed_until_a_program_is_added(tmp_path):
    stack = Stack(tmp_path, "import subprocess; subprocess.run(['uname', '-p'], check=True)")
    assert stack.add(OLD).prove() == "passed"
    assert stack.add({**OLD, **NEW}).would_carry()
    assert not stack.add({**OLD, "../../../bin/uname": ""}).would_carry()


@pytest.mark.parametrize("env", [{}, {"CPATH": "/opt/include"}])
def test_a_compiler_is_followed_only_inside_the_generation(tmp_path, env):
    stack = Stack(tmp_path, "import subprocess; subprocess.run('newtool', check=True)")
    stack.check, stack.env = dataclasses.replace(stack.check, role="cuda_toolkit"), env
    assert stack.add({**OLD, **PROGRAM}).prove() == "passed"
    assert stack.add({**OLD, **PROGRAM, **NEW}).would_carry() == (not env)


def test_a_pass_that_rests_on_an_edit_stays_behind(tmp_path):
    stack = Stack(tmp_path, "import old")
    broken = {**OLD, "old/__init__.py": "1 / 0"}
    edited = stack.add(broken).context.site / "old/__init__.py"
    edited.unlink()
    edited.write_text("1 / 1")
    assert stack.prove() == "passed"
    assert stack.add(broken).prove() == "failed"
    assert not stack.add(broken).would_carry()


def test_a_file_that_holds_the_prefix_is_known_by_its_package_until_it_is_edited(tmp_path):
    stack, found = Stack(tmp_path, ""), []
    for identity, is_edited in (("a", False), ("a", False), ("b", False), ("a", True)):
        prefix = stack.add(OLD).context.prefix
        (prefix / "lib/libz.so").write_text(f"{prefix}" * 50_000)
        manifests.record(prefix, manifests.Unit("conda", "zlib", "1", identity), ["lib/libz.so"])
        if is_edited:
            write_into(prefix / "lib/libz.so", "")
        found.append(prefix_parts.digests(prefix, SITE))
    assert [each == found[0] for each in found] == [True, True, False, False]


def test_apply_carries_and_verify_runs_everything(stack, monkeypatch):
    context = stack.add({**OLD, **NEW}).context
    stack.settings.update(gpus=None)
    context.lock.update(models=[])
    monkeypatch.setattr(verification.activate, "activated", lambda context, base: stack.subject().env)
    monkeypatch.setattr(verification, "collect", lambda **options: stack.facts)
    monkeypatch.setattr(verification, "_latest", stack.results.get)
    monkeypatch.setattr(checks, "catalogue", lambda subject, facts: [stack.check])
    assert "carried_from" in verification.converge(context, ["torch"])[1][0]
    assert [each["detail"] for each in verification.verify(context)] == ["1"]
    assert "carried_from" not in verification.recorded(context)["own"]
