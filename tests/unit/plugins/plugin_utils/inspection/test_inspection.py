"""Inspections of small environments, with real interpreters and libraries. tests/full has those with the real torch."""

import json
import os
import struct
import subprocess

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from gpurig import exit_code
from gpurig._api.inspection import inspect
from tests.support.environments import Environment, add_package, compile_library, compile_module, record
from tests.support.lab import snapshot

P40 = {"gpu": "Tesla P40", "driver": "535.161.08", "glibc": "2.40"}
A100 = {**P40, "gpu": "A100"}
SYMBOL = "_ZN3c105ErrorC2Ev"


@pytest.fixture
def mine(tmp_path):
    return Environment(tmp_path)


@pytest.fixture
def look(mine, monkeypatch):
    def look(**options):
        with monkeypatch.context() as patch:
            for name in list(os.environ):
                patch.delenv(name)
            for name, value in mine.variables.items():
                patch.setenv(name, value)
            result = inspect(mine.prefix, **options)
        host = result["hosts"]["localhost"]
        assert host["error"] is None
        assert exit_code(result) == (3 if host["findings"] else 0)
        host["said"] = {each["code"]: "\n".join(each["evidence"]) for each in host["findings"]}
        return host

    return look


def small_torch(site, cuda="12.8", architectures="sm_70 sm_80"):
    """As much of torch as an inspection reads. Returns its libc10."""
    library = compile_library(site / "torch/lib/libc10.so", f"void {SYMBOL}() {{}}", "-Wl,-soname,libc10.so")
    code = f"import ctypes; ctypes.CDLL({str(library)!r})\nclass _C: _cuda_getArchFlags = lambda: {architectures!r}"
    add_package(site, "torch", "2.8.0", code)
    (site / "torch/version.py").write_text(f"__version__ = '2.8.0'\ncuda: 'str | None' = {cuda!r}\nhip = None\n")
    return library


def fatbin(*numbers):
    """C source of a section with machine code for these cards, in nvcc's layout."""
    entries = b"".join(struct.pack("<H2xIQ12xI32x", 2, 64, 0, number) for number in numbers)
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    return f'__attribute__((section(".nv_fatbin"))) const unsigned char kernels[] = {{{", ".join(map(str, data))}}};'


def test_a_healthy_environment_has_no_finding_and_nothing_is_written(mine, look):
    libc10 = small_torch(mine.site)
    compile_module(mine.site, "ops", f"{fatbin(80)}\nvoid {SYMBOL}(); void *use = {SYMBOL};", libc10)
    add_package(mine.site, "deepspeed", "0.16.0", "import os; os.makedirs(os.path.expanduser('~/.triton/autotune'))")
    add_package(mine.user_site, "black", "24.1")
    mine.variables.update(CC="python -m compiler", CUDA_HOME=str(mine.prefix))
    before = snapshot(mine.folder)
    host = look(hardware=A100)
    assert host["findings"] == []
    assert [check["name"] for check in host["checks"] if check["status"] != "passed"] == ["nvcc"]
    assert snapshot(mine.folder) == before


def test_binaries_that_do_not_fit_are_named_without_a_card_or_a_driver(mine, look, tmp_path):
    libc10 = small_torch(mine.site, architectures="sm_60 sm_80")
    cudart = compile_library(tmp_path / "libcudart.so.13", "", "-Wl,-soname,libcudart.so.13")
    compile_module(mine.site, "stale", "void _ZN2at5emptyEv(); void *use = _ZN2at5emptyEv;", libc10)
    compile_module(mine.site, "ampere", fatbin(80, 90), libc10)
    compile_module(mine.site, "thirteen", "", libc10, cudart)
    (mine.site / "cut.so").write_bytes((mine.site / "stale.so").read_bytes()[:200])
    record(mine.site, "cut", "1", ["cut.so"])
    said = look(hardware={**P40, "driver": "470.82.01"})["said"]
    assert list(said) == ["driver-too-old", "no-kernel-image", "cuda-major-mix", "abi-undefined-symbol"]
    assert said["no-kernel-image"].startswith("ampere 1.0 has kernels for sm_80 sm_90, and none runs on")
    assert said["abi-undefined-symbol"] == "stale.so of stale 1.0 needs _ZN2at5emptyEv, which torch 2.8.0 lacks"
    assert "thirteen 1.0 links libcudart.so.13" in said["cuda-major-mix"]


def test_a_cpu_build_is_a_fault_only_with_a_card(mine, look):
    small_torch(mine.site, cuda=None, architectures="")
    assert list(look(hardware=A100)["said"]) == ["cpu-only-torch"]
    host = look(hardware={"gpu": "none", "glibc": "2.40"})
    assert host["findings"] == []
    assert any("not checked (torch_build)" in note for note in host["notes"])


