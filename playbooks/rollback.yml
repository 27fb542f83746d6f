---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Go back to an earlier generation
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Read the earlier generations
      gpurig.lab.rollback:
        state: >-
          {{ 'listed' if gpurig_list | default(false) | bool
             else 'released' if gpurig_release | default(false) | bool else 'rolled_back' }}
        to: "{{ gpurig_to | string if gpurig_to is defined else omit }}"
