---
- name: Download or build the CUDA extensions
  gpurig.lab.extension:
    role: cuda_extension
    prefix: "{{ omit if cuda_extension_python is defined else cuda_extension_prefix }}"
    lock: "{{ omit if cuda_extension_python is defined else cuda_extension_lock }}"
    python: "{{ cuda_extension_python | default(omit) }}"
    wanted: "{{ {'extensions': cuda_extension_list} if cuda_extension_python is defined else omit }}"
    following: "{{ __job.following | default({}) }}"
  register: __job # noqa: var-naming[no-role-prefix]
