---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Export every host's stacks
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Write the files for pip and conda
      gpurig.lab.export:
        hashes: "{{ not gpurig_no_hashes | default(false) | bool }}"
