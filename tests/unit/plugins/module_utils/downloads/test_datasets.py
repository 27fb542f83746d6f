"""Unpacking and the preparation steps, on look-alikes of the published datasets."""

import hashlib
import io
import json
import os
import stat
import tarfile
import zipfile
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.contract import download_items
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import (
    datasets,
    derived_folders,
    disk_space,
    reconcile,
    unpacking,
)
from ansible_collections.gpurig.lab.plugins.module_utils.downloads.steps import geometry3k, gsm8k, main, vlm_r1
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import load_stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.role_order import roles_for
from tests.support import datasets as data
from tests.support.datasets import context_for, published, zipped
from tests.support.hub import COMMIT
from tests.support.lab import CHECKOUT, snapshot
from tests.support.mirrors import dead_url

COCO = {"name": "coco", "repo": "omlab/VLM-R1", "include": "train2014.zip", "unpack": True}
REFCOCO = {"name": "refcoco", "repo": "omlab/VLM-R1", "include": "rec_*.zip", "unpack": True}
REFCOCO["prepare"] = {"step": "vlm-r1", "files": "*/refcoco_train.jsonl", "images": "coco"}


@pytest.fixture(scope="module")
def hub():
    with published(rows=8) as served:
        yield served


def repairing(context):
    return replace(context, settings={**context.settings, "repair": True})


def rows(path):
    return pq.read_table(path).to_pylist()


def problems(context):
    return {fault.path.name.partition("--")[0]: fault.problem for fault in datasets.faults(context)}


def test_the_tables_come_out_as_their_trainers_read_them(tmp_path, hub):
    entries = [
        {"repo": "openai/gsm8k", "prepare": "gsm8k"},
        {"repo": "hiyouga/geometry3k", "prepare": "geometry3k"},
        {"name": "dapo", "repo": "BytedTsinghua-SIA/DAPO-Math-17k", "prepare": "dapo"},
        {"name": "math", "repo": "open-r1/OpenR1-Math-220k", "prepare": {"step": "open-r1", "rows": 6}},
    ]
    host = context_for(tmp_path, hub.url, datasets=entries)
    datasets.converge(host)
    places = datasets.places(host)
    assert not any("@" in str(place.relative_to(tmp_path)) for place in places.values())

    train, source = rows(places["gsm8k"] / "train.parquet"), data.gsm8k_row(5)
    instruction = ' Let\'s think step by step and output the final answer after "####".'
    assert len(train) == 8 and train[4] == {
        "data_source": "openai/gsm8k",
        "prompt": [{"role": "user", "content": source["question"] + instruction}],
        "ability": "math",
        "reward_model": {"style": "rule", "ground_truth": "1250"},
        "extra_info": {"split": "train", "index": 4, **source},
    }
    assert [row["extra_info"]["split"] for row in rows(places["gsm8k"] / "test.parquet")] == ["test"] * 2
    assert rows(places["geometry3k"] / "validation.parquet") == [data.geometry_row(9), data.geometry_row(10)]
    assert rows(places["dapo"] / "unique.parquet") * 3 == rows(places["dapo"] / "data.parquet")
    assert rows(places["dapo"] / "unique.parquet") == [data.dapo_row(n) for n in range(1, 9)]
    columns = ("problem", "solution", "answer")
    expected = [{key: data.open_r1_row(n)[key] for key in columns} for n in range(1, 7)]
    assert rows(places["math"] / "train.parquet") == expected
    assert (host.root.path / "datasets/openai/gsm8k").resolve().name == f"gsm8k--{COMMIT[:12]}"
    assert (host.root.path / "datasets/_stacks/data/dapo").resolve() == places["dapo"]

    hub.requests.clear()
    before = snapshot(host.root.path / "datasets"), snapshot(host.root.log())
    assert not datasets.converge(host) and not hub.requests
    assert (snapshot(host.root.path / "datasets"), snapshot(host.root.log())) == before


def test_zips_are_unpacked_mended_and_checked_for_their_images(tmp_path, hub):
    host = context_for(tmp_path, hub.url, datasets=[REFCOCO, COCO])
    sizes = [entry["files"][0]["size"] for entry in host.lock["datasets"]]
    assert disk_space.for_downloads(host).bytes == 2 * sum(sizes)
    datasets.converge(host)
    places = datasets.places(host)
    assert (places["refcoco"] / "train.jsonl").read_text() == data.jsonl(map(data.refcoco_row, range(1, 9)))
    lost, edited = (places["refcoco"] / "images" / data.image_name(n) for n in (1, 2))
    assert lost.read_bytes() == data.png(1)

    # Archives may go once they are unpacked, and come back only when they are needed.
    archive = download_items.of(host.lock, host.root)[1].folder / "train2014.zip"
    archive.unlink()
    hub.requests.clear()
    assert not datasets.converge(host) and not hub.requests and problems(host) == {}
    lost.unlink()
    edited.write_text("retouched")
    expected = {lost.name: "missing", edited.name: "edited", archive.name: "missing", "refcoco": "stale"}
    assert problems(host) == expected
    assert f"{edited.name} was edited" in datasets.converge(host).warnings[0] and len(hub.requests) == 1
    assert (lost.read_bytes(), edited.read_text()) == (data.png(1), "retouched")
    assert datasets.converge(repairing(host)) and edited.read_bytes() == data.png(2) and problems(host) == {}
    assert [path.read_text() for path in (host.root.path / "edits").rglob("*.jpg")] == ["retouched"]


def test_a_step_runs_again_only_when_its_input_changes(tmp_path, monkeypatch):
    own = tmp_path / "my data"
    (own / "train2014").mkdir(parents=True)
    for n in (1, 2):
        (own / data.image_name(n)).write_bytes(data.png(n))
    (source := own / "mine.jsonl").write_text(data.jsonl([data.refcoco_row(1)]))
    host = context_for(tmp_path, dead_url(), datasets=[{"name": "mine", "path": str(own), "prepare": "vlm-r1"}])
    before = snapshot(own)
    assert datasets.converge(host) and snapshot(own) == before
    output = datasets.places(host)["mine"] / "train.jsonl"

    os.utime(source, (1, 1))
    assert not datasets.converge(host)
    with monkeypatch.context() as patch:
        patch.setattr(vlm_r1, "REVISION", 2)
        assert reconcile.lacking(host, "dataset") == ["dataset mine"]

    source.write_text(both := data.jsonl(map(data.refcoco_row, (1, 2))))
    assert problems(host) == {"mine": "stale"} and datasets.converge(host) and output.read_text() == both

    # A failure leaves the last good output, and so does a person's edit.
    (own / data.image_name(2)).unlink()
    with pytest.raises(GpurigError, match=r"mine\.jsonl:2: missing image") as failure:
        datasets.converge(host)
    assert "skip_bad" in failure.value.hint and output.read_text() == both
    output.write_text("mine\n")
    source.write_text(first := data.jsonl([data.refcoco_row(1)]))
    change = datasets.converge(host)
    assert not change and "would undo the edit" in change.warnings[0] and output.read_text() == "mine\n"
    assert datasets.converge(repairing(host)) and output.read_text() == first
    assert [path.read_text() for path in (host.root.path / "edits").rglob("train.jsonl")] == ["mine\n"]


