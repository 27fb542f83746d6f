"""From nvidia-smi's answers to the verdict on a card."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.checks.gpu_leases import in_use
from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse


@pytest.mark.parametrize(
    ("memory", "load", "apps", "verdict"),
    [
        ("81920, 0", "97", "", None),
        ("81559, 4", "27", "", None),
        ("81920, 0", "97", "GPU-a, 77", "is busy (1 process)"),
        # A container does not list the processes of others.
        ("81920, 412", "97", "", "is busy (97% load)"),
        ("[N/A], [N/A]", "0", "", None),
        ("[N/A], [N/A]", "60", "", "is busy (60% load)"),
        ("[N/A], [N/A]", "0", "GPU-a, 77", "is busy (1 process)"),
        ("[N/A], [N/A]", "[N/A]", "", "does not report its use"),
        ("[Insufficient Permissions], [Insufficient Permissions]", "0", "", "does not report its use"),
        ("81920, [N/A]", "0", "", "does not report its use"),
    ],
)
def test_a_card_that_nobody_uses_can_be_taken(memory, load, apps, verdict):
    lines = ["begin yes", f"cards 0, GPU-a, NVIDIA card, 580.95.05, {memory}", "cards.end 0", f"apps {apps}"]
    lines += ["apps.end 0", f"utilization GPU-a, {load}", "utilization.end 0", "finished yes"]
    [card] = parse("".join(f"@gpurig {line}\n" for line in lines))["gpus"]
    assert in_use(card) == verdict
