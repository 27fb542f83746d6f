---
# For `gpurig add` and `gpurig remove`, which give `__add`. The apply saves `__stack_edit` once it is locked.
- name: Change the packages of the hosts' stack
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Find the stack
      gpurig.lab.validate:
      register: __add_found

    - name: Work out the change to the stack's file # noqa: run-once[task]
      gpurig.lab.add:
        packages: "{{ __add.packages }}"
        state: "{{ __add.state | default('present') }}"
        files: "{{ ansible_play_hosts | map('extract', hostvars, ['__add_found', 'gpurig', 'files']) | list }}"
      check_mode: true
      run_once: true
      register: __stack_edit

- name: Apply
  ansible.builtin.import_playbook: site.yml
