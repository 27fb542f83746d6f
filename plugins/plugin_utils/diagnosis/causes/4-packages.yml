topic: Packages and their versions
causes:
  - code: user-site-leak
    cause: A package in ~/.local was imported in place of the environment's own.
    fix: Export `PYTHONNOUSERSITE=1`, then install into the environment whatever turns out to be missing.
    example: |-
      File "/home/me/miniconda3/envs/rl/lib/python3.10/runpy.py", line 86, in _run_code
      File "/home/me/.local/lib/python3.10/site-packages/peft/__init__.py", line 22, in <module>
      ImportError: cannot import name 'Cache'
    source: conda/conda issues 394 and 7173; openwpm/OpenWPM issue 689
    signs:
      - line: &broken 'Error: '
        here: &import_error 'importerror|notfounderror|has no attribute|unexpected keyword|undefined symbol|does not exist|binary incompat|lib(cu|nv|nccl|torch|c10)\S+ cannot open'
        frame: &user_site '/\.local/lib/python[\d.]+/site-packages'
        above: &environment '(/envs/[^/\s]+|conda\d?|miniforge\d?|mambaforge|venv\w*)/(lib/python|bin/)'
      - {line: *broken, here: *import_error, above: [*user_site, *environment], rank: symptom}
      - {line: *broken, here: *import_error, frame: *user_site, near: 'conda activate|^\((?!\S*pid)[\w.-]+\) \S*[@$]|condaenvexception'}
      - {line: 'Error: ', here: 'importerror|notfounderror|has no attribute|undefined symbol', frame: *user_site, near: 'conda|/envs/|venv|virtualenv', rank: symptom}
      - {line: '(VersionConflict|is required for a normal functioning)', frame: *user_site, near: *environment}
      - {line: 'Error: ', here: [*import_error, *user_site], near: 'conda|/envs/|venv|virtualenv'}
      - {line: *broken, here: *import_error, above: 'requirement already satisfied: .*/\.local/lib/python', near: 'conda|/envs/|venv'}

  - code: numpy-2
    cause: A package was built or written for NumPy 1, and NumPy 2 is installed (or the other way round).
    fix: Run `pip install "numpy<2"`, or upgrade the package in the traceback's last lines. vLLM 0.14.1 and later need NumPy 2.
    managed: Bound numpy in the stack's `constraints`, or raise the package that fails.
    example: "ValueError: numpy.dtype size changed, may indicate binary incompatibility."
    source: NVIDIA/Model-Optimizer issue 87; Comfy-Org/ComfyUI issue 5289
    signs:
      - {line: 'compiled using NumPy 1\.x cannot be run in', rank: symptom, warning: true}
      - {line: _ARRAY_API not found, rank: symptom, warning: true}
      - numpy\.(dtype|ndarray|ufunc) size changed, may indicate binary incompatibility
      - numpy\._?core\.(multiarray|umath|_multiarray_umath) failed to import
      - No module named .numpy\.(lib\.\w+|_core|core\.\w+|exceptions|dtypes)
      - was removed in the NumPy 2\.\d release
      - cannot import name \S+ from .numpy\b
      - module .numpy(\.\w+)*. has no attribute
      - 'RuntimeError: Numpy is not available'
      - Could not infer dtype of numpy\.\w+
      - Unable to avoid copy while creating an array as requested
      - Numba needs NumPy \S+ or less
      - module compiled against (API|ABI) version \S+ but this version of numpy
      - expected np\.ndarray \(got numpy\.ndarray
      - {line: 'NumPy ?(<|>=)? ?2', here: 'error.*(incompatible|not (yet )?(compatible|support)|removed|requires|downgrade|needs)', rank: symptom}
      - .np\.\w+. was removed (in|from) 
      - {line: 'Failed to initialize NumPy: ', here: 'array_api|compiled against', warning: true, rank: symptom}
      - numpy\.\w+ (size changed|has the wrong size)
      - {line: 'ptp. was removed from the ndarray class'}
      - .(newbyteorder|itemset). was removed from the ndarray
      - {line: 'Python integer -?\d+ out of bounds for u?int\d', rank: symptom}
      - {line: 'numpy[<=>]\S+ is required for a normal functioning'}

  - code: wrong-auto-model
    cause: >-
      The code loads the model through an Auto class that does not cover it, such as a vision-language model through
      AutoModelForCausalLM. VLM-R1 does that for its reference model, under ZeRO-3 with beta above 0.
    fix: Load it with AutoModelForImageTextToText or its own class. In VLM-R1, change that line of grpo_trainer.py, or use ZeRO-2, LoRA or `--beta 0`.
    example: "ValueError: Unrecognized configuration class <class 'Qwen2_5_VLConfig'> for this kind of AutoModel: AutoModelForCausalLM"
    source: transformers 4.57.1, models/auto/auto_factory.py; om-ai-lab/VLM-R1 issue 338; QwenLM/Qwen3-VL issue 43
    signs:
      - for this kind of AutoModel

  - code: transformers-api
    cause: The installed transformers is newer or older than this code or model was written for.
    fix: >-
      Install the version that the project names. vLLM up to 0.11.0 needs `transformers<5`, and vLLM 0.9 `<4.54`. The Qwen2.5-VL
      FlashAttention2 classes are gone from 4.53 (VLM-R1 uses 4.49.0). A model type that is not recognised needs a newer one: 5.2 for Qwen3.5.
    managed: Bound transformers in the stack's `packages`, or set `as_of` to a day on which the project worked.
    bounds: true
    example: "AttributeError: Qwen2Tokenizer has no attribute all_special_tokens_extended"
    source: vllm 0.11.0, transformers_utils/tokenizer.py; transformers 4.57.1, models/auto/configuration_auto.py
    signs:
      - cannot import name \S+ from .transformers\b
      - cannot import name .(Qwen|Llama|Gemma|Mistral|AutoModelFor)\w+.\s*$
      - No module named .transformers\.\w+
      - module .?transformers\S* has no attribute
      - has no attribute .?(all_special_tokens_extended|additional_special_tokens|batch_encode_plus|encode_plus|all_tied_weights_keys)
      - is already used by a Transformers (config|model)
      - but Transformers does not recognize this architecture
      - 'KeyError: \x27(qwen[23]\w*|gemma[234]\w*|llama4|mistral3?|glm4\w*|deepseek_v\d+|gpt_oss|mllama)\x27'
      - {line: 'KeyError: ', frame: 'configuration_auto\.py|modeling_rope_utils'}
      - {line: 'KeyError: .default.', above: rope_init_functions}
      - (Dynamic|Static|Hybrid)Cache. object has no attribute
      - line: has no attribute
        here: '(attention|forcausallm|forconditionalgeneration|(qwen|llama|gemma|mistral|pretrained|generation)\w*(config|processor|model|tokenizer\w*|mixin)|trainingarguments|trainer)\W{1,3}(object )?has no'
        rank: symptom
      # A call across the border between transformers and code that patches or extends it.
      - line: 'Error: '
        here: 'got an unexpected keyword|required positional argument|positional arguments? but|values to unpack|(?<!nonetype\x27[ ]object[ ])has no attribute'
        frame: 'transformers(_utils|_modules)?/|monkey_patch|modeling_\w+\.py'
        rank: symptom
      - Received a \w+ for argument \w+, but a
      - {line: got an unexpected keyword argument, here: '(trainingarguments|trainer|attention|rotaryembedding|forcausallm|pretrained\w+)\.\w+\(\)|(evaluation_strategy|num_items_in_batch|cache_position|position_embeddings)'}
      - {line: '(takes|missing) \d+ (required )?positional argument', here: 'trainer\.(_get_train_sampler|compute_loss|training_step|log)\('}
      - .rope_scaling. must be a dictionary with
      - Tokenizer class \w+ does not exist or is not currently imported
      - data did not match any variant of untagged enum (ModelWrapper|PyPreTokenizerTypeWrapper)
      - requires? transformers ?[<>=]=? ?\d.* but (found|you have)
      - 'transformers[<>=]\S+ is required for a normal functioning'
      - {line: 'cannot import name ', here: 'error', frame: '^\W*(\S+ )*from transformers\S* import', unless: 'from .(?!transformers)\w+[\w.]*. \('}
      - {line: '(upgrade|update|downgrade|install) (your |the )?.?transformers', here: 'error', rank: symptom}
      - {line: 'transformers (version )?(>=|==|<=?|v?[45]\.\d)', here: 'error.*(requires?|needs?|not support|incompatible|must|expected)', rank: symptom}
      - {line: '(Unrecognized|Unknown|Unsupported) (model type|rope type|RoPE scaling type)', here: 'error', rank: symptom}
      - has no attribute .(get_usable_length|get_max_length|seen_tokens|rope_theta|_update_causal_mask|_flash_attn_uses_top_left_mask|_supports_sdpa|_extract_past_from_model_output|_validate_model_class|_get_initial_cache_position|sp_model|is_flash_attn_\w+|_prepare_decoder_attention_mask)\b
      - (Dynamic|Static)Cache. object is not subscriptable
      - Config. object has no attribute .(vocab_size|hidden_size|num_attention_heads|num_hidden_layers|pad_token_id|text_config|rope_\w+)
      - 'Some specified arguments are not used by the HfArgumentParser: .*evaluation_strategy'
      - {line: 'argument of type .NoneType. is not iterable', above: 'all_parallel_styles'}
      - {line: 'got multiple values for', here: '(processor|tokenizer\w*|config|trainer|attention|model)\.\w+\(\)', rank: symptom}
      - {line: 'NameError: name ', frame: '/transformers/', rank: symptom}
      - size must (have one of the following set of keys|contain .shortest_edge. and)
      - {line: 'AdamW. object has no attribute .(train|eval)\b', rank: symptom}

  - code: known-bad-pair
    cause: Two installed packages are of versions that do not work together, whatever `pip check` says.
    fix: Move one of them into the range that the other was written for, best by installing both in one command with the project's own pins.
    managed: Pin one of them in the stack's `packages`, or set `as_of` to a day on which they worked together.
    bounds: true
    rank: symptom
    example: "ModuleNotFoundError: No module named 'vllm.lora.models'"
    source: transformers 4.57.1, utils/versions.py and utils/import_utils.py; the planner's table packages.yml; AGI-Edgerunners/LLM-Adapters issue 47
    explains: [missing-module]
    signs:
      - No module named .(vllm|sglang|megatron|trl|peft|torch|triton|deepspeed|ray|huggingface_hub|torchvision|apex)\.\w+
      - cannot import name \S+ from .(vllm|sglang|megatron|trl|peft|torch\w*|triton|deepspeed|ray|huggingface_hub|accelerate|datasets|tensordict|flash_attn)\b
      - module .(torch|triton|vllm|pyarrow)[\w.]*. has no attribute
      - is required for a normal functioning of this module, but found
      - we now require users to upgrade torch to at least
      - The version of \w+ you are using is not compatible

  - code: missing-module
    cause: A module is not installed in the Python that ran.
    fix: >-
      Check `which python`, then install the package with `python -m pip install`. verl and EasyR1 import flash_attn even with eager
      attention, so it cannot be left out.
    managed: Add the package to the stack's `packages`.
    rank: symptom
    example: "ModuleNotFoundError: No module named 'flash_attn'"
    source: transformers 4.57.1, modeling_utils.py; Python's import system
    signs:
      - 'Error: No module named'
      - 'python[\d.]*: No module named'
      - the package flash_attn\w* seems to be not installed
      - No package metadata was found for

  - code: dependency-conflict
    cause: The requested versions exclude each other.
    fix: Loosen one of the pins that the message names. vLLM and SGLang each pin one torch, so let them choose it; `gpurig plan` shows a set that fits.
    advice: [torch]
    rank: symptom
    example: "ERROR: ResolutionImpossible: for help visit the documentation"
    source: pip and uv, reproduced in tests/unit/test_doctor_real_tools.py
    signs:
      - ResolutionImpossible
      - because these package versions have conflicting dependencies
      - {line: No solution found when resolving, unless: 'was not found in the|there is no version of|has no wheels'}

  - code: no-matching-wheel
    cause: No file of that package fits this Python, platform and index.
    fix: >-
      Check the name, the Python version and glibc (`pip debug --verbose` lists the tags that fit). Versions with `+cu` exist only on the
      PyTorch index, and a mirror may lag behind. Never rename a wheel.
    advice: [torch]
    rank: symptom
    example: "ERROR: No matching distribution found for torch==2.6.0+cu126"
    source: pip and uv, reproduced in tests/unit/test_doctor_real_tools.py
    signs:
      - No matching distribution found for
      - is not a supported wheel on this platform
      - requires a different Python
      - {line: No solution found when resolving, near: 'was not found in the|there is no version of|has no wheels'}

  - code: conda-tos
    cause: Since July 2025, Miniconda does not use Anaconda's default channels unattended until their terms are accepted.
    fix: Use conda-forge alone (`--override-channels -c conda-forge`, or Miniforge), or read the terms and accept them yourself with `conda tos accept`.
    example: "CondaToSNonInteractiveError: Terms of Service have not been accepted for the following channels."
    source: mkandes/galyleo issue 49; beasteers/singuconda issue 10
    signs:
      - CondaToS(NonInteractive|Rejected|Missing|Permission)Error
      - Terms of Service (have not been accepted|ha(s|ve) been rejected)
      - {line: EOF when reading a line, near: 'terms of service|conda_anaconda_tos'}
      - {line: 'Terms of Service', here: '(not|must|need to|required to) (been |be )?accept', near: 'conda'}
      - CondaToS\w*Error
      - To accept (a channel.s|these channels.) Terms of Service

  - code: conda-not-on-path
    cause: conda is set up in ~/.bashrc, which scripts, batch jobs and Ansible do not read.
    fix: Call conda by its full path, or first run `source /PATH/TO/conda/etc/profile.d/conda.sh`. On AutoDL it lies in /root/miniconda3.
    example: "CondaError: Run 'conda init' before 'conda activate'"
    source: evandam/evandam.conda issue 18; conda/conda issues 7980 and 8072; marbits-icm/marbits-public issue 78
    signs:
      - (conda|mamba):? (command )?not found
      - 'conda(: |：)未找到命令'
      - 'command not found: (conda|mamba)'
      - 'No such file or directory: b?.{1,2}conda\\?["\x27]'
      - Failed to find required executable .{1,2}conda
      - Run .conda init. before .conda (de)?activate
      - shell has not been properly configured to use .conda
      - 'line \d+: activate: No such file'
      - {line: 'No such file or directory', here: '"cmd": "conda '}
      - 'conda\S{0,3}: No such file or directory'
      - {line: '(Command|executable|program) .{1,3}(conda|mamba|micromamba).{1,3} (was |is )?not found'}
      - 'which: no conda in'
      - {line: 'executable file not found in', here: 'conda\W'}
      - (Run .(mamba|micromamba) (shell )?init|Shell not initialized)
      - {line: 'invalid choice: .activate', near: conda}
      - {line: 'source: (command )?not found', near: 'conda|activate', rank: symptom}
      - {line: '(未找到命令|找不到命令|命令未找到|没有那个文件)', here: '(^|[ :\u201c\x27])(conda|activate)\W'}
      - {line: 'activate: (No such file|command not found)', here: '(^|[ :])activate:'}
      - {line: '(Cannot|Unable to|can.t|couldn.t|Could not|Failed to) (find|locate) (the |a )?.?conda\b(?! (env|package))', rank: symptom}
      - {line: 'conda\S? (executable|binary|command|is|was) (is |was )?not (found|installed|available|on|in|recognized)\b', rank: symptom}

  - code: ansible-target-python
    cause: The managed host's Python is missing, or too old for this ansible-core. The controller's Python does not matter.
    fix: >-
      Put a newer Python on the host (from conda, without root) and name it in `ansible_python_interpreter`, or use ansible-core 2.16.
      gpurig's own playbooks need none, if `gather_facts` is off.
    example: "An exception occurred during task execution. The error was: SyntaxError: future feature annotations is not defined"
    source: ansible/ansible issues 82068, 84358 and 86443; rhpds/agnosticd-v2 PR 197
    signs:
      - {line: future feature annotations is not defined, near: &ansible 'ansible|task \[|fatal: \[|module_std|task execution'}
      - {line: '(SyntaxError: invalid syntax|name .True. is not defined)', near: 'ansiballz|/ansible-tmp-|ansible\.legacy\.setup|ansible/module_utils|ansible_\w+_payload'}
      - 'No module named .ansible\.module_utils\.six\.moves'
      - ansible(-core)? requires (a minimum of )?Python\d? (version )?\d
      - The module (failed to execute correctly, you probably need to set the interpreter|interpreter \S+ was not found)
      - {line: 'python[\d.]*: (command not found|not found|No such file)', near: 'module_std|ansible_facts'}
      - {line: .type. object is not subscriptable, near: 'ansiballz|ansible/module_utils|ansible_\w+_payload'}
      - ansible requires the stdlib json
      - {line: 'SyntaxError: ', near: 'ansiballz|/ansible-tmp-|ansible\.legacy\.setup|ansible/module_utils|ansible_\w+_payload|module_stdout'}
      - {line: 'No python interpreters? found for host', warning: true, near: 'failed'}
      - Ansible requires Python \S+ or newer on the target
      - {line: 'No module named .?(dataclasses|typing|importlib\.resources|contextvars|selectors|zlib|json)\b', near: 'ansiballz|ansible/module_utils|ansible_\w+_payload'}
