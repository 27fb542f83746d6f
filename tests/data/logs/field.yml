# Logs composed around the errors of public threads, and model-labelled.
# `cause` and `worked` are from the thread. `code` and `fix` are what the doctor must say without an index; where there is no
# `fix`, it does not find the thread's.
- code: missing-module
  fix: pip install -e \.
  source: haotian-liu/LLaVA issue 1071
  cause: the project itself is not installed
  worked: pip install -e .
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/llava/train/train_mem.py", line 41, in <module>
    ModuleNotFoundError: No module named 'llava'
- code: known-bad-pair
  fix: a name of transformers
  source: huggingface/trl issue 1411
  cause: the script imports the name from the wrong package
  worked: import it from transformers
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/sft.py", line 41, in <module>
    ImportError: cannot import name 'TrainingArguments' from 'trl' (/data/u1/envs/rl/lib/python3.10/site-packages/trl/__init__.py)
- code: known-bad-pair
  fix: unsloth-zoo asks trl
  source: OpenPipe/ART issue 276
  cause: trl is too new for the package that imports from it
  worked: trl 0.19.0
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/unsloth_zoo/dataset_utils.py", line 41, in <module>
    ImportError: cannot import name 'ConstantLengthDataset' from 'trl.trainer.utils' (/data/u1/envs/rl/lib/python3.10/site-packages/trl/trainer/utils.py)
- code: missing-module
  fix: pip install trl
  source: linkedin/Liger-Kernel issue 458
  cause: liger-kernel 0.5.0 imports trl without declaring it
  worked: liger-kernel 0.5.1, or installing trl
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/liger_kernel/transformers/orpo_trainer.py", line 41, in <module>
    ModuleNotFoundError: No module named 'trl'
- code: known-bad-pair
  fix: asks trl
  source: tanhuajie/Reason-RFT issue 29
  cause: trl is too new for the project
  worked: trl 0.8.6
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train/ppo.py", line 41, in <module>
    ImportError: cannot import name 'logprobs_from_logits' from 'trl.core' (/data/u1/envs/rl/lib/python3.10/site-packages/trl/core.py)
- code: known-bad-pair
  fix: trl asks diffusers
  source: huggingface/trl issue 1293
  cause: diffusers is too old for trl
  worked: upgrading diffusers
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/sft.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/trl/models/modeling_sd_base.py", line 41, in <module>
    ImportError: cannot import name 'convert_state_dict_to_diffusers' from 'diffusers.utils' (/data/u1/envs/rl/lib/python3.10/site-packages/diffusers/utils/__init__.py)
- code: known-bad-pair
  fix: asks trl
  source: huggingface/trl issue 1639
  cause: trl 0.8.6 is too old for the script
  worked: a newer trl
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/simple.py", line 41, in <module>
    ImportError: cannot import name 'SFTConfig' from 'trl' (/data/u1/envs/rl/lib/python3.10/site-packages/trl/__init__.py)
- code: known-bad-pair
  fix: asks trl
  source: ktlKTL/C-LLM issue 1
  cause: trl is too new for the project
  worked: trl 0.7.4
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train.py", line 41, in <module>
    ImportError: cannot import name 'PeftSavingCallback' from 'trl.trainer.utils' (/data/u1/envs/rl/lib/python3.10/site-packages/trl/trainer/utils.py)
- code: zero3-sharding
  fix: FORCE_TORCHRUN
  source: hiyouga/LlamaFactory issue 4557
  cause: ZeRO-3 has sharded the weights, and the job was not started by a distributed launcher
  worked: FORCE_TORCHRUN=1, or no DeepSpeed config
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/src/train.py", line 41, in main
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/models/llama/modeling_llama.py", line 41, in forward
      File "/data/u1/envs/rl/lib/python3.10/site-packages/torch/nn/functional.py", line 41, in embedding
    RuntimeError: 'weight' must be 2-D
- code: zero3-sharding
  fix: ZeRO-2
  source: tsb0601/MMVP issue 26
  cause: ZeRO-3 prefetched parameters of a module that a step did not use
  worked: ZeRO-2
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train_mem.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/deepspeed/runtime/zero/partitioned_param_coordinator.py", line 41, in reset_step
    RuntimeError: still have inflight params [{'id': 12, 'status': 'INFLIGHT', 'numel': 4096}]
