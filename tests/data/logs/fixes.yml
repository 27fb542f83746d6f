# Logs whose fix must match the pattern `fix`, and must not match `wrong`. Composed and model-labelled.
- code: known-bad-pair
  fix: "peft asks transformers for `EncoderDecoderCache`.*Move peft down: `pip install 'peft<0.14"
  wrong: the version that the project names
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/finetune.py", line 9, in <module>
      File "/data/u1/envs/vl/lib/python3.10/site-packages/peft/peft_model.py", line 37, in <module>
    ImportError: cannot import name 'EncoderDecoderCache' from 'transformers' (/data/u1/envs/vl/lib/python3.10/site-packages/transformers/__init__.py)
- code: known-bad-pair
  fix: "Move vllm up: `pip install 'vllm>=0.8"
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.11/site-packages/trl/scripts/vllm_serve.py", line 250, in main
      File "/data/u1/envs/rl/lib/python3.11/site-packages/vllm/entrypoints/llm.py", line 209, in __init__
    TypeError: EngineArgs.__init__() got an unexpected keyword argument 'worker_extension_cls'
- code: flash-attn-download
  fix: GitHub proxy.*FLASH_ATTENTION_FORCE_BUILD=TRUE
  log: |
    running bdist_wheel
    Guessing wheel URL:  https://github.com/Dao-AILab/flash-attention/releases/download/v2.6.3/flash_attn-2.6.3+cu123torch2.4cxx11abiFALSE-cp311-cp311-linux_x86_64.whl
    error: Remote end closed connection without response
    ERROR: Failed building wheel for flash-attn
- code: cublas-h20-sigfpe
  fix: nvidia-cublas-cu12==12.4.5.8
  log: |
    Processed prompts: 100%|##| 3/4 [00:01<00:00,  2.10it/s][gpu2:88   :0:88] Caught signal 8 (Floating point exception: integer divide by zero)
    ==== backtrace (tid:     88) ====
     1 0x00000000009f1a20 cublasLt_for_cublas_ZZZ()  ???:0
- code: launcher-other-python
  fix: python -m torch\.distributed\.run
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/src/tuner/start.py", line 4, in <module>
    ModuleNotFoundError: No module named 'tuner'
    E0301 10:00:00.000 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 912) of binary: /home/u1/miniconda3/bin/python
- code: missing-module
  fix: python -m pip install einops
  log: |
    ModuleNotFoundError: No module named 'einops'
    E0301 10:00:00.000 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 912) of binary: /home/u1/miniconda3/envs/rl/bin/python
- code: cuda-forked-subprocess
  fix: VLLM_WORKER_MULTIPROC_METHOD=spawn
  log: "(VllmWorkerProcess pid=73) ERROR 03-01 10:00:00 utils.py:9] RuntimeError: Cannot re-initialize CUDA in forked subprocess."
- code: package-withdrawn
  fix: pyairports
  wrong: Loosen
  log: |
    ERROR: Cannot install vllm==0.6.1 because these package versions have conflicting dependencies.
        outlines 0.0.44 depends on pyairports
    ERROR: ResolutionImpossible: for help visit the documentation
- {code: host-oom, fix: memory, log: "Loading checkpoint shards:  33%|###   | 1/3 [00:09<00:18,  9.1s/it]Killed"}
- {code: host-oom, fix: memory, log: "Loading checkpoint shards: 100%|######| 3/3 [00:27<00:00,  9.1s/it]Killed"}
- code: no-matching-wheel
  fix: never on PyPI.*gpurig import
  log: |
    Pip subprocess error:
    ERROR: Could not find a version that satisfies the requirement zh-core-web-sm==3.7.0 (from versions: none)
    ERROR: No matching distribution found for zh-core-web-sm==3.7.0

# Errors far from their cause.
- code: glibc-too-old
  fix: torch 2\.7\.1 needs Python>=3\.9\S* and glibc 2\.28
  log: |
    ERROR: Could not find a version that satisfies the requirement torch==2.7.1 (from versions: 2.4.1, 2.5.0, 2.5.1, 2.6.0)
    ERROR: No matching distribution found for torch==2.7.1
