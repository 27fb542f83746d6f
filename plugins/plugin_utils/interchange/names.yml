---
# What `gpurig import` knows of packages' names. A pattern is a regular expression for a whole name; spaces do not count.

# Python packages that an import leaves out.
python:
  - names: pip | wheel
    why: every stack has it
  - names: pywin32(-ctypes)? | pypiwin32 | pywinpty | win-inet-pton | wincertstore | pyreadline3? | appnope | pyobjc.*
    why: it is for Windows or macOS
  - names: >-
      conda(-.*)? | anaconda.* | libmambapy | menuinst | pycosat | ruamel-yaml-conda | mkl-(fft|random|service)
    why: it is part of conda itself, or of its build of NumPy
  - names: >-
      pkg-resources | python-apt | python-debian | distro-info | dbus-python | pygobject | command-not-found |
      cloud-init | ufw | ubuntu-.*
    why: it is part of the operating system

# These are left out only beside torch, which pins them for each of its builds.
with_torch: >-
  nvidia-(cublas | cuda-(cupti|nvrtc|runtime) | cudnn | cufft | cufile | curand | cusolver | cusparse | cusparselt |
  nccl | nvjitlink | nvshmem | nvtx)(-cu\d\d)? | (pytorch-)?triton | cuda-toolkit

# The key refuses to be imported beside a version of these that it does not declare, so no override can force one.
checked_at_import:
  transformers: tokenizers | huggingface-hub | safetensors | accelerate | numpy | regex | requests | packaging | filelock | tqdm | pyyaml
  pydantic: pydantic-core
  numba: numpy | llvmlite
  omegaconf: antlr4-python3-runtime
  hydra-core: antlr4-python3-runtime

# Their versions matter most to training. The check `project` imports each that a repository declares and uses.
frameworks: [accelerate, datasets, diffusers, peft, transformers, trl, vllm]

# Conda packages that an import leaves out, unless their build shows a Python package.
conda:
  - names: >-
      cuda(-.*|toolkit.*)? | cudnn | nccl | libcu(?!rl|ps).* | libnpp.* | libnv.* | nsight-.* | gds-tools | magma.* |
      pytorch-(cuda|mutex) | cpuonly
    why: torch's wheels bring their CUDA libraries, and `cuda_toolkit` the compiler
  - names: (gcc|gxx|binutils|sysroot|kernel-headers)(_.*)? | c(xx)?-compiler
    why: gpurig installs its own compilers
  - names: >-
      _.* | python_abi | bzip2 | ca-certificates | expat | icu | ld_impl.* | ncurses | openssl | readline | sqlite | tk |
      tzdata | xz(-.*)? | zlib | zstd | lib(gcc|stdcxx|gomp|gfortran|ffi|uuid|nsl|sqlite|zlib|xcrypt|expat|lzma|mpdec).*
    why: it comes with Python
  - names: ucrt | vc | vc14_runtime | vs20\d\d_runtime | m2w64-.* | msys2-.* | libcxx
    why: it is for Windows or macOS
  - names: blas(-.*)? | mkl(-devel|-include)? | intel-openmp | llvm-openmp | tbb | numpy-base
    why: wheels bring their own

# In an export, which lists every dependency, these only served other conda packages.
libraries: >-
  lib(?!aio|numa|sndfile).* | xorg-.* | aws-.* | .*-cpp | freetype | fontconfig | fonts?-.* | giflib | gmp | gnutls |
  jpeg | lame | lcms2 | lerc | lz4-c | mpc | mpfr | nettle | openh264 | openjpeg | yaml | zeromq | krb5 | keyutils |
  c-ares | snappy | re2 | orc | s2n | gflags | glog | pcre2? | pthread-stubs | brotli-bin | x26[45] | qt.* | dbus |
  glib.* | gst.* | cairo | pixman | harfbuzz | graphite2 | gettext.* | p11-kit | utf8proc | fmt | reproc | ocl-icd

# Conda's names for Python packages, where PyPI's differ.
renamed:
  brotli-python: brotli
  matplotlib-base: matplotlib
  msgpack-python: msgpack
  opencv: opencv-python
  py-opencv: opencv-python
  pyqt: pyqt5
  pytables: tables
  python-blosc: blosc
  python-fastjsonschema: fastjsonschema
  python-graphviz: graphviz
  python-kaleido: kaleido
  python-lmdb: lmdb
  python-tzdata: tzdata
  python-xxhash: xxhash
  pytorch: torch
  pytorch-cpu: torch
  pytorch-gpu: torch
  pyg: torch-geometric
  seaborn-base: seaborn
  torchtriton: triton

# Python packages of one name in both. Without a build string, any other name stays a conda package.
same: [
  accelerate, aiohttp, bitsandbytes, black, certifi, cffi, charset-normalizer, click, cryptography, cython, datasets,
  deepspeed, diffusers, einops, evaluate, fastapi, filelock, flake8, flash-attn, fsspec, gmpy2, gradio, h5py,
  huggingface-hub, hydra-core, idna, imageio, ipykernel, ipython, ipywidgets, jinja2, joblib, jupyter, jupyterlab,
  markupsafe, matplotlib, mpmath, networkx, nltk, notebook, numba, numpy, omegaconf, packaging, pandas, pillow, protobuf,
  psutil, pyarrow, pycparser, pydantic, pyopenssl, pysocks, pytest, python-dateutil, pytz, pyyaml, regex, requests, rich,
  ruff, safetensors, scikit-image, scikit-learn, scipy, seaborn, sentencepiece, setuptools, six, sympy, tensorboard,
  tiktoken, timm, tokenizers, torchaudio, torchmetrics, torchvision, tqdm, transformers, triton, typing-extensions,
  urllib3, vllm, wandb, wheel,
]
