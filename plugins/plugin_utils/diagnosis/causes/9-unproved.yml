topic: Errors with several causes
causes:
  - code: nccl-failed
    cause: NCCL failed, and the log does not show why. The usual causes are the network interface, peer-to-peer transfers and a small /dev/shm.
    fix: >-
      Run again with `NCCL_DEBUG=INFO`, and give the doctor that log. Or try `NCCL_P2P_DISABLE=1`, `NCCL_IB_DISABLE=1`, `NCCL_SHM_DISABLE=1` and
      NCCL_SOCKET_IFNAME in turn. For a CUDA error, check that the cards have free memory, and that the driver fits torch.
    rank: guess
    example: "RuntimeError: NCCL Error 2: unhandled system error"
    source: NVIDIA/nccl issue 473; pytorch/pytorch issue 17349
    signs:
      - {line: 'unhandled (system|cuda) error', here: nccl}
      - nccl(System|Internal|UnhandledCuda|Remote)Error

  - code: illegal-memory-access
    cause: A GPU kernel read or wrote outside its memory. Mostly that is a bug of the kernel, which shows with long inputs or a nearly full card.
    fix: >-
      Use another kernel: for vLLM, `--enforce-eager`, or another attention backend (`VLLM_ATTENTION_BACKEND=XFORMERS` before 0.8). Lower the batch
      or the length, or upgrade the package with the kernel. `CUDA_LAUNCH_BLOCKING=1` shows which it is.
    rank: guess
    example: "RuntimeError: CUDA error: an illegal memory access was encountered"
    source: vllm-project/vllm issue 5376
    signs:
      - an illegal memory access was encountered

  - code: compile-failed
    cause: "`torch.compile` failed. Often Triton is not the release that this torch pins."
    fix: Install the Triton that torch asks for (`pip check` names it). To go without compiling, export `TORCHDYNAMO_DISABLE=1`, or pass `--enforce-eager` to vLLM.
    rank: guess
    example: "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised: RuntimeError: Cannot find a working triton installation."
    source: triton-lang/triton issue 3708; coreweave/ml-containers issue 64
    signs:
      - torch\._(dynamo|inductor)\.exc\.\w+

  - code: path-missing
    cause: A file or folder is not where the job looks for it.
    fix: >-
      Check the path in the message. A relative one counts from the folder where the job starts, and a script may still hold its author's
      paths. Download or prepare the file first, if the project has a step for that.
    rank: guess
    example: "FileNotFoundError: [Errno 2] No such file or directory: 'data/train.json'"
    source: Python's own FileNotFoundError
    signs:
      - 'FileNotFoundError: '

  - code: command-missing
    cause: The shell did not find that command. Its environment is not active, or pip put it in a folder that is not on PATH.
    fix: Activate the environment and install the package there. After `pip install --user`, add ~/.local/bin to PATH. On a cluster, load its module.
    rank: guess
    example: "bash: torchrun: command not found"
    source: EleutherAI/lm-evaluation-harness issue 1496
    signs:
      - ': command not found\n?\Z'

  - code: variable-unset
    cause: The code reads an environment variable that is not set.
    fix: Export the variable that the message names. The project's README or launch script has its value.
    rank: guess
    example: |-
      File "/env/lib/python3.10/os.py", line 680, in __getitem__
      KeyError: 'DATA_ROOT'
    source: Blealtan/RWKV-LM-LoRA issue 21
    signs:
      - {line: 'KeyError: ', frame: '(/os\.py|<frozen os>)., line'}

  - code: data-field-missing
    cause: The code reads a field that your data does not have.
    fix: >-
      Bring the data into the project's format, or set the option that names its columns. If the data has the field, the Trainer dropped it: set
      `remove_unused_columns=False`.
    rank: guess
    example: |-
      File "/env/lib/python3.10/site-packages/torch/utils/data/_utils/fetch.py", line 52, in fetch
      KeyError: 'prompt'
    source: FreedomIntelligence/HuatuoGPT issue 37
    signs:
      - {line: 'KeyError: ', above: 'torch/utils/data/|accelerate/data_loader\.py|datasets/(arrow_dataset|formatting/)'}

  - code: call-mismatch
    cause: A package calls a function with other arguments than it takes. Mostly one package patches or extends another, which has changed since.
    fix: Upgrade the package in the traceback's last frame, or move the one above it, often transformers or trl, back to a release of its time.
    managed: Set `as_of` to a day on which the project worked.
    rank: guess
    example: |-
      File "/env/lib/python3.10/site-packages/patcher/loop.py", line 52, in train
      TypeError: get_batch() takes 3 positional arguments but 4 were given
    source: unslothai/unsloth issue 2148
    signs:
      - {line: 'TypeError: ', here: 'positional argument|unexpected keyword|multiple values for', frame: '-packages/'}

  - code: model-code-outdated
    cause: The model's own code failed inside. Mostly it was written for another transformers, whose masks and caches have other shapes.
    fix: >-
      Install the transformers that the project or the model's card names, or the `transformers_version` of its config.json. Or download the
      model's newest code. If that version is there already, check the shapes of the inputs.
    managed: Pin transformers in the stack's `packages`, or set `as_of` to a day on which the project worked.
    rank: guess
    example: |-
      File "/hf/modules/transformers_modules/chat/modeling_chat.py", line 820, in forward
      RuntimeError: The size of tensor a (1377) must match the size of tensor b (1376) at non-singleton dimension 3
    source: InternLM/InternLM-XComposer issue 258; yangbang18/ZeroNLG issue 1; showlab/ShowUI issue 43
    signs:
      - line: 'Error: '
        here: '(type|attribute|index|key)error|size of tensor|sizes of tensors|is invalid for input|shape|should be of size|to unpack'
        frame: 'transformers_modules/|modeling_\w+\.py|transformers/(generation/|cache_utils|masking_utils)'

  - code: package-fails-on-import
    cause: An installed package fails while it is imported. Mostly one of its dependencies is newer or older than it was written for.
    fix: >-
      Upgrade the first package in the traceback, or move the last one back to a release of the first one's time. `pip check` shows declared
      conflicts, and `gpurig import` installs a project with the versions of its own date.
    managed: Set `as_of` to a day on which the project worked.
    rank: guess
    example: |-
      File "/env/lib/python3.10/site-packages/trainer/__init__.py", line 16, in <module>
      TypeError: issubclass() arg 1 must be a class
    source: vllm-project/vllm issue 4912; deepspeedai/DeepSpeed issue 5641
    signs:
      - {line: 'Error: ', here: '(type|attribute|value|key|name|runtime|import|pydantic\w*)error: ', above: '-packages/\S+/__init__\.py., line \d+, in <module>'}

  - code: engine-start-failed
    cause: vLLM's engine died as it started, and its own error is not in this log. Often the card had too little free memory.
    fix: Keep all the output, and look for the first error. Try a lower `--gpu-memory-utilization`, such as 0.8, and a lower `--max-model-len`.
    rank: guess
    example: "RuntimeError: Engine core initialization failed. See root cause above."
    source: vllm-project/vllm issue 17939
    signs:
      - Engine (core initialization failed|process failed to start)
