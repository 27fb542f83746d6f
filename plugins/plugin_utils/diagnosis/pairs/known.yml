# The package of a class or function that an error names without its module. Spaces do not count, and the first match does.
owners:
  trl: (SFT|DPO|GRPO|PPO|KTO|ORPO|CPO|RLOO|GKD|Reward|OnlineDPO)(Trainer|Config) | ModelConfig
  peft: (Lora|AdaLora|IA3|Peft|PromptTuning)\w*(Config|Model\w*|Layer) | get_peft_model\w* | prepare_model_for_\w+
  vllm: (Async)?(EngineArgs|LLM|LLMEngine) | SamplingParams | (Vllm|Cache|Parallel|Scheduler|LoRA)Config | (GPU)?ModelRunner
  sglang: ServerArgs
  accelerate: Accelerator(State)? | PartialState | DataLoaderConfiguration | (DeepSpeed|FullyShardedDataParallel)Plugin | (dispatch|extract)_model\w*
  huggingface-hub: HfApi | HfFolder | hf_hub_download | snapshot_download | (create|list)_repo\w* | model_info
  datasets: load_dataset | load_from_disk | DatasetDict | IterableDataset
  deepspeed: DeepSpeed\w*(Engine|Optimizer\w*|CPUAdam|ZeRoOffload)
  diffusers: \w*Diffusion\w*Pipeline | Autoencoder\w+ | UNet\w+Model
  tensordict: TensorDict
  tokenizers: Tokenizer | AddedToken
  torch: ReduceLROnPlateau | \w*LR | LRScheduler | FullyShardedDataParallel | DeviceMesh | GradScaler | init_process_group | scaled_dot_product_attention | DataLoader
  transformers: >-
    \w*(Trainer|TrainingArguments|Tokenizer(Fast)?|ForCausalLM|ForConditionalGeneration|RotaryEmbedding|DecoderLayer) |
    (Dynamic|Static|Hybrid|EncoderDecoder)?Cache | TokenizersBackend | TrainerState | BitsAndBytesConfig |
    (Qwen|Llama|Gemma|Mistral|Mixtral|Phi|Bert|CLIP|Siglip|Llava|Pre[tT]rained|Generation|Auto)\w*(Config|Processor|Model|Mixin|Attention\d?)

# For use without an index: the releases that have a name, and then those of its users that do without it. The doctor
# read each range from the wheels on PyPI, as it does for any other name.
names:
  # A subclass in the user's own code.
  "":
    num_items_in_batch: ["", transformers<4.46.0]
  transformers:
    AdamW: ["<4.50.0"]
    DynamicCache.seen_tokens: [">=4.36.0,<4.54.0"]
    EncoderDecoderCache: [">=4.43.0", peft<0.14.0]
    HybridCache: [">=4.44.0,<5.0.0"]
    Qwen2_5_VLFlashAttention2: [">=4.49.0,<4.53.0"]
    Qwen2_5_VLForConditionalGeneration: [">=4.49.0"]
    Trainer.processing_class: [">=4.46.1"]
    Trainer.tokenizer: ["<5.0.0"]
    TrainingArguments.evaluation_strategy: ["<4.51.0"]
    top_k_top_p_filtering: ["<4.39.0"]
    transformers.deepspeed: ["<4.46.1"]
    transformers.modeling_layers: [">=4.52.1", peft<0.18.0]
  accelerate:
    Accelerator.dispatch_batches: ["<1.0.0"]
    clear_device_cache: [">=0.32.0", peft<0.15.0]
  datasets:
    load_metric: ["<3.0.0"]
  huggingface-hub:
    HfFolder: ["<1.0.0"]
    cached_download: ["<0.26.0"]
    huggingface_hub.utils._errors: [">=0.8.1,<0.25.0"]
  numpy:
    numpy.lib.function_base: ["<2.0.0"]
  pyarrow:
    PyExtensionType: ["<21.0.0"]
  torchvision:
    torchvision.transforms.functional_tensor: ["<0.17.0"]
  triton:
    triton.ops: ["<3.2.0"]
  trl:
    SFTTrainer.tokenizer: [">=0.4.2,<0.16.0"]
  vllm:
    EngineArgs.worker_extension_cls: [">=0.8.0"]
    vllm.lora.models: [">=0.3.0,<0.13.0"]
