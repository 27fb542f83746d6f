---
- name: Converge one stack, and go on to the next if it fails
  vars:
    __stack_host: "{{ __stack.host }}"
    __stack_prefix: "{{ __stack_opened.candidate }}"
  block:
    - name: Open a generation of {{ __stack.name }}
      gpurig.lab.generation:
        state: open
        lock: "{{ __stack.lock }}"
        owner: "{{ __stack.owner }}"
        prefetch: "{{ __stack.switch }}"
      register: __stack_opened
      tags: always

    - name: Install the base
      ansible.builtin.include_tasks: fill.yml
      vars:
        __stack_roles: "{{ __stack.installing }}"
        __stack_checks_later: true
        __stack_pip_later: "{{ __stack.pip_later }}"
      tags: always

    - name: Check {{ __stack.base | join(", ") }}
      gpurig.lab.prove:
        prefix: "{{ __stack_prefix }}"
        lock: "{{ __stack.lock }}"
        role: "{{ __stack.base }}"
      when: __stack.base | length > 0
      tags: always

    - name: Install and check the rest
      ansible.builtin.include_tasks: fill.yml
      vars:
        __stack_roles: "{{ __stack.roles | reject('in', __stack.base) | list }}"
      tags: always

    - name: Prove the smoke runs, if that is asked for
      ansible.builtin.include_tasks: steps.yml
      when: __stack.switch and gpurig_full | default(false) | bool
      tags: always

    - name: Switch to the generation of {{ __stack.name }}
      gpurig.lab.generation:
        state: current
        prefix: "{{ __stack_prefix }}"
        lock: "{{ __stack.lock }}"
        owner: "{{ __stack.owner }}"
      when: __stack.switch
      tags: always

  rescue:
    - name: Keep the failure for the end
      ansible.builtin.set_fact:
        __stack_errors: "{{ __stack_errors + [ansible_failed_result.msg] }}"
      tags: always
