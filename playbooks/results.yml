---
- name: Find, list, compare or pull runs
  hosts: all
  gather_facts: false
  strategy: linear
  vars:
    __request: "{{ gpurig_results | default({}) }}"
  tasks:
    - name: Look for runs
      gpurig.lab.run_results:
        request: "{{ __request }}"
      register: __runs_listed

    - name: Read the runs
      gpurig.lab.run_results:
        step: read
        request: "{{ __request }}"
      register: __runs_read
      when: __request.purpose | default('list') == 'compare'

    - name: Read the files that differ
      gpurig.lab.run_results:
        step: diff
        request: "{{ __request }}"
      when: __runs_read.has_code | default(false)

    - name: Bring the run's results home
      gpurig.lab.run_results:
        step: pull
        request: "{{ __request }}"
      when: __request.purpose | default('list') == 'pull'
