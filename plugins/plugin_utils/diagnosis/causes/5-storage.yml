topic: Disks and memory
causes:
  - code: dev-shm-small
    cause: /dev/shm, the shared memory that NCCL, data loaders and Ray use, is full or too small. The disks are not at fault.
    fix: >-
      Delete your own leftover files in /dev/shm, use fewer data loader workers, or export `NCCL_SHM_DISABLE=1` at some cost in speed. Making it
      larger takes an administrator, or `--shm-size` for a container.
    advice: [shm]
    example: "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-KWfVyt (size 5967872)"
    source: NVIDIA/nccl issues 290, 525 and 1683; THU-DA-6D-Pose-Group/GDR-Net issue 16; ray 2.49.2, ray/_private/services.py; gpustack/gpustack issue 5014; vllm-project/vllm issue 1710
    explains: [disk-full]
    signs:
      - Error while (creating|attaching to) shared memory segment
      - failed to extend /dev/shm/
      - Call to posix_fallocate failed
      - might be caused by insufficient shared memory
      - workers are out of shared memory
      - unable to (write to|mmap \d+ bytes from) file <\S*torch_
      - unable to allocate shared memory
      - object store size .* exceeds /dev/shm size
      - {line: No space left on device, here: '/dev/shm|/psm_|/torch_\d'}
      - {line: No space left on device, frame: 'multiprocessing/(shared_memory|synchronize|heap)\.py|shm_broadcast|_share_fd_cpu|_new_shared'}
      - {line: 'Bus error', near: 'nccl info|libnccl|shm_broadcast|dataloader worker', rank: symptom}
      - exceeds memory available in /dev/shm
      - {line: Bus error, near: 'ncclshm|shmutils|/dev/shm'}
      - {line: '/dev/shm', here: '(error|fatal|nccl warn).*(insufficient|not enough|too small|is full|no space|exceed|out of (space|memory)|only has|failed to (allocate|create|extend))'}
      - (insufficient|not enough|ran out of) (space in )?shared memory \(?(shm|/dev/shm)
      - 'is killed by signal: Bus error'
      - unable to (open shared memory object|resize file) <\S*torch_
      - {line: No space left on device, here: 'shared.?memory|\bshm|sem_open|nccl warn'}
      - {line: No space left on device, frame: 'semlock|sharedmemory|_share_filename|share_memory_'}

  - code: disk-full
    cause: A disk is full, or a quota is used up. Often it is not the data disk but /tmp or the home folder, where pip and the caches write.
    fix: >-
      Check `df -h` and `df -i`. Point TMPDIR, PIP_CACHE_DIR, UV_CACHE_DIR, HF_HOME and RAY_TMPDIR at the large disk (on AutoDL,
      /root/autodl-tmp), and free space with `pip cache purge` and `conda clean --all`.
    managed: Free some space, for example with `gpurig clean`, or choose a roomier disk with `gpurig_root` or --root.
    advice: [caches]
    example: "ERROR: Could not install packages due to an OSError: [Errno 28] No space left on device"
    source: huggingface_hub 0.35.3, file_download.py; datasets 4.1.1, builder.py; reproduced in tests/unit/test_doctor_real_tools.py
    signs:
      - No space left on device
      - quota exceeded(?! for)
      - 设备上没有空间
      - 超出磁盘限额
      - Not enough (free )?(disk )?space(\. Needed| on| to)
      - NoSpaceLeftError
      - OutOfDiskError
      - local disk.s utilization is over capacity
      - database or disk is full
      - 'StorageFull'
      - {line: 'PytorchStreamWriter failed writing file', rank: symptom}
      - {line: 'enforce fail at inline_container\.cc.* unexpected pos \d+ vs', rank: symptom}
      - 'Error: \[Errno (28|122)\](?! inotify)'
      - {line: No usable temporary directory found, rank: symptom}
      - {line: 'Could not open output file \S*tmpxft', rank: symptom}
      - {line: 'ENOSPC', here: '^(?!.*watch).*(error|fail)'}
      - {line: '(os error (28|122)\b|EDQUOT)', here: 'error|fail'}
      - (磁盘空间不足|磁盘配额|设备上无剩余空间|没有剩余空间)
      - {line: 'basic_ios::clear: iostream error', above: 'serialization\.py', rank: symptom}
      - {line: '(insufficient|not enough|out of) (free )?disk space', in_error: true}
      - {line: '(disk|file ?system|device) (is )?full\b', in_error: true}

  - code: nfs-cache-race
    cause: Several processes share a compile cache on a network disk, and one replaced a file under another.
    fix: >-
      Give each node its own caches, for example `TRITON_CACHE_DIR=/tmp/$USER/triton`, and likewise TORCHINDUCTOR_CACHE_DIR,
      TORCH_EXTENSIONS_DIR and VLLM_CACHE_ROOT. Clearing the cache helps only until the next compile.
    example: "OSError: [Errno 116] Stale file handle"
    source: triton-lang/triton issues 2688 and 11512; pytorch/pytorch issue 173679; PrimeIntellect-ai/prime-rl PR 2305; pytorch/pytorch issue 153791; vllm-project/vllm issue 18851; NovaSky-AI/SkyRL PR 2138; sgl-project/sglang PR 34231
    signs:
      - Stale (NFS )?file handle
      - {line: 'No such file or directory', here: &cache '\.triton/|/triton/(cache|autotune)|triton_cache|torchinductor|inductor_cache|torch_compile_cache', unless: 'df: .*autotune'}
      - {line: Device or resource busy, here: *cache}
      - {line: Device or resource busy, frame: 'triton/runtime/cache\.py'}
      - {line: Directory not empty, here: *cache}
      - {line: 'file too short', here: '\.triton/|triton_cache|torchinductor|torch_extensions'}
      - {line: JSONDecodeError, above: &cache_code 'triton/(runtime/cache|compiler/compiler)\.py|_inductor/(\w+/)?\w*cache\w*\.py|compilation/compiler_interface'}
      - {line: '(UnpicklingError|EOFError: Ran out of input|source code not available|could not get source code)', above: *cache_code}
      - {line: '(source code not available|could not get source code)', above: *cache}
      - {line: 'No such file or directory', frame: 'triton/runtime/cache\.py|_inductor/codecache\.py', rank: symptom}
      - {line: leading to a corrupted compilation artifact, rank: symptom}
      - {line: failed to get the hash of the compiled graph, rank: symptom}
      - 'Error: \[Errno 116\]'
      - {line: '(过旧的文件控柄|过期的文件句柄|失效文件句柄|旧文件句柄|ESTALE\b)'}
      - {line: '(File exists|Text file busy|invalid ELF header|Input/output error|cannot read file data|No locks available)', here: '\.triton/|triton_cache|torchinductor|torch_compile_cache|torch_extensions|\.cache/flashinfer'}
      - {line: '(File exists|Directory not empty|No locks available|Text file busy)', frame: 'triton/runtime/cache\.py|_inductor/codecache\.py|matmul_ext\.py|file_baton\.py'}
      - {line: 'No such file or directory', here: 'torch_extensions/\S+/lock\b|\.cache/(flashinfer|deep_gemm|vllm)/\S+\.(tmp|cubin|lock)'}

  - code: hf-cache-permission
    cause: The Hugging Face cache, or a lock file in it, belongs to another user or is read-only.
    fix: Export HF_HOME to name a folder of your own on a large disk. Share finished models as read-only folders, and not the cache, which also holds the token.
    example: "PermissionError: [Errno 13] Permission denied: '/shared/hf/hub/.locks/models--Qwen--Qwen2.5-7B/4c1f.lock'"
    source: transformers 4.57.1, utils/hub.py; huggingface_hub 0.35.3, file_download.py
    explains: [hf-unreachable, hf-xet]
    signs:
      - {line: Permission denied, here: &hub_cache 'huggingface|/\.locks\b|(models|datasets)--|/hf[_-]?(home|cache)?\b|/hub\b|/xet/', unless: 'could not install packages'}
      - {line: Permission denied, above: &hub_code 'huggingface_hub/|transformers/(utils/hub|dynamic_module_utils)\.py|datasets/(builder|load)\.py'}
      - {line: Read-only file system, here: *hub_cache}
      - {line: Read-only file system, above: *hub_code}
      - {line: Operation not permitted, here: '(models|datasets)--|/\.locks\b'}
      - {line: 权限不够, here: *hub_cache}
      - PermissionError at \S+ when downloading
      - {line: 'Unable to open file .*permission denied', rank: symptom}
      - {line: '(Permission denied|PermissionError|Read-only file system|权限不够)', here: 'hf_|transformers[_-]?(cache|modules)|\.incomplete|/\.cache\x27|/blobs/|/snapshots/', unless: 'could not install packages|site-packages/hf_'}
      - {line: Operation not permitted, above: 'huggingface_hub/(file_download|utils/_fixes)|datasets/utils/_filelock'}
      - {line: 'There was a problem when trying to write in your cache folder', warning: true, near: 'error: ', rank: symptom}

  - code: permission-denied
    cause: A file or folder may not be written, or read, by this user.
    fix: Point that path at a folder of your own. If pip failed, it is not the environment's own pip, or the environment is someone else's.
    rank: symptom
    example: "PermissionError: [Errno 13] Permission denied: '/usr/lib/python3/dist-packages'"
    source: Python's own PermissionError
    signs:
      - Errno 13\] Permission denied
      - Errno 30\] Read-only file system
      - EnvironmentNotWritableError

  - code: too-many-open-files
    cause: The process reached its limit of open files, often through the workers of a data loader.
    fix: Run `ulimit -n $(ulimit -Hn)` before starting, use fewer workers, or call `torch.multiprocessing.set_sharing_strategy("file_system")`.
    rank: symptom
    example: "OSError: [Errno 24] Too many open files"
    source: torch/utils/data/dataloader.py in torch 2.13.0
    signs:
      - {line: Too many open files, unless: 'raylet|gcs_server'}
      - received 0 items of ancdata

  - code: gpu-busy
    cause: Another process already holds the card, or much of its memory.
    fix: >-
      Look at `nvidia-smi`. Choose an idle card with CUDA_VISIBLE_DEVICES, or end leftover processes that are your own. To share
      the card, lower `gpu_memory_utilization`.
    advice: [idle_gpus]
    example: "ValueError: Free memory on device (3.12/23.68 GiB) on startup is less than desired GPU memory utilization (0.9, 21.3 GiB)."
    source: vllm 0.11.0, vllm/v1/worker/gpu_worker.py; sglang 0.5.9, model_runner.py
    explains: [cuda-oom]
    signs:
      - on startup is less than desired GPU memory utilization
      - Free memory on device .* is less than desired
      - Error in memory profiling\. Initial free memory
      - The memory capacity is unbalanced
      - busy or unavailable
      - cudaErrorDevicesUnavailable
      # torch itself holds under 1 GiB of a card that is full.
      - {line: CUDA out of memory, here: 'capacity of (\d\d|[6-9])[\d.]* gib of which [\d.]+ (mib|bytes|kib) is free.* gib memory in use.* memory ([\d.]+ mib|0 bytes) is allocated by'}
      - {line: CUDA out of memory, here: 'gib total capacity; ([\d.]+ mib|0 bytes) already allocated; [\d.]+ mib free'}
      - {line: CUDA out of memory, here: 'process \d+ has \d\d\.\d+ gib memory in use\. including non-pytorch memory, this process has [0-3]\.\d+ gib'}
      - {line: 'CUDA error: out of memory', frame: 'in (set_device|mem_get_info|_lazy_init)\b'}
      - {line: 'Free (GPU )?memory', here: 'error.*free (gpu )?memory.*(less than|below|lower than).*(utilization|desired|requested)'}
      - (CUDA_ERROR_DEVICE_UNAVAILABLE|cudaErrorDeviceAlreadyInUse|exclusive-thread device already in use)
      - {line: '(occupied|in use|being used) by (an)?other process', here: 'error.*(gpu|cuda|device)', unless: 'out of memory'}
      - GPU memory was not properly cleaned up before initializing
      - {line: CUDA out of memory, here: 'process \d+ has ([1-9]\d|[6-9])\.\d+ gib memory in use.* memory ([\d.]+ mib|0 bytes) is allocated by'}

  - code: cuda-oom
    cause: The job needs more GPU memory than the card has.
    fix: >-
      Lower the micro batch, the sequence length or the image size, or use gradient checkpointing, offloading or LoRA. With a rollout
      engine on the same card, lower its `gpu_memory_utilization` if the trainer or the wake-up fails, and raise it if the KV cache does not fit.
    advice: [idle_gpus]
    example: "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
    source: vllm-project/vllm PR 12981; vllm 0.11.0, vllm/v1/core/kv_cache_utils.py; sglang 0.5.9, model_runner_kv_cache_mixin.py; meta-llama/llama-cookbook issue 56
    signs:
      - CUDA out of memory
      - 'CUDA (runtime |driver )?(error|failure)\W{0,3}(\d+\W{1,4})?out of memory'
      - 'Triton Error \[CUDA\]: out of memory'
      - torch\.(cuda\.)?OutOfMemoryError
      - cudaErrorMemoryAllocation
      - CUDA_ERROR_OUT_OF_MEMORY
      - (CUBLAS|CUDNN|CUSOLVER)_STATUS_ALLOC_FAILED
      - Failed to CUDA calloc
      - No available memory for the cache blocks
      - KV cache is needed, which is larger than the available
      - larger than the maximum number of tokens that can be stored in KV cache
      - Not enough memory\. Please try to increase --mem-fraction-static
      - 'CUresult error\W{1,6}2 \(out of memory'
      - {line: CUBLAS_STATUS_NOT_INITIALIZED when calling .cublasCreate, rank: symptom}
      - '(RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor|cudaMalloc failed|OutOfMemoryError: Allocation on device|显存不足)'
      - cupy\.cuda\.memory\.OutOfMemoryError
      - Loaded weights leave no GPU memory
      - Not enough memory\W{1,3}.*mem.fraction.static
      - {line: 'out of memory', in_error: true, here: 'cuda|gpu|cumem|cublas|cudnn|cupy|nccl warn|vram|\.cu\b', unless: 'out of resource|killed process|llvm error|cc1plus|if you are running out', rank: symptom}
      - {line: '(not enough|insufficient) (free )?(GPU|CUDA|device|video) memory', in_error: true}
      - CUresult error\W{1,6}result=2\b
      - Some modules are dispatched on the CPU or the disk
      - You are trying to offload the whole model to the disk
      - We need an .offload_dir. to dispatch this model

  - code: expandable-segments
    cause: "`expandable_segments:True`, which torch's out-of-memory message suggests, does not work with an engine's sleep mode or with CUDA IPC."
    fix: Take it out of PYTORCH_CUDA_ALLOC_CONF (and PYTORCH_ALLOC_CONF), in the launch script and in Ray's runtime environment.
    example: "AssertionError: Expandable segments are not compatible with memory pool."
    source: vllm-project/vllm PR 14189 and issue 42609; OpenRLHF/OpenRLHF issue 957
    explains: [cuda-oom]
    signs:
      - Expandable segments are not compatible
      - IPC for CUDA tensors when expandable_segments
      - allocated with expandable_segments:True cannot be shared
      - 'pidfd_getfd: Operation not permitted'
      - (does not|doesn.t) (currently )?support expandable.segments
      - expandable.segments is not supported yet
      - {line: 'expandable.segments', here: '(error|exception|assert).*(not |n.t |cannot|incompatible|unsupported|conflict|disabled|must)', unless: 'out of memory|not supported on this platform'}
      - {line: '(pidfd_open|pidfd_getfd)', here: 'error'}

  - code: host-oom
    cause: The host or the job ran out of main memory, and a process was killed.
    fix: Use fewer data loader workers and less offloading to the CPU, or ask for more memory. In a container, `free` shows the whole machine and not your limit.
    advice: [memory]
    example: "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory."
    source: ray 2.49.2, ray/_private/memory_monitor.py
    signs:
      - More than \d+% of the memory on node
      - killed due to (the node running low on memory|memory pressure)
      - 'Detected \d+ oom(-|_)kill event'
      - 'out of memory: Killed process'
      - 'DefaultCPUAllocator: (can.t allocate|not enough) memory'
      - Errno 12\] Cannot allocate memory
      - 'is killed by signal: Killed'
      - {line: 'Signal 9 \(SIGKILL\) received', rank: fallout}
      - {line: 'exits with return code = -9', rank: fallout}
      - {line: 'Killed\s*$', here: '^\W*killed\s*$', rank: fallout}
      - {line: '(s/it|it/s|/s)\]\s*(Killed|已杀死)\s*$', rank: fallout}
      - {line: '(exitcode\s*: -9\b|died with <Signals\.SIGKILL|task \d+: (Killed|Out Of Memory))', rank: fallout}
      - {line: '^已杀死\s*$', rank: fallout}
      - {line: 'unable to mmap \d+ bytes from file .*Cannot allocate memory'}
      - {line: '\d Killed\s+\S', here: 'line \d+: +\d+ killed', rank: fallout}