def run_step(step, folder, files, **options):
    """The step's answer, from this process."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / "out").mkdir()
    request = {"folder": str(folder), "images": str(folder), "out": str(folder / "out"), "files": list(files)}
    (folder / "request").write_text(json.dumps({**request, "answer": str(folder / "answer"), **options}))
    main.main(step.prepare, str(folder / "request"))
    return json.loads((folder / "answer").read_text())


def line(**changes):
    row = {**data.refcoco_row(1), "image": "a.png", **changes}
    return json.dumps(row, ensure_ascii=False).encode()


@pytest.mark.parametrize("skip_bad", [False, True])
def test_each_bad_line_is_named_by_its_number(tmp_path, skip_bad):
    (tmp_path / "a.png").write_bytes(data.png(1))
    (tmp_path / "empty.png").touch()
    lines = [
        (b"\xef\xbb\xbf" + line(id="猫\u2028") + b"\r", None),
        (b"", None),
        (line()[:-9], "not JSON: "),
        (line(id="数据").decode().encode("gbk"), "bad encoding: byte 9 is not UTF-8"),
        (line(id="\ufffd"), "bad encoding: it holds characters that were garbled"),
        (line(id="X").replace(b"X", b"\\ud83d"), "bad encoding: it holds characters that were garbled"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "not JSON that can be read"),
        (line(conversations=[{"value": "alone"}]), "`conversations` must list a question and an answer"),
        (line(image=["a.png", "gone.png"]), f"missing image: {tmp_path}/gone.png"),
        (line(image="empty.png"), "empty image"),
        (line(image=None), "`image` must be a file's name"),
        (line(id="last"), None),
    ]
    answer = run_step(vlm_r1, tmp_path, {"x.jsonl": b"\n".join(text for text, __ in lines)}, skip_bad=skip_bad)
    told = answer["notes"][0].splitlines()[1:] if skip_bad else answer["cause"].splitlines()
    expected = [f"{tmp_path}/x.jsonl:{number}: {problem}" for number, (__, problem) in enumerate(lines, 1) if problem]
    assert [each[: len(start)] for each, start in zip(told, expected, strict=True)] == expected
    with (tmp_path / "out/train.jsonl").open(encoding="ascii") as stream:
        assert [json.loads(each)["id"] for each in stream] == ["猫\u2028", "last"]


@pytest.mark.parametrize(
    ("step", "name", "content", "cause"),
    [
        (gsm8k, "a.parquet", [data.gsm8k_row(1), {"question": "?", "answer": "7"}], "row 2: the answer does not end"),
        (gsm8k, "a.parquet", [{"text": "other data"}], "row 1: `question` is missing"),
        (gsm8k, "a.parquet", b"<html>", "cannot be read as Parquet"),
        (gsm8k, "a.jsonl", b"\n", "a.jsonl holds no rows"),
        (geometry3k, "a.parquet", [{**data.geometry_row(1), "problem": "?"}], "0 <image> marks, for 1 images"),
        (vlm_r1, "a.jsonl", "{}".encode("utf-16"), "a.jsonl:1: bad encoding: the file is UTF-16"),
        (vlm_r1, "a.jsonl", b"x\n" * 25, "and 5 more, which the log lists"),
    ],
)
def test_input_that_is_not_the_steps_is_refused(tmp_path, step, name, content, cause):
    content = data.parquet(content) if isinstance(content, list) else content
    assert cause in run_step(step, tmp_path, {name: content})["cause"]


def tarred(*members):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        for name, kind, content in members:
            info = tarfile.TarInfo(name)
            info.type, info.mode = kind, 0o6777
            info.size, info.linkname = (len(content), "") if kind == tarfile.REGTYPE else (0, content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return stream.getvalue()


def zip_with_link(target):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        info = zipfile.ZipInfo("link")
        info.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(info, target)
    return stream.getvalue()


def unpack(folder, archives):
    for name, content in archives.items():
        (folder / name).write_bytes(content)
    with unpacking.opened(folder, list(archives), []) as members:
        return unpacking.write(members, folder / "deep" / "out", lambda done: None)


@pytest.mark.parametrize(
    ("archives", "cause"),
    [
        ({"a.zip": zipped({"fine": "", "../outside": ""})}, "leads out of the folder"),
        ({"a.zip": zipped({"..\\outside": ""})}, "leads out of the folder"),
        ({"a.zip": zipped({"/nonexistent/outside": ""})}, "leads out of the folder"),
        ({"a.zip": zipped({".gpurig-made.json": "{}"})}, "a name that cannot be used"),
        ({"a.zip": zipped({"a": "", "a/b": ""})}, "both a file and a folder"),
        ({"a.zip": zip_with_link("../a.zip")}, "does not lead to one of its own files"),
        ({"a.zip": zipped({"same": "1"}), "b.zip": zipped({"same": "2"})}, "would replace a file from a.zip"),
        ({"a.zip": zipped({"a": "text"})[:-30]}, "not a zip file"),
        ({"a.tgz": tarred(("d", tarfile.SYMTYPE, ".."), ("d/x", tarfile.REGTYPE, ""))}, "does not lead to one"),
        ({"a.tgz": tarred(("h", tarfile.LNKTYPE, "../../a.tgz"))}, "does not lead to one"),
        ({"a.tgz": tarred(("pipe", tarfile.FIFOTYPE, ""))}, "a device or a pipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_before_anything_is_written(tmp_path, archives, cause):
    with pytest.raises(GpurigError, match=cause):
        unpack(tmp_path, archives)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(archives)


def test_an_archive_gives_plain_files_only(tmp_path):
    members = [("./d/a", tarfile.REGTYPE, "text"), ("d/b", tarfile.SYMTYPE, "a"), ("c", tarfile.LNKTYPE, "./d/a")]
    windows = zipped({"XXXX.txt": "text"}).replace(b"XXXX", "数据".encode("gbk"))
    files = unpack(tmp_path, {"a.tar.gz": tarred(*members), "b.zip": windows})
    assert [file["path"] for file in files] == ["d/a", "d/b", "c", "数据.txt"]
    for file in files:
        path = tmp_path / "deep/out" / file["path"]
        assert path.read_text() == "text" and file["sha256"] == hashlib.sha256(b"text").hexdigest()
        assert stat.S_ISREG(path.lstat().st_mode) and not path.stat().st_mode & 0o7111


def test_an_archive_that_would_fill_the_disk_is_refused_and_its_address_goes_through_the_mirror(tmp_path):
    info = zipfile.ZipInfo("huge")
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(info, "x")
        info.file_size = 1 << 60
    url = "https://huggingface.co/datasets/Lab/Data/resolve/main/big.zip"
    entry = {"url": url, "sha256": hashlib.sha256(stream.getvalue()).hexdigest(), "unpack": True}
    with data.Hub(datasets={"Lab/Data": {"big.zip": stream.getvalue()}}) as hub:
        host = context_for(tmp_path, hub.url, datasets=[entry])
        with pytest.raises(GpurigError, match=f"not enough space.*\\s+cause: about {1 << 60} bytes"):
            datasets.converge(host)
    assert not datasets.places(host)["big"].exists()


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("{name: a}", "a dataset needs one origin"),
        ("{repo: a/b, path: /data}", "a dataset needs one origin"),
        ("{url: 'https://lab.invalid/a.zip'}", "an address and its checksum go together"),
        (f"{{url: 'https://me:pw@lab.invalid/a.zip', sha256: {'a' * 64}}}", "an address that a lock may hold"),
        (f"{{url: 'https://lab.invalid/a/%2e%2e', sha256: {'a' * 64}}}", "does not end in a file's name"),
        ("{path: /data, include: x}", "choose files on the Hub"),
        ("{path: /数据}", "cannot be a dataset's name"),
        ("{repo: a/b, prepare: gsm9k}", "not a known choice"),
        ("{repo: a/b, prepare: {step: gsm8k, images: b}}", "takes no `images`"),
        ("{repo: a/b, prepare: {step: vlm-r1, images: c}}", "which is not among the datasets"),
        ("a/b, c/b", "two datasets are named b"),
    ],
)
def test_a_wrong_entry_is_blamed_on_its_line(tmp_path, entry, problem):
    (tmp_path / "stack.yml").write_text(f"name: a\ndatasets: [{entry}]\n")
    with pytest.raises(InputError, match=f"stack.yml:2: .*{problem}"):
        load_stack(tmp_path / "stack.yml")


def test_a_stack_replaces_and_removes_inherited_datasets_by_name(tmp_path):
    (tmp_path / "base.yml").write_text("name: base\ndatasets: [a/one, a/two, a/three]\n")
    (tmp_path / "own.yml").write_text("name: own\nextends: base.yml\nwithout: [two]\ndatasets: [{path: /data/one}]\n")
    found = load_stack(tmp_path / "own.yml").stack.datasets
    assert [(each.label, each.repo) for each in found] == [("three", "a/three"), ("one", None)]


def test_a_removed_source_takes_its_inherited_runs_along(tmp_path):
    runs = "{full: {source: s, command: a}, smoke: {like: full}, other: {command: b}}"
    (tmp_path / "base.yml").write_text(f"name: base\nsources: {{s: {{git: a/b}}}}\nruns: {runs}\n")
    (tmp_path / "own.yml").write_text("name: own\nextends: base.yml\nsources: {s: null}\n")
    assert [name for name, run in load_stack(tmp_path / "own.yml").stack.runs.items() if run] == ["other"]
    (tmp_path / "own.yml").write_text(f"name: own\nruns: {runs}\n")
    with pytest.raises(InputError, match=r"own\.yml:2: the run full works in s, which is not a source"):
        load_stack(tmp_path / "own.yml")


def test_the_tag_brings_the_environment_only_for_a_step():
    lock = json.loads((CHECKOUT / "tests/data/formats/lock-1.json").read_text())
    assert roles_for({**lock, "datasets": [{"prepare": None}]}, ["dataset"], []) == (["dataset"], False)
    assert roles_for({**lock, "datasets": [{"prepare": {"step": "gsm8k"}}]}, ["dataset"], [])[0][-2:] == [
        "packages",
        "dataset",
    ]


def test_the_list_keeps_a_folder_of_images_that_is_missing(tmp_path):
    derived_folders.write(tmp_path, {"files": [], "watched": {"train2014": 1, "val2014": None}})
    assert derived_folders.read(tmp_path)["watched"] == {"train2014": 1, "val2014": None}
