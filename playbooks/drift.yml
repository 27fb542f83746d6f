---
- name: Find drift, and change nothing
  hosts: all
  gather_facts: false
  # Hosts are compared with each other, so all must have been examined before any is reported.
  strategy: linear
  tasks:
    - name: Examine the host
      gpurig.lab.drift:
      register: __drift
      ignore_unreachable: "{{ gpurig_ephemeral | default(false) | bool }}"

    # Once, since reading another host's variables is slow.
    - name: Gather the findings # noqa: run-once[task]
      ansible.builtin.set_fact:
        __drift_all: "{{ dict(__drift_seen | zip(__drift_seen | map('extract', hostvars, ['__drift', 'examined']))) }}"
      vars:
        __drift_seen: >-
          {{ ansible_play_hosts | map('extract', hostvars) | selectattr('__drift.examined', 'defined')
             | map(attribute='inventory_hostname') | list }}
      run_once: true

    - name: Report what has changed
      gpurig.lab.drift_report:
        examined: "{{ __drift_all }}"
