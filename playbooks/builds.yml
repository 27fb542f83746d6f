---
- name: List or cancel the builds of CUDA extensions
  hosts: all
  gather_facts: false
  tasks:
    - name: Find the unfinished builds
      gpurig.lab.builds:
        cancel: "{{ gpurig_cancel | default(false) }}"
