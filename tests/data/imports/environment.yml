name: llava
channels:
  - pytorch
  - nvidia
  - defaults
dependencies:
  - _libgcc_mutex=0.1=main
  - blas=1.0=mkl
  - ca-certificates=2024.3.11=h06a4308_0
  - cuda-cudart=12.1.105=0
  - cuda-nvcc=12.1.105=0
  - git-lfs=3.5.1=h0
  - jpeg=9e=h5eee18b_1
  - mkl_fft=1.3.8=py310h5eee18b_0
  - numpy=1.26.4=py310h5f9d8c6_0
  - pip=24.0=py310h06a4308_0
  - python=3.10.14=h955ad1f_1
  - pytorch=2.4.0=py3.10_cuda12.1_cudnn9.1.0_0
  - pytorch-cuda=12.1=ha16c6d3_5
  - pyyaml=6.0.1=py310h5eee18b_0
  - torchtriton=3.0.0=py310
  - torchvision=0.19.0=py310_cu121
  - typing_extensions=4.11.0=py310h06a4308_0
  - pip:
      - numpy==1.26.3
      - transformers==4.45.2
variables:
  TOKENIZERS_PARALLELISM: false
  HF_TOKEN: hf_secret
prefix: /home/me/miniconda3/envs/llava
