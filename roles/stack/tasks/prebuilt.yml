---
- name: Put the stack off if an extension turns out to need a build
  when: __stack.name not in __stack_put_off | map(attribute="name")
  tags: always
  block:
    - name: Install what the extensions need
      gpurig.lab.python_packages:
        prefix: "{{ __stack_prefix }}"
        lock: "{{ __stack.lock }}"
        role: "{{ __stack_role }}"

    - name: Download the extensions that need no build
      gpurig.lab.extension:
        prefix: "{{ __stack_prefix }}"
        lock: "{{ __stack.lock }}"
        role: "{{ __stack_role }}"
        build: false
      register: __stack_prebuilt

    - name: Let the other stacks go before the build of {{ __stack.name }}
      ansible.builtin.set_fact:
        __stack_put_off: "{{ __stack_put_off + [__stack | combine({'installing': [], 'base_is_done': true})] }}"
      when: __stack_prebuilt.needs_build
