---
- name: Take the smoke runs' steps in {{ __stack.name }}
  gpurig.lab.run:
    state: proven
    stacks: "{{ stack_list }}"
    stack: "{{ __stack.name }}"
    prefix: "{{ __stack_prefix }}"
  tags: always
