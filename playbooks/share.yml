---
- name: Let other Unix users rely on the root
  hosts: all
  gather_facts: false
  tasks:
    - name: Share the root
      gpurig.lab.share:
        state: "{{ gpurig_share_state | default('present') }}"
        users: "{{ gpurig_share_users | default([]) }}"
        group: "{{ gpurig_share_group | default(omit) }}"
