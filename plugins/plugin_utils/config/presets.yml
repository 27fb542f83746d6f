---
# Mirror presets for `gpurig_mirrors`. Each list is tried in order, and `default` is the origin.
# GitHub has no mirror that a public institution runs: name your own, or a proxy.
china:
  pypi:
    - https://pypi.tuna.tsinghua.edu.cn/simple
    - https://mirrors.aliyun.com/pypi/simple
    - default
  pytorch:
    - https://mirror.sjtu.edu.cn/pytorch-wheels
    - https://mirrors.aliyun.com/pytorch-wheels
    - default
  conda:
    - https://mirrors.tuna.tsinghua.edu.cn/anaconda/cloud/conda-forge
    - https://mirrors.ustc.edu.cn/anaconda/cloud/conda-forge
    - default
  huggingface:
    - https://hf-mirror.com
    - default
  modelscope:
    - default
  nvidia:
    - https://developer.download.nvidia.cn
    - default
  cargo:
    - https://mirrors.aliyun.com/crates.io-index
