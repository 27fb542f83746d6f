# ruff: noqa: F401
# pylint: disable=unused-import
from .grpo_trainer import VLMGRPOTrainer