- code: only-older-releases
  fix: (?s)newer one.*torch 2\.6\.0 needs Python>=3\.9
  log: |
    ERROR: Could not find a version that satisfies the requirement torch==2.6.0 (from versions: 1.4.0, 2.4.0, 2.4.1)
    ERROR: No matching distribution found for torch==2.6.0
- code: only-newer-releases
  fix: python=3\.10
  log: |
    ERROR: Could not find a version that satisfies the requirement torch==2.0.1 (from versions: 2.2.0, 2.2.1, 2.6.0)
    ERROR: No matching distribution found for torch==2.0.1
- code: no-wheel-to-install
  fix: --prefer-binary
  log: |
    error: can't find Rust compiler
    ERROR: Failed building wheel for tiktoken
- code: no-wheel-to-install
  fix: glibc
  log: |
    Using cached xformers-0.0.29.post2.tar.gz (8.5 MB)
    error: #error "You're trying to build PyTorch with a too old version of GCC. We need GCC 9 or later."
    ERROR: Failed building wheel for xformers
- {code: driver-too-old, fix: older CUDA, log: "AttributeError: /lib64/libcuda.so.1: undefined symbol: cuCtxGetId"}
- {code: driver-too-old, fix: older CUDA, log: "pynvml.NVMLError_FunctionNotFound: Function Not Found"}
- {code: driver-too-old, fix: older CUDA, log: "RuntimeError: Can't find nvmlDeviceGetNvLinkRemoteDeviceType"}

# Pairs, from the log alone.
- code: transformers-api
  fix: "Move transformers into that range: `pip install 'transformers>=4.44.0,<5"
  log: |
    File "/e/lib/python3.11/site-packages/peft/peft_model.py", line 37, in <module>
    ImportError: cannot import name 'HybridCache' from 'transformers'
- code: known-bad-pair
  fix: "diffusers asks huggingface-hub .*pip install 'huggingface-hub<0.26.0'.*move diffusers up"
  log: |
    File ~/e/lib/python3.11/site-packages/diffusers/utils/dynamic_modules_utils.py:28, in <module>
    ImportError: cannot import name 'cached_download' from 'huggingface_hub'
- code: known-bad-pair
  fix: "trl asks transformers for `NotYetKnown`.*trl, if the project pins transformers"
  log: |
    Traceback (most recent call last):
      File "/e/lib/python3.11/site-packages/trl/trainer/utils.py", line 3, in <module>
    ImportError: cannot import name 'NotYetKnown' from 'transformers'
    Traceback (most recent call last):
      File "/w/train.py", line 1, in <module>
      File "/e/lib/python3.11/site-packages/trl/import_utils.py", line 9, in _get_module
    RuntimeError: Failed to import trl.trainer.sft_trainer because of the following error (look up to see its traceback):
    cannot import name 'NotYetKnown' from 'transformers'
- code: transformers-api
  fix: "transformers calls `DPOTrainer.log` with other arguments than trl takes"
  log: |
    File "/e/lib/python3.11/site-packages/transformers/trainer.py", line 41, in _maybe_log_save_evaluate
    TypeError: DPOTrainer.log() takes 2 positional arguments but 3 were given
- code: known-bad-pair
  fix: "pip install 'accelerate>=0.26.0'"
  log: "ImportError: Using the `Trainer` with `PyTorch` requires `accelerate>=0.26.0`: Please run `pip install transformers[torch]`"
- code: known-bad-pair
  fix: peft lacks its own `Gone`.*--force-reinstall
  log: |
    File "/e/lib/python3.11/site-packages/peft/auto.py", line 3, in <module>
    ImportError: cannot import name 'Gone' from 'peft.utils' (/e/lib/python3.11/site-packages/peft/utils/__init__.py)
- code: known-bad-pair
  fix: deepspeed<0.16
  source: deepspeedai/DeepSpeed issue 6793
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/accelerate/accelerator.py", line 41, in no_sync
      File "/data/u1/envs/rl/lib/python3.10/site-packages/deepspeed/runtime/engine.py", line 41, in no_sync
    AssertionError: no_sync context manager is incompatible with gradient partitioning logic of ZeRO stage 3
