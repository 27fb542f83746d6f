"""Checks run in a small real environment. Only the GPUs are stood in for, by facts."""

import dataclasses
import json
import os
import platform
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import packaging
import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import checks, probe
from ansible_collections.gpurig.lab.plugins.module_utils.base import mutex
from ansible_collections.gpurig.lab.plugins.module_utils.checks import (
    CheckedEnvironment,
    catalogue,
    run_check,
    run_checks,
    runner,
)
from ansible_collections.gpurig.lab.plugins.module_utils.checks.scripts import engines, grpo, torch_build, verdict
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack import schema
from tests.unit.plugins.module_utils.checks.test_checks_catalogue import gpu, host

NAN = float("nan")


class Environment:
    def __init__(self, folder):
        venv.create(folder / "env", symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "env"}))
        (self.site / "packaging").symlink_to(Path(packaging.__file__).parent)
        self.plan = {"python": platform.python_version(), "capabilities": [], "left_out": {}}
        self.lock = {"plan": self.plan}
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
        folders = (folder / name for name in ("tmp", "logs", "leases"))
        self.subject = CheckedEnvironment(folder / "env/bin/python", self.env, *folders, self.lock, {}, None)

    def install(self, name, version="1.0", requires=(), files=None):
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        head = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {text}" for text in requires)]
        files = {f"{info}/METADATA": "\n".join(head) + "\n", **(files or {})}
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files)
        for path, text in files.items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_text(text)

    def check(self, name):
        return next(check for check in catalogue(self.subject, host()) if check.name == name)

    def own(self, name="own", **spec):
        self.lock["checks"] = [schema.CheckSpec(name=name, **spec).model_dump()]
        return self.check(name)

    def run(self, check):
        result = run_check(self.check(check) if isinstance(check, str) else check, self.subject)
        return f"{result['status']}: {result['detail']}"


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path)


@pytest.fixture
def looks(monkeypatch):
    """The facts that each look at the GPUs gives. The last one stays."""
    queue = [host()]
    monkeypatch.setattr(probe, "collect", lambda **__: queue.pop(0) if len(queue) > 1 else queue[0])
    return queue


def test_python_passes_with_a_log_and_leaves_nothing_behind(env):
    before = sorted(env.site.rglob("*"))
    result = run_check(env.check("python"), env.subject)
    assert sorted(result) == ["detail", "log", "name", "seconds", "status"]
    assert f"python passed: Python {platform.python_version()}" in Path(result["log"]).read_text()
    assert (sorted(env.site.rglob("*")), os.listdir(env.subject.tmp)) == (before, [])


def test_python_fails_on_another_version(env):
    env.plan["python"] = "3.1"
    assert env.run("python") == f"failed: Python is {platform.python_version()}, but the plan has 3.1"


def test_python_fails_with_the_user_site_on(env):
    (env.subject.python.parents[1] / "pyvenv.cfg").write_text(f"home = {Path(sys.executable).resolve().parent}\n")
    assert "can shadow" in env.run("python")
    env.env["PYTHONNOUSERSITE"] = "1"
    assert env.run("python").startswith("passed")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = 1", "passed: it ran to its end"),
        ("print('a'); print('显存 24')", "passed: 显存 24"),
        ("import sys; sys.exit(0)", "passed: it ran to its end"),
        ("exit(3)", "failed: the code called exit(3)"),
        ("1 / 0", "failed: ZeroDivisionError: division by zero"),
        ("raise KeyError('k') from OSError('root')", "failed: OSError: root, which led to KeyError: 'k'"),
        ("import os; print('bye'); os._exit(0)", "failed: ended with status 0 and no result; last output: bye"),
        ("import os; print('oh'); os.abort()", "failed: ended by signal 6 (Aborted); last output: oh"),
        (
            "import argparse; argparse.ArgumentParser().exit()",
            "failed: argparse.py ended the process before the code had run to its end",
        ),
    ],
)
def test_only_an_explicit_result_passes(env, code, expected):
    assert env.run(env.own(python=code)) == expected


@pytest.mark.slow
def test_a_hang_fails_and_takes_its_children_along(env):
    code = "import subprocess; child = subprocess.Popen(['sleep', '600']); print(child.pid); child.wait()"
    said, __, child = env.run(env.own(python=code, timeout=2)).rpartition(" ")
    assert said == "failed: no result within 2 s; last output:"
    assert mutex.process_identity(int(child)) is None


