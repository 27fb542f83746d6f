---
- name: Install one stack, and go on to the next if it fails
  vars:
    __stack_host: "{{ __stack.host }}"
    __stack_prefix: "{{ __stack_opened.candidate }}"
  block:
    - name: Start a new environment for {{ __stack.name }}
      gpurig.lab.generation:
        state: open
        lock: "{{ __stack.lock }}"
        owner: "{{ __stack.owner }}"
        prefetch: "{{ __stack.switch }}"
      register: __stack_opened
      tags: always

    - name: Install Python, the CUDA toolkit and the wheels
      ansible.builtin.include_tasks: fill.yml
      vars:
        __stack_roles: "{{ __stack.installing | reject('in', __stack_opened.filled) | list }}"
        __stack_checks_later: true
        __stack_pip_later: "{{ __stack.pip_later }}"
      tags: always

    - name: Check what has been installed
      gpurig.lab.prove:
        prefix: "{{ __stack_prefix }}"
        lock: "{{ __stack.lock }}"
        role: "{{ __stack.base }}"
      when: __stack.base | length > 0 and __stack.base_is_done is undefined
      tags: always

    - name: Try the prebuilt wheels while other stacks are waiting
      ansible.builtin.include_tasks: prebuilt.yml
      loop: "{{ __stack.extension_roles if __stack.base_is_done is undefined and __stack != __stack_left[-1] else [] }}"
      loop_control:
        loop_var: __stack_role
      tags: always

    - name: Finish the stack, unless it was put off for a build
      when: __stack.base_is_done is defined or __stack.name not in __stack_put_off | map(attribute="name")
      tags: always
      block:
        - name: Install and check the extensions, models, packages and datasets
          ansible.builtin.include_tasks: fill.yml
          vars:
            __stack_roles: "{{ __stack.roles | reject('in', __stack.base) | list }}"

        - name: Prove the smoke runs, if that is asked for
          ansible.builtin.include_tasks: steps.yml
          when: __stack.switch and gpurig_full | default(false) | bool

        - name: Switch to the new environment of {{ __stack.name }}
          gpurig.lab.generation:
            state: current
            prefix: "{{ __stack_prefix }}"
            lock: "{{ __stack.lock }}"
            owner: "{{ __stack.owner }}"
          when: __stack.switch

  rescue:
    - name: Note that the stack failed, to report it at the end
      ansible.builtin.set_fact:
        __stack_errors: "{{ __stack_errors + [ansible_failed_result.msg] }}"
      tags: always