@pytest.mark.slow
def test_imports_that_crash_hang_or_fail_leave_the_others_alone(mine, look):
    add_package(mine.site, "vllm", "0.12.0", "import ctypes; ctypes.string_at(0)")
    pid_file = mine.folder / "pid"
    hang = f"import subprocess, time\nopen({str(pid_file)!r}, 'w').write(str(subprocess.Popen(['sleep', '999']).pid))"
    add_package(mine.site, "deepspeed", "0.16.0", f"{hang}\ntime.sleep(999)")
    add_package(mine.site, "trl", "0.17.0", "import os; raise LookupError('no luck with ' + os.environ['HF_TOKEN'])")
    add_package(mine.site, "peft", "0.15.0", "import sys; sys.stdin.read(); print('\\xff' * 10**6)")
    mine.variables["HF_TOKEN"] = "hf_planted_token"
    host = look(timeout=8)
    assert "import vllm ended Python by signal 11" in host["said"]["import-crash"]
    assert 'deepspeed/__init__.py", line 3' in host["said"]["import-hang"]
    assert "no luck with ****" in host["said"]["import-failed"]
    assert "peft" not in json.dumps(host)
    state = subprocess.run(
        ["ps", "-o", "stat=", pid_file.read_text()], capture_output=True, text=True, check=False
    ).stdout
    assert state[:1] in ("", "Z")


def test_an_interpreter_that_crashes_at_its_start_is_named(mine, look):
    (mine.site / "hook.pth").write_text("import ctypes; ctypes.string_at(0)\n")
    host = look()
    assert "the start of Python ended Python by signal 11" in host["said"]["import-crash"]
    assert {check["status"] for check in host["checks"]} == {"not_run"}


@pytest.mark.slow
def test_the_shell_and_the_home_folder_reach_in(mine, look, tmp_path):
    own = compile_library(mine.site / "nvidia/libnvJitLink.so.12", "int new_call;", "-Wl,-soname,libnvJitLink.so.12")
    compile_library(tmp_path / "cuda/libnvJitLink.so.12", "")
    runpath = f"-Wl,--enable-new-dtags,-rpath,{own.parent}"
    compile_module(mine.site, "triton", "extern int new_call; void *use = &new_call;", own, runpath)
    add_package(mine.site, "peft", "0.18.0")
    add_package(mine.user_site, "peft", "0.4.0")
    assert list(look()["said"]) == ["user-site-leak"]
    mine.variables.update(PYTHONNOUSERSITE="1", LD_LIBRARY_PATH=str(tmp_path / "cuda"), CXX="/opt/gone/g++")
    said = look()["said"]
    assert list(said) == ["ld-library-path-shadowing", "stale-cc"]
    assert "import triton fails, and works without LD_LIBRARY_PATH=" in said["ld-library-path-shadowing"]


def test_nvcc_must_have_torchs_major(mine, look):
    small_torch(mine.site)
    nvcc = mine.prefix / "bin/nvcc"
    for release, codes in (("12.4", []), ("11.8", ["nvcc-torch-mismatch"])):
        nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.89'\n")
        nvcc.chmod(0o755)
        assert list(look()["said"]) == codes


@pytest.mark.slow
def test_bad_pairs_go_by_the_repository_and_respect_a_stacks_overrides(mine, look, tmp_path):
    add_package(mine.site, "vllm", "0.11.0")
    add_package(mine.site, "transformers", "5.3.0")
    info = add_package(mine.site, "verl", "0.3.3.dev0")
    assert "verl 0.3.3.dev0 needs vllm<=0.8.2" in look()["said"]["known-bad-pair"]
    (tmp_path / "src/.git").mkdir(parents=True)
    (tmp_path / "src/.git/config").write_text('[remote "origin"]\n\turl = git@github.com:hiyouga/EasyR1.git\n')
    (info / "direct_url.json").write_text(json.dumps({"url": (tmp_path / "src").as_uri(), "dir_info": {}}))
    findings = look()["findings"]
    assert [each["code"] for each in findings] == ["transformers-api"]
    assert "pip install 'transformers>=4.54,<5'" in findings[0]["fix"]
    (mine.prefix / ".gpurig").mkdir()
    (mine.prefix / ".gpurig/lock.json").write_text(json.dumps({"overrides": [{"package": "transformers"}]}))
    assert look()["findings"] == []


def test_what_is_no_interpreter_is_refused(tmp_path):
    with pytest.raises(InputError, match="there is no"):
        inspect(tmp_path / "absent")
    assert "give the full path of a Python" in inspect(tmp_path)["hosts"]["localhost"]["error"]
