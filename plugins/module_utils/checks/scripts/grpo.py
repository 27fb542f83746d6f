"""The smoke run: a few real GRPO steps with TRL."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .kernels import label, require_cards
from .params import Params
from .rollout import has_bf16, load_model
from .tiny import tiny_model
from .verdict import require

SAMPLE = ". Then it wrote: "
_PROMPTS_PER_STEP = 2
_COMPLETIONS_PER_PROMPT = 4


def vowel_share(completions: list[str], **__: Any) -> list[float]:
    """A reward that differs between almost any two texts. Equal rewards in a group would give no gradient."""
    return [sum(letter in "aeiou" for letter in text.lower()) / max(len(text), 1) for text in completions]


def _sample_weights(model: Any) -> Any:
    import torch

    return torch.cat([weights.detach().flatten()[:4096].float().cpu() for weights in model.parameters()])


def _sample(model: Any, tokenizer: Any) -> str:
    prompt = tokenizer("Once upon a time, a small robot", return_tensors="pt", return_token_type_ids=False)
    options = {"max_new_tokens": 24, "do_sample": False, "pad_token_id": tokenizer.pad_token_id}
    [tokens] = model.eval().generate(**prompt.to(model.device), **options)
    return str(tokenizer.decode(tokens, skip_special_tokens=True))


def judge(steps: int, losses: list[float], gradients: list[float], moved: float) -> str:
    require(len(losses) == steps, f"the trainer reported {len(losses)} of {steps} steps")
    require(all(map(math.isfinite, losses)), f"the loss is not finite: {losses}")
    require(all(map(math.isfinite, gradients)), f"the gradient is not finite: {gradients}")
    require(any(gradients), f"the policy gradient was zero in all {steps} steps")
    require(math.isfinite(moved), "the weights are no longer finite")
    require(moved > 0, "the weights did not move")
    last_loss = losses[-1] or 0.0  # Never "-0".
    return f"last loss {last_loss:.2g}, gradient norm up to {max(gradients):.3g}, weights moved by up to {moved:.1e}"


def train(
    folder: str,
    steps: int,
    *,
    on_gpu: bool = False,
    bf16: bool = False,
    reward: Callable[..., list[float]] = vowel_share,
    learning_rate: float = 1e-5,
    with_sample: bool = False,
) -> str:
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer

    # The weights stay in float32, where a small step is not rounded away. `bf16` is the precision of the arithmetic.
    model = load_model(folder, "float32")
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    prompts = [f"A short story about {count + 2} robots: Once" for count in range(steps * _PROMPTS_PER_STEP)]
    config = GRPOConfig(
        output_dir="grpo",
        max_steps=steps,
        per_device_train_batch_size=_PROMPTS_PER_STEP * _COMPLETIONS_PER_PROMPT,
        num_generations=_COMPLETIONS_PER_PROMPT,
        max_completion_length=16,
        temperature=1.0,
        learning_rate=learning_rate,
        lr_scheduler_type="constant",
        # Without a KL term and weight decay, only the policy gradient can move the weights.
        beta=0.0,
        weight_decay=0.0,
        use_cpu=not on_gpu,
        bf16=bf16,
        gradient_checkpointing=False,
        logging_steps=1,
        # By default the trainer logs an earlier loss in place of NaN.
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        seed=0,
    )
    dataset = Dataset.from_dict({"prompt": prompts})
    trainer = GRPOTrainer(model, reward_funcs=reward, args=config, train_dataset=dataset, processing_class=tokenizer)
    before = _sample_weights(trainer.model)
    trainer.train()
    require(trainer.model.device.type == "cuda" or not on_gpu, "the trainer fell back to the CPU")
    moved = float((_sample_weights(trainer.model) - before).abs().max())
    logged = [entry for entry in trainer.state.log_history if "loss" in entry]
    losses, gradients = ([float(entry[key]) for entry in logged] for key in ("loss", "grad_norm"))
    measured = judge(steps, losses, gradients, moved)
    return measured + SAMPLE + _sample(trainer.model, tokenizer) if with_sample else measured


def smoke_run(params: Params) -> str:
    import trl

    cards, steps = params["cards"], params["steps"]
    if cards:
        require_cards(params)
    folder = params["model"] or tiny_model()
    measured = train(folder, steps, on_gpu=bool(cards), bf16=has_bf16(cards), with_sample=bool(params["model"]))
    where = f"in {'bf16' if has_bf16(cards) else 'fp32'} on {label(cards) if cards else 'the CPU'}"
    model = "" if params["model"] else " of a tiny random model"
    return f"{steps} GRPO steps{model} with TRL {trl.__version__} {where}: {measured}"
