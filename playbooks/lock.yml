---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Lock every host's stacks
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Choose the exact versions
      gpurig.lab.lock:
