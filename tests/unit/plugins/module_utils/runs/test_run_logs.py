"""The readers of logs. tests/full/test_shipped_runs.py gives them the output of the real verl, Ray and TRL."""

import json
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpurig.lab.plugins.module_utils.runs import logs, logs_samples
from tests.support.recipes import read

RAY = "\x1b[36m(TaskRunner pid=41, ip=10.0.0.2)\x1b[0m "


def figures(reader):
    return [(step.number, step.loss, step.reward, step.grad_norm, step.ended) for step in reader.steps]


def from_ray(text, prefix=RAY):
    return "".join(f"{prefix}{line}\n" for line in text.split("\n"))


def test_verl_steps_are_told_from_validation_and_from_bars():
    reader = read(
        "verl",
        f"{RAY}step:0 - val-core/openai/gsm8k/reward/mean@1:0.012\n"
        f"{RAY}\rTraining Progress:   0%|          | 0/435 [00:00<?, ?it/s]"
        f"{RAY}step:1 - critic/vf_loss:2.100 - actor/pg_loss:-0.004 - actor/grad_norm:1.750 - critic/score/mean:0.125"
        " - response_length/clip_ratio:0.250 - perf/mfu/actor:0.000\n"
        "(WorkerDict pid=7) Capturing CUDA graphs:  50%|█████     | 4/8 [00:01<00:01,  3.1it/s]\n"
        f"{RAY}step:2 - actor/pg_loss:np.float64(1.5e-05) - actor/grad_norm:np.float32(inf) - actor/entropy:nan"
        " - num_turns/min:np.int32(2) [repeated 2x across cluster] (Ray deduplicates logs by default.)\n"
        "step:3 - Training Progress: 0%| | 3/14946 [00:07<30:17:02, 7.29s/it]\n",
    )
    assert figures(reader) == [(1, -0.004, 0.125, 1.75, 0.75), (2, 1.5e-05, None, math.inf, None)]
    assert math.isnan(reader.steps[1].metrics["actor/entropy"]) and reader.steps[1].metrics["num_turns/min"] == 2
    assert reader.total == 435


EASYR1_STEP = """Step 7
actor:
  grad_norm: 0.412
  kl_loss: {kl}
  lr: 1.0e-06
  pg_loss: -0.021
critic:
  score:
    max: 1.0
    mean: 0.3
response_length:
  clip_ratio: 1.0
"""


@pytest.mark.parametrize("nan", ["!!float 'nan'", ".nan"])
def test_an_easyr1_block_counts_when_it_is_whole_and_others_may_interrupt_it(nan):
    head, tail = EASYR1_STEP.format(kl=nan).split("critic:\n")
    start = from_ray(
        "Config\ntrainer:\n  max_steps: 9\n\nTotal training steps: 975\nStep 0\nval:\n  reward_score: 0.2\n"
    )
    noise = (
        "(WorkerDict pid=9)   grad_norm: 99.0\n\n(pid=41) Running step 0:   1%|  | 6.00/975 [01:00<2:00:00, 9s/it]\r"
    )
    unfinished = start + from_ray(head.rstrip("\n")) + noise
    assert read("easyr1", unfinished).steps == []

    reader = read("easyr1", unfinished + from_ray(f"critic:\n{tail}"))

    assert (figures(reader), reader.total) == ([(7, -0.021, 0.3, 0.412, 0.0)], 975)
    assert math.isnan(reader.steps[0].metrics["actor/kl_loss"]) and reader.steps[0].metrics["actor/lr"] == 1e-6


def test_trl_steps_take_their_numbers_from_the_training_bar():
    reader = read(
        "trl",
        "Loading checkpoint shards: 100%|██████████| 2/2 [00:01<00:00,  1.2it/s]\n"
        "\r  0%|          | 0/500 [00:00<?, ?it/s]\r 20%|██        | 101/500 [00:09<00:36, 11.0it/s]\r     \r"
        "{'loss': -0.0, 'grad_norm': tensor(0.5, device='cuda:0'), 'reward': 1.25, 'completions/clipped_ratio': 0.25}\n"
        "\r 50%|█████     | 400/800 [00:09<00:09, 44.0it/s]\x1b[A\n{'eval_loss': 0.3, 'epoch': 0.2}\n"
        "[rank0]: {'loss': '1.2e-05', 'grad_norm': 'inf', 'rewards/accuracy/mean': 'nan', 'epoch': '0.2'}\n"
        "{'train_runtime': 9.0, 'train_loss': 0.1, 'epoch': 0.2}\n",
    )
    assert figures(reader) == [(101, 0.0, 1.25, 0.5, 0.75), (102, 1.2e-05, None, math.inf, None)]
    assert reader.total == 500


