---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Bundle every host's stacks
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Download all that the stacks need
      gpurig.lab.bundle:
