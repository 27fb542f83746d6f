---
- name: Install torch
  gpurig.lab.python_packages:
    prefix: "{{ torch_prefix }}"
    lock: "{{ torch_lock }}"
    role: torch

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Check torch and the GPUs
  gpurig.lab.prove:
    prefix: "{{ torch_prefix }}"
    lock: "{{ torch_lock }}"
    role: torch
