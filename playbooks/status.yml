---
- name: See who is on the cards, and what is installed and running
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  tasks:
    - name: Read the cards, stacks and runs
      gpurig.lab.status:
        seconds: "{{ __status_seconds | default(omit) }}"
        feed: "{{ __status_feed | default(omit) }}"
        interval: "{{ __status_interval | default(omit) }}"