- code: zero3-sharding
  fix: 8-bit
  source: bigcode-project/starcoder issue 96
  cause: ZeRO-3 met 8-bit weights beside others
  worked: no load_in_8bit
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/finetune.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/deepspeed/runtime/utils.py", line 41, in get_only_unique_item
    RuntimeError: expected there to be only one unique element in <generator object Init._convert_to_deepspeed_param.<locals>.all_gather_coalesced.<locals>.<genexpr> at 0x7f00>
- code: model-layout
  fix: diffusers of the time
  source: mkshing/ziplora-pytorch issue 26
  cause: diffusers is too new for the project
  worked: diffusers 0.24.0
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train_lora.py", line 41, in main
      File "/data/u1/envs/rl/lib/python3.10/site-packages/torch/nn/modules/module.py", line 41, in __getattr__
    AttributeError: 'Linear' object has no attribute 'set_lora_layer'
- code: optional-import-failed
  fix: flash-attn 2
  source: imoneoi/openchat issue 52
  cause: flash-attn 1 is installed, and the code needs 2
  worked: flash-attn 2
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/ochat/models/unpadded_llama.py", line 41, in forward
    NameError: name 'flash_attn_varlen_func' is not defined
- code: engine-lacks-model
  fix: transformers of the same time
  source: fpgaminer/joycaption issue 45
  cause: vLLM and transformers do not fit
  worked: vllm 0.8.5.post1 with transformers 4.51.3
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/caption.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/vllm/model_executor/models/utils.py", line 41, in _merge_multimodal_embeddings
    ValueError: Attempted to assign 1 x 729 = 729 multimodal tokens to 730 placeholders
- code: engine-lacks-model
  fix: a newer one
  source: vllm-project/vllm issue 14969
  cause: vLLM is older than the model
  worked: a newer vLLM
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/serve.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/vllm/model_executor/layers/layernorm.py", line 41, in forward_native
    ValueError: Expected hidden_size to be 5120, but found: 2390
- code: only-newer-releases
  fix: python=3.10
  source: allenai/open-instruct issue 136
  cause: the pinned torch has no wheel for so new a Python
  worked: a newer torch, or an older Python
  log: |
    ERROR: Could not find a version that satisfies the requirement torch<=2.0.1 (from versions: 2.2.0, 2.2.1)
    ERROR: No matching distribution found for torch<=2.0.1
- code: only-newer-releases
  fix: Python of that release
  source: prrao87/fine-grained-sentiment issue 5
  cause: the pinned torch has no wheel for so new a Python
  worked: the project's old Python, or a newer torch
  log: |
    ERROR: Could not find a version that satisfies the requirement torch==1.1.0 (from versions: 0.1.2, 0.1.2.post1, 0.1.2.post2)
    ERROR: No matching distribution found for torch==1.1.0
- code: wrong-package-name
  fix: '`torch` in place'
  source: mk-minchul/AdaFace issue 151
  cause: the requirements name pytorch, which on PyPI is torch
  worked: torch in place of pytorch
  log: |2
      × Running setup.py install for pytorch did not run successfully.
          Traceback (most recent call last):
            File "/tmp/pip-install-a1/pytorch_0f/setup.py", line 11, in <module>
          Exception: You tried to install "pytorch". The package named for PyTorch is "torch"
- code: known-bad-pair
  fix: accelerate>=0.20.1
  source: huggingface/course issue 644
  cause: accelerate is missing or too old
  worked: installing accelerate
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/training_args.py", line 41, in _setup_devices
    ImportError: Using the `Trainer` with `PyTorch` requires `accelerate>=0.20.1`: Please run `pip install transformers[torch]` or `pip install accelerate -U`
- code: transformers-api
  fix: transformers<4.46
  source: urchade/GLiNER issue 208
  cause: transformers is too new for a subclass of its Trainer
  worked: transformers 4.45.0
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/finetune.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/trainer.py", line 41, in train
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/trainer.py", line 41, in _inner_training_loop
        tr_loss_step = self.training_step(model, inputs, num_items_in_batch)
    TypeError: Trainer.training_step() takes 3 positional arguments but 4 were given
