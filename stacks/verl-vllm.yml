name: verl-vllm
description: verl with vLLM, Ray and the DAPO recipe
extends: base/verl-0.4.yml
pins: pins/verl-vllm.txt
vllm: 0.8.4
flash_attn: 2.7.4.post1  # the 2.8 wheels for torch 2.6 fail to load on its cu124 build

sources:
  verl: {extras: [vllm, math]}

constraints:
  - datasets>=3  # left alone it resolves to 2.14.4, which cannot load a local file beside a newer fsspec

overrides:
  - &telemetry
    package: opentelemetry-sdk==1.34.1
    reason: Ray's dashboard needs 1.30 or newer, while vLLM declares <1.27 for its optional tracing
  - {<<: *telemetry, package: opentelemetry-api==1.34.1}
  - {<<: *telemetry, package: opentelemetry-exporter-otlp==1.34.1}

patches:
  - source: verl
    file: recipe/dapo/dapo_ray_trainer.py
    replace: |2
                      progress_bar.update(1)
                      self.global_steps += 1
    with: |2
                      progress_bar.update(1)
                      self.global_steps += 1

              self.global_steps -= 1
              if self.config.trainer.save_freq > 0 and self.global_steps % self.config.trainer.save_freq:
                  self._save_checkpoint()
    optional: true
    reason: a step takes several batches, so the data ends before the step that the recipe takes for its last, and saves

