"""The hashes that a wheel's files are given at their first unpack."""

import base64
import hashlib
import os

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.contract import manifests
from ansible_collections.gpurig.lab.plugins.module_utils.generations import integrity
from ansible_collections.gpurig.lab.plugins.module_utils.install import python_packages, uv
from tests.support.prefixes import SITE, generation, write_into

LARGE, SMALL = b"x" * 2_000_000, b"y"


def row(path, data, size=None):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{path},sha256={digest},{size or len(data)}\n"


@pytest.fixture
def seal(tmp_path, monkeypatch):
    """The files stand where uv would have linked them, so it has nothing to do."""
    evicted = []
    monkeypatch.setattr(python_packages.bytecode, "provide_for", lambda *__: None)
    monkeypatch.setattr(uv, "uninstall", lambda *__: None)
    monkeypatch.setattr(uv, "evict", lambda context, names: evicted.extend(names))

    def run(record, before_boot=False):
        files = {"demo/big.so": LARGE.decode(), "demo/a.py": SMALL.decode(), "demo-1.dist-info/RECORD": record}
        files["demo-1.dist-info/RECORD"] += "demo-1.dist-info/METADATA,,\n"
        files["demo-1.dist-info/WHEEL"] = "Wheel-Version: 1.0"
        files["demo-1.dist-info/RECORD"] += "demo-1.dist-info/WHEEL,,\n"
        context = generation(tmp_path, "0001-00000000", {"demo": files})
        for path in () if before_boot else files:
            os.utime(context.site / path)
        run.context, [unit] = context, [each.unit for each in manifests.read_all(context.prefix).values()]
        run.again = lambda: python_packages.install_and_seal(context, {"demo": unit}, lambda names: None)[0]
        manifests.write(context.prefix, sealed := run.again())
        return {os.path.basename(path): stamp[2] for path, stamp in sealed.files.items()}

    run.evicted = evicted
    return run


def test_a_large_file_is_not_read_and_an_unseen_edit_is_still_found(seal, monkeypatch):
    read, real = [], manifests.sha256_file
    monkeypatch.setattr(manifests, "sha256_file", lambda path: read.append(os.path.basename(path)) or real(path))
    assert seal(row("demo/big.so", LARGE))["big.so"] == hashlib.sha256(LARGE).hexdigest()
    assert read.count("big.so") == 1, "only the fixture reads it"
    write_into(seal.context.site / "demo/big.so", "z" * len(LARGE), unseen=True)
    assert integrity.examine(seal.context.prefix, None, deep=True).edited == [f"{SITE}/demo/big.so"]


def test_a_record_is_not_believed_for_a_small_file_or_another_size(seal):
    hashes = seal(row("demo/big.so", LARGE + b"x") + row("demo/a.py", b"z"))
    assert [hashes["big.so"], hashes["a.py"]] == [hashlib.sha256(data).hexdigest() for data in (LARGE, SMALL)]


@pytest.mark.parametrize(
    ("record", "before_boot", "is_fetched_again"),
    [
        (row("demo/a.py", SMALL), True, False),
        (row("demo/a.py", SMALL + b" and more"), False, True),
        (row("demo/gone.py", SMALL), False, True),
        (row("demo/big.so", b"other", len(LARGE)), True, True),
        (row("demo/a.py", b"z"), True, True),
        (row("demo/a.py", b"z"), False, False),
    ],
    ids=["whole", "cut", "gone", "large, before the boot", "other bytes before the boot", "changed by the vendor"],
)
def test_the_first_unpack_is_compared_with_the_record(seal, record, before_boot, is_fetched_again):
    seal(record, before_boot)
    assert seal.evicted == ["demo"] * is_fetched_again
    seal.again()
    assert seal.evicted == ["demo"] * is_fetched_again, (
        "what a second download has confirmed is not fetched a third time"
    )


@pytest.mark.parametrize("synced", [False, True])
def test_first_hashes_from_before_a_boot_hold_only_if_the_disk_was_synced(seal, synced):
    seal(row("demo/a.py", SMALL))
    root, [manifest] = seal.context.root, manifests.read_all(seal.context.prefix).values()
    manifests.note_synced(root, [manifest.unit] * synced)
    os.utime(manifests.first_hashes_path(root, manifest.unit), (1e9, 1e9))
    write_into(seal.context.site / "demo/a.py", "\0", unseen=True)
    seal.again()
    assert seal.evicted == ([] if synced else ["demo"])


def test_a_wrong_record_gives_way_to_a_second_download(seal):
    assert seal(row("demo/big.so", b"other", len(LARGE)))["big.so"] == hashlib.sha256(b"other").hexdigest()
    os.utime(seal.context.site / "demo/big.so")
    assert seal.again().files[f"{SITE}/demo/big.so"][2] == hashlib.sha256(LARGE).hexdigest()
