"""From a failed check's words to the stack's new text."""

import pytest
import yaml

from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.mending import mended
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.mends import Mend
from gpurig._api.mended_apply import mends_for

STACK = "# Imported from lab/paper.\nname: paper\npackages:\n  - numpy>=1.21     # setup.py:7\n  - six  # setup.py:8\n"


@pytest.mark.parametrize(
    ("failure", "requirements"),
    [
        ("import a: ModuleNotFoundError: No module named 'cv2'", ["opencv-python"]),
        ("import a: ModuleNotFoundError: No module named 'their_own_utils'", []),
        ("import a: ModuleNotFoundError: No module named 'vllm.lora.models'", []),
        ("import a: ImportError: cannot import name 'EncoderDecoderCache' from 'transformers'", ["peft<0.14.0"]),
        ("import a: AttributeError: module 'pyarrow' has no attribute 'PyExtensionType'", ["pyarrow<21.0.0"]),
        ("import a: ImportError: pyarrow requires NumPy 2.0 or newer, found 1.26.4", ["pyarrow<26"]),
        ("import a: ImportError: numpy.core.multiarray failed to import", ["numpy<2"]),
        ("import a: TypeError: Descriptors cannot be created directly.", ["protobuf<3.21"]),
        ("import a: ModuleNotFoundError: No module named 'pkg_resources'", ["setuptools<81"]),
        (
            "ImportError: tokenizers>=0.19,<0.20 is required for a normal functioning of this module, but found",
            ["tokenizers>=0.19,<0.20"],
        ),
        ("AttributeError: Qwen2Tokenizer has no attribute all_special_tokens_extended", ["transformers<5"]),
        ("ImportError: Numba needs NumPy 2.2 or less. Got NumPy 2.3.", ["numpy<=2.2.99"]),
        ("import a: No module named 'huggingface_hub.utils._errors'", ["huggingface-hub>=0.8.1,<0.25.0"]),
        ("import a: ZeroDivisionError: division by zero", []),
    ],
)
def test_only_a_known_cause_has_a_mend(failure, requirements):
    host = {"stacks": {"paper": {"checks": [{"status": "failed", "detail": failure}]}}}
    assert [mend.requirement.removesuffix("-headless") for mend in mends_for(host, "paper")] == requirements


@pytest.mark.parametrize(
    ("requirement", "packages"),
    [
        ("numpy<2", ["numpy<2,>=1.21", "six"]),
        ("numpy<1.20", ["numpy<1.20", "six"]),
        ("idna", ["numpy>=1.21", "six", "idna"]),
    ],
)
def test_a_mend_is_written_once_with_its_reason_and_keeps_the_comments(requirement, packages):
    text = mended(STACK, mend := Mend(requirement, "it failed so"))
    assert yaml.safe_load(text)["packages"] == packages
    assert text.split("\n")[1] == f"# - changed: the stack asks for {requirement}: it failed so"
    assert all(each in text for each in ("setup.py:7", "setup.py:8", "after a failed check"))
    assert mended(text, mend) == text
