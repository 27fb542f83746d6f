# ruff: noqa: F401
# pylint: disable=unused-import
from transformers import Qwen2_5_VLForConditionalGeneration
from trl.data_utils import maybe_apply_chat_template

from .glm_module import GLMVModule
