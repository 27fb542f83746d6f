# What verl-vllm and verl-p40 share.
name: verl-0.4
as_of: 2025-06-28
python: "3.10"
torch: 2.6.0

sources:
  # From git, because the release on PyPI lacks recipe/ and examples/. 0.4.1 still has the `hf` rollout.
  verl:
    git: verl-project/verl
    ref: v0.4.1

packages:
  - transformers==4.51.3
  - ray[default]==2.52.1  # a cluster needs the token, which came with 2.52
  - setuptools<81  # verl imports pkg_resources without declaring it

patches:
  - source: verl
    file: verl/workers/rollout/hf_rollout.py
    replace: position_ids=position_ids,
    with: position_ids=None,
    optional: true
    reason: generate() never advances the positions that it is given, so every new token has the same one
  - source: verl
    file: verl/utils/checkpoint/fsdp_checkpoint_manager.py
    replace: "        self.previous_global_step = global_step\n"
    with: |2
              self.previous_global_step = global_step
              run, role = os.path.dirname(os.path.dirname(local_path)), os.path.basename(local_path)
              earlier = (os.path.join(run, f"global_step_{step}", role) for step in range(global_step))
              self.previous_saved_paths = list(filter(os.path.isdir, earlier))
    optional: true
    reason: verl removes only the checkpoints that this process has saved, so each resume would leave more behind