@pytest.mark.parametrize(("ahead", "statuses"), [(True, ["passed"] * 2), (False, ["failed", "passed"])])
@pytest.mark.slow
def test_checks_run_side_by_side_but_a_stacks_own_in_turn(env, tmp_path, ahead, statuses):
    def meeting(own, other):
        code = f"import os, time\nos.mkdir('{tmp_path / own}')\n"
        code += f"while not os.path.exists('{tmp_path / other}'): time.sleep(0.05)"
        check = env.own(own, python=code, timeout=60 if ahead else 2)
        return dataclasses.replace(check, in_turn=False) if ahead else check

    results = run_checks([meeting("a", "b"), meeting("b", "a")], dataclasses.replace(env.subject, at_once=2))
    assert [(each["name"], each["status"]) for each in results] == list(zip("ab", statuses, strict=True))


def test_a_missing_interpreter_fails(env):
    env.subject.python.unlink()
    assert "cannot start" in env.run("python")


def test_a_crash_in_a_shared_process_is_blamed_on_its_check_alone(env):
    pid = "import os; print(os.getpid())"
    codes = {"a": pid, "b": pid, "crash": "import os; os.abort()", "error": "1 / 0", "c": pid}
    batch = [dataclasses.replace(env.own(name, python=code), group="one") for name, code in codes.items()]
    a, b, crash, error, c = results = run_checks(batch, env.subject)
    assert [result["status"] for result in results] == ["passed", "passed", "failed", "failed", "passed"]
    assert a["detail"] == b["detail"] != c["detail"]
    assert crash["detail"] == "ended by signal 6 (Aborted)" and "ZeroDivisionError" in error["detail"]


def test_a_check_is_offline_alone_and_without_gpus(env):
    env.env.update(WORLD_SIZE="8", CUDA_VISIBLE_DEVICES="0", NCCL_P2P_DISABLE="1", NCCL_SOCKET_IFNAME="eth0")
    names = ["WORLD_SIZE", "CUDA_VISIBLE_DEVICES", "NCCL_P2P_DISABLE", "NCCL_SOCKET_IFNAME", "HF_HUB_OFFLINE"]
    assert env.run(env.own(python=f"import os; print([*map(os.getenv, {names})])")) == (
        "passed: [None, '', '1', 'lo', '1']"
    )


def test_a_token_reaches_neither_the_detail_nor_the_log(env):
    env.env["HF_TOKEN"] = "hf_made_up_for_a_test"
    result = run_check(env.own(python="import os; raise OSError(os.environ['HF_TOKEN'])"), env.subject)
    assert result["detail"] == "OSError: ****"
    assert "hf_made_up" not in Path(result["log"]).read_text()


def test_a_gpu_check_gets_leased_idle_cards_by_uuid(env, looks):
    looks[:] = [host(gpu(0, processes=1), gpu(1), gpu(2))]
    code = f"import os; print(os.environ['CUDA_VISIBLE_DEVICES'], *sorted(os.listdir({str(env.subject.leases)!r})))"
    check = env.own(python=code, gpus=1)
    assert env.run(check) == "passed: GPU-1abc GPU-1abc"
    assert env.run(dataclasses.replace(check, gpus=dataclasses.replace(check.gpus, most=None))) == (
        "passed: GPU-1abc,GPU-2abc GPU-1abc GPU-2abc; left out: GPU 0 is busy (1 process)"
    )
    assert os.listdir(env.subject.leases) == []


@pytest.mark.parametrize(
    ("cuda_sees", "expected"),
    [
        ("GPU-1abc", "passed: 1 PCI_BUS_ID"),
        ("GPU-0abc", "not_run: CUDA and nvidia-smi disagree on which card is GPU 1"),
    ],
)
def test_an_engine_gets_an_index_only_if_it_names_the_leased_card(env, looks, monkeypatch, cuda_sees, expected):
    looks[:] = [host(gpu(0, processes=1), gpu(1))]
    monkeypatch.setattr(runner, "ask", lambda *__: [cuda_sees])
    env.plan["vllm"] = {"version": "0.11.0"}
    code = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'], os.environ['CUDA_DEVICE_ORDER'])"
    assert env.run(env.own(python=code, gpus=1)) == expected


def test_the_load_of_the_check_before_is_not_taken_for_a_neighbour(env, looks):
    looks[:] = [host(gpu(0)), host(gpu(0, utilization=90, memory_used_mib=260)), host(gpu(0))]
    check = env.own(python="pass", gpus=1)
    assert [result["status"] for result in run_checks([check, check], env.subject)] == ["passed", "passed"]


def test_a_hung_driver_is_asked_once(env, looks):
    looks[:] = [host(gpu_status="hung"), host(gpu(0))]
    check = env.own(python="pass", gpus=1)
    assert {result["detail"] for result in run_checks([check, check], env.subject)} == {"the NVIDIA driver is hung"}


