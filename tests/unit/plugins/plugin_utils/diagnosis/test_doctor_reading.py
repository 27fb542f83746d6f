"""Logs of awkward encodings and sizes, and the ranking of what they show."""

import gzip
import io
import random
import time
import tracemalloc

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import diagnose, diagnose_text
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.reading import AFTER, BLOCK

GLIBC = "ImportError: /lib64/libc.so.6: version `GLIBC_2.32' not found\n"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
STEP = "{'loss': 0.41, 'epoch': 0.1}\n"
CHINESE = f"开始训练\n加载模型 /数据/模型\n{GLIBC}"


def findings(data):
    return diagnose(io.BytesIO(data))["findings"]


def codes(text):
    return [each["code"] for each in diagnose_text(text)["findings"]]


@pytest.mark.parametrize(
    "data",
    [
        *(CHINESE.encode(name) for name in ("utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le", "utf-16-be")),
        b"\xfe\xff" + CHINESE.encode("utf-16-be"),
        CHINESE.replace("\n", "\r\n").encode("gbk"),
        gzip.compress(CHINESE.encode()),
        CHINESE.replace("GLIBC", "\x1b[1;31mGLIBC\x1b[0m").encode(),
    ],
    ids=range(10),
)
def test_an_encoding_changes_nothing(data):
    [found] = findings(data)
    assert (found["code"], found["evidence"], found["line"]) == ("glibc-too-old", [GLIBC.strip()], 3)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_chinese_messages_are_known_and_quoted_as_they_read(encoding):
    line = "cp: 写入 '/数据/a.bin' 出错: 设备上没有空间"
    [found] = findings(f"{line}\n".encode(encoding))
    assert (found["code"], found["evidence"]) == ("disk-full", [line])


def test_each_line_is_quoted_in_its_own_encoding():
    lines = {"latin-1": "cp: /home/Müller/a: No space left on device", "gbk": "cp: 写入 a 出错: 设备上没有空间"}
    [found] = findings("训练\n".encode() + b"\n".join(line.encode(encoding) for encoding, line in lines.items()))
    assert found["evidence"] == list(lines.values())


@pytest.mark.slow
def test_binary_bytes_show_nothing_and_hide_nothing():
    noise = random.Random(1).randbytes(2 * BLOCK)
    assert findings(noise) == findings(b"") == findings(bytes(BLOCK)) == []
    [found] = findings(noise + GLIBC.encode() + noise)
    assert found["code"] == "glibc-too-old" and all(map(str.isprintable, found["evidence"]))


def test_a_short_sign_is_found_among_hashes():
    hashes = f"{random.Random(1).randbytes(BLOCK // 4).hex(' ', 16)}\n"
    assert codes(f"{hashes}sh: 1: /opt/cuda12/bin/nvcc: not found\n{hashes}") == ["nvcc-missing"]


def test_an_archive_is_refused():
    with pytest.raises(InputError, match="unpack it"):
        findings(b"PK\x03\x04" + bytes(100))


@pytest.mark.parametrize("edge", [BLOCK, BLOCK - AFTER])
@pytest.mark.parametrize("shift", [-70, -45, -20, 0])
@pytest.mark.slow
def test_a_cause_across_two_blocks_is_found_once_at_its_line(edge, shift):
    lines, rest = divmod(edge + shift, 100)
    frames = "    arch_list[-1] += '+PTX'\nIndexError: list index out of range\n"
    [found] = findings((("x" * 99 + "\n") * lines + " " * rest + frames + "y\n" * BLOCK).encode())
    assert (found["code"], found["line"], len(found["evidence"])) == ("build-without-gpu", lines + 2, 2)


@pytest.mark.parametrize("filler", ["a", "undefined symbol ", "error: ", " ", "libcudart.so."])
@pytest.mark.slow
def test_one_huge_line_takes_little_time_and_memory(filler):
    half = (filler * (4 * BLOCK // len(filler))).encode()
    stream, started = io.BytesIO(half + b" " + GLIBC.strip().encode() + b" " + half), time.process_time()
    diagnose_text(GLIBC)
    tracemalloc.start()
    found = diagnose(stream)["findings"][0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["code"] == "glibc-too-old" and len(found["evidence"][0]) < 500
    assert peak < 16 * BLOCK and time.process_time() - started < 20


def test_a_flood_of_harmless_matches_does_not_hide_a_real_one():
    flood = "".join(f"n:{pid} NCCL INFO libnccl-net.so: cannot open shared object file\n" for pid in range(20000))
    assert codes(f"{flood}ImportError: libnuma.so.1: cannot open shared object file\n{flood}") == ["missing-system-lib"]


def test_the_root_cause_comes_before_what_follows_from_it():
    timeout = "[rank0]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=812, OpType=ALLREDUCE)\n"
    assert codes(timeout) == ["collective-timeout"]
    assert codes(timeout + OOM) == codes(OOM + timeout) == ["cuda-oom"]


def test_an_error_that_the_job_survived_does_not_count():
    assert codes(OOM + STEP * 5) == []
    assert codes(OOM + STEP * 5 + GLIBC) == ["glibc-too-old"]
    assert codes(OOM + STEP + "ChildFailedError:\n") == ["cuda-oom"]


def test_an_unknown_error_is_quoted_and_not_guessed_at():
    found = diagnose_text("ZeroDivisionError: division by zero\nChildFailedError: train.py FAILED\n")
    assert found == {"findings": [], "unexplained": ["ZeroDivisionError: division by zero"]}


@pytest.mark.parametrize("death", ["Aborted (core dumped)", " 40%|## | 4/10 [00:04<00:06, 1.0it/s]Killed"])
def test_a_crash_is_quoted_even_beside_a_guess_at_its_cause(death):
    assert diagnose_text(STEP * 9 + f"{death}\nChildFailedError:\n")["unexplained"] == [" ".join(death.split())]


def test_an_exception_without_a_message_is_quoted():
    log = (
        "Traceback (most recent call last):\n" + '  File "a.py", line 1, in a\n    a()\n' * 400 + "KeyboardInterrupt\n"
    )
    assert diagnose_text(log)["unexplained"] == ["KeyboardInterrupt"]
