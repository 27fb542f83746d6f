---
# git comes with an environment's Python, which is small.
- name: Fetch one stack's git sources, and leave the stack out if that fails
  vars:
    __stack_host: "{{ __stack.host }}"
  tags: always
  block:
    - name: Start a new environment for {{ __stack.name }}
      gpurig.lab.generation:
        state: open
        lock: "{{ __stack.lock }}"
        owner: "{{ __stack.owner }}"
      register: __stack_opened

    - name: Install Python and the stack's conda packages
      gpurig.lab.conda_packages:
        prefix: "{{ __stack_opened.candidate }}"
        lock: "{{ __stack.lock }}"
        role: conda_env

    - name: Fetch the git sources of {{ __stack.name }}
      gpurig.lab.source_trees:
        state: fetched
        prefix: "{{ __stack_opened.candidate }}"
        lock: "{{ __stack.lock }}"
        extensions: "{{ __stack.git_extensions }}"

  rescue:
    - name: Note that the sources cannot be fetched, to report it at the end
      ansible.builtin.set_fact:
        __stack_errors: "{{ __stack_errors + [ansible_failed_result.msg] }}"
        __stack_left: "{{ __stack_left | rejectattr('name', 'eq', __stack.name) }}"