- code: known-bad-pair
  fix: deepspeed<0.15
  source: hiyouga/LlamaFactory issue 5252
  log: |
    pydantic_core._pydantic_core.ValidationError: 1 validation error for DeepSpeedZeroConfig
    stage3_prefetch_bucket_size
      Input should be a valid integer, got a number with a fractional part [type=int_from_float]
- code: known-bad-pair
  fix: pydantic<2
  source: NousResearch/Obsidian PR 16
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/deepspeed/runtime/config_utils.py", line 41, in get_config_default
    AttributeError: 'FieldInfo' object has no attribute 'required'
- code: known-bad-pair
  fix: pydantic<2.11
  source: SWivid/F5-TTS PR 930
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/gradio_client/utils.py", line 41, in get_type
    TypeError: argument of type 'bool' is not iterable
- code: known-bad-pair
  fix: click<8.3
  source: ray-project/ray issue 56747
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/ray/scripts/scripts.py", line 41, in add_command_alias
    ValueError: <object object at 0x7f00> is not a valid Sentinel
- code: known-bad-pair
  fix: click<8.2
  source: open-ce/open-ce PR 1394
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/typer/rich_utils.py", line 41, in _print_options_panel
    TypeError: Parameter.make_metavar() missing 1 required positional argument: 'ctx'
- code: known-bad-pair
  fix: packaging>=22
  source: pypa/setuptools issue 4483
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/setuptools/_core_metadata.py", line 41, in _distribution_fullname
    TypeError: canonicalize_version() got an unexpected keyword argument 'strip_trailing_zero'
- code: known-bad-pair
  fix: pip<24.1
  source: pypa/pip issue 12793
  log: |
    Please use pip<24.1 if you need to use this version.
    ERROR: No matching distribution found for omegaconf==2.0.6
- code: known-bad-pair
  fix: accelerate<1.2
  source: zai-org/GLM-4-Voice issue 152
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/accelerate/big_modeling.py", line 41, in dispatch_model
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/modeling_utils.py", line 41, in to
    ValueError: `.to` is not supported for `4-bit` or `8-bit` bitsandbytes models.
- code: known-bad-pair
  fix: deepspeed>=0.12.4
  source: modelscope/ms-swift issue 1906
  log: |
    AssertionError: DeepSpeed does not recognize LR scheduler WarmupCosineLR
- code: known-bad-pair
  fix: tensordict>=0.6
  source: verl-project/verl PR 1776
  log: |
    NotImplementedError: TensorDict does not support membership checks with the `in` keyword.
- code: known-bad-pair
  fix: trl<0.10
  source: FLock-io/testnet-training-node-quickstart PR 14
  log: |
    ValueError: You passed `packing=False` to the SFTTrainer/SFTConfig, but you didn't pass a `dataset_text_field`
- code: transformers-api
  fix: transformers<4.45
  source: modelscope/ms-swift issue 2151
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/tokenization_utils_base.py", line 41, in pad
    TypeError: ChatGLM4Tokenizer._pad() got an unexpected keyword argument 'padding_side'
- code: transformers-api
  fix: transformers<4.31
  source: xlxwalex/FCGEC issue 28
  log: |
    RuntimeError: Error(s) in loading state_dict for Tagger:
        Unexpected key(s) in state_dict: "a.embeddings.position_ids", "b.embeddings.position_ids".
- code: sizes-do-not-divide
  fix: smaller tensor-parallel
  source: vllm-project/vllm issue 5675
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/vllm/model_executor/layers/quantization/gptq.py", line 41, in create_weights
    ValueError: The input size is not aligned with the quantized weight shape.
- code: cuda-oom
  fix: offloading
  source: meta-llama/llama-cookbook issue 56
  log: |
    ValueError: Some modules are dispatched on the CPU or the disk.
- code: abi-undefined-symbol
  fix: exactly this torch
  source: camenduru/DeepCache-colab issue 2
  log: |
    NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:
        xFormers wasn't build with CUDA support
- code: deepspeed-op-build
  fix: toolkit
  source: lsdefine/simple_GRPO issue 7
  log: |
    Exception ignored in: <function DeepSpeedCPUAdam.__del__ at 0x7f00>
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/deepspeed/ops/adam/cpu_adam.py", line 41, in __del__
    AttributeError: 'DeepSpeedCPUAdam' object has no attribute 'ds_opt_adam'