models: [Qwen/Qwen2.5-0.5B-Instruct]
datasets:
  - {name: gsm8k, repo: openai/gsm8k, include: main/*, prepare: gsm8k}
  - {name: dapo-math, repo: BytedTsinghua-SIA/DAPO-Math-17k, include: data/*, prepare: dapo}
  - {name: aime-2024, repo: BytedTsinghua-SIA/AIME-2024, include: data/*, prepare: dapo}

checks:
  - name: verl
    imports:
      - verl.trainer.main_ppo
      - verl.trainer.ppo.ray_trainer
      - verl.workers.fsdp_workers
      - verl.workers.rollout.vllm_rollout
      - verl.workers.sharding_manager.fsdp_vllm
  - name: dapo
    python: |
      import pathlib, sys
      import verl

      # The recipes are no package: they run from the checkout.
      sys.path.insert(0, str(pathlib.Path(verl.__file__).parents[1]))
      import recipe.dapo.main_dapo
  - name: verl-padding
    imports: [flash_attn.bert_padding]
    needs: [flash-attn]
  - fsdp
  - {name: rollout, builtin: rollout, engine: vllm}

runs:
  full:
    description: PPO on GSM8K for 15 epochs, 435 steps
    framework: verl
    source: verl
    command: [python, -m, verl.trainer.main_ppo]
    style: hydra
    gpus: 1
    ray: true
    params:
      data.train_files: "{datasets[gsm8k]}/train.parquet"
      data.val_files: "{datasets[gsm8k]}/test.parquet"
      data.train_batch_size: 256
      data.max_prompt_length: 512
      data.max_response_length: 512
      actor_rollout_ref.model.path: "{models[Qwen/Qwen2.5-0.5B-Instruct]}"
      actor_rollout_ref.actor.optim.lr: 1e-6
      actor_rollout_ref.actor.ppo_mini_batch_size: 64
      actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu: 4
      actor_rollout_ref.rollout.name: vllm
      actor_rollout_ref.rollout.n: 1
      actor_rollout_ref.rollout.tensor_model_parallel_size: 1
      actor_rollout_ref.rollout.gpu_memory_utilization: 0.4
      actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu: 8
      actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu: 4
      critic.model.path: "{models[Qwen/Qwen2.5-0.5B-Instruct]}"
      critic.optim.lr: 1e-5
      critic.ppo_micro_batch_size_per_gpu: 4
      trainer.n_gpus_per_node: "{gpus}"
      trainer.total_epochs: 15
      trainer.val_before_train: false
      trainer.test_freq: 10
      trainer.save_freq: 10
      trainer.max_actor_ckpt_to_keep: 2
      trainer.max_critic_ckpt_to_keep: 2
      trainer.resume_mode: disable
      trainer.logger: [console]
      trainer.experiment_name: "{name}"
      trainer.default_local_dir: "{run}/checkpoints"
      trainer.rollout_data_dir: "{run}/generations"
      hydra.run.dir: "{run}/hydra"
    rules:
      - holds: data.train_batch_size % gpus == 0
        reason: each card generates for an equal share of the prompts
      - &whole-updates
        holds: data.train_batch_size % actor_rollout_ref.actor.ppo_mini_batch_size == 0
        reason: the prompts of a step are split into whole updates
      - holds: >-
          actor_rollout_ref.actor.ppo_mini_batch_size * actor_rollout_ref.rollout.n
          % (gpus * actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu) == 0
        reason: each card's share of an update is split into whole micro-batches
      - holds: >-
          actor_rollout_ref.actor.ppo_mini_batch_size * actor_rollout_ref.rollout.n
          % (gpus * critic.ppo_micro_batch_size_per_gpu) == 0
        reason: so is its share of the critic's update
      - &whole-engines
        holds: gpus % actor_rollout_ref.rollout.tensor_model_parallel_size == 0
        reason: each vLLM engine spans the same number of cards
    resume: &resume {trainer.resume_mode: auto}
    wandb: &wandb
      trainer.logger: [console, wandb]
      trainer.project_name: "{project}"

  smoke:
    like: full
    description: The first 10 steps of the full run
    steps: 10
    timeout: 3600
    params:
      trainer.total_training_steps: "{steps}"
      trainer.test_freq: -1
      trainer.save_freq: -1
    ladder:
      - {data.max_response_length: 256}
      - {actor_rollout_ref.rollout.gpu_memory_utilization: 0.3}
      - actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu: 1
        actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu: 1
        critic.ppo_micro_batch_size_per_gpu: 1
      - actor_rollout_ref.actor.fsdp_config.optimizer_offload: true
        critic.model.fsdp_config.optimizer_offload: true
        critic.model.fsdp_config.param_offload: true

  dapo-full:
    description: DAPO on DAPO-Math-17k for 10 passes over the prompts
    framework: verl
    source: verl
    command: [python, -m, recipe.dapo.main_dapo]
    style: hydra
    gpus: {least: 1, most: 8}
    ray: true
    params:
      data.train_files: "{datasets[dapo-math]}/unique.parquet"
      data.val_files: "{datasets[aime-2024]}/data.parquet"
      data.truncation: left
      data.max_prompt_length: 2048
      data.max_response_length: 2048
      data.gen_batch_size: 96
      data.train_batch_size: 16
      algorithm.adv_estimator: grpo
      algorithm.filter_groups.enable: true
      algorithm.filter_groups.metric: acc
      algorithm.filter_groups.max_num_gen_batches: 50
      reward_model.reward_manager: dapo
      reward_model.overlong_buffer.enable: true
      reward_model.overlong_buffer.len: 512
      reward_model.overlong_buffer.penalty_factor: 1.0
      actor_rollout_ref.model.path: "{models[Qwen/Qwen2.5-0.5B-Instruct]}"
      actor_rollout_ref.model.use_remove_padding: true
      actor_rollout_ref.actor.clip_ratio_low: 0.2
      actor_rollout_ref.actor.clip_ratio_high: 0.28
      actor_rollout_ref.actor.clip_ratio_c: 10.0
      actor_rollout_ref.actor.loss_agg_mode: token-mean
      actor_rollout_ref.actor.optim.lr: 1e-6
      actor_rollout_ref.actor.optim.lr_warmup_steps: 10
      actor_rollout_ref.actor.optim.weight_decay: 0.1
      actor_rollout_ref.actor.ppo_mini_batch_size: 16
      actor_rollout_ref.actor.use_dynamic_bsz: true
      actor_rollout_ref.actor.ppo_max_token_len_per_gpu: 4096
      actor_rollout_ref.rollout.name: vllm
      actor_rollout_ref.rollout.n: 16
      actor_rollout_ref.rollout.tensor_model_parallel_size: 1
      actor_rollout_ref.rollout.gpu_memory_utilization: 0.5
      actor_rollout_ref.rollout.val_kwargs.do_sample: true
      actor_rollout_ref.rollout.val_kwargs.temperature: 1.0
      actor_rollout_ref.rollout.val_kwargs.top_p: 0.7
      trainer.n_gpus_per_node: "{gpus}"
      trainer.total_epochs: 10
      trainer.val_before_train: false
      trainer.test_freq: 5  # the recipe prints a sample only when it validates
      trainer.save_freq: 5
      trainer.max_actor_ckpt_to_keep: 2
      trainer.resume_mode: disable
      trainer.logger: [console]
      trainer.experiment_name: "{name}"
      trainer.default_local_dir: "{run}/checkpoints"
      hydra.run.dir: "{run}/hydra"
    rules:
      - holds: actor_rollout_ref.rollout.n > 1
        reason: DAPO compares several responses to each prompt
      - holds: data.gen_batch_size % gpus == 0
        reason: each card generates for an equal share of the prompts
      - *whole-updates
      - holds: actor_rollout_ref.actor.ppo_mini_batch_size * actor_rollout_ref.rollout.n % gpus == 0
        reason: each card gets an equal share of an update
      - holds: actor_rollout_ref.actor.ppo_max_token_len_per_gpu >= data.max_prompt_length + data.max_response_length
        reason: the longest sequence must fit into one micro-batch
      - holds: reward_model.overlong_buffer.len <= data.max_response_length
        reason: the length penalty applies to the last part of a response
      - *whole-engines
    resume: *resume
    wandb: *wandb

  dapo-smoke:
    like: dapo-full
    description: The first 10 steps of the full DAPO run
    steps: 10
    timeout: 14400
    params:
      data.val_files: "{datasets[aime-2024]}/unique.parquet"
      trainer.total_training_steps: "{steps}"
      trainer.save_freq: -1
    ladder:
      - data.max_prompt_length: 1024
        data.max_response_length: 1024
        reward_model.overlong_buffer.len: 256
        actor_rollout_ref.actor.ppo_max_token_len_per_gpu: 2048
      - {actor_rollout_ref.rollout.gpu_memory_utilization: 0.35}
      - actor_rollout_ref.actor.fsdp_config.optimizer_offload: true
        actor_rollout_ref.actor.fsdp_config.param_offload: true
