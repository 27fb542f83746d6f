topic: Models, data and training settings
causes:
  - code: torch-load-weights-only
    cause: From torch 2.6, `torch.load` refuses a file that holds more than tensors, as older checkpoints and optimizer states do.
    fix: If you trust the file, pass `weights_only=False`, or export `TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1`. Or upgrade the package that loads it.
    example: "_pickle.UnpicklingError: Weights only load failed."
    source: torch/serialization.py in torch 2.13.0
    signs:
      - Weights only load failed

  - code: model-files-missing
    cause: The model's folder lacks a file that the loader needs. It may be a parent folder, an adapter, a sharded checkpoint or a partial download.
    fix: >-
      Give the folder that holds config.json, the weights and the tokenizer, and download what is missing. Merge a LoRA adapter or a
      trainer's checkpoint into a whole model first.
    rank: symptom
    example: "OSError: ./ckpt does not appear to have a file named config.json."
    source: utils/hub.py, modeling_utils.py and models/auto/configuration_auto.py in transformers 4.51.3
    signs:
      - does not appear to have a file named
      - no file named (pytorch_model|model\.safetensors|diffusion_pytorch)
      - Should have a .model_type. key in its
      - Can.t load (the )?(tokenizer|configuration|image processor|feature extractor|model) (for|of)
      - Can.t find .adapter_config\.json

  - code: checkpoint-shape
    cause: The saved weights have another shape than the model that loads them.
    fix: >-
      Load them into the model and config that they were trained with, and resize the embeddings first if tokens were added. A size of 0 means
      that ZeRO-3 saved only its shards: convert them with zero_to_fp32.py, or set `stage3_gather_16bit_weights_on_model_save`.
    rank: symptom
    example: "size mismatch for lm_head.weight: copying a param with shape torch.Size([32001, 4096]) from checkpoint"
    source: torch/nn/modules/module.py in torch 2.13.0
    signs:
      - {line: copying a param with shape, unless: 'newly initialized'}
      - Trying to set a tensor of shape .* this looks? incorrect

  - code: remote-code
    cause: The model or dataset brings its own code, which runs only with your consent.
    fix: If you trust it, pass `trust_remote_code=True`, or `--trust-remote-code`.
    example: "ValueError: The repository for a/b contains custom code which must be executed to correctly load the model."
    source: dynamic_module_utils.py in transformers 4.51.3
    signs:
      - {line: (contains custom code which must be executed|requires you to execute the \w+ file), in_error: true}

  - code: tokenizer-incomplete
    cause: The tokenizer has no padding token or no chat template, as is usual for a base model.
    fix: Set `tokenizer.pad_token = tokenizer.eos_token`, and the model's `config.pad_token_id`. For chat, use the instruct model or give a `chat_template`.
    example: "ValueError: Asking to pad but the tokenizer does not have a padding token."
    source: tokenization_utils_base.py in transformers 4.51.3
    signs:
      - tokenizer does not have a padding token
      - batch sizes > 1 if no padding token is defined
      - (chat_template is not set|default chat template is no longer allowed)

  - code: engine-lacks-model
    cause: This vLLM or SGLang does not fit the model. It is older than the model, or the transformers beside it is from another time.
    fix: Install the engine that the model's card names, or a newer one, with the transformers of the same time. `gpurig plan` shows which releases fit the host.
    managed: Raise the engine's version in the stack.
    example: "ValueError: Model architectures ['Qwen3ForCausalLM'] are not supported for now."
    source: vllm 0.8.5, model_executor/models/registry.py; vllm-project/vllm issue 14969
    signs:
      - Model architectures .* are not supported for now
      - has no (vLLM|SGLang) implementation
      - Cannot find model module\. \S+ is not a registered model
      - {line: 'Error: ', here: (value|key|assertion)error, frame: &engine '/(vllm/model_executor|sglang/srt)/(models|layers|model_loader)/', rank: fallout}
      - {line: 'AssertionError\s*$', frame: *engine, rank: fallout}

  - code: sequence-too-long
    cause: A prompt, or the length that was asked for, is over the limit of the model, the engine or the trainer.
    fix: >-
      Raise the limit that the message names (`max_model_len`, `max_num_batched_tokens`, `data.max_prompt_length`), as far as the model
      allows. Otherwise ask for less, or drop long prompts (`data.filter_overlong_prompts=True` in verl).
    example: "ValueError: The decoder prompt (length 5100) is longer than the maximum model length of 4096."
    source: verl/utils/torch_functional.py in verl 0.4.1; config.py in vllm 0.8.5
    signs:
      - {line: (is longer than the maximum model length|is greater than the derived max_model_len|is smaller than max_model_len|maximum context length is \d+), in_error: true}
      - sequence_length=\d+ is larger than max_length
      - (Prompt length \d+ is longer than|max_token_len must be greater than the sequence length)

  - code: image-token-mismatch
    cause: The number of image tokens in the text is not that of the image's features. The prompt was cut, or the model generated image tokens itself.
    fix: >-
      With fewer tokens than features, raise the longest prompt (`max_prompt_length`, `cutoff_len`) or lower `max_pixels`. With more, keep the
      image tokens out of the answers (`suppress_tokens`, `bad_words`), and give each image one placeholder.
    example: "ValueError: Image features and image tokens do not match: tokens: 43, features 32"
    source: models/qwen2_5_vl/modeling_qwen2_5_vl.py in transformers 4.51.3
    signs:
      - (Image|Video) features and (image|video) tokens do not match

  - code: sizes-do-not-divide
    cause: A batch size or a number of heads does not divide among the GPUs, or two settings of the batch disagree.
    fix: >-
      Change the numbers in the message so that they divide: the batch by the GPUs, the micro batch and the generations, and the heads by the
      tensor-parallel size. In a DeepSpeed config, write `"auto"` for what the Trainer also sets.
    rank: symptom
    example: "ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8)."
    source: verl/trainer/ppo/ray_trainer.py in verl 0.4.1; integrations/deepspeed.py in transformers 4.51.3
    signs:
      - {line: '(must|should) be (evenly )?divisible by', in_error: true}
      - {line: is not divisible by, in_error: true}
      - only support equal chunk
      - Check batch related parameters
      - DeepSpeed config values that mismatch TrainingArguments

  - code: unknown-setting
    cause: The command names a setting that this version of the program does not have.
    fix: >-
      Use the script that came with the installed version, or install the version that the script was written for. Otherwise correct or remove
      the setting. Hydra adds a new key with `+KEY=VALUE`.
    rank: symptom
    example: "ValueError: Some specified arguments are not used by the HfArgumentParser: ['--max_seq_length', '512']"
    source: hf_argparser.py in transformers 4.51.3; config_loader_impl.py in hydra-core 1.3.2
    signs:
      - Some (specified arguments|keys) are not used by the HfArgumentParser
      - 'error: unrecognized arguments: '
      - (Key \S+ is not in struct|Could not override \S+|ConfigKeyError. Key \S+ not in)

  - code: no-gradient
    cause: Gradient checkpointing meets frozen or unused parameters, so the backward pass misses some or finds none.
    fix: >-
      Pass `gradient_checkpointing_kwargs={"use_reentrant": False}`, or with LoRA call `model.enable_input_require_grads()`. For "marked ready
      twice", set `ddp_find_unused_parameters=False`. Set it to True if a part of the model takes no part in the loss.
    example: "RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn"
    source: meta-llama/llama-cookbook issue 16; modeling_utils.py in transformers 4.51.3
    signs:
      - does not require grad and does not have a grad_fn
      - Expected to mark a variable ready only once
      - Expected to have finished reduction in the prior iteration

  - code: half-precision
    cause: Weights in float16 are trained or sampled from, and overflow, or tensors of two precisions meet.
    fix: >-
      Use bfloat16 throughout, for the weights and the trainer, if the card has it. With float16, keep the trained weights in float32. On a
      CPU, use float32.
    rank: symptom
    example: "ValueError: Attempting to unscale FP16 gradients."
    source: torch/amp/grad_scaler.py in torch 2.13.0
    signs:
      - Attempting to unscale FP16 gradients
      - probability tensor contains either .inf
      - Current loss scale already at minimum
      - not implemented for .Half\W
      - (expected scalar type|must have the same dtype, but got|to have the same dtype, but got:) \S*(Half|BFloat16|Float)
      - FlashAttention only supports? fp16 and bf16

  - code: zero3-sharding
    cause: ZeRO-3 keeps each weight in shards, and gathers it when its own module runs. The code used one in another way.
    fix: >-
      Use ZeRO-2 if the model fits. With ZeRO-3, start through a distributed launcher even on one card (`FORCE_TORCHRUN=1` for LLaMA-Factory),
      load no 8-bit or 4-bit weights, and let every rank run the same modules in each step.
    rank: symptom
    example: "RuntimeError: 'weight' must be 2-D"
    source: hiyouga/LlamaFactory issue 4557; tsb0601/MMVP issue 26; bigcode-project/starcoder issue 96
    signs:
      - weight. must be 2-D
      - (still have inflight params|disagreement between rank0 and|only one unique element in)
      - {line: 'Error: ', here: (runtime|assertion)error, frame: 'deepspeed/runtime/zero/(partition|parameter_offload|stage3)', rank: fallout}

  - code: model-layout
    cause: The code reaches for a part that this model does not have. It was written for another version of the model's library, or another model class.
    fix: >-
      Install the transformers, peft or diffusers of the time when the code was written; `gpurig import` finds a project's date. If a wrapper
      such as DistributedDataParallel holds the model, go through its `.module`.
    rank: fallout
    example: |-
      File "/env/lib/python3.10/site-packages/torch/nn/modules/module.py", line 1931, in __getattr__
      AttributeError: 'Linear' object has no attribute 'set_lora_layer'
    source: mkshing/ziplora-pytorch issue 26
    signs:
      - {line: object has no attribute, frame: 'torch/nn/modules/module\.py.*__getattr__'}

  - code: tensors-on-two-devices
    cause: A tensor and the weights that it meets lie on different devices. `device_map="auto"` spreads a model over all visible cards.
    fix: >-
      Show the job one card with CUDA_VISIBLE_DEVICES, or leave `device_map` out under torchrun, accelerate and DeepSpeed. Move the inputs with
      `.to(model.device)`.
    rank: symptom
    example: "RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cuda:1!"
    source: accelerator.py in accelerate 1.8.1
    signs:
      - Expected all tensors to be on the same device
      - can.t train a model that has been loaded (with|in)
      - Zero-3 is not compatible with .*device_map

  - code: index-out-of-range
    cause: A kernel met an index outside its table. Most often a token or label is beyond the vocabulary, or a position beyond the model's length.
    fix: >-
      Use the model's own tokenizer, and reward and reference models with the same vocabulary. Call `model.resize_token_embeddings(len(tokenizer))` after adding tokens, and cut inputs to the model's
      length. `CUDA_LAUNCH_BLOCKING=1` shows the line.
    rank: symptom
    example: "Indexing.cu:1289: indexSelectLargeIndex: block: [1,0,0] Assertion `srcIndex < srcSelectDimSize` failed."
    source: huggingface/trl issue 2641; huggingface/transformers issue 22778
    signs:
      - srcIndex < srcSelectDimSize
      - t >= 0 && t < n_classes
      - index out of range in self
      - {line: device-side assert triggered, rank: fallout}

  - code: script-shell
    cause: The script has Windows line ends, or was written for bash and run by sh.
    fix: Run `sed -i 's/\r$//' SCRIPT`, and start it with `bash SCRIPT`.
    example: "train.sh: line 2: $'\\r': command not found"
    source: bash and dash, reproduced in the tests
    signs:
      - '\$.\\r.: (command not found|未找到命令)'
      - '(bash|sh)\^M: bad interpreter'
      - '\.sh: \d+: (Bad substitution|Syntax error. .\(. unexpected|\[\[. not found|set. Illegal option)'
