---
# For `gpurig add` alone, which gives `__add` and takes the edit back if it cannot be locked.
- name: Put packages in the hosts' stack
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Find the stack
      gpurig.lab.validate:
      register: __add_found

    - name: Edit the stack's file # noqa: run-once[task]
      gpurig.lab.add:
        packages: "{{ __add.packages }}"
        backup: "{{ __add.backup }}"
        files: "{{ ansible_play_hosts | map('extract', hostvars, ['__add_found', 'gpurig', 'files']) | list }}"
      run_once: true

- name: Apply
  ansible.builtin.import_playbook: site.yml
