---
- name: Probe every host
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Read the cards, the driver and the disks
      gpurig.lab.probe:
