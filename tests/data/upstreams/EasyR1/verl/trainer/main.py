# ruff: noqa: F401
# pylint: disable=unused-import
import ray
from codetiming import Timer
from datasets import load_dataset
from flash_attn.bert_padding import index_first_axis, pad_input, unpad_input
from omegaconf import OmegaConf
from peft import get_peft_model
from qwen_vl_utils.vision_process import fetch_video
from tensordict import TensorDict
from torch.distributed.fsdp import FullyShardedDataParallel
from torchdata.stateful_dataloader import StatefulDataLoader
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.modeling_flash_attention_utils import _flash_attention_forward
from transformers.modeling_utils import no_init_weights
from vllm import LLM, SamplingParams

from ..utils import vllm_utils
