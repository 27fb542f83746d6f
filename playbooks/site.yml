---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Bring every host to its stacks
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    # The role's first task checks the one argument itself, and Ansible's own check costs a process for each host.
    - name: Apply the stacks
      ansible.builtin.import_role:
        name: gpurig.lab.stack
        rolespec_validate: false
