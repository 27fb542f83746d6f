---
- name: Install vLLM
  gpurig.lab.python_packages:
    prefix: "{{ vllm_prefix }}"
    lock: "{{ vllm_lock }}"
    role: vllm

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Check vLLM
  gpurig.lab.prove:
    prefix: "{{ vllm_prefix }}"
    lock: "{{ vllm_lock }}"
    role: vllm
