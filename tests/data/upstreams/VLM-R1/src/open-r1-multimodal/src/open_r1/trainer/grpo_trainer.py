# ruff: noqa: F401
# pylint: disable=unused-import
from peft import PeftConfig, get_peft_model
from transformers import AriaForConditionalGeneration, AutoModelForCausalLM, Trainer
from trl.models import create_reference_model, prepare_deepspeed, unwrap_model_for_generation
from trl.trainer.grpo_config import GRPOConfig

from open_r1 import vlm_modules


class VLMGRPOTrainer(Trainer):
    def __init__(self, model_cls, model_id):
        self.ref_model = AutoModelForCausalLM.from_pretrained(model_id)
