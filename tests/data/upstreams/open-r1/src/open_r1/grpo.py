# ruff: noqa: F401
# pylint: disable=unused-import
import datasets
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOTrainer, ModelConfig, TrlParser, get_peft_config

from open_r1 import configs, rewards
