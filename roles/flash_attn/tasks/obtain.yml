---
- name: Download or build flash-attn
  gpurig.lab.extension:
    role: flash_attn
    prefix: "{{ omit if flash_attn_python is defined else flash_attn_prefix }}"
    lock: "{{ omit if flash_attn_python is defined else flash_attn_lock }}"
    python: "{{ flash_attn_python | default(omit) }}"
    wanted: "{{ {'flash_attn': flash_attn_options} if flash_attn_python is defined else omit }}"
    following: "{{ __job.following | default({}) }}"
  register: __job # noqa: var-naming[no-role-prefix]