def test_vlm_r1_has_a_bound_for_ended_and_samples_in_its_own_file(tmp_path):
    entry = "------------- 25-08-00-00-1 Accuracy reward: {} -------------\nimage_path: ['a.jpg']\nproblem: Find {}\n"
    whole = entry.format(0.5, "the cat") + "Content: <think>\nleft\n</think>\nSolution: <answer> [1] </answer>\n"
    (tmp_path / "log.txt").write_text("x" * 100_000 + "\n" + whole + entry.format(0.0, "the dog") + "Content: <thi")
    log = "{'loss': 0.0, 'completion_length': 512.0}\n{'loss': 0.0, 'completion_length': 128.0}\n"

    reader = read("trl", log, {"max_completion_length": "512"}, {"LOG_PATH": str(tmp_path / "log.txt")})

    assert [step.ended for step in reader.steps] == [0, 0.75]
    assert reader.samples == [{"prompt": "Find the cat", "response": "<think>\nleft\n</think>", "score": "0.5"}]
    assert [step.ended for step in read("trl", log).steps] == [None, None]


def test_a_table_of_samples_is_read_and_is_no_step():
    table = """\
╭──────────────────── Step 3 ─────────────────────╮
│ ┏━━━━━━━━┳━━━━━━━━━━━━━━━┳━━━━━━━━┳━━━━━━━━━━━┓ │
│ ┃ Prompt ┃ Completion    ┃ format ┃ Advantage ┃ │
│ ┡━━━━━━━━╇━━━━━━━━━━━━━━━╇━━━━━━━━╇━━━━━━━━━━━┩ │
│ │ Print  │ {'loss': 1.0} │   0.50 │     -1.00 │ │
│ │ a log  │               │        │           │ │
│ └────────┴───────────────┴────────┴───────────┘ │
╰─────────────────────────────────────────────────╯
"""
    reader = read("trl", table)
    assert reader.samples == [{"prompt": "Print a log", "response": "{'loss': 1.0}", "score": "format 0.50"}]
    assert reader.steps == []


def test_verl_samples_come_from_its_dump_or_else_from_what_it_printed(tmp_path):
    printed = from_ray("[prompt] user\nWhy?\n[response] Total training steps: 3\n\n#### 4")
    printed += "(WorkerDict pid=9) noise\n" + from_ray("[ground_truth] 4\n[score] 1.0\n[acc] True")
    reader = read("verl", printed + from_ray(f"Dumped generations to {tmp_path}/1.jsonl"))
    shown = [{"prompt": "user\nWhy?", "response": "Total training steps: 3\n\n#### 4", "score": "1.0"}]
    assert (reader.samples, reader.total) == (shown, None)

    os.mkfifo(tmp_path / "1.jsonl")
    assert reader.samples == shown
    (tmp_path / "1.jsonl").unlink()
    (tmp_path / "1.jsonl").write_text("[1]\n")
    assert reader.samples == shown
    (tmp_path / "1.jsonl").write_text((json.dumps({"input": "问", "output": "答", "score": 0.0}) + "\n") * 99)
    assert reader.samples == [{"prompt": "问", "response": "答", "score": "0.0"}] * logs_samples.KEPT


def test_a_long_log_keeps_little_but_forgets_no_nan():
    endless = "[prompt] p\n[response] start\n" + "more\n" * 3000 + "end\n[score] 0\n"
    steps = [f"step:{n} - actor/pg_loss:0.5 - actor/ppo_kl:{'nan' if n == 1 else 0}\n" for n in range(1, 301)]
    reader = read("verl", endless + "".join(steps))
    response = reader.samples[0]["response"]
    assert len(response) <= logs_samples.LONGEST and (response[:5], response[-3:]) == ("start", "end")
    assert sum(len(step.metrics) == 2 for step in reader.steps) == logs.DETAILED
    assert (list(reader.steps[0].metrics), reader.steps[0].loss) == (["actor/ppo_kl"], 0.5)


FRAGMENTS = ["step:", "Step ", "1", "9" * 5000, " - ", "actor/x:", "actor:", "{'loss': ", "}", "nan", "e", ".", "\n"]
FRAGMENTS += [
    "  ",
    RAY,
    "%|",
    "| ",
    "/",
    " [",
    "]",
    "│ ",
    "│",
    "┃",
    "└",
    "[prompt] ",
    "[score] ",
    "[output]",
    "²",
    "\0",
]
FRAGMENTS += ["Total training steps: ", "Dumped generations to /", "/1.jsonl", " 5%|| 1/2 []"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_no_text_breaks_a_reader_or_hides_the_next_step(junk):
    ends = {"verl": "step:7 - actor/pg_loss:-0.021", "easyr1": EASYR1_STEP, "trl": "{'loss': -0.021}"}
    for framework, end in ends.items():
        reader = read(framework, f"{junk}\n{end}\n")
        assert reader.steps[-1].loss == -0.021 and len(reader.samples) <= logs_samples.KEPT
        assert read("none", f"{junk}\n\n{end}\n").steps[-1].loss == -0.021