def test_an_import_that_insists_on_a_gpu_waits_for_one(env, looks):
    code = "import os\nif not os.environ['CUDA_VISIBLE_DEVICES']: raise RuntimeError('No CUDA GPUs are available')"
    env.install("eager", files={"eager.py": code})
    assert env.run(env.own(imports=["eager"])).startswith(
        "not_run: it needs a GPU, and no GPU is visible; without one:"
    )
    assert env.run(env.own(imports=["eager", "gone"])).startswith("failed: import gone: ModuleNotFoundError")
    looks[:] = [host(gpu(0))]
    assert env.run(env.own(imports=["eager"])) == "passed: imported eager"


def test_an_existing_interpreter_is_checked_for_what_it_holds_and_needs_torch(env):
    env.install("trl", files={"trl/__init__.py": "raise SystemExit('a survey imports nothing')"})
    env.install("vllm", files={"vllm/__init__.py": ""})
    env.env["CUDA_HOME"] = "/no/cuda"
    env.subject = dataclasses.replace(env.subject, lock=None)
    names = [check.name for check in catalogue(env.subject, host()) if not check.gpus]
    assert names == ["python", "torch", "vllm", "vllm_tokenizer", "requirements", "smoke_run"]
    assert env.run("torch") == "failed: ModuleNotFoundError: No module named 'torch'"
    assert env.run("vllm") == "failed: vllm is not installed with its compiled library"


def override(package, **more):
    return {"overrides": [schema.Override(package=package, reason="on purpose", **more).model_dump()]}


@pytest.mark.parametrize(
    ("requires", "lock", "expected"),
    [
        (["Some_Lib>=1", "absent; extra == 'dev'", "absent; python_version < '3'"], {}, "passed"),
        (["some-lib<1"], {}, "failed: app 1.0 needs some-lib<1, but it is 1.5+cu128"),
        (["absent"], {}, "failed: app 1.0 needs absent, which is not installed"),
        (["some-lib[fast]"], {}, "failed: some-lib 1.5+cu128 needs turbo, which is not installed"),
        (
            ["some-lib<1"],
            override("some_lib==1.5"),
            "passed: the requirements of 2 packages hold, but for those on some-lib",
        ),
        (["absent"], override("absent", drop=True), "passed"),
        (["absent", "some-lib<1"], override("absent", drop=True), "failed: app 1.0 needs some-lib<1"),
        (["absent"], override("app", requires=[]), "passed"),
        ([], override("app", requires=["absent"]), "failed: app 1.0 needs absent"),
        (["some-lib<1"], override("some-lib", requires=[]), "failed: app 1.0 needs some-lib<1"),
        ([], {"python": [{"name": "some-lib", "version": "1.5"}]}, "passed"),
        ([], {"python": [{"name": "some-lib", "version": "1.5+cu126"}]}, "failed: some-lib is 1.5+cu128, but the lock"),
        ([], {"python": [{"name": "absent", "version": "1"}]}, "failed: absent is locked, but not installed"),
    ],
)
def test_requirements(env, requires, lock, expected):
    env.install("app", requires=requires)
    env.install("some-lib", "1.5+cu128", requires=["turbo; extra == 'fast'"])
    env.lock.update(lock)
    assert env.run("requirements").startswith(expected)


def test_a_left_out_extension_is_not_required(env):
    env.install("app", requires=["flash-attn"])
    env.plan["left_out"] = {"flash_attn": "the card is too old"}
    assert env.run("requirements").startswith("passed")


@pytest.mark.parametrize(
    ("other", "version", "mixed"),
    [("nvidia-nccl-cu13", "2.28", True), ("nvidia-cublas", "13.1", True), ("nvidia-cufft-cu12", "11.3", False)],
)
def test_mixed_cuda_majors_fail(env, other, version, mixed):
    env.install("nvidia-cublas-cu12", "12.8")
    env.install(other, version)
    assert env.run("requirements").startswith("failed: CUDA majors are mixed" if mixed else "passed")


def test_imports_finds_each_packages_real_modules(env, tmp_path):
    broken = "raise RuntimeError('not this one')"
    env.install("pyyaml", files={"yaml/__init__.py": "", "_yaml/__init__.py": broken, "tests/__init__.py": broken})
    env.install("megatron-core", files={"megatron/core/__init__.py": "", "megatron/core/x/__init__.py": broken})
    env.install("ray", files={"ray/__init__.py": "", "stray.py": broken})
    env.install("ruff", files={"../../../bin/ruff": ""})
    (tmp_path / "src/trainer").mkdir(parents=True)
    (tmp_path / "src/trainer/__init__.py").touch()
    env.install("easy", files={"easy.pth": f"{tmp_path}/src\n"})
    names = ["pyyaml", "megatron-core", "ray", "ruff"]
    env.lock.update(python=[{"name": name} for name in names], packages=[*names, "dropped"])
    env.lock["sources"] = [{"name": "easy", "package": "easy"}, {"name": "recipes", "package": None}]
    assert env.run("imports") == "passed: imported yaml, megatron.core, ray, trainer"
    (tmp_path / "src/trainer/__init__.py").write_text("import gone")
    assert env.run("imports") == "failed: import trainer: ModuleNotFoundError: No module named 'gone'"


