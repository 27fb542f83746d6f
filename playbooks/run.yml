---
- name: Validate
  ansible.builtin.import_playbook: validate.yml

- name: Find out which of several hosts have room
  hosts: all
  gather_facts: false
  tasks:
    # Even a skipped task costs a process for each host, and this does not.
    - name: End here if there is nothing to choose
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_hosts_all | length == 1 or gpurig_run_state | default('started') != 'started'
        or gpurig_run_nodes | default(1) | int > 1

    - name: Look at the cards
      ansible.builtin.import_tasks: tasks/run.yml
      vars:
        __run_surveys: true
      ignore_unreachable: true

    - name: Tell each host what the others have
      ansible.builtin.set_fact:
        __run_rooms: >-
          {{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, '__job')
                                                              | map(attribute='room', default={}))) }}
      run_once: true # noqa: run-once[task]

- name: Start or resume one run on several hosts
  hosts: all
  gather_facts: false
  strategy: linear
  ignore_unreachable: true
  vars: &joint
    __run_is_joint: >-
      {{ ansible_play_hosts_all | length > 1 and (gpurig_run_state | default('started') == 'resumed'
         or (gpurig_run_state | default('started') == 'started' and gpurig_run_nodes | default(1) | int > 1)) }}
  tasks:
    - name: End here unless the run may span hosts
      ansible.builtin.meta: end_play
      when: not __run_is_joint

    - name: Compare the hosts
      ansible.builtin.import_tasks: tasks/run.yml
      vars:
        __run_step: survey

    - name: End here if a run on one host is resumed
      ansible.builtin.meta: end_play
      when: not ansible_play_hosts | map('extract', hostvars, '__job') | map(attribute='goes_on', default=false) is any

    - name: Start the head
      ansible.builtin.import_tasks: tasks/run.yml
      vars:
        __run_step: head

    - name: Start the workers
      ansible.builtin.import_tasks: tasks/run.yml
      vars:
        __run_step: worker

- name: Start, resume, list, follow or stop runs
  hosts: all
  gather_facts: false
  strategy: free # noqa: run-once[play]
  vars: *joint
  tasks:
    - name: Start, resume, list, follow or stop the run
      ansible.builtin.import_tasks: tasks/run.yml

    - name: Follow the run
      ansible.builtin.include_tasks: ../roles/stack/tasks/follow.yml
      vars:
        __job_task: "{{ playbook_dir }}/tasks/run.yml"
      when: __job.following is defined
