---
- name: Install Python and the stack's conda packages
  gpurig.lab.conda_packages:
    prefix: "{{ conda_env_prefix }}"
    lock: "{{ conda_env_lock }}"
    role: conda_env

- name: Write the activation files
  gpurig.lab.activation:
    prefix: "{{ conda_env_prefix }}"
    lock: "{{ conda_env_lock }}"

- name: Install pip
  gpurig.lab.python_packages:
    prefix: "{{ conda_env_prefix }}"
    lock: "{{ conda_env_lock }}"
    role: conda_env
  when: not __stack_pip_later | default(false)

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Check Python
  gpurig.lab.prove:
    prefix: "{{ conda_env_prefix }}"
    lock: "{{ conda_env_lock }}"
    role: conda_env
