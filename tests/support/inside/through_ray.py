"""Runs in verl's environment: logs from a Ray actor, with verl's logger and bar, and in EasyR1's manner."""

import time

import numpy as np
import ray
import yaml
from ray.experimental import tqdm_ray
from tqdm import tqdm
from verl.utils.logger.aggregate_logger import LocalLogger


@ray.remote
class Runner:
    def run(self):
        print("Total training steps: 3")
        bars = tqdm(total=3, desc="Training Progress"), tqdm_ray.tqdm(total=3, desc="Running step")
        print("[prompt] user\n1+1?\n[output] Well.\n\n2\n[ground_truth] 2\n[score] 1.0\n")
        for step in (1, 2, 3):
            LocalLogger().log({"actor/grad_norm": np.float64(step), "response_length/clip_ratio": 0.25}, step)
            nested = {"actor": {"grad_norm": float(step)}, "response_length": {"clip_ratio": 0.25}}
            print(f"Step {step}\n{yaml.dump(nested, indent=2)}")
            for meter in bars:
                meter.update()
            time.sleep(0.3)


ray.init()
runner = Runner.remote()
ray.get(runner.run.remote())
time.sleep(5)  # Ray forwards output with a delay
