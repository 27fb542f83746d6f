---
# Not the free strategy: on a shared root, every host must have spoken before one frees anything.
- name: Free old generations, caches and build folders
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Find the generations that are in use
      gpurig.lab.clean:
        state: surveyed
        ignore_users: "{{ gpurig_clean_ignore_users | default([]) }}"
      when: ansible_play_hosts | length > 1
      register: __clean_survey

    - name: List the unused generations and caches, and free them if asked
      gpurig.lab.clean:
        state: "{{ 'freed' if gpurig_yes | default(false) | bool else 'shown' }}"
        stacks: "{{ gpurig_clean_stacks | default(omit) }}"
        ignore_users: "{{ gpurig_clean_ignore_users | default([]) }}"
        only: "{{ gpurig_clean_only.get(inventory_hostname, []) if gpurig_clean_only is defined else omit }}"
        surveys: "{{ dict(ansible_play_batch | zip(ansible_play_batch | map('extract', hostvars, '__clean_survey'))) }}"
        assume_ended: "{{ gpurig_assume_ended | default(omit) }}"
