---
- name: Prepare the hosts for gpurig exec
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Connect, and find the environment
      gpurig.lab.exec_target:
        sockets: "{{ gpurig_sockets }}"
        stack: "{{ __exec_stack | default(omit) }}"
