---
# A skipped task would still be announced as a step, and cost a process for each host. So each purpose has its play.
- name: Find or list runs
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Look for runs
      gpurig.lab.run_results:
        request: "{{ gpurig_results | default({}) }}"
      register: __runs_listed

- name: Compare runs
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: End here unless runs are compared
      ansible.builtin.meta: end_play
      when: gpurig_results.purpose | default('list') != 'compare'

    - name: Read the runs
      gpurig.lab.run_results:
        step: read
        request: "{{ gpurig_results }}"
      register: __runs_read

    - name: End here on a host that has no code to compare
      ansible.builtin.meta: end_host
      when: not __runs_read.has_code | default(false)

    - name: Read the files that differ
      gpurig.lab.run_results:
        step: diff
        request: "{{ gpurig_results }}"

- name: Pull a run
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: End here unless a run is pulled
      ansible.builtin.meta: end_play
      when: gpurig_results.purpose | default('list') != 'pull'

    - name: Bring the run's results home
      gpurig.lab.run_results:
        step: pull
        request: "{{ gpurig_results }}"
      register: __runs_pulled

    - name: End here unless the run has folders on several hosts
      ansible.builtin.meta: end_play
      when: >-
        not ansible_play_hosts | map('extract', hostvars, '__runs_pulled') | selectattr('head', 'defined') | list

    - name: Bring home what only the run's other nodes have
      gpurig.lab.run_results:
        step: pull_rest
        request: "{{ gpurig_results }}"
      throttle: 1
