---
- name: Read each host's lock, cards and networks
  gpurig.lab.ray_cluster:
    step: survey
    stack: "{{ ray_stack }}"
  register: __ray_survey

- name: Form the cluster
  vars:
    __stack_host: "{{ __ray_survey.known | default(none) }}" # noqa: var-naming[no-role-prefix]
  block:
    - name: Start the head
      gpurig.lab.ray_cluster:
        step: head
        stack: "{{ ray_stack }}"
      register: __ray_head

    - name: Fetch the token for the workers
      gpurig.lab.ray_cluster:
        step: token
        stack: "{{ ray_stack }}"
      register: __ray_prove
      no_log: true

    - name: Start the workers
      gpurig.lab.ray_cluster:
        step: worker
        stack: "{{ ray_stack }}"
      register: __ray_worker

    # This replaces the token among the variables of the head, which a later task might print.
    - name: Test the cluster
      gpurig.lab.ray_cluster:
        step: prove
        stack: "{{ ray_stack }}"
      register: __ray_prove

    - name: Keep the cluster, or undo a start that failed
      gpurig.lab.ray_cluster:
        step: finish
        stack: "{{ ray_stack }}"
      register: __ray_finish
