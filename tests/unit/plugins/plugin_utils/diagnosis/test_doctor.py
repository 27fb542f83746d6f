"""`gpurig doctor` on logs: its output and exit codes, fixes for a host, the report, and gpurig's own failures."""

import io
import json
import os
import subprocess
from types import SimpleNamespace

import pytest

import gpurig
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import diagnose_text, finding
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.caches import largest_caches
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.failures import Explainer
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine
from tests.support.lab import BIN, RTX_3090, environment

GLIBC = "ImportError: /lib64/libc.so.6: version `GLIBC_2.32' not found (required by flash_attn_2_cuda.so)\n"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
TOKEN = "hf_" + "Ab1" * 12
PRIVATE = f"""\
zhangsan@lab-gpu07:~/projects$ HF_TOKEN={TOKEN} python train.py
  File "/home/zhangsan/secret-project/train.py", line 3, in <module>
(Worker pid=7, ip=10.1.2.3) PermissionError: [Errno 13] Permission denied: '/data/lisi/hf/hub/.locks/a.lock' \
for zhangsan via https://wangwu:hunter2@proxy.example/?sig=abcdef token={TOKEN} in /home/zhangsan/run
"""
SECRETS = (TOKEN, "hunter2", "abcdef")
NAMES = ("zhangsan", "lisi", "wangwu", "10.1.2.3", "lab-gpu07", "secret-project")


@pytest.fixture
def doctor(tmp_path):
    def run(*arguments, log=""):
        options = {"cwd": tmp_path, "env": environment(tmp_path), "capture_output": True, "text": True}
        return subprocess.run([BIN / "gpurig", "doctor", *arguments], input=log, check=False, **options)

    return run


def fix(log, **hardware):
    return gpurig.doctor(io.BytesIO(log.encode()), hardware=RTX_3090 | hardware)["findings"][0]["fix"]


@pytest.mark.slow
def test_a_finding_exits_with_3_from_a_file_or_standard_input(doctor, tmp_path):
    (tmp_path / "train.log").write_text(f"starting\n{GLIBC}")
    done = doctor("--log", "train.log", "--json")
    [found] = json.loads(done.stdout)["findings"]
    assert (done.returncode, found["code"], found["evidence"], found["line"]) == (3, "glibc-too-old", [GLIBC[:-1]], 2)
    assert found["cause"] and found["fix"] and found["admin"] is False

    done = doctor(log="Failed to initialize NVML: Driver/library version mismatch")
    assert done.returncode == 3 and "found: nvml-mismatch" in done.stdout and "fix, by an administrator" in done.stdout


@pytest.mark.slow
def test_no_finding_exits_with_0_and_a_missing_log_with_2(doctor):
    healthy, unknown, missing = doctor("--json"), doctor("--log", "-", log="KeyError: 'x'"), doctor("--log", "gone")
    assert (healthy.returncode, json.loads(healthy.stdout)) == (0, {"findings": []})
    assert unknown.returncode == 0 and "does not know the cause" in unknown.stdout and "KeyError" in unknown.stdout
    assert missing.returncode == 2 and "cannot read gone" in missing.stderr and "Traceback" not in missing.stderr


