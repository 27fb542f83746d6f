---
- name: Note the refused stacks, to report them at the end
  ansible.builtin.set_fact:
    __stack_errors: "{{ __stack_prepared.errors }}"
    __stack_left: "{{ __stack_prepared.pending }}"
    __stack_put_off: []
  tags: always

- name: Fetch the git sources of every stack
  ansible.builtin.include_tasks: git.yml
  loop: "{{ __stack_prepared.pending | selectattr('fetches_git') }}"
  loop_control:
    loop_var: __stack
    label: "{{ __stack.name }}"
  tags: always

- name: Install each stack that differs from its lock
  ansible.builtin.include_tasks: converge.yml
  loop: "{{ __stack_left }}"
  loop_control:
    loop_var: __stack
    label: "{{ __stack.name }}"
  tags: always

- name: Install the stacks that were put off for a build
  ansible.builtin.include_tasks: converge.yml
  loop: "{{ __stack_put_off }}"
  loop_control:
    loop_var: __stack
    label: "{{ __stack.name }}"
  tags: always

- name: Record that the install has ended
  gpurig.lab.shared_root:
    note: "{{ __stack_prepared.note }}"
  vars:
    __stack_host: "{{ __stack_prepared.pending[0].host }}"
  when: __stack_prepared.pending | length > 0
  tags: always

- name: Report the stacks that failed
  ansible.builtin.fail:
    msg: "{{ __stack_errors | join('\n') }}"
  when: __stack_errors | length > 0
  tags: always