- code: known-bad-pair
  fix: vllm<0.8.3
  source: hiyouga/EasyR1 issue 193
  cause: vLLM is too new for the trainer, which gives it no seed
  worked: the trainer's update that passes a seed
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/verl/workers/rollout/vllm_rollout_spmd.py", line 41, in __init__
      File "/data/u1/envs/rl/lib/python3.10/site-packages/vllm/config.py", line 41, in __post_init__
      File "/data/u1/envs/rl/lib/python3.10/site-packages/vllm/config.py", line 41, in verify_with_parallel_config
    AssertionError: Seed must be set when using external launcher backend to make sure sampling results are the same across workers.
- code: index-out-of-range
  fix: same vocabulary
  source: huggingface/trl issue 2641
  cause: the reward and reference models have a smaller vocabulary than the policy's tokenizer
  worked: models with one tokenizer
  log: |
    ../aten/src/ATen/native/cuda/Indexing.cu:1284: indexSelectLargeIndex: block: [7,0,0], thread: [3,0,0] Assertion `srcIndex < srcSelectDimSize` failed.
    RuntimeError: CUDA error: device-side assert triggered
- code: index-out-of-range
  fix: resize_token
  source: huggingface/transformers issue 22778
  cause: a token was added, and the embeddings were not resized
  worked: resizing them
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/finetune.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/models/llama/modeling_llama.py", line 41, in forward
    RuntimeError: CUDA error: device-side assert triggered
- code: known-bad-pair
  fix: sglang asks outlines
  source: sgl-project/sglang issue 251
  cause: outlines is too new for sglang 0.1.12
  worked: a newer sglang
  log: |
    Traceback (most recent call last):
      File "/data/u1/envs/rl/lib/python3.10/site-packages/sglang/launch_server.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/sglang/srt/constrained/__init__.py", line 41, in <module>
    ImportError: cannot import name 'build_regex_from_object' from 'outlines.fsm.json_schema' (/data/u1/envs/rl/lib/python3.10/site-packages/outlines/fsm/json_schema.py)
- code: transformers-api
  source: QwenLM/Qwen3-VL issue 100
  cause: torch is too old for SDPA, and the eager attention of that transformers is broken
  worked: torch 2.2.2
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/infer.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/transformers/models/qwen2_vl/modeling_qwen2_vl.py", line 41, in forward
      File "/data/u1/envs/rl/lib/python3.10/site-packages/torch/nn/modules/module.py", line 41, in __getattr__
    AttributeError: 'VisionAttention' object has no attribute 'head_dim'
- code: transformers-api
  source: hiyouga/LlamaFactory issue 622
  cause: transformers is of another version than the project needs
  worked: transformers 4.29.1
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/src/train_bash.py", line 41, in <module>
      File "/data/u1/paper/src/llmtuner/tuner/core/loader.py", line 41, in load_model_and_tokenizer
    AttributeError: type object 'PreTrainedModel' has no attribute 'generate'. Did you mean: 'zgenerate'?
- code: build-isolation
  fix: --no-build-isolation
  source: eth-easl/modyn PR 298
  cause: Apex's setup script runs in an isolated environment
  worked: --no-build-isolation
  log: |2
      Getting requirements to build wheel ... error
          ModuleNotFoundError: No module named 'packaging'
    error: subprocess-exited-with-error
- code: known-bad-pair
  fix: datasets>=2.14.6
  source: databricks-academy/llm-foundation-models issue 3
  cause: datasets is too old for fsspec
  worked: datasets 2.14.6
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/notebook.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/datasets/builder.py", line 41, in as_dataset
    NotImplementedError: Loading a dataset cached in a LocalFileSystem is not supported.
- code: driver-too-old
  fix: triton<2.2
  source: fla-org/flash-linear-attention issue 3
  cause: Triton 2.2 compiles for CUDA 12, and the host has 11
  worked: triton 2.1.0, or CUDA 12
  log: |
    Traceback (most recent call last):
      File "/data/u1/paper/train.py", line 41, in <module>
      File "/data/u1/envs/rl/lib/python3.10/site-packages/triton/compiler/compiler.py", line 41, in _init_handles
    RuntimeError: Triton Error [CUDA]: device kernel image is invalid
- code: triton-compiler
  fix: release before this one
  source: fla-org/flash-linear-attention issue 196
  cause: a bug in the compiler of Triton 3.2.0
  worked: triton 3.1.0
  log: |
    python3: /project/lib/Tools/LinearLayout.cpp:562: mlir::triton::LinearLayout mlir::triton::LinearLayout::reshapeOuts(llvm::ArrayRef<int>) const: Assertion `getTotalOutDimSize() == total' failed.
