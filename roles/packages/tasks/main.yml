---
- name: Install the remaining packages
  gpurig.lab.python_packages:
    prefix: "{{ packages_prefix }}"
    lock: "{{ packages_lock }}"
    role: packages

- name: Install the sources
  gpurig.lab.source_trees:
    prefix: "{{ packages_prefix }}"
    lock: "{{ packages_lock }}"

- name: Leave the checks to the stack role, which runs them side by side
  ansible.builtin.meta: end_role
  when: __stack_checks_later | default(false)

- name: Run the stack's checks
  gpurig.lab.prove:
    prefix: "{{ packages_prefix }}"
    lock: "{{ packages_lock }}"
    role: packages
