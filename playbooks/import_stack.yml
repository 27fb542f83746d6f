---
- name: Make a stack of what is there
  hosts: all
  gather_facts: false
  tasks:
    - name: Read the project, and write its stack
      gpurig.lab.import_stack:
        file: "{{ gpurig_import.file | default(omit) }}"
        prefix: "{{ gpurig_import.prefix | default(omit) }}"
        repository: "{{ gpurig_import.repository | default(omit) }}"
        ref: "{{ gpurig_import.ref | default(omit) }}"
        extras: "{{ gpurig_import.extras | default(omit) }}"
        without: "{{ gpurig_import.without | default(omit) }}"
        as_of: "{{ gpurig_import.as_of | default(omit) }}"
        name: "{{ gpurig_import.name | default(omit) }}"
        python: "{{ gpurig_import.python | default(omit) }}"
        trial: "{{ gpurig_import.trial | default(true) }}"
