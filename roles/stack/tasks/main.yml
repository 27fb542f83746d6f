---
# plugins/plugin_utils/apply/__init__.py lists an apply's phases in their order.
- name: Find out what the host lacks
  gpurig.lab.prepare:
    stacks: "{{ stack_list }}"
  register: __stack_prepared
  tags: always

# Even a skipped task costs a process for each host, and this does not.
- name: End here if there is nothing to do
  ansible.builtin.meta: end_role
  when: not (__stack_prepared.pending or __stack_prepared.errors or gpurig_full | default(false) | bool)
  tags: always

- name: Install the stacks that differ from their locks
  ansible.builtin.include_tasks: pending.yml
  when: __stack_prepared.pending | length > 0 or __stack_prepared.errors | length > 0
  tags: always

- name: End here unless the smoke runs are asked for
  ansible.builtin.meta: end_role
  when: not gpurig_full | default(false) | bool
  tags: always

- name: Prove the smoke runs
  ansible.builtin.include_tasks: steps.yml
  tags: [stack]
