"""Small look-alikes of the published datasets: their file layout and columns, with rows that are made up here."""

import io
import json
import struct
import sys
import zipfile
import zlib
from pathlib import Path

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.downloads import datasets
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Mirrors
from ansible_collections.gpurig.lab.plugins.plugin_utils.lock import hub as locking
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.schema import Stack
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller
from tests.support.hub import Hub


def parquet(rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pylist(rows), stream := io.BytesIO())
    return stream.getvalue()


def png(shade, side=56):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    pixels = zlib.compress((b"\0" + bytes([shade % 256]) * 3 * side) * side)
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def gsm8k_row(n):
    question = f"A rack holds {n} servers with 250 watts each. How many watts is that?"
    return {"question": question, "answer": f"It is {n}*250=<<{n}*250={n * 250}>>{n * 250} watts.\n#### {n * 250:,}"}


def geometry_row(n):
    problem = f"<image>The square has a side of {n}. Find its perimeter."
    return {"images": [{"bytes": png(n), "path": None}], "problem": problem, "answer": str(4 * n)}


def dapo_row(n):
    return {
        "data_source": "math_dapo",
        "prompt": [{"content": f'What is {n} squared? End with a line that starts with "Answer:".', "role": "user"}],
        "ability": "MATH",
        "reward_model": {"ground_truth": str(n * n), "style": "rule-lighteval/MATH_v2"},
        "extra_info": {"index": f"problem-{n}"},
    }


def open_r1_row(n):
    row = {"problem": f"Compute ${n}+{n}$.", "solution": f"It is $\\boxed{{{2 * n}}}$.", "answer": str(2 * n)}
    return row | {"generations": ["<think>Doubling.</think>"], "messages": [{"content": "Compute.", "role": "user"}]}


def image_name(n):
    return f"train2014/COCO_train2014_{n:012}.jpg"


def refcoco_row(n):
    turns = [{"from": "human", "value": f"<image>Give the box of thing {n}."}, {"from": "gpt", "value": [1, 2, 30, 40]}]
    return {"id": n, "image": image_name(n), "conversations": turns}


def look_alikes(rows=64):
    """{repo: {path: bytes}}, with `rows` for training and a quarter as many in other splits."""
    train, other = range(1, rows + 1), range(rows + 1, rows + 1 + rows // 4)
    splits = {"train": train, "test": other}

    def shards(folder, row, splits):
        return {f"{folder}/{name}-00000-of-00001.parquet": parquet([*map(row, ns)]) for name, ns in splits.items()}

    halves = enumerate((train[: rows // 2], train[rows // 2 :]))
    return {
        "openai/gsm8k": shards("main", gsm8k_row, splits) | shards("socratic", gsm8k_row, splits),
        "hiyouga/geometry3k": shards("data", geometry_row, {**splits, "validation": other}),
        "BytedTsinghua-SIA/DAPO-Math-17k": {"data/dapo-math-17k.parquet": parquet([*map(dapo_row, train)] * 3)},
        "BytedTsinghua-SIA/AIME-2024": {"data/aime-2024.parquet": parquet([*map(dapo_row, other)] * 2)},
        "open-r1/OpenR1-Math-220k": {
            f"data/train-0000{index}-of-00002.parquet": parquet([*map(open_r1_row, ns)]) for index, ns in halves
        },
        "omlab/VLM-R1": {
            "train2014.zip": zipped({image_name(n): png(n) for n in train}),
            "rec_jsons_processed.zip": zipped(
                {
                    f"rec_jsons_processed/{name}_train.jsonl": jsonl(map(refcoco_row, train))
                    for name in ("refcoco", "refcocop", "refcocog")
                }
            ),
        },
    }


def published(files=None, rows=64, **options):
    """A Hub with the look-alikes, and with `files` as every model."""
    return Hub(files, look_alikes(rows), **options)


def context_for(folder, mirrors, *, token=None, python=sys.executable, previous=None, settings=None, **keys):
    """A host's view of a stack with these `models` and `datasets`, locked through `mirrors`. Steps use `python`.

    `mirrors` is the Hub's addresses, or all of `gpurig_mirrors`. `token` is the Hub's, or a pair with ModelScope's.
    """
    folder, stack, before = Path(folder), Stack.model_validate({"name": "data", **keys}), previous or {}
    mirrors = Mirrors.model_validate(mirrors if isinstance(mirrors, dict) else {"huggingface": mirrors})
    token, other_token = token if isinstance(token, tuple) else (token, None)
    controller = Controller(mirrors, token=token, cache=folder / "controller", modelscope_token=other_token)
    lock = {"stack": stack.name, "models": locking.lock_models(controller, stack.models, before.get("models", ()))}
    lock["datasets"] = locking.lock_datasets(controller, stack.datasets, before.get("datasets", ()))
    lock.update({kind: [] for kind in ("conda", "archives", "python", "sources", "extensions")}, digest=digest(lock))
    given = {**mirrors.public(), "env": {}, "tools": {"certificates": "none"}, "disk_reserve": 0, **(settings or {})}
    secrets = {"hf_token": token, "modelscope_token": other_token, "logins": mirrors.logins()}
    return Context(Root(folder / "root"), given, secrets, Path(python).parents[1], lock)


def prepared(folder, entries, python=sys.executable, rows=64):
    """The places of a stack's `datasets`, after their download from the look-alikes and their steps."""
    with published(rows=rows) as hub:
        context = context_for(folder, hub.url, python=python, datasets=entries)
        datasets.converge(context)
    return datasets.places(context)