@pytest.mark.parametrize("arguments", [{}, {"log": "a", "python": "b"}, {"log": "/"}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(gpurig.InputError):
        gpurig.doctor(**arguments)


def test_the_fix_names_the_torch_for_the_card():
    assert "cu128" in fix(NO_KERNEL, gpu="RTX 5090", compute_capability="12.0", driver="570.124.06")
    pascal = fix(f"torch==2.7.1+cu128\n{NO_KERNEL}", gpu="Tesla P40", compute_capability="6.1", driver="570.124.06")
    assert "torch 2.7.1 for cu126 fits: `pip install torch==2.7.1 torchvision==0.22.1" in pascal


def test_the_fix_for_flash_attn_depends_on_the_hosts_glibc():
    log = f"/env/lib/python3.10/site-packages, torch 2.8.0+cu128\n{GLIBC}"
    assert "FLASH_ATTN_CUDA_ARCHS='80'" in fix(log, driver="570.124.06")
    assert "torch2.8cxx11abiTRUE-cp310" in fix(log, driver="570.124.06", glibc="2.35")


def test_the_fix_names_the_toolkit_and_the_cards_to_build_for():
    mismatch = "The detected CUDA version (12.2) mismatches the version that was used to compile PyTorch (12.4)."
    assert "cuda-version=12.4" in fix(mismatch)
    assert "TORCH_CUDA_ARCH_LIST='8.6'" in fix("arch_list[-1] += '+PTX'\nIndexError: list index out of range")


def test_the_fix_bounds_transformers_for_the_vllm_in_the_log():
    log = "Initializing a V1 LLM engine (v0.11.0)\nQwen2Tokenizer has no attribute all_special_tokens_extended"
    assert "vllm 0.11.0 needs `transformers" in fix(log)


def test_the_largest_caches_come_first(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, megabytes in {".cache/pip": 9, ".cache/a b": 3, ".triton": 0}.items():
        (tmp_path / name).mkdir(parents=True)
        with open(tmp_path / name / "file", "wb") as file:
            os.posix_fallocate(file.fileno(), 0, (megabytes << 20) + 1)
    said = largest_caches(ThisMachine(), "", f"{tmp_path}/not/yet/there")
    assert said.index(".cache/pip (9") < said.index(".cache/a b (3") and ".triton" not in said


def test_findings_hold_no_secrets_and_a_report_no_names_either(doctor):
    result = json.loads(doctor("--json", "--report", log=PRIVATE).stdout)
    assert not [each for each in SECRETS if each in json.dumps(result)]
    assert not [each for each in NAMES if each in result["report"]]
    assert "**hf-cache-permission**" in result["report"] and "Permission denied" in result["report"]


def test_a_report_of_an_inspection_numbers_its_hosts():
    leak = finding("user-site-leak", ["/home/zhangsan/.local/lib/python3.10/site-packages/peft hides it on lab-gpu07"])
    hosts = {
        "lab-gpu07": {"findings": [leak], "environment": {"python": "/data/lisi/env/bin/python", "torch": "2.6.0"}},
        "lab-gpu08": {"status": "unreachable", "error": "ssh: connect to host lab-gpu08: Connection timed out"},
    }
    report = gpurig.doctor_report({"hosts": hosts})
    assert not [each for each in (*NAMES, "lab-gpu08") if each in report]
    assert all(each in report for each in ("Host 2", "- torch: 2.6.0", "site-packages/peft", "timed out"))


@pytest.fixture
def explained(tmp_path):
    def no_settings():
        raise GpurigError("no host")

    def explain(log, **words):
        (tmp_path / "install.log").write_text(log)
        host = SimpleNamespace(name="node1", shell=ThisMachine().shell)
        error = GpurigError("the install failed", log=str(tmp_path / "install.log"), **words)
        return Explainer(host, no_settings).message(str(error))

    return explain


def test_gpurigs_own_failure_gets_the_cause_of_its_last_attempt(explained, tmp_path):
    message = explained(f"$ /bin/uv pip install\n{NO_KERNEL}$ /bin/uv pip install\n{GLIBC}", cause="exit status 1")
    assert "[glibc-too-old]" in message and "no-kernel-image" not in message
    assert f"log: {tmp_path}/install.log\nhint: Set `install` to `source`" in message


def test_a_traceback_gives_way_to_its_diagnosis(explained):
    traceback = f'  File "setup.py", line 1, in <module>\n{GLIBC}'
    message = explained(traceback, cause=traceback)
    assert GLIBC in message and "setup.py" not in message


def test_an_unknown_failure_keeps_its_words(explained):
    assert explained("KeyError: 'x'", cause="it broke", hint="try again").endswith("install.log\nhint: try again")
    assert "does not know this cause" in explained("KeyError: 'x'", cause="it broke")


def test_a_refusal_is_left_alone():
    refusal = str(GpurigError("the root is too small", "No space left on device", "choose another"))
    assert diagnose_text(refusal)["findings"] and Explainer(None, None).message(refusal) == refusal


def test_advice_that_needs_no_host_is_given_once():
    assert fix("ModuleNotFoundError: No module named 'trl'").count("pip install trl") == 1
