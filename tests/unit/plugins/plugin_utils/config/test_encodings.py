"""Files in which a few characters decide the encoding."""

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.config import encodings
from tests.support.lab import CHECKOUT

LONG = (CHECKOUT / "stacks/quickstart.yml").read_text() * 20
CHINESE = ["旧", "注释", "显卡", "张伟", "训练环境", "/data/李玥", "/home/陈喆/x", "没有网络", "实验室的服务器，不要改"]
LATIN = ["Müller", "für das Training", "José García", "Größe", "© 2026"]
CASES = [(text, name) for text in CHINESE for name in ("utf-8", "utf-8-sig", "gbk", "utf-16")]
CASES += [(text, name) for text in LATIN for name in ("utf-8", "latin-1")] + [("🚀 é 🚀", "utf-16")]


@pytest.mark.parametrize("body", ["name: a\n", LONG], ids=["short", "long"])
@pytest.mark.parametrize(("comment", "encoding"), CASES)
def test_a_file_reads_as_it_was_written_and_is_written_back_the_same(body, comment, encoding):
    written = f"{body}torch: 2.8.0  # {comment}\n"
    text, found = encodings.decode(written.encode(encoding))
    assert text == written and text.encode(found) == written.encode(encoding)
