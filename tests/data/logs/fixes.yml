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
