"""The project's own parsers, on damaged samples. Each reads its input or refuses it with a fix, and never crashes.

GPURIG_FUZZ_EXAMPLES=5000 searches for longer, with a new seed. Runs' logs and rules are fuzzed beside their other
tests.
"""

import _ctypes
import contextlib
import io
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.contract import units
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import disk_space
from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse
from ansible_collections.gpurig.lab.plugins.module_utils.probe.script import script
from ansible_collections.gpurig.lab.plugins.module_utils.wheel_build import elf
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Settings, read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import diagnose
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange import steps
from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.translate import translate
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock.store import read_lock
from ansible_collections.gpurig.lab.plugins.plugin_utils.planner.hardware_file import read_hardware
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.package_edit import PackageEdit
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.role_order import roles_for
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.schema import Stack
from gpurig._api.init import parse_ssh_line
from tests.support.lab import CHECKOUT

DATA = CHECKOUT / "tests/data"
LONG = int(os.environ.get("GPURIG_FUZZ_EXAMPLES") or 0)
FUZZ = settings(
    derandomize=not LONG,
    max_examples=LONG or 120,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
WORDS = ["3.10", "auto", "none", "", "a/b", "a==1", "-1", "0", "../x", "\0", "中", "2026-13-01", "[", "9" * 5000, "rl"]
SIGNS = [*"]{}()'\"#&*!|>~@=;:,.-+_/\\%? \t\n\r²\u2028", "~x/", "://", "- ", ": ", "*a", "&a ", "nan", "1e999", "-r "]
PIECES = st.sampled_from([word.encode() for word in (*WORDS, *SIGNS)]) | st.binary(max_size=3)


@st.composite
def damaged(draw, sample):
    """A few cuts, insertions and copies, each at the edge of a word."""
    words = re.findall(rb"\w+|\W", sample)
    places = st.integers(0, len(words) - 1)
    for __ in range(draw(st.integers(1, 4))):
        at, copied = draw(places), draw(places)
        words[at : at + draw(st.integers(0, 3))] = draw(st.lists(PIECES, max_size=2) | st.just(words[copied:][:4]))
    return b"".join(words)


@contextlib.contextmanager
def refusing(kind=InputError):
    try:
        yield
    except kind as error:
        assert error.hint, error


def written(path, data):
    path.write_bytes(data)
    return path


KEYS = [*Stack.model_fields, *Settings.model_fields, "version", "git", "path", "repo", "like", "command", "gpus", "url"]
KEYS += ["glibc", "driver", "gpu", "count", "prepare", "package", "diff", "rules", "params", "least", "<<"]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, True, 3.1, 7]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@FUZZ
@given(st.sampled_from(KEYS), VALUES)
def test_any_structure_of_a_stack_hardware_or_settings(tmp_path, key, value):
    for reader, rest in ((load_stack, {"name": "rl"}), (read_hardware, {"glibc": "2.31", "gpu": "none"})):
        with refusing():
            assert reader(written(tmp_path / "file.yml", yaml.safe_dump({**rest, key: value}).encode()))
    with refusing():
        assert read_settings({f"gpurig_{key}": value}, "node1")


STACKS = [
    (CHECKOUT / "stacks/quickstart.yml").read_bytes().replace(b"pins:", b"#"),
    b"name: rl  # mine\nPackages:\n- a\n- 'b>=1'  # why\n\nenv: {A: x}\n",
    b"{name: rl, packages: [a,\n  b], description: &d text}\n",
    b"---\nname: rl\ndescription: >\n  long\n  text\npackages: a\n...\n",
]


@FUZZ
@given(st.one_of(map(damaged, STACKS)))
def test_a_stack_that_loads_takes_a_package_and_keeps_the_rest(tmp_path, data):
    path = written(tmp_path / "rl.yml", data)
    try:
        before = load_stack(path).stack
        PackageEdit(path, ["added>=1"]).save()
    except InputError as error:
        assert error.hint and path.read_bytes() == data
    else:
        assert load_stack(path).stack == before.model_copy(update={"packages": [*before.packages, "added>=1"]})
        PackageEdit(path, ["added"], removes=True).save()
        assert load_stack(path).stack == before


@pytest.mark.parametrize("name", ["freeze.txt", "environment.yml", "conda-list.txt"])
@FUZZ
@given(st.data())
@pytest.mark.slow
def test_what_is_imported_is_a_stack(tmp_path, name, data):
    text = None
    with refusing():
        found = steps.read_file(written(tmp_path / name, data.draw(damaged((DATA / "imports" / name).read_bytes()))))
        text = steps.stack_text(translate(found), found, name)
    assert text is None or load_stack(written(tmp_path / "stack.yml", text.encode()))


@FUZZ
@given(damaged((DATA / "formats/bundle-1/locks/sample@glibc2.31-x86_64.json").read_bytes()))
def test_a_lock_that_is_read_can_be_used(tmp_path, data):
    with refusing():
        lock = read_lock(written(tmp_path / "lock.json", data))
        assert units.contents(lock) is not None and disk_space.needed(lock, None) and roles_for(lock, ["all"], [])[0]


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """This machine's answer, with two cards added."""
    text = script(str(tmp_path_factory.mktemp("root"))).encode()
    lines = subprocess.run(["/bin/sh"], input=text, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    cards = ["cards 0, GPU-a, NVIDIA A100, 550.54.15, 81920, 3", "cards 1, GPU-b, Tesla P40, 550.54.15, [N/A], 0"]
    cards += ["cards.end 0", "capability GPU-a, 8.0", "capability.end 0", "apps GPU-a, 7, 300", "apps.end 0"]
    cards += ["utilization GPU-a, 12", "utilization.end 0", "banner CUDA Version: 12.4", "banner.end 0"]
    few = [line for number, line in enumerate(lines) if number < 300 or b"finished" in line]
    return b"\n".join([*(f"@gpurig {line}".encode() for line in cards), *few])


@FUZZ
@given(st.data())
def test_the_probes_output(probed, data):
    with refusing(GpurigError):
        facts = parse(data.draw(damaged(probed)).decode(errors="replace"))
        assert json.loads(json.dumps(facts, allow_nan=False)) == facts


LOGS = [json.loads(line)["log"].encode() for line in (DATA / "logs/shared.jsonl").read_text().splitlines()]


@FUZZ
@given(st.sampled_from(LOGS).flatmap(damaged))
def test_a_failures_log(data):
    with refusing():
        assert all(each["cause"] and each["fix"] for each in diagnose(io.BytesIO(data))["findings"])


@FUZZ
@given(st.lists(st.tuples(st.integers(0, 1 << 10) | st.integers(0, 1 << 14), st.integers(0, 255)), max_size=6))
def test_a_shared_library(tmp_path, changes):
    data = bytearray(Path(getattr(_ctypes, "__file__", "/bin/sh")).read_bytes())
    for place, byte in changes:
        data[place] = byte
    try:
        assert all(isinstance(name, str) for name in elf.versions(written(tmp_path / "a.so", data)).needed)
    except ValueError as error:
        assert "damaged" in str(error)


@FUZZ
@given(damaged(b"ssh -p 20411 root@connect.westb.example.invalid"))
def test_an_ssh_line(data):
    with refusing():
        user, host, port = parse_ssh_line(data.decode(errors="replace"))
        assert re.fullmatch(r"\w[\w.-]*@\w[\w.-]*", f"{user}@{host}", re.ASCII) and 0 < port < 65536
