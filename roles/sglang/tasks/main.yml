---
- name: Install SGLang
  gpurig.lab.python_packages:
    prefix: "{{ sglang_prefix }}"
    lock: "{{ sglang_lock }}"
    role: sglang

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Check SGLang
  gpurig.lab.prove:
    prefix: "{{ sglang_prefix }}"
    lock: "{{ sglang_lock }}"
    role: sglang
