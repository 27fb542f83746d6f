---
- name: Install the CUDA toolkit and gcc
  gpurig.lab.conda_packages:
    prefix: "{{ cuda_toolkit_prefix }}"
    lock: "{{ cuda_toolkit_lock }}"
    role: cuda_toolkit

- name: Install NVIDIA's own archives, if the lock has any
  gpurig.lab.nvidia_archives:
    prefix: "{{ cuda_toolkit_prefix }}"
    lock: "{{ cuda_toolkit_lock }}"

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Check the compilers
  gpurig.lab.prove:
    prefix: "{{ cuda_toolkit_prefix }}"
    lock: "{{ cuda_toolkit_lock }}"
    role: cuda_toolkit