@pytest.mark.slow
def test_gcc_builds_and_runs_a_program(env):
    version = subprocess.check_output(["g++", "-dumpversion"], text=True).strip()
    env.plan["toolchain"] = {"cuda": None, "gcc": version}
    assert env.run("gcc").startswith("passed")
    env.env["CC"] = "/no/gcc"
    assert env.run("gcc") == "failed: cannot start /no/gcc: No such file or directory"


def test_nvcc_must_be_under_cuda_home(env):
    env.plan["toolchain"] = {"cuda": "12.8", "gcc": "12"}
    assert env.run("nvcc") == "failed: there is no bin/nvcc under CUDA_HOME (which is not set)"


def test_a_library_may_lack_the_driver_but_no_cxx_symbol(tmp_path):
    def build(name, code, *more):
        argv = ["g++", "-shared", "-fPIC", "-xc++", "-", "-xnone", *more, "-o", tmp_path / name]
        subprocess.run(argv, input=code, text=True, check=True)
        return tmp_path / name

    driver = build("driver.so", 'extern "C" void cuInit() {}', "-Wl,-soname,libcuda.so.1")
    engines.require_links(build("fits.so", 'extern "C" void cuInit(); void f() { cuInit(); }', driver))
    with pytest.raises(verdict.Failed, match="lacks _ZN3c104goneEv"):
        engines.require_links(build("abi.so", "namespace c10 { void gone(); } void f() { c10::gone(); }"))
    runtime = build("runtime.so", "void g() {}", "-Wl,-soname,libcudart.so.99")
    with pytest.raises(verdict.Failed, match=r"lacks libcudart\.so\.99"):
        engines.require_links(build("major.so", "void g(); void f() { g(); }", runtime))


@pytest.mark.parametrize(
    ("architecture", "served", "unserved"),
    [
        ("sm_60", ["6.0", "6.1"], ["5.2", "7.0"]),
        ("sm_86", ["8.9"], ["8.0", "9.0"]),
        ("sm_100", ["10.3"], ["12.0"]),
        ("sm_90a", ["9.0"], ["10.0"]),
        ("compute_90", ["9.0", "12.0"], ["8.9"]),
    ],
)
def test_which_cards_an_architecture_serves(architecture, served, unserved):
    assert [card for card in served + unserved if torch_build.serves(architecture, card)] == served


@pytest.mark.parametrize(
    ("losses", "gradients", "moved", "said"),
    [
        ([0.1], [1.0], 1e-5, "1 of 2 steps"),
        ([NAN, 0.1], [1.0, 1.0], 1e-5, "loss is not finite"),
        ([0.1, 0.1], [1.0, NAN], 1e-5, "gradient is not finite"),
        ([0.0, 0.0], [0.0, 0.0], 1e-5, "gradient was zero"),
        ([0.1, 0.1], [0.0, 1.0], NAN, "no longer finite"),
        ([0.1, 0.1], [0.0, 1.0], 0.0, "did not move"),
    ],
)
def test_what_fails_a_smoke_run(losses, gradients, moved, said):
    with pytest.raises(verdict.Failed, match=said):
        grpo.judge(2, losses, gradients, moved)


def test_checks_run_from_a_zip_as_on_a_host(env, tmp_path):
    module_utils = Path(checks.__file__).parents[1]
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as archive:
        archive.writestr("shipped/__init__.py", "")
        for path in module_utils.rglob("*.py"):
            archive.write(path, f"shipped/{path.relative_to(module_utils)}")
    code = (
        "import json, sys; from pathlib import Path; from shipped import checks\n"
        "subject = checks.CheckedEnvironment(Path(sys.executable), {}, *map(Path, 'abc'), json.loads(sys.argv[1]))\n"
        "print(checks.run_checks(checks.catalogue(subject, {}), subject)[0]['status'])"
    )
    argv = [env.subject.python, "-c", code, json.dumps(env.lock)]
    assert subprocess.check_output(argv, env={"PYTHONPATH": "payload.zip"}, cwd=tmp_path, text=True) == "passed\n"
