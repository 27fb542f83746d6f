"""Writes the dates of releases that the doctor uses where no index gives them.

python scripts/release_dates.py
"""

from __future__ import annotations

import textwrap

from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.pairs.history import DATES, SINCE, History
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.controller import Controller

PACKAGES = """
accelerate bitsandbytes datasets deepspeed diffusers flash-attn huggingface-hub liger-kernel numpy peft pyarrow ray
safetensors sentence-transformers sglang tensordict timm tokenizers torch torchao torchvision transformers triton trl
vllm xformers
"""


def main() -> None:
    lines = ["# VERSION@DAY of each final release on PyPI. `python scripts/release_dates.py` writes this file."]
    for package in PACKAGES.split():
        history = History(Controller(), lambda name: True)
        days = [f"{each.version}@{each.day}" for each in history.releases(package) if each.day and each.day >= SINCE]
        if history.has_failed or not days:
            raise SystemExit(f"the index gives no dates for {package}")
        text = textwrap.fill(" ".join(days), 120, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        lines += [f"{package}: >-", text]
    DATES.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
