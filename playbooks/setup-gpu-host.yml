# What `gpurig setup-gpu-host` runs. Each flag sets a variable: --pip-index is gpurig_pip_index.
# An inventory can set the same variables for each host or group.
- name: Set up a GPU host
  hosts: all
  become: true
  vars:
    names_pip: "{{ gpurig_mirror | default(omit) != omit or gpurig_pip_index | default(omit) != omit }}"
    names_conda: "{{ gpurig_mirror | default(omit) != omit or gpurig_conda_channels | default(omit) != omit }}"
    names_stack: >-
      {{ gpurig_cuda | default(omit) != omit or gpurig_cudnn | default(omit) != omit
         or gpurig_nccl | default(omit) != omit or gpurig_ld_library_path | default(omit) != omit }}
    names_nothing: "{{ not (names_pip or names_conda or names_stack) }}"
  tasks:
    - pip_config:
        mirror: "{{ gpurig_mirror | default(omit) }}"
        index_url: "{{ gpurig_pip_index | default(omit) }}"
      when: names_pip

    - conda_config:
        mirror: "{{ gpurig_mirror | default(omit) }}"
        channels: "{{ gpurig_conda_channels | default(omit) }}"
      when: names_conda

    - cuda:
        version: "{{ gpurig_cuda | default(omit) }}"
        ld_library_path: "{{ gpurig_ld_library_path | default(omit) }}"
      when: names_stack or names_nothing

    # Without a source, these two mend what is there.
    - cudnn:
        source: "{{ gpurig_cudnn | default(omit) }}"
        checksum: "{{ gpurig_cudnn_checksum | default(omit) }}"
        remote_src: "{{ gpurig_remote_src | default(omit) }}"
      when: gpurig_cudnn | default(omit) != omit or gpurig_cudnn_checksum | default(omit) != omit or names_nothing

    - nccl:
        source: "{{ gpurig_nccl | default(omit) }}"
        checksum: "{{ gpurig_nccl_checksum | default(omit) }}"
        remote_src: "{{ gpurig_remote_src | default(omit) }}"
      when: gpurig_nccl | default(omit) != omit or gpurig_nccl_checksum | default(omit) != omit or names_nothing
